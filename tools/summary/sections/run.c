/* The figures of the whole run, and the findings. */
#include "summary/sections.h"

static void append_processes(struct buffer *line, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_process *first = evlog_reader_process(report->reader, 0);
    uint64_t others = summary->process_count - (summary->process_count > 0);

    /* A filter may have left none of the first one's threads. */
    if (summary->threads.count)
        first = summary->threads.at[0]->process;
    if (!first)
        return;
    evlog_buffer_printf(line, "%.80s", first->program);
    if (first->pid)
        evlog_buffer_printf(line, " (pid %u)", first->pid);
    if (others)
        evlog_buffer_printf(line, " and %s more process%s", human_count(others).text,
                            others == 1 ? "" : "es");
    append_text(line, "   ");
}

static void print_heading(struct terminal *terminal, const struct report *report)
{
    static const char *const states[] = {
        [EVLOG_COMPLETE] = "",
        [EVLOG_LIVE] = "   still running",
        [EVLOG_RECOVERED] = "   never closed, recovered",
        [EVLOG_TRUNCATED] = "   truncated",
        [EVLOG_DAMAGED] = "   damaged",
    };
    const struct evlog_summary *summary = report->summary;
    uint64_t events = summary->events + summary->probe_events;
    struct buffer line = {0};

    append_processes(&line, report);
    evlog_buffer_printf(&line, "%s elapsed", human_duration(summary->elapsed_ns).text);
    if (summary->from_ns)
        evlog_buffer_printf(&line, " from %s", human_time(summary->from_ns).text);
    if (summary->cpu_ns != EVLOG_UNKNOWN)
        evlog_buffer_printf(&line, "   %s CPU", human_duration(summary->cpu_ns).text);
    evlog_buffer_printf(&line, "   %s event%s", human_count(events).text, plural(events));
    if (summary->dropped)
        evlog_buffer_printf(&line, ", %s dropped", human_count(summary->dropped).text);
    else if (summary->status < EVLOG_TRUNCATED && !summary->losses.count && !summary->unseen)
        append_text(&line, ", none lost");
    if (summary->unseen)
        append_text(&line, ", some not seen");
    append_text(&line, states[summary->status]);
    if (summary->part & EVLOG_PART_WRAPPED)
        append_text(&line, "   older events gone");
    terminal_buffer(terminal, "", STYLE_BOLD, &line);
}

static void print_findings(struct terminal *terminal, const struct report *report)
{
    if (report->finding_count)
        terminal_gap(terminal);
    for (size_t i = 0; i < report->finding_count; i++) {
        const struct finding *finding = &report->findings[i];

        terminal_paragraph(terminal, "* ", finding->is_alarming ? STYLE_ALARM : STYLE_PLAIN,
                           finding->text);
    }
}

void run_section(struct document *document, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;

    if (document->terminal) {
        print_heading(document->terminal, report);
        print_findings(document->terminal, report);
    }
    cell_text(document, JSON_ONLY("status"), evlog_status_name(summary->status));
    cell_count(document, JSON_ONLY("events"), summary->events);
    cell_count(document, JSON_ONLY("probe_events"), summary->probe_events);
    cell_count(document, JSON_ONLY("dropped"), summary->dropped);
    cell_count(document, JSON_ONLY("unseen"), summary->unseen);
    cell_count(document, JSON_ONLY("process_count"), summary->process_count);
    group_begin(document, "part");
    cell_flag(document, JSON_ONLY("window"), summary->part & EVLOG_PART_WINDOW);
    cell_flag(document, JSON_ONLY("wrapped"), summary->part & EVLOG_PART_WRAPPED);
    cell_flag(document, JSON_ONLY("filtered"), summary->part & EVLOG_PART_FILTERED);
    group_end(document);
    cell_time(document, JSON_ONLY("from_ns"), summary->from_ns);
    cell_duration(document, JSON_ONLY("elapsed_ns"), summary->elapsed_ns);
    cell_duration(document, JSON_ONLY("cpu_ns"), summary->cpu_ns);
    cell_duration(document, JSON_ONLY("thread_ns"), summary->thread_ns);
    cell_duration(document, JSON_ONLY("slice_ns"), summary->slice_ns);
    table_begin(document, &(struct table){.key = "findings", .tab = "Findings"}, 0);
    for (size_t i = 0; i < report->finding_count; i++) {
        table_row(document);
        table_link(document, &report->findings[i].link);
        cell_text(document, COLUMN("kind", NULL, "Kind"), report->findings[i].kind);
        cell_text(document, COLUMN("text", NULL, "Finding"), report->findings[i].text);
    }
    table_end(document);
}
