/* The tables of a GHC runtime: what `+RTS -s` prints, and the time profile. */
#include "summary/text/sections.h"

static void add_heap_figure(struct table *table, const char *label, int64_t bytes)
{
    if (bytes == EVLOG_UNKNOWN)
        return;
    table_text(table, label);
    table_count(table, (uint64_t)bytes);
    table_bytes(table, bytes);
}

static void print_heap(struct page *page, const struct evlog_gc_summary *gc)
{
    static const struct column columns[] = {
        {"GHC HEAP", true, 0}, {"BYTES", false, 0}, {"SIZE", false, 1}, {0}};
    struct table table;

    table_start(&table, page, columns);
    add_heap_figure(&table, "allocated", gc->allocated_bytes);
    add_heap_figure(&table, "copied during GC", gc->copied_bytes);
    add_heap_figure(&table, "maximum residency", gc->max_residency_bytes);
    add_heap_figure(&table, "maximum slop", gc->max_slop_bytes);
    add_heap_figure(&table, "maximum size", gc->max_heap_bytes);
    table_print(&table);
}

static void print_generations(struct page *page, const struct evlog_gc_summary *gc)
{
    static const struct column columns[] = {
        {"GENERATION", true, 0}, {"COLLECTIONS", false, 0},
        {"PARALLEL", false, 2},  {"ELAPSED", false, 0},
        {"P50 PAUSE", false, 3}, {"P99 PAUSE", false, 4},
        {"MAX PAUSE", false, 1}, {0},
    };
    struct table table;

    table_start(&table, page, columns);
    for (size_t i = 0; i < gc->generations.count; i++) {
        const struct evlog_gc_generation *generation = gc->generations.at[i];

        table_printf(&table, "Gen %zu", i);
        table_count(&table, generation->collections);
        table_count(&table, generation->parallel);
        table_duration(&table, generation->elapsed_ns);
        table_duration(&table, generation->pauses.p50_ns);
        table_duration(&table, generation->pauses.p99_ns);
        table_duration(&table, generation->pauses.max_ns);
    }
    table_print(&table);
}

void print_gc(const struct view *view)
{
    const struct evlog_gc_summary *gc = view->summary->gc;
    struct buffer line = {0};

    if (!gc)
        return;
    print_heap(view->page, gc);
    print_generations(view->page, gc);
    if (gc->mutator_ns == EVLOG_UNKNOWN)
        return;
    evlog_buffer_printf(&line, "mutator %s   GC %s   total %s   productivity %s of elapsed",
                        human_duration(gc->mutator_ns).text, human_duration(gc->elapsed_ns).text,
                        human_duration(gc->total_ns).text,
                        human_share(share_of(gc->mutator_ns, gc->total_ns)).text);
    page_gap(view->page);
    page_buffer(view->page, "", STYLE_PLAIN, &line);
}

void print_cost_centres(const struct view *view)
{
    static const struct column columns[] = {
        {"COST CENTRE", true, 0},
        {"SAMPLES", false, 3},
        {"SELF", false, 2},
        {"%SELF", false, 0},
        {"%TOTAL", false, 0},
        {"SOURCE", true, 1},
        {0},
    };
    const struct evlog_summary *summary = view->summary;
    size_t shown = page_rows(view->page, summary->cost_centres.count);
    struct table table;

    table_start(&table, view->page, columns);
    for (size_t i = 0; i < shown; i++) {
        const struct evlog_cost_centre *centre = summary->cost_centres.at[i];

        table_text(&table, centre->name);
        table_count(&table, centre->self_samples);
        table_duration(&table, centre->self_ns);
        table_share(&table, (int64_t)centre->self_samples, (int64_t)summary->time_samples);
        table_share(&table, (int64_t)centre->samples, (int64_t)summary->time_samples);
        table_text(&table, centre->source ? centre->source : "");
    }
    table_more(&table, summary->cost_centres.count - shown);
    table_print(&table);
}
