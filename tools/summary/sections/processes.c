/* The processes of the inputs. The page lists them if there are several. */
#include "summary/sections.h"

void processes_section(struct document *document, const struct report *report)
{
    size_t count = 0;

    while (evlog_reader_process(report->reader, count))
        count++;

    const struct table table = {
        .key = "processes", .tab = count > 1 ? "Processes" : NULL, .is_minor = true};
    size_t shown = table_begin(document, &table, count);

    for (size_t i = 0; i < shown; i++) {
        const struct evlog_process *process = evlog_reader_process(report->reader, i);

        table_row(document);
        table_link(document,
                   &(struct link){LINK_STRETCH, .pid = process->pid, .start_ns = process->start_ns,
                                  .end_ns = process->end_ns});
        cell_text(document, COLUMN("program", NULL, "Program"), process->program);
        cell_id(document, COLUMN("pid", NULL, "pid"), process->pid);
        cell_text(document, COLUMN("host", NULL, "Host"), process->host);
        cell_text(document, COLUMN("status", NULL, "Status"), evlog_status_name(process->status));
        cell_text(document, JSON_ONLY("clock"), process->clock);
        cell_time(document, COLUMN("start_ns", NULL, "Start"), process->start_ns);
        cell_time(document, JSON_ONLY("end_ns"), process->end_ns);
        cell_time(document, JSON_ONLY("start_date_ns"), process->start_date_ns);
        cell_duration(document, PAGE_ONLY("Elapsed"), process->end_ns - process->start_ns);
        cell_duration(document, COLUMN("cpu_ns", NULL, "CPU"), process->cpu_ns);
    }
    table_end(document);
}
