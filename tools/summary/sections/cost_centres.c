/* A GHC time profile. */
#include "summary/sections.h"

void cost_centres_section(struct document *document, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct table table = {.key = "cost_centres", .tab = "Cost centres"};
    size_t shown = table_begin(document, &table, summary->cost_centres.count);

    for (size_t i = 0; i < shown; i++) {
        const struct evlog_cost_centre *centre = summary->cost_centres.at[i];

        table_row(document);
        cell_text(document, COLUMN("name", "COST CENTRE", "Cost centre"), centre->name);
        cell_count(document, COLUMN("self_samples", "SAMPLES", "Self samples", .spare = 3),
                   centre->self_samples);
        cell_count(document, COLUMN("samples", NULL, "Samples"), centre->samples);
        cell_duration(document, COLUMN("self_ns", "SELF", "Self", .spare = 2), centre->self_ns);
        cell_duration(document, COLUMN("total_ns", NULL, "Total"), centre->total_ns);
        cell_share(document, TEXT_ONLY("%SELF"),
                   share_of((int64_t)centre->self_samples, (int64_t)summary->time_samples));
        cell_share(document, TEXT_ONLY("%TOTAL"),
                   share_of((int64_t)centre->samples, (int64_t)summary->time_samples));
        cell_text(document, COLUMN("source", "SOURCE", "Source", .spare = 1), centre->source);
    }
    table_end(document);
}
