/* The JSON of a GHC runtime's collections and cost centres. */
#include "summary/json_parts.h"
#include "summary/words.h"

static void write_generation(struct json *json, const struct evlog_gc_generation *generation)
{
    json_begin_object(json, NULL);
    json_unsigned(json, "collections", generation->collections);
    json_unsigned(json, "parallel", generation->parallel);
    json_figure(json, "elapsed_ns", generation->elapsed_ns);
    json_figure(json, "p50_pause_ns", generation->pauses.p50_ns);
    json_figure(json, "p99_pause_ns", generation->pauses.p99_ns);
    json_figure(json, "max_pause_ns", generation->pauses.max_ns);
    json_end_object(json);
}

void write_gc(struct json *json, const struct report *report)
{
    const struct evlog_gc_summary *gc = report->summary->gc;

    if (!gc) {
        json_null(json, "gc");
        return;
    }
    json_begin_object(json, "gc");
    json_figure(json, "allocated_bytes", gc->allocated_bytes);
    json_figure(json, "copied_bytes", gc->copied_bytes);
    json_figure(json, "max_residency_bytes", gc->max_residency_bytes);
    json_unsigned(json, "residency_samples", gc->residency_samples);
    json_figure(json, "max_slop_bytes", gc->max_slop_bytes);
    json_figure(json, "max_heap_bytes", gc->max_heap_bytes);
    json_unsigned(json, "collections", gc->collections);
    json_figure(json, "elapsed_ns", gc->elapsed_ns);
    json_null(json, "cpu_ns");
    json_figure(json, "mutator_ns", gc->mutator_ns);
    json_figure(json, "total_ns", gc->total_ns);
    write_share(json, "elapsed_productivity", share_of(gc->mutator_ns, gc->total_ns));
    json_begin_array(json, "generations");
    for (size_t i = 0; i < gc->generations.count; i++)
        write_generation(json, gc->generations.at[i]);
    json_end_array(json);
    json_end_object(json);
}

void write_cost_centres(struct json *json, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;

    json_begin_array(json, "cost_centres");
    for (size_t i = 0; i < summary->cost_centres.count; i++) {
        const struct evlog_cost_centre *centre = summary->cost_centres.at[i];

        json_begin_object(json, NULL);
        json_string(json, "name", centre->name);
        json_string(json, "source", centre->source);
        json_unsigned(json, "self_samples", centre->self_samples);
        json_unsigned(json, "samples", centre->samples);
        json_figure(json, "self_ns", centre->self_ns);
        json_figure(json, "total_ns", centre->total_ns);
        end_row(json, report);
    }
    json_end_array(json);
}
