/* Counters and memory over time, as a series for each process. */
#include "zoom/parts.h"

#include <math.h>

/* The counters of a GHC runtime's heap are in bytes, as is any that says so in its name. */
static bool counts_bytes(const struct evlog_event *event)
{
    const char *name = event->name->text;
    size_t length = event->name->length, suffix = strlen("bytes");

    return (strcmp(event->thread->process->clock, "ghc") == 0 && strncmp(name, "heap ", 5) == 0) ||
           (length >= suffix && strcmp(name + length - suffix, "bytes") == 0);
}

/* Returns NULL for a series that is left out. */
static struct band *find_series(struct zoom *zoom, const struct evlog_event *event,
                                enum band_kind kind)
{
    const struct evlog_process *process = event->thread->process;
    uint32_t name = kind == BAND_COUNTER ? evlog_zoom_name(zoom, event->name) : 0;
    struct map_entry *entry = map_find(&zoom->series, process->index, series_key(kind, name));

    if (entry || zoom->options.find_lane)
        return entry ? entry->pointer : NULL;
    if (zoom->series.count == MAX_SERIES) {
        zoom->hidden_readings++;
        return NULL;
    }
    return evlog_zoom_add_band(
        zoom, &(struct band_label){
                  .kind = kind,
                  .name = name,
                  .process_index = process->index,
                  .host = (uint32_t)hash_bytes(process->host, strlen(process->host)),
                  .pid = process->pid,
                  .in_bytes = kind != BAND_COUNTER || counts_bytes(event),
              });
}

static double reading_of(const struct evlog_event *counter)
{
    double value;

    return evlog_event_real(counter, &value) ? value : (double)counter->value;
}

static void add_point(struct zoom *zoom, const struct evlog_event *event, enum band_kind kind,
                      double value)
{
    struct band *band = find_series(zoom, event, kind);

    if (!band || band->is_skipped || !isfinite(value))
        return;
    band->label.end_ns = event->thread->process->end_ns;
    evlog_zoom_put_point(zoom, band, &(struct point){event->time_ns, value, value, value, 1});
    count_events(zoom, band, 1);
}

void evlog_zoom_add_reading(struct zoom *zoom, const struct evlog_event *event)
{
    if (zoom->options.take_span)
        return;
    if (event->kind == EVLOG_COUNTER) {
        add_point(zoom, event, BAND_COUNTER, reading_of(event));
        return;
    }
    zoom->reading_ns = event->time_ns;
    if (event->value)
        add_point(zoom, event, BAND_HEAP_BYTES, (double)event->value);
    if (evlog_event_word(event, 1))
        add_point(zoom, event, BAND_RSS_BYTES, (double)evlog_event_word(event, 1));
}

/* Moves the first reading after a time back to that time, if it is a rise. Returns false if there
 * is none. */
static bool date_back(struct zoom *zoom, uint32_t process, enum band_kind kind, int64_t time_ns)
{
    const struct map_entry *entry = map_find(&zoom->series, process, series_key(kind, 0));
    const struct band *band = entry ? entry->pointer : NULL;

    if (!band)
        return false;

    struct point *points = BUFFER_ITEMS(&band->tracks[0], struct point);
    size_t count = BUFFER_COUNT(&band->tracks[0], struct point), first = count;

    while (first && points[first - 1].time_ns > time_ns)
        first--;
    if (first && first < count && points[first].max > points[first - 1].last)
        points[first].time_ns = time_ns;
    return first < count;
}

/*
 * The reading that explains a peak is taken at one of the first frees, which may be long after
 * the last allocation. As in the summary, it stands for all of that time.
 */
void evlog_zoom_follow_heap(struct zoom *zoom, const struct evlog_event *event)
{
    uint32_t process = event->thread->process->index;
    struct map_entry *growth = evlog_map_put(&zoom->growths, process, 0);

    zoom->failed |= !growth;
    if (!growth)
        return;
    if (event->kind == EVLOG_ALLOC) {
        growth->number = (uint64_t)event->time_ns;
    } else if (growth->number && zoom->reading_ns > (int64_t)growth->number) {
        bool has_heap = date_back(zoom, process, BAND_HEAP_BYTES, (int64_t)growth->number);

        if (date_back(zoom, process, BAND_RSS_BYTES, (int64_t)growth->number) || has_heap)
            growth->number = 0;
    }
}

void evlog_zoom_add_live_bytes(void *context, const struct evlog_event *event, int64_t bytes)
{
    add_point(context, event, BAND_LIVE_BYTES, (double)bytes);
}
