#include "view/builder.h"

#include <errno.h>

/*
 * A tile of level 0 holds this many events, so a view that needs a finer grain holds fewer, and is
 * quick to read from the trace. Live bytes can't be read for a part of a trace, so theirs are
 * finer.
 */
#define TILE_EVENTS (1 << 18)
#define TILE_LIVE_READINGS (1 << 15)

/*
 * That reading takes the events of all threads, so a quiet band must not be folded across too many
 * of theirs either. No tile with groups reaches across the end of a round of this many events.
 */
#define ROUND_EVENTS (1 << 22)

/* Past this weight in all, the heavier bands go into tiles early. */
#define MOST_WEIGHT_IN_MEMORY 8000000

static bool is_share(const struct builder *builder)
{
    return builder->zoom != &builder->index->zoom;
}

static char *describe(void *context, const struct span_source *source)
{
    return note_span(&((struct builder *)context)->notes, source);
}

/* The number in the index's zoom of one of a share's strings. */
static uint32_t in_index(const struct builder *builder, uint32_t string)
{
    return string ? evlog_zoom_intern(&builder->index->zoom, zoom_string(builder->zoom, string))
                  : 0;
}

static void hand_label_over(struct builder *builder, const struct band *band)
{
    struct band *target = builder->in_index[band->index];

    target->label = band->label;
    target->label.name = in_index(builder, band->label.name);
}

static void note_lane(void *context, const struct evlog_event *event, const struct band *band)
{
    struct builder *builder = context;
    struct index *index = builder->index;
    struct band **target = &builder->in_index[band->index];

    if (!is_share(builder)) {
        index_add_tenant(index, event, band->index);
        return;
    }
    index_lock(index);
    if (!*target && index->zoom.lane_count < MAX_LANES)
        *target = evlog_zoom_add_band(&index->zoom, &(struct band_label){.kind = BAND_LANE});
    if (*target) {
        hand_label_over(builder, band);
        index_add_tenant(index, event, (*target)->index);
    }
    index_unlock(index);
    builder->zoom->failed |= !*target;
}

/* Moves a share's spans into the index's band, which is empty, and from there into a tile. */
static void hand_band_over(struct builder *builder, struct band *band)
{
    struct index *index = builder->index;
    struct band *target = builder->in_index[band->index];

    if (!target)
        return;
    index_lock(index);
    hand_label_over(builder, band);
    for (size_t track = 0; track < TRACK_COUNT; track++) {
        struct track_span *spans = BUFFER_ITEMS(&band->tracks[track], struct track_span);

        for (size_t i = 0; i < BUFFER_COUNT(&band->tracks[track], struct track_span); i++) {
            spans[i].name = in_index(builder, spans[i].name);
            spans[i].place = in_index(builder, spans[i].place);
        }
        target->tracks[track] = band->tracks[track];
        band->tracks[track] = (struct buffer){0};
    }
    target->grain = band->grain;
    target->weight = band->weight;
    index->zoom.weight += band->weight;
    tiles_add(&index->tiles, target);
    band->grain = target->grain;
    builder->zoom->failed |= index->tiles.error || index->zoom.failed;
    evlog_zoom_clear(&index->zoom, target);
    index_unlock(index);
    evlog_zoom_clear(builder->zoom, band);
}

static void add_tile(struct builder *builder, struct band *band)
{
    if (is_share(builder))
        hand_band_over(builder, band);
    else
        tiles_add(&builder->index->tiles, band);
    builder->is_from_earlier_round[band->index] = false;
}

static void relieve_band(void *context, struct band *band)
{
    struct builder *builder = context;
    bool stays_exact = builder->is_from_earlier_round[band->index];

    if (!stays_exact)
        lighten_for_tile(builder->zoom, band);
    if (stays_exact ||
        band->events >= (band->label.kind == BAND_LIVE_BYTES ? TILE_LIVE_READINGS : TILE_EVENTS))
        add_tile(builder, band);
}

static void end_round(struct builder *builder)
{
    for (size_t i = 0; i < zoom_band_count(builder->zoom); i++) {
        struct band *band = zoom_band(builder->zoom, i);

        if (band->grain.names)
            add_tile(builder, band);
        else
            builder->is_from_earlier_round[i] = band->events > 0;
    }
}

static void limit_memory(struct builder *builder)
{
    struct zoom *zoom = builder->zoom;
    size_t count = zoom_band_count(zoom);
    size_t most = is_share(builder) ? MOST_WEIGHT_IN_MEMORY / 4 : MOST_WEIGHT_IN_MEMORY;

    if (zoom->weight <= most)
        return;
    for (size_t i = 0; i < count; i++)
        if (zoom_band(zoom, i)->weight >= most / 2 / count)
            add_tile(builder, zoom_band(zoom, i));
}

void builder_start(struct builder *builder, struct index *index, struct zoom *zoom)
{
    *builder = (struct builder){index, zoom, .notes.limit = MAX_NOTE_SIZE};
    zoom->options = (struct zoom_options){
        .budget = SIZE_MAX,
        .keeps_slowest = true,
        .follows_open = index->follows,
        .context = builder,
        .describe = describe,
        .note_lane = note_lane,
        .relieve_band = relieve_band,
        .band_events = TILE_LIVE_READINGS,
        .band_weight = TILE_WEIGHT,
    };
}

int builder_add(struct builder *builder, const struct evlog_event *events, size_t count)
{
    uint64_t round = atomic_fetch_add(&builder->index->events_read, count) / ROUND_EVENTS;

    if (evlog_zoom_add(builder->zoom, events, count) < 0)
        return -ENOMEM;
    if (round != builder->round)
        end_round(builder);
    builder->round = round;
    limit_memory(builder);
    return builder->zoom->failed ? -ENOMEM : 0;
}

static void hand_slowest_over(struct builder *builder, enum slowest_kind kind,
                              struct slowest *slowest)
{
    struct zoom *zoom = &builder->index->zoom;

    for (size_t i = 0; i < slowest->count; i++) {
        struct instance instance = slowest->items[i];

        instance.band = builder->in_index[instance.band]->index;
        instance.span.name = in_index(builder, instance.span.name);
        instance.span.place = in_index(builder, instance.span.place);
        if (instance.length_ns <
            slowest_threshold(slowest_find(&zoom->slowest, kind, instance.span.name)))
            continue;
        slowest->items[i].span.note = NULL;
        zoom->failed |= !evlog_slowest_add(&zoom->slowest, kind, &instance);
    }
}

void builder_finish_share(struct builder *builder)
{
    const struct zoom *zoom = builder->zoom;

    for (size_t i = 0; i < zoom_band_count(zoom); i++)
        add_tile(builder, zoom_band(zoom, i));
    index_lock(builder->index);
    builder->index->zoom.hidden_threads += zoom->hidden_threads;
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&zoom->slowest, entry));)
        hand_slowest_over(builder, (enum slowest_kind)entry->key[0], entry->pointer);
    index_unlock(builder->index);
}

void builder_free(struct builder *builder)
{
    evlog_buffer_free(&builder->notes.scratch);
}
