/* The summary's JSON and its tables, cut to the rows that matter most, and each row's slowest
 * instances. */
#include "summary/html/data.h"

#include "report/render.h"
#include "summary/sections.h"

static void write_instances(struct json *json, const struct zoom *zoom, enum slowest_kind kind,
                            const struct evlog_name *name)
{
    const struct slowest *slowest = name ? slowest_find(&zoom->slowest, kind, name->index) : NULL;

    if (!slowest)
        return;
    json_begin_object(json, NULL);
    json_string(json, "name", name->text);
    json_begin_array(json, "instances");
    for (size_t i = 0; i < slowest->count; i++) {
        const struct instance *instance = &slowest->items[i];

        json_begin_object(json, NULL);
        json_unsigned(json, "lane", instance->lane);
        json_unsigned(json, "track", instance->track);
        json_integer(json, "start_ns", instance->span.start_ns);
        json_integer(json, "duration_ns", instance->span.busy_ns);
        json_unsigned(json, "flags", instance->span.flags);
        json_string(json, "note", instance->span.note);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_slowest(struct json *json, const struct zoom *zoom,
                          const struct evlog_summary *summary, size_t rows)
{
    json_begin_object(json, "slowest");
    json_begin_array(json, "phases");
    for (size_t i = 0; i < summary->phases.count && i < rows; i++)
        write_instances(json, zoom, SLOWEST_PHASE, summary->phases.at[i]->name);
    json_end_array(json);
    json_begin_array(json, "locks");
    for (size_t i = 0; i < summary->locks.count && i < rows; i++)
        write_instances(json, zoom, SLOWEST_LOCK, summary->locks.at[i]->name);
    json_end_array(json);
    json_begin_array(json, "calls");
    for (size_t i = 0; i < summary->calls.count && i < rows; i++)
        write_instances(json, zoom, SLOWEST_CALL, summary->calls.at[i]->name);
    json_end_array(json);
    json_end_object(json);
}

void write_tables(struct json *json, const struct report *report, const struct zoom *zoom,
                  size_t rows)
{
    render_json(json, "summary", NULL, rows, write_sections, report);
    render_page_tables(json, "tables", rows, write_sections, report);
    write_slowest(json, zoom, report->summary, rows);
}
