/* What `+RTS -s` prints of a GHC runtime. */
#include "summary/sections.h"

/* The text has a row for each figure of the heap, where the JSON and the page have one record. */
static void add_heap_figure(struct document *document, const struct column *column, int64_t bytes)
{
    if (!document->terminal) {
        cell_bytes(document, column, bytes);
    } else if (bytes != EVLOG_UNKNOWN) {
        table_row(document);
        cell_text(document, TEXT_ONLY("GHC HEAP"), column->title);
        cell_count(document, TEXT_ONLY("BYTES"), bytes);
        cell_bytes(document, TEXT_ONLY("SIZE", .spare = 1), bytes);
    }
}

static void write_totals(struct document *document, const struct evlog_gc_summary *gc)
{
    table_begin(document, &(struct table){.tab = "GC", .is_record = true}, 0);
    if (!document->terminal)
        table_row(document);
    add_heap_figure(document, COLUMN("allocated_bytes", "allocated", "Allocated"),
                    gc->allocated_bytes);
    add_heap_figure(document, COLUMN("copied_bytes", "copied during GC", "Copied"),
                    gc->copied_bytes);
    add_heap_figure(document, COLUMN("max_residency_bytes", "maximum residency", "Max residency"),
                    gc->max_residency_bytes);
    add_heap_figure(document, COLUMN("max_slop_bytes", "maximum slop", "Max slop"),
                    gc->max_slop_bytes);
    add_heap_figure(document, COLUMN("max_heap_bytes", "maximum size"), gc->max_heap_bytes);
    cell_count(document, JSON_ONLY("residency_samples"), gc->residency_samples);
    cell_count(document, JSON_ONLY("collections"), gc->collections);
    cell_duration(document, COLUMN("elapsed_ns", NULL, "In collections"), gc->elapsed_ns);
    cell_duration(document, JSON_ONLY("cpu_ns"), EVLOG_UNKNOWN);
    cell_duration(document, COLUMN("mutator_ns", NULL, "Mutator"), gc->mutator_ns);
    cell_duration(document, JSON_ONLY("total_ns"), gc->total_ns);
    cell_share(document, COLUMN("elapsed_productivity", NULL, "Productivity"),
               share_of(gc->mutator_ns, gc->total_ns));
    table_end(document);
}

static void write_generations(struct document *document, const struct evlog_gc_summary *gc)
{
    table_begin(document, &(struct table){.key = "generations", .tab = "GC"}, 0);
    for (size_t i = 0; i < gc->generations.count; i++) {
        const struct evlog_gc_generation *generation = gc->generations.at[i];

        table_row(document);
        cell_printf(document, COLUMN(NULL, "GENERATION", "Generation"), "Gen %zu", i);
        cell_count(document, COLUMN("collections", "COLLECTIONS", "Collections"),
                   generation->collections);
        cell_count(document, COLUMN("parallel", "PARALLEL", "Parallel", .spare = 2),
                   generation->parallel);
        cell_duration(document, COLUMN("elapsed_ns", "ELAPSED", "Elapsed"), generation->elapsed_ns);
        cell_duration(document, COLUMN("p50_pause_ns", "P50 PAUSE", .spare = 3),
                      generation->pauses.p50_ns);
        cell_duration(document, COLUMN("p99_pause_ns", "P99 PAUSE", .spare = 4),
                      generation->pauses.p99_ns);
        cell_duration(document, COLUMN("max_pause_ns", "MAX PAUSE", "Longest pause", .spare = 1),
                      generation->pauses.max_ns);
    }
    table_end(document);
}

void gc_section(struct document *document, const struct report *report)
{
    const struct evlog_gc_summary *gc = report->summary->gc;
    struct buffer line = {0};

    if (!gc) {
        cell_text(document, JSON_ONLY("gc"), NULL);
        return;
    }
    group_begin(document, "gc");
    write_totals(document, gc);
    write_generations(document, gc);
    group_end(document);
    if (!document->terminal || gc->mutator_ns == EVLOG_UNKNOWN)
        return;
    evlog_buffer_printf(&line, "mutator %s   GC %s   total %s   productivity %s of elapsed",
                        human_duration(gc->mutator_ns).text, human_duration(gc->elapsed_ns).text,
                        human_duration(gc->total_ns).text,
                        human_share(share_of(gc->mutator_ns, gc->total_ns)).text);
    terminal_gap(document->terminal);
    terminal_buffer(document->terminal, "", STYLE_PLAIN, &line);
}
