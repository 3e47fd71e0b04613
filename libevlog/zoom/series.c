#include "zoom/series.h"

#include <errno.h>

/* Sets `*series`, to NULL past the limit. */
static int find_series(struct series_set *set, const struct evlog_event *event,
                       enum series_kind kind, struct series **series)
{
    const struct evlog_process *process = event->thread->process;
    uint64_t key = (uint64_t)kind << 32 | (kind == SERIES_COUNTER ? event->name->index : 0);
    struct map_entry *entry = map_find(&set->by_name, process->index, key);

    *series = NULL;
    if (!entry && set->count == MAX_SERIES) {
        set->hidden_readings++;
        return 0;
    }
    if (!entry) {
        entry = evlog_map_put(&set->by_name, process->index, key);
        if (!entry)
            return -ENOMEM;
        set->items[set->count] = (struct series){
            .process = process,
            .name = kind == SERIES_COUNTER ? event->name->text : "",
            .kind = kind,
        };
        entry->pointer = &set->items[set->count++];
    }
    *series = entry->pointer;
    return 0;
}

static int add_point(struct series_set *set, struct series *series, int64_t time_ns, int64_t value)
{
    set->weight -= series->detail.weight;
    evlog_points_add(&series->points, &series->detail,
                     &(struct point){time_ns, value, value, value, 1});
    set->weight += series->detail.weight;
    return series->points.failed ? -ENOMEM : 0;
}

static int add_reading(struct series_set *set, const struct evlog_event *event,
                       enum series_kind kind, int64_t value)
{
    struct series *series;
    int error = find_series(set, event, kind, &series);

    return series ? add_point(set, series, event->time_ns, value) : error;
}

static int add_memory(struct series_set *set, const struct evlog_event *event)
{
    int64_t rss = (int64_t)evlog_event_word(event, 1);
    int error = event->value ? add_reading(set, event, SERIES_HEAP_BYTES, event->value) : 0;

    return !error && rss ? add_reading(set, event, SERIES_RSS_BYTES, rss) : error;
}

static uint64_t last_value(const struct series *series)
{
    size_t count = BUFFER_COUNT(&series->points, struct point);

    return count ? (uint64_t)BUFFER_ITEMS(&series->points, struct point)[count - 1].last : 0;
}

static uint64_t owner_key(const struct series *series, uint32_t allocator)
{
    return (uint64_t)series->process->index << 32 | allocator;
}

static bool has_allocator(const struct series *series, uint32_t name)
{
    for (uint32_t i = 0; i < series->allocator_count; i++)
        if (series->allocators[i] == name)
            return true;
    return false;
}

/* An address that is live already was freed unseen. */
static int allocate(struct series_set *set, const struct evlog_event *event)
{
    uint32_t name = event->name->index;
    struct series *series;
    int error = find_series(set, event, SERIES_LIVE_BYTES, &series);

    if (!series)
        return error;

    struct map_entry *block =
        evlog_map_put(&set->blocks, owner_key(series, name), (uint64_t)event->value);
    if (!block)
        return -ENOMEM;
    if (series->allocator_count < MAX_ALLOCATORS && !has_allocator(series, name))
        series->allocators[series->allocator_count++] = name;

    uint64_t live = last_value(series) - block->number;
    block->number = evlog_event_word(event, 1);
    return add_point(set, series, event->time_ns, (int64_t)(live + block->number));
}

/* As in the summary, a free under a name that never allocates may be of any allocator. */
static int deallocate(struct series_set *set, const struct evlog_event *event)
{
    uint32_t name = event->name->index;
    uint64_t address = (uint64_t)event->value;
    struct series *series;
    int error = find_series(set, event, SERIES_LIVE_BYTES, &series);

    if (!series)
        return error;

    struct map_entry *block = map_find(&set->blocks, owner_key(series, name), address);
    if (!has_allocator(series, name))
        for (uint32_t i = 0; !block && i < series->allocator_count; i++)
            block = map_find(&set->blocks, owner_key(series, series->allocators[i]), address);
    if (!block)
        return 0;

    uint64_t live = last_value(series) - block->number;
    evlog_map_remove(&set->blocks, block);
    return add_point(set, series, event->time_ns, (int64_t)live);
}

int evlog_series_add(struct series_set *set, const struct evlog_event *event)
{
    if (event->kind == EVLOG_COUNTER)
        return add_reading(set, event, SERIES_COUNTER, event->value);
    if (event->kind == EVLOG_MEMORY)
        return add_memory(set, event);
    return event->kind == EVLOG_ALLOC ? allocate(set, event) : deallocate(set, event);
}

int evlog_series_refold(struct series_set *set, struct series *series)
{
    set->weight -= series->detail.weight;
    evlog_points_refold(&series->points, &series->detail);
    set->weight += series->detail.weight;
    return series->points.failed ? -ENOMEM : 0;
}

void evlog_series_free(struct series_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        evlog_buffer_free(&set->items[i].points);
    set->count = 0;
    evlog_map_free(&set->by_name);
    evlog_map_free(&set->blocks);
}
