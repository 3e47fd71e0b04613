/*
 * The timeline of a time window, at the grain of the page's pixels. It comes from the tiles where
 * they are fine enough. Elsewhere the window holds few events, and those are read again.
 */
#include "base/figures.h"
#include "view/answer.h"

#include <stdlib.h>

#define MOST_PIXELS 20000

/* How much coarser than the finest a band may be and still widen what is read. */
#define MOST_MARGIN_CELLS 64

struct window {
    struct index *index;
    struct zoom zoom;
    struct tile_query query;
    struct notes notes;
    struct scan scan;
    int64_t edges[2]; /* of what is read again */
    uint8_t wanted[MAX_BANDS];
    int64_t coarsest[MAX_BANDS];
    struct band *from_tiles[MAX_BANDS]; /* of each band that is read again */
};

/* A list of numbers such as "0,3,4". Without one, every band is wanted. */
static void take_bands(struct window *window, struct request *request)
{
    const char *list = request_text(request, "bands", NULL);

    memset(window->wanted, !list, sizeof window->wanted);
    for (char *end; list && *list; list = end + (*end == ',')) {
        unsigned long band = strtoul(list, &end, 10);

        if (end == list || band >= MAX_BANDS || (*end && *end != ',')) {
            strcpy(request->mistake, "bands: expected numbers of bands, with commas");
            return;
        }
        window->wanted[band] = 1;
    }
}

static char *describe(void *context, const struct span_source *source)
{
    return note_span(&((struct window *)context)->notes, source);
}

static struct band *find_lane(void *context, const struct evlog_event *event)
{
    struct window *window = context;

    index_lock(window->index);

    int64_t lane = index_find_lane(window->index, event->thread->process->index, event->thread->tid,
                                   event->time_ns);

    index_unlock(window->index);
    return lane >= 0 && (size_t)lane < zoom_band_count(&window->zoom)
               ? zoom_band(&window->zoom, (size_t)lane)
               : NULL;
}

static void relieve_band(void *context, struct band *band)
{
    struct window *window = context;

    fold_if_heavy(&window->zoom, band, window->query.grain);
}

/* Sets aside what the tiles gave for a band, which is then empty. */
static void set_aside(struct window *window, struct band *band)
{
    struct band *copy = malloc(sizeof *copy);

    window->zoom.failed |= !copy;
    if (!copy)
        return;
    *copy = *band;
    window->from_tiles[band->index] = copy;
    window->zoom.weight -= band->weight;
    *band = (struct band){.label = band->label, .index = band->index};
}

/*
 * What is read reaches a cell past each end of the window. Whatever it cuts that is also in the
 * window is then longer than a cell, so the tiles have it whole.
 */
static void read_again(struct window *window)
{
    struct zoom *zoom = &window->zoom;
    int64_t finest_ns = INT64_MAX / MOST_MARGIN_CELLS, margin_ns = 0;

    for (size_t i = 0; i < zoom_band_count(zoom); i++) {
        struct band *band = zoom_band(zoom, i);

        band->is_skipped = !window->coarsest[i] || band->label.kind == BAND_LIVE_BYTES;
        if (band->is_skipped)
            continue;
        finest_ns = smaller(finest_ns, window->coarsest[i]);
        margin_ns = larger(margin_ns, window->coarsest[i]);
        set_aside(window, band);
    }
    if (!margin_ns)
        return;
    margin_ns = smaller(margin_ns, finest_ns * MOST_MARGIN_CELLS);
    window->edges[0] = window->query.from_ns - margin_ns;
    window->edges[1] = window->query.to_ns;
    add_figure(&window->edges[1], margin_ns);
    scan_open(&window->scan, window->index, window->edges);
}

