/* The time in the phases that --overhead names. */
#include "summary/sections.h"

static void add_row(struct document *document, const char *label, int64_t part, int64_t whole)
{
    if (whole <= 0)
        return;
    table_row(document);
    cell_text(document, TEXT_ONLY("OVERHEAD"), label);
    cell_duration(document, TEXT_ONLY("TIME", .spare = 1), part);
    cell_duration(document, TEXT_ONLY("OUT OF", .spare = 2), whole);
    cell_share(document, TEXT_ONLY("SHARE"), share_of(part, whole));
    cell_share(document, TEXT_ONLY("PRODUCTIVITY"), 1 - share_of(part, whole));
}

void overhead_section(struct document *document, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_overhead *overhead = &summary->overhead;

    if (!report->options->overhead_count) {
        cell_text(document, JSON_ONLY("overhead"), NULL);
        return;
    }
    group_begin(document, "overhead");
    cell_count(document, JSON_ONLY("count"), overhead->count);
    cell_duration(document, JSON_ONLY("elapsed_ns"), overhead->elapsed_ns);
    cell_duration(document, JSON_ONLY("cpu_ns"), overhead->cpu_ns);
    cell_share(document, JSON_ONLY("elapsed_productivity"),
               1 - share_of(overhead->elapsed_ns, summary->thread_ns));
    cell_share(document, JSON_ONLY("cpu_productivity"),
               1 - share_of(overhead->cpu_ns, summary->cpu_ns));
    group_end(document);
    table_begin(document, &(struct table){.skips_text = !overhead->count && !overhead->elapsed_ns},
                0);
    add_row(document, "CPU", overhead->cpu_ns, summary->cpu_ns);
    add_row(document, "elapsed", overhead->elapsed_ns, summary->thread_ns);
    table_end(document);
}
