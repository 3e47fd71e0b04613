#include "view/tiles.h"

#include "base/figures.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SPAN_ROOM (8 * VARINT_MAX_SIZE)

struct tile {
    int64_t from_ns; /* of all that it holds */
    int64_t to_ns;
    uint64_t offset;
    uint32_t size;
    struct grain grain;
};

/* One tile on its way into a band. */
struct loading {
    struct tiles *tiles;
    struct tile_query *query;
    struct band *band;
    int64_t coarsest_ns;
};

/* Returns NULL if there is no memory. */
static struct buffer *levels_of(struct tiles *tiles, uint32_t band)
{
    size_t size = TILE_LEVELS * sizeof(struct buffer), end = (band + 1) * size;

    if (end <= tiles->bands.size || evlog_buffer_extend(&tiles->bands, end - tiles->bands.size))
        return BUFFER_ITEMS(&tiles->bands, struct buffer) + band * TILE_LEVELS;
    tiles->error = ENOMEM;
    return NULL;
}

static struct tile measure(const struct band *band)
{
    struct tile tile = {INT64_MAX, INT64_MIN, .grain = band->grain};
    size_t points = BUFFER_COUNT(&band->tracks[0], struct point);

    if (band->label.kind != BAND_LANE && points) {
        tile.from_ns = BUFFER_ITEMS(&band->tracks[0], struct point)[0].time_ns;
        tile.to_ns = BUFFER_ITEMS(&band->tracks[0], struct point)[points - 1].time_ns;
    }
    for (size_t track = 0; band->label.kind == BAND_LANE && track < TRACK_COUNT; track++) {
        const struct track_span *spans = BUFFER_ITEMS(&band->tracks[track], struct track_span);

        for (size_t i = 0; i < BUFFER_COUNT(&band->tracks[track], struct track_span); i++) {
            tile.from_ns = smaller(tile.from_ns, spans[i].start_ns);
            tile.to_ns = larger(tile.to_ns, spans[i].end_ns);
        }
    }
    return tile;
}

static void encode_span(struct buffer *bytes, size_t track, const struct track_span *span,
                        int64_t before_ns)
{
    struct span note = span_of(span->note ? span->note : "");
    uint8_t *start = (uint8_t *)buffer_reserve(bytes, SPAN_ROOM + note.size), *to = start;

    if (!to)
        return;
    to = put_signed(put_varint(to, track), span->start_ns - before_ns);
    to = put_varint(put_varint(to, (uint64_t)(span->end_ns - span->start_ns)), span->name);
    to = put_varint(put_varint(to, span->flags), span->count);
    if (span->count > 1 || span->flags & SPAN_SPREAD)
        to = put_varint(to, (uint64_t)span->busy_ns);
    else
        to = put_string(put_varint(to, span->place), note);
    bytes->size += (size_t)(to - start);
}

static void encode(struct tiles *tiles, const struct band *band)
{
    int64_t before_ns = 0;

    tiles->bytes.size = 0;
    if (band->label.kind != BAND_LANE)
        buffer_append(&tiles->bytes, band->tracks[0].data, band->tracks[0].size);
    for (size_t track = 0; band->label.kind == BAND_LANE && track < TRACK_COUNT; track++) {
        const struct track_span *spans = BUFFER_ITEMS(&band->tracks[track], struct track_span);

        for (size_t i = 0; i < BUFFER_COUNT(&band->tracks[track], struct track_span); i++) {
            encode_span(&tiles->bytes, track, &spans[i], before_ns);
            before_ns = spans[i].start_ns;
        }
    }
    if (tiles->bytes.failed)
        tiles->error = ENOMEM;
}

static uint32_t translate(struct loading *loading, uint64_t number)
{
    struct tile_query *query = loading->query;
    size_t end = (number + 1) * sizeof(uint32_t);

    if (query->zoom == loading->tiles->zoom)
        return (uint32_t)number;
    if (end > query->strings.size &&
        !evlog_buffer_extend(&query->strings, end - query->strings.size)) {
        query->zoom->failed = true;
        return 0;
    }

    uint32_t *known = &BUFFER_ITEMS(&query->strings, uint32_t)[number];

    if (!*known)
        *known =
            evlog_zoom_intern(query->zoom, zoom_string(loading->tiles->zoom, (uint32_t)number));
    return *known;
}

static void note_group(struct loading *loading, const struct tile *tile)
{
    if (tile->grain.shift > loading->query->grain.shift)
        loading->coarsest_ns = larger(loading->coarsest_ns, grain_cell(tile->grain));
    if (!loading->band->grain.names)
        evlog_zoom_refold(loading->query->zoom, loading->band, loading->query->grain);
}