static void start(void *state, struct request *request)
{
    struct window *window = state;
    struct tile_query *query = &window->query;
    int64_t pixels = request_number(request, "pixels", MOST_PIXELS, 1000);

    take_bands(window, request);
    if (!request_window(request, &query->from_ns, &query->to_ns))
        strcpy(request->mistake, "from and to are needed");
    if (*request->mistake)
        return;
    window->index = request->index;
    window->notes.limit = MAX_NOTE_SIZE;
    window->zoom.options = (struct zoom_options){
        .context = window,
        .describe = describe,
        .find_lane = find_lane,
        .relieve_band = relieve_band,
        .band_events = UINT64_MAX,
        .band_weight = TILE_WEIGHT / 2,
    };
    query->grain = grain_for(query->to_ns - query->from_ns, pixels);
    query->zoom = &window->zoom;
    index_lock(window->index);
    index_load(window->index, query, window->wanted, window->coarsest);
    index_unlock(window->index);
    read_again(window);
}

/* Whether a span of the tiles is, or stands for, the one that was read with an edge cut off. */
static bool is_whole_of(const struct track_span *whole, const struct track_span *part)
{
    return part->name == whole->name && part->start_ns >= whole->start_ns &&
           part->end_ns <= whole->end_ns;
}

/* Puts the spans that cross an edge of what was read in the place of their parts. */
static void restore_long_spans(struct window *window, struct band *band, size_t track)
{
    const struct buffer *known = &window->from_tiles[band->index]->tracks[track];
    struct buffer *read = &band->tracks[track];

    for (size_t i = 0; i < BUFFER_COUNT(known, struct track_span); i++) {
        struct track_span *whole = &BUFFER_ITEMS(known, struct track_span)[i];
        struct track_span *spans = BUFFER_ITEMS(read, struct track_span);
        size_t kept = 0;

        if (whole->count > 1 ||
            (whole->start_ns >= window->edges[0] && whole->end_ns <= window->edges[1]))
            continue;
        for (size_t j = 0; j < BUFFER_COUNT(read, struct track_span); j++) {
            if (is_whole_of(whole, &spans[j]))
                free(spans[j].note);
            else
                spans[kept++] = spans[j];
        }
        read->size = kept * sizeof *spans;
        buffer_append(read, whole, sizeof *whole);
        if (!read->failed)
            whole->note = NULL;
    }
    window->zoom.failed |= read->failed;
}

/* The value that a plot has at the start of what was read comes from the tiles. */
static void restore_first_point(struct window *window, struct band *band)
{
    const struct buffer *known = &window->from_tiles[band->index]->tracks[0];
    const struct point *held = BUFFER_ITEMS(known, struct point);
    struct buffer *read = &band->tracks[0];
    size_t size = read->size;

    if (!known->size || held->time_ns >= window->edges[0] ||
        !evlog_buffer_extend(read, sizeof *held))
        return;
    memmove(read->data + sizeof *held, read->data, size);
    *BUFFER_ITEMS(read, struct point) =
        (struct point){window->edges[0], held->last, held->last, held->last, 0};
}

static int add(void *zoom, const struct evlog_event *events, size_t count)
{
    return evlog_zoom_add(zoom, events, count);
}

static bool step(void *state, struct json *json)
{
    struct window *window = state;
    struct zoom *zoom = &window->zoom;
    enum scan_result result = window->scan.reader || window->scan.error
                                  ? scan_step(&window->scan, json, add, zoom)
                                  : SCAN_ENDED;

    if (result != SCAN_ENDED)
        return result == SCAN_GOES_ON;
    for (size_t i = 0; i < zoom_band_count(zoom); i++) {
        struct band *band = zoom_band(zoom, i);

        band->is_skipped = !window->wanted[i];
        if (window->from_tiles[i] && band->label.kind != BAND_LANE)
            restore_first_point(window, band);
        else if (window->from_tiles[i])
            for (size_t track = 0; track < TRACK_COUNT; track++)
                restore_long_spans(window, band, track);
    }
    write_timeline(json, zoom);
    json->buffer->failed |= zoom->failed || window->notes.scratch.failed;
    return false;
}

static void release(void *state)
{
    struct window *window = state;

    for (size_t i = 0; i < zoom_band_count(&window->zoom); i++) {
        if (window->from_tiles[i])
            evlog_band_clear(window->from_tiles[i]);
        free(window->from_tiles[i]);
    }
    evlog_zoom_free(&window->zoom);
    evlog_buffer_free(&window->notes.scratch);
    scan_close(&window->scan);
}

const struct answer_type window_answer = {"window", sizeof(struct window), start, step, release};
