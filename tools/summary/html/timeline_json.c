/* Lanes and series as flat arrays of numbers, in which each time follows from the one before. */
#include "summary/html/data.h"

/* These join enum span_flag. */
enum packing_flag {
    PACKED_GROUP = 1 << 8, /* its count and busy time follow */
    PACKED_NOTE = 1 << 9   /* the track's next note is its own */
};

/* The names in use, numbered in order of their first use. */
struct name_table {
    struct map numbers; /* from evlog_name.index to 1 more than the number */
    struct buffer indexes;
};

static uint64_t number_of(struct name_table *table, uint32_t index)
{
    struct map_entry *entry = evlog_map_put(&table->numbers, index, 0);

    if (!entry) {
        table->indexes.failed = true;
        return 0;
    }
    if (!entry->number) {
        entry->number = table->numbers.count;
        buffer_append(&table->indexes, &index, sizeof index);
    }
    return entry->number - 1;
}

static void write_cell(struct json *json, struct grain grain)
{
    json_integer(json, "cell_ns", grain.names ? (int64_t)1 << grain.shift : 0);
}

static void write_track(struct json *json, size_t kind, const struct buffer *track,
                        struct name_table *names)
{
    const struct track_span *spans = BUFFER_ITEMS(track, struct track_span);
    size_t count = BUFFER_COUNT(track, struct track_span);

    json_begin_object(json, NULL);
    json_unsigned(json, "kind", kind);
    json_begin_array(json, "spans");
    for (const struct track_span *span = spans; span < spans + count; span++) {
        json_integer(json, NULL, span->start_ns - (span > spans ? span[-1].start_ns : 0));
        json_integer(json, NULL, span->end_ns - span->start_ns);
        json_unsigned(json, NULL, number_of(names, span->name));
        json_unsigned(json, NULL,
                      span->flags | (span->count > 1 ? PACKED_GROUP : 0) |
                          (span->note ? PACKED_NOTE : 0));
        if (span->count > 1) {
            json_unsigned(json, NULL, span->count);
            json_integer(json, NULL, span->busy_ns);
        }
    }
    json_end_array(json);
    json_begin_array(json, "notes");
    for (size_t i = 0; i < count; i++)
        if (spans[i].note)
            json_string(json, NULL, spans[i].note);
    json_end_array(json);
    json_end_object(json);
}

static void write_lane(struct json *json, const struct zoom_lane *lane, struct name_table *names)
{
    json_begin_object(json, NULL);
    json_string(json, "name", lane->name ? lane->name : "");
    json_unsigned(json, "pid", lane->process ? lane->process->pid : 0);
    json_unsigned(json, "tid", lane->tid);
    json_bool(json, "has_cpu", lane->has_cpu);
    json_unsigned(json, "hidden_spans", lane->hidden_spans);
    write_cell(json, lane->detail.grain);
    json_begin_array(json, "tracks");
    for (size_t kind = 0; kind < TRACK_PHASES + MAX_LANE_DEPTH; kind++)
        if (lane->tracks[kind].size)
            write_track(json, kind, &lane->tracks[kind], names);
    json_end_array(json);
    json_end_object(json);
}

static void write_series(struct json *json, const struct series *series)
{
    static const char *const kinds[] = {
        [SERIES_COUNTER] = "counter",
        [SERIES_LIVE_BYTES] = "live",
        [SERIES_HEAP_BYTES] = "heap",
        [SERIES_RSS_BYTES] = "rss",
    };
    const struct point *points = BUFFER_ITEMS(&series->points, struct point);

    json_begin_object(json, NULL);
    json_string(json, "kind", kinds[series->kind]);
    json_string(json, "name", series->name);
    json_unsigned(json, "pid", series->process->pid);
    json_integer(json, "end_ns", series->process->end_ns);
    write_cell(json, series->detail.grain);
    json_begin_array(json, "points");
    for (size_t i = 0; i < BUFFER_COUNT(&series->points, struct point); i++) {
        json_integer(json, NULL, points[i].time_ns - (i ? points[i - 1].time_ns : 0));
        json_integer(json, NULL, points[i].last);
        if (series->detail.grain.names) {
            json_integer(json, NULL, points[i].min);
            json_integer(json, NULL, points[i].max);
            json_unsigned(json, NULL, points[i].count);
        }
    }
    json_end_array(json);
    json_end_object(json);
}

void write_timeline(struct json *json, const struct zoom *zoom)
{
    struct name_table names = {0};

    json_begin_object(json, "timeline");
    json_unsigned(json, "hidden_threads", zoom->lanes.hidden_threads);
    json_unsigned(json, "hidden_readings", zoom->series.hidden_readings);
    json_begin_array(json, "lanes");
    for (size_t i = 0; i < zoom->lanes.count; i++)
        write_lane(json, zoom->lanes.items[i], &names);
    json_end_array(json);
    json_begin_array(json, "series");
    for (size_t i = 0; i < zoom->series.count; i++)
        if (zoom->series.items[i].points.size)
            write_series(json, &zoom->series.items[i]);
    json_end_array(json);
    json_begin_array(json, "names");
    for (size_t i = 0; i < BUFFER_COUNT(&names.indexes, uint32_t); i++) {
        uint32_t index = BUFFER_ITEMS(&names.indexes, uint32_t)[i];

        json_string(json, NULL, BUFFER_ITEMS(&zoom->names, const char *)[index]);
    }
    json_end_array(json);
    json_end_object(json);

    json->buffer->failed |= names.indexes.failed;
    evlog_map_free(&names.numbers);
    evlog_buffer_free(&names.indexes);
}
