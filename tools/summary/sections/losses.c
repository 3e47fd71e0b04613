/* The events that are missing, for each thread and reason. */
#include "summary/sections.h"

struct link link_to_loss(const struct evlog_loss *loss)
{
    const struct evlog_thread_summary *thread = loss->thread;

    return (struct link){
        LINK_LOSS,   loss->reason->text,         thread->process ? thread->process->pid : 0,
        thread->tid, .start_ns = loss->first_ns, .end_ns = loss->last_ns};
}

void losses_section(struct document *document, const struct report *report)
{
    const struct table table = {.key = "losses", .tab = "Losses", .is_minor = true};
    size_t shown = table_begin(document, &table, report->summary->losses.count);

    for (size_t i = 0; i < shown; i++) {
        const struct evlog_loss *loss = report->summary->losses.at[i];
        struct link link = link_to_loss(loss);

        table_row(document);
        table_link(document, &link);
        cells_of_ids(document, loss->thread);
        cell_text(document, JSON_ONLY("thread"), loss->thread->name);
        cell_thread(document, COLUMN(NULL, "LOST ON", "Thread"), report, loss->thread);
        cell_count(document, COLUMN("events", NULL, "Events"), loss->events);
        cell_text(document, TEXT_ONLY("EVENTS", .is_figure = true),
                  loss->events < 0 ? "unknown" : human_count((uint64_t)loss->events).text);
        cell_count(document, COLUMN("gaps", "GAPS", "Gaps", .spare = 2), loss->gaps);
        cell_time(document, COLUMN("first_ns", "FIRST", "First"), loss->first_ns);
        cell_time(document, COLUMN("last_ns", loss->gaps > 1 ? "LAST" : NULL, "Last", .spare = 1),
                  loss->last_ns);
        cell_text(document, COLUMN("reason", "WHY", "Why"), loss->reason->text);
        cell_flag(document, JSON_ONLY("missing"), loss->missing);
        cell_flag(document, JSON_ONLY("unseen"), loss->unseen);
    }
    table_end(document);
}
