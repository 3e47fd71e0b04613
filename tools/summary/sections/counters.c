/* The range of each counter's readings. */
#include "summary/sections.h"

void counters_section(struct document *document, const struct report *report)
{
    const struct table table = {.key = "counters", .tab = "Counters"};
    size_t shown = table_begin(document, &table, report->summary->counters.count);

    for (size_t i = 0; i < shown; i++) {
        const struct evlog_counter_summary *counter = report->summary->counters.at[i];

        table_row(document);
        link_to_name(document, LINK_COUNTER, counter->name);
        cell_text(document, COLUMN("name", "COUNTER", "Counter"), counter->name->text);
        cell_count(document, COLUMN("count", "COUNT", "Readings", .spare = 2), counter->count);
        cell_number(document, COLUMN("min", "MIN", "Min", .spare = 1), &counter->min);
        cell_number(document, COLUMN("max", "MAX", "Max"), &counter->max);
        cell_number(document, COLUMN("last", "LAST", "Last"), &counter->last);
    }
    table_end(document);
}
