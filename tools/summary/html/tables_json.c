/* The summary's JSON and its tables, and the slowest instances of each name. */
#include "report/render.h"
#include "summary/html/data.h"
#include "summary/sections.h"

#define MAX_TABLES_SIZE 4000000
#define MAX_TABLE_ROWS 2000

void write_instance(struct json *json, const struct zoom *zoom, size_t track,
                    const struct track_span *span)
{
    json_unsigned(json, "track", track);
    json_integer(json, "start", span->start_ns);
    json_integer(json, "duration", span->busy_ns);
    json_unsigned(json, "flags", span->flags);
    json_string(json, "note", span->note ? span->note : "");
    json_string(json, "place", zoom_string(zoom, span->place));
}

static void write_ranking(struct json *json, const struct zoom *zoom, const struct map_entry *entry)
{
    const struct slowest *slowest = entry->pointer;

    json_begin_object(json, NULL);
    json_unsigned(json, "kind", entry->key[0]);
    json_string(json, "name", zoom_string(zoom, (uint32_t)entry->key[1]));
    json_begin_array(json, "instances");
    for (size_t i = 0; i < slowest->count; i++) {
        json_begin_object(json, NULL);
        json_unsigned(json, "band", slowest->items[i].band);
        write_instance(json, zoom, slowest->items[i].track, &slowest->items[i].span);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static int by_kind_and_length(const void *first, const void *second)
{
    const struct map_entry *a = first, *b = second;
    const struct slowest *x = a->pointer, *y = b->pointer;

    if (a->key[0] != b->key[0])
        return a->key[0] < b->key[0] ? -1 : 1;

    int order = larger_first(x->items[0].length_ns, y->items[0].length_ns);

    return order ? order : larger_first((int64_t)b->key[1], (int64_t)a->key[1]);
}

void write_slowest(struct json *json, const struct zoom *zoom, size_t most_names)
{
    struct buffer sorted = {0};

    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&zoom->slowest, entry));)
        if (entry->pointer)
            buffer_append(&sorted, entry, sizeof *entry);

    struct map_entry *entries = BUFFER_ITEMS(&sorted, struct map_entry);
    size_t count = BUFFER_COUNT(&sorted, struct map_entry);

    if (count)
        qsort(entries, count, sizeof *entries, by_kind_and_length);
    json_begin_array(json, "slowest");
    for (size_t i = 0; i < count; i++)
        if (i < most_names || entries[i - most_names].key[0] != entries[i].key[0])
            write_ranking(json, zoom, &entries[i]);
    json_end_array(json);
    json->buffer->failed |= sorted.failed;
    evlog_buffer_free(&sorted);
}

void write_report(struct json *json, const struct report *report, const struct zoom *zoom)
{
    const struct json start = *json;
    size_t size = json->buffer->size;

    for (size_t rows = MAX_TABLE_ROWS;; rows /= 2) {
        json_begin_object(json, "report");
        render_json(json, "summary", NULL, rows, write_sections, report);
        render_page_tables(json, "tables", rows, write_sections, report);
        json_end_object(json);
        if (zoom)
            write_slowest(json, zoom, rows);
        if (json->buffer->size - size <= MAX_TABLES_SIZE || rows == 1)
            return;
        *json = start;
        json->buffer->size = size;
    }
}