static void decode_spans(struct loading *loading, const struct tile *tile, struct cursor cursor)
{
    const struct tile_query *query = loading->query;

    for (int64_t start_ns = 0; cursor_left(&cursor);) {
        size_t track = take_at_most(&cursor, TRACK_COUNT - 1);
        struct track_span span = {.start_ns = start_ns += take_signed(&cursor)};
        struct span note = {0};
        uint64_t place = 0;

        span.busy_ns = (int64_t)take_varint(&cursor);
        span.end_ns = start_ns + span.busy_ns;

        uint64_t name = take_varint(&cursor);

        span.flags = (uint32_t)take_varint(&cursor);
        span.count = take_varint(&cursor);
        if (span.count > 1 || span.flags & SPAN_SPREAD) {
            span.busy_ns = (int64_t)take_varint(&cursor);
        } else {
            place = take_varint(&cursor);
            note = take_string(&cursor, SIZE_MAX);
        }
        if (span.end_ns < query->from_ns || start_ns > query->to_ns)
            continue;
        if (span.count > 1)
            note_group(loading, tile);
        span.name = translate(loading, name);
        span.place = place ? translate(loading, place) : 0;
        span.note = note.size ? strndup((const char *)note.data, note.size) : NULL;
        evlog_zoom_put_span(query->zoom, loading->band, track, &span);
    }
}

/* A reading holds until the next, so the last one before the query's time is loaded too. */
static void decode_points(struct loading *loading, const struct tile *tile,
                          const struct point *points, size_t count)
{
    const struct tile_query *query = loading->query;

    for (size_t i = 0; i < count && points[i].time_ns <= query->to_ns; i++) {
        if ((i + 1 < count && points[i + 1].time_ns < query->from_ns) ||
            (!points[i].count && loading->band->tracks[0].size))
            continue;
        if (points[i].count > 1)
            note_group(loading, tile);
        evlog_zoom_put_point(query->zoom, loading->band, &points[i]);
    }
}

void fold_if_heavy(struct zoom *zoom, struct band *band, struct grain grain)
{
    if (!band->grain.names && band->weight >= TILE_WEIGHT / 2)
        evlog_zoom_refold(zoom, band, grain);
}

static void decode(struct loading *loading, const struct tile *tile)
{
    const struct buffer *bytes = &loading->tiles->bytes;

    if (loading->band->label.kind == BAND_LANE)
        decode_spans(loading, tile,
                     cursor_over((struct span){(const uint8_t *)bytes->data, bytes->size}));
    else
        decode_points(loading, tile, BUFFER_ITEMS(bytes, struct point),
                      BUFFER_COUNT(bytes, struct point));
    fold_if_heavy(loading->query->zoom, loading->band, loading->query->grain);
}

static void load_tile(struct loading *loading, const struct tile *tile)
{
    struct tiles *tiles = loading->tiles;

    tiles->bytes.size = 0;
    errno = EIO;
    if (!evlog_buffer_extend(&tiles->bytes, tile->size) ||
        pread(tiles->fd, tiles->bytes.data, tile->size, (off_t)tile->offset) != (ssize_t)tile->size)
        tiles->error = errno;
    else
        decode(loading, tile);
}

static void load_under(struct loading *loading, const struct buffer *levels, size_t level,
                       size_t index)
{
    const struct tile *tile = &BUFFER_ITEMS(&levels[level], struct tile)[index];

    if (tile->to_ns < loading->query->from_ns || tile->from_ns > loading->query->to_ns)
        return;
    if (!level || tile->grain.shift <= loading->query->grain.shift)
        load_tile(loading, tile);
    else
        for (size_t i = 0; i < TILE_FAN_OUT; i++)
            load_under(loading, levels, level - 1, index * TILE_FAN_OUT + i);
}

int64_t tiles_load(struct tiles *tiles, struct tile_query *query, struct band *band)
{
    const struct buffer *levels = levels_of(tiles, band->index);
    const struct band *latest = zoom_band(tiles->zoom, band->index);
    struct loading loading = {tiles, query, .band = band};
    size_t covered = 0;

    /* The earliest tiles lie under those of the highest level. */
    for (size_t level = TILE_LEVELS; levels && level-- > 0;) {
        size_t count = BUFFER_COUNT(&levels[level], struct tile);

        for (size_t i = covered; i < count; i++)
            load_under(&loading, levels, level, i);
        covered = count * TILE_FAN_OUT;
    }
    encode(tiles, latest);
    decode(&loading, &(struct tile){.grain = latest->grain});
    return loading.coarsest_ns;
}

