/* Lanes and series as flat arrays of numbers, in which each time follows from the one before. */
#include "summary/html/data.h"

#include <math.h>

/* These join enum span_flag. */
enum packing_flag {
    PACKED_GROUP = 1 << 8, /* its count and busy time follow */
    PACKED_NOTE = 1 << 9   /* the track's next note is its own */
        ,
    PACKED_PLACE = 1 << 10 /* the string of its file and line follows */
};

/* The strings in use, numbered in order of their first use. */
struct string_table {
    struct map numbers; /* from the zoom's number to 1 more than the number */
    struct buffer indexes;
};

static uint64_t number_of(struct string_table *table, uint32_t index)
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

static bool has_own_busy_time(const struct track_span *span)
{
    return span->count > 1 || span->flags & SPAN_SPREAD;
}

static void write_track(struct json *json, size_t kind, const struct buffer *track,
                        struct string_table *strings)
{
    const struct track_span *spans = BUFFER_ITEMS(track, struct track_span);
    size_t count = BUFFER_COUNT(track, struct track_span);

    json_begin_object(json, NULL);
    json_unsigned(json, "kind", kind);
    json_begin_array(json, "spans");
    for (const struct track_span *span = spans; span < spans + count; span++) {
        json_integer(json, NULL, span->start_ns - (span > spans ? span[-1].start_ns : 0));
        json_integer(json, NULL, span->end_ns - span->start_ns);
        json_unsigned(json, NULL, number_of(strings, span->name));
        json_unsigned(json, NULL,
                      span->flags | (has_own_busy_time(span) ? PACKED_GROUP : 0) |
                          (span->note ? PACKED_NOTE : 0) | (span->place ? PACKED_PLACE : 0));
        if (span->place)
            json_unsigned(json, NULL, number_of(strings, span->place));
        if (has_own_busy_time(span)) {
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

static void write_lane(struct json *json, const struct band *lane, struct string_table *strings)
{
    json_unsigned(json, "tid", lane->label.tid);
    json_bool(json, "has_cpu", lane->label.has_cpu);
    json_unsigned(json, "thread_count", lane->label.thread_count);
    json_unsigned(json, "hidden_spans", lane->label.hidden_spans);
    json_begin_array(json, "used_tracks");
    for (size_t kind = 0; kind < TRACK_COUNT; kind++)
        if (lane->label.used_tracks >> kind & 1)
            json_unsigned(json, NULL, kind);
    json_end_array(json);
    json_begin_array(json, "tracks");
    for (size_t kind = 0; kind < TRACK_COUNT; kind++)
        if (lane->tracks[kind].size)
            write_track(json, kind, &lane->tracks[kind], strings);
    json_end_array(json);
}

static void write_reading(struct json *json, double value)
{
    if (fabs(value) < 0x1p53 && value == trunc(value))
        json_integer(json, NULL, (int64_t)value);
    else
        json_double(json, NULL, value);
}

static void write_series(struct json *json, const struct band *series)
{
    const struct point *points = BUFFER_ITEMS(&series->tracks[0], struct point);

    json_unsigned(json, "host", series->label.host);
    json_unsigned(json, "process", series->label.process_index);
    json_bool(json, "in_bytes", series->label.in_bytes);
    json_integer(json, "end_ns", series->label.end_ns);
    json_begin_array(json, "points");
    for (size_t i = 0; i < BUFFER_COUNT(&series->tracks[0], struct point); i++) {
        json_integer(json, NULL, points[i].time_ns - (i ? points[i - 1].time_ns : 0));
        write_reading(json, points[i].last);
        if (series->grain.names) {
            write_reading(json, points[i].min);
            write_reading(json, points[i].max);
            json_unsigned(json, NULL, points[i].count);
        }
    }
    json_end_array(json);
}

void write_timeline(struct json *json, const struct zoom *zoom)
{
    static const char *const kinds[] = {
        [BAND_LANE] = "lane",       [BAND_COUNTER] = "counter", [BAND_LIVE_BYTES] = "live",
        [BAND_HEAP_BYTES] = "heap", [BAND_RSS_BYTES] = "rss",
    };
    struct string_table strings = {0};

    json_begin_object(json, "timeline");
    json_unsigned(json, "hidden_threads", zoom->hidden_threads);
    json_unsigned(json, "hidden_readings", zoom->hidden_readings);
    json_begin_array(json, "bands");
    for (size_t i = 0; i < zoom_band_count(zoom); i++) {
        const struct band *band = zoom_band(zoom, i);

        if (band->is_skipped)
            continue;
        json_begin_object(json, NULL);
        json_unsigned(json, "id", i);
        json_string(json, "kind", kinds[band->label.kind]);
        json_string(json, "name", zoom_string(zoom, band->label.name));
        json_unsigned(json, "pid", band->label.pid);
        json_integer(json, "cell_ns", grain_cell(band->grain));
        if (band->label.kind == BAND_LANE)
            write_lane(json, band, &strings);
        else
            write_series(json, band);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "strings");
    for (size_t i = 0; i < BUFFER_COUNT(&strings.indexes, uint32_t); i++)
        json_string(json, NULL, zoom_string(zoom, BUFFER_ITEMS(&strings.indexes, uint32_t)[i]));
    json_end_array(json);
    json_end_object(json);

    json->buffer->failed |= strings.indexes.failed;
    evlog_map_free(&strings.numbers);
    evlog_buffer_free(&strings.indexes);
}
