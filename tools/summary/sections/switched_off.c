/* What was switched off, and when. */
#include "summary/sections.h"

void switched_off_section(struct document *document, const struct report *report)
{
    const struct table table = {.key = "switched_off", .tab = "Switched off", .is_minor = true};
    size_t count = 0;

    while (evlog_reader_off(report->reader, count))
        count++;

    size_t shown = table_begin(document, &table, count);
    for (size_t i = 0; i < shown; i++) {
        const struct evlog_off *off = evlog_reader_off(report->reader, i);

        table_row(document);
        table_link(document,
                   &(struct link){LINK_STRETCH, .start_ns = off->from_ns, .end_ns = off->to_ns});
        cell_text(document, COLUMN("what", "SWITCHED OFF", "What"), off->what);
        cell_time(document, COLUMN("from_ns", "FROM", "From"), off->from_ns);
        cell_time(document, COLUMN("to_ns", "TO", "To"), off->to_ns);
        cell_flag(document, JSON_ONLY("paused"), off->is_pause);
    }
    table_end(document);
}