void lighten_for_tile(struct zoom *zoom, struct band *band)
{
    struct grain grain = band->grain;

    if (band->weight < TILE_WEIGHT)
        return;

    struct tile tile = measure(band);

    while (band->weight >= TILE_WEIGHT / 8 * 7 &&
           evlog_grain_coarsen(&grain, tile.to_ns - tile.from_ns))
        evlog_zoom_refold(zoom, band, grain);
}

static int open_temporary(void)
{
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/evlog-view-XXXXXX", folder && *folder ? folder : "/tmp");

    int fd = mkostemp(path, O_CLOEXEC);

    if (fd >= 0)
        unlink(path);
    return fd;
}

static void store(struct tiles *tiles, struct buffer *level, const struct band *band)
{
    struct tile tile = measure(band);

    encode(tiles, band);
    tile.offset = tiles->size;
    tile.size = (uint32_t)tiles->bytes.size;
    if (!tiles->size)
        tiles->fd = open_temporary();
    if (tiles->fd >= 0)
        errno = ENOSPC;
    if (tiles->fd < 0 ||
        pwrite(tiles->fd, tiles->bytes.data, tile.size, (off_t)tile.offset) != (ssize_t)tile.size) {
        tiles->error = errno;
        return;
    }
    tiles->size += tile.size;
    buffer_append(level, &tile, sizeof tile);
    if (level->failed)
        tiles->error = ENOMEM;
}

/* Joins the last tiles of a level into one of the next. */
static void add_parent(struct tiles *tiles, struct buffer *level, const struct band *band)
{
    const struct tile *children =
        BUFFER_ITEMS(level, struct tile) + BUFFER_COUNT(level, struct tile) - TILE_FAN_OUT;
    struct band parent = {.label = band->label};
    struct tile_query query = {INT64_MIN, INT64_MAX, .zoom = tiles->zoom};
    struct loading loading = {tiles, &query, .band = &parent};

    evlog_grain_coarsen(&parent.grain, INT64_MAX);
    for (size_t i = 0; i < TILE_FAN_OUT; i++)
        parent.grain.shift = (uint8_t)larger(parent.grain.shift, children[i].grain.shift);
    for (size_t i = 0; i < TILE_FAN_OUT; i++) {
        load_tile(&loading, &children[i]);
        lighten_for_tile(tiles->zoom, &parent);
    }
    store(tiles, level + 1, &parent);
    evlog_zoom_clear(tiles->zoom, &parent);
}

void tiles_add(struct tiles *tiles, struct band *band)
{
    struct buffer *levels = levels_of(tiles, band->index);
    size_t weight = band->weight, points = BUFFER_COUNT(&band->tracks[0], struct point);
    struct point held = {0};

    if (!weight)
        band->grain = (struct grain){0};
    if (!levels || !weight || tiles->error)
        return;
    store(tiles, levels, band);
    for (size_t level = 0; level + 1 < TILE_LEVELS && !tiles->error &&
                           BUFFER_COUNT(&levels[level], struct tile) % TILE_FAN_OUT == 0;
         level++)
        add_parent(tiles, &levels[level], band);
    if (band->label.kind != BAND_LANE)
        held = BUFFER_ITEMS(&band->tracks[0], struct point)[points - 1];
    evlog_zoom_clear(tiles->zoom, band);

    /* The next tile starts at this one's grain, or at a finer one if this had room to spare. */
    if (weight < TILE_WEIGHT / 8)
        band->grain = (struct grain){0};
    else if (weight < TILE_WEIGHT / 5 * 2 && band->grain.shift)
        band->grain = (struct grain){band->grain.shift - 1, MOST_CELL_NAMES};

    /* It starts with the reading that still holds, which counts as none of its own. */
    if (band->label.kind != BAND_LANE)
        evlog_zoom_put_point(tiles->zoom, band,
                             &(struct point){held.time_ns, held.last, held.last, held.last, 0});
}

void tiles_free(struct tiles *tiles)
{
    for (size_t i = 0; i < BUFFER_COUNT(&tiles->bands, struct buffer); i++)
        evlog_buffer_free(&BUFFER_ITEMS(&tiles->bands, struct buffer)[i]);
    evlog_buffer_free(&tiles->bands);
    evlog_buffer_free(&tiles->bytes);
    if (tiles->fd > 0)
        close(tiles->fd);
}
