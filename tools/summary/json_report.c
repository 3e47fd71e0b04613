#include "summary/json_report.h"

#include "summary/json_parts.h"
#include "summary/words.h"

static void write_self(struct json *json, const struct report *report,
                       const struct evlog_phase_summary *phase)
{
    json_integer(json, "self_ns", phase->self_ns);
    json_figure(json, "self_cpu_ns", phase->self_cpu_ns);
    write_allocated(json, report, "self_alloc_bytes", phase->self_alloc_bytes);
    write_allocated(json, report, "self_allocations", phase->self_allocations);
}

static void write_no_phase(struct json *json, const struct report *report,
                           const struct evlog_phase_summary *phase)
{
    json_begin_object(json, "no_phase");
    write_self(json, report, phase);
    json_end_object(json);
}

static void write_phase(struct json *json, const struct report *report,
                        const struct evlog_phase_summary *phase)
{
    json_unsigned(json, "count", phase->count);
    json_unsigned(json, "unclosed", phase->unclosed);
    json_unsigned(json, "unmatched", phase->unmatched);
    json_unsigned(json, "resumed", phase->resumed);
    json_integer(json, "total_ns", phase->total_ns);
    json_figure(json, "cpu_ns", phase->cpu_ns);
    write_allocated(json, report, "alloc_bytes", phase->alloc_bytes);
    write_self(json, report, phase);
    write_spread(json, &phase->durations);
    if (phase->slowest_thread) {
        json_begin_object(json, "slowest");
        json_integer(json, "start_ns", phase->slowest_start_ns);
        write_ids(json, phase->slowest_thread);
        json_end_object(json);
    } else {
        json_null(json, "slowest");
    }
}

static void write_phase_rows(struct json *json, const struct report *report, evlog_phase_rows rows,
                             bool tree)
{
    json_begin_array(json, tree ? "tree" : "phases");
    for (size_t i = 0; i < rows.count; i++) {
        json_begin_object(json, NULL);
        write_name(json, "name", rows.at[i]->name);
        if (tree)
            json_unsigned(json, "depth", rows.at[i]->depth);
        write_phase(json, report, rows.at[i]);
        end_row(json, report);
    }
    json_end_array(json);
}

static void write_run(struct json *json, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;

    json_string(json, "status", evlog_status_name(summary->status));
    json_unsigned(json, "events", summary->events);
    json_unsigned(json, "probe_events", summary->probe_events);
    json_unsigned(json, "dropped", summary->dropped);
    json_integer(json, "from_ns", summary->from_ns);
    json_integer(json, "elapsed_ns", summary->elapsed_ns);
    json_figure(json, "cpu_ns", summary->cpu_ns);
    json_integer(json, "thread_ns", summary->thread_ns);
    json_integer(json, "slice_ns", summary->slice_ns);
}

static void write_findings(struct json *json, const struct report *report)
{
    json_begin_array(json, "findings");
    for (size_t i = 0; i < report->finding_count; i++) {
        json_begin_object(json, NULL);
        json_string(json, "kind", report->findings[i].kind);
        json_string(json, "text", report->findings[i].text);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_processes(struct json *json, const struct report *report)
{
    const struct evlog_process *process;

    json_begin_array(json, "processes");
    for (size_t i = 0; (process = evlog_reader_process(report->reader, i)); i++) {
        json_begin_object(json, NULL);
        json_unsigned(json, "pid", process->pid);
        json_string(json, "program", process->program);
        json_string(json, "host", process->host);
        json_string(json, "status", evlog_status_name(process->status));
        json_string(json, "clock", process->clock);
        json_figure(json, "start_ns", process->start_ns);
        json_figure(json, "end_ns", process->end_ns);
        json_figure(json, "start_date_ns", process->start_date_ns);
        json_figure(json, "cpu_ns", process->cpu_ns);
        end_row(json, report);
    }
    json_end_array(json);
}

static void write_timeline(struct json *json, const struct evlog_summary *summary,
                           const struct evlog_thread_summary *thread)
{
    json_begin_array(json, "timeline");
    for (uint32_t i = 0; i < thread->slice_count; i++) {
        const struct evlog_thread_slice *slice = &thread->slices[i];

        json_begin_object(json, NULL);
        json_integer(json, "start_ns", slice_start(summary, thread->first_slice + i));
        write_name(json, "phase", slice->phase);
        json_figure(json, "cpu_ns", slice->measured_ns ? slice->cpu_ns : EVLOG_UNKNOWN);
        json_integer(json, "lock_wait_ns", slice->lock_wait_ns);
        json_bool(json, "lost", slice->lost);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_open_items(struct json *json, const struct evlog_thread_summary *thread)
{
    static const char *const kinds[] = {"phase", "call", "lock-wait", "lock-hold"};

    json_begin_array(json, "open");
    for (size_t i = 0; i < thread->open.count; i++) {
        const struct evlog_open_item *item = thread->open.at[i];

        json_begin_object(json, NULL);
        json_string(json, "kind", kinds[item->kind]);
        write_name(json, "name", item->name);
        json_integer(json, "since_ns", item->since_ns);
        if (item->kind >= EVLOG_OPEN_LOCK_WAIT)
            json_hex(json, "address", item->address);
        if (item->kind == EVLOG_OPEN_LOCK_WAIT)
            json_figure(json, "holder_tid",
                        item->holder ? (int64_t)item->holder->tid : EVLOG_UNKNOWN);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_thread(struct json *json, const struct report *report,
                         const struct evlog_thread_summary *thread)
{
    write_ids(json, thread);
    json_string(json, "name", thread->name);
    if (!thread->process)
        json_unsigned(json, "thread_count", thread->thread_count);
    json_unsigned(json, "events", thread->events);
    json_unsigned(json, "dropped", thread->dropped);
    json_integer(json, "start_ns", thread->start_ns);
    json_integer(json, "elapsed_ns", thread->elapsed_ns);
    json_figure(json, "cpu_ns", thread->cpu_ns);
    json_figure(json, "off_cpu_ns", thread->off_cpu_ns);
    json_integer(json, "unmeasured_ns", thread->unmeasured_ns);
    json_begin_object(json, "off_cpu");
    json_figure(json, "lock_ns", thread->wait_ns[EVLOG_WAIT_LOCK]);
    json_figure(json, "io_ns", thread->wait_ns[EVLOG_WAIT_IO]);
    json_figure(json, "sleep_ns", thread->wait_ns[EVLOG_WAIT_SLEEP]);
    json_figure(json, "other_ns", thread->wait_ns[EVLOG_WAIT_OTHER]);
    write_name(json, "most_awaited", thread->most_awaited);
    json_figure(json, "most_awaited_ns",
                thread->most_awaited ? thread->most_awaited_ns : EVLOG_UNKNOWN);
    json_end_object(json);
    json_bool(json, "cut_off", thread->cut_off);
    write_open_items(json, thread);
    write_no_phase(json, report, &thread->no_phase);
    write_phase_rows(json, report, thread->phases, false);
    if (report->options->thread_trees)
        write_phase_rows(json, report, thread->tree, true);
    write_timeline(json, report->summary, thread);
}

static void write_threads(struct json *json, const struct report *report)
{
    json_begin_array(json, "threads");
    for (size_t i = 0; i < report->summary->threads.count; i++) {
        json_begin_object(json, NULL);
        write_thread(json, report, report->summary->threads.at[i]);
        end_row(json, report);
    }
    json_end_array(json);
}

static void write_phases(struct json *json, const struct report *report)
{
    write_phase_rows(json, report, report->summary->phases, false);
    write_no_phase(json, report, &report->summary->no_phase);
    write_phase_rows(json, report, report->summary->tree, true);
}

static void write_message_rows(struct json *json, const struct report *report, const char *key,
                               evlog_message_rows rows)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < rows.count; i++) {
        json_begin_object(json, NULL);
        write_name(json, "name", rows.at[i]->name);
        json_unsigned(json, "count", rows.at[i]->count);
        json_unsigned(json, "bytes", rows.at[i]->bytes);
        end_row(json, report);
    }
    json_end_array(json);
}

static void write_messages(struct json *json, const struct report *report)
{
    write_message_rows(json, report, "messages", report->summary->messages);
    write_message_rows(json, report, "texts", report->summary->texts);
}

static void write_counters(struct json *json, const struct report *report)
{
    json_begin_array(json, "counters");
    for (size_t i = 0; i < report->summary->counters.count; i++) {
        const struct evlog_counter_summary *counter = report->summary->counters.at[i];

        json_begin_object(json, NULL);
        write_name(json, "name", counter->name);
        json_unsigned(json, "count", counter->count);
        json_integer(json, "min", (int64_t)counter->min.low);
        json_integer(json, "max", (int64_t)counter->max.low);
        json_integer(json, "last", (int64_t)counter->last.low);
        end_row(json, report);
    }
    json_end_array(json);
}

static void write_losses(struct json *json, const struct report *report)
{
    json_begin_array(json, "losses");
    for (size_t i = 0; i < report->summary->losses.count; i++) {
        const struct evlog_loss *loss = report->summary->losses.at[i];

        json_begin_object(json, NULL);
        write_thread_reference(json, loss->thread);
        write_name(json, "reason", loss->reason);
        json_bool(json, "missing", loss->missing);
        json_unsigned(json, "gaps", loss->gaps);
        json_figure(json, "events", loss->events);
        json_integer(json, "first_ns", loss->first_ns);
        json_integer(json, "last_ns", loss->last_ns);
        end_row(json, report);
    }
    json_end_array(json);
}

static void write_overhead(struct json *json, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_overhead *overhead = &summary->overhead;

    if (!report->options->overhead_count) {
        json_null(json, "overhead");
        return;
    }
    json_begin_object(json, "overhead");
    json_unsigned(json, "count", overhead->count);
    json_integer(json, "elapsed_ns", overhead->elapsed_ns);
    json_figure(json, "cpu_ns", overhead->cpu_ns);
    write_share(json, "elapsed_productivity",
                1 - share_of(overhead->elapsed_ns, summary->thread_ns));
    write_share(json, "cpu_productivity", 1 - share_of(overhead->cpu_ns, summary->cpu_ns));
    json_end_object(json);
}

static void write_baseline(struct json *json, const struct report *report)
{
    if (!report->baseline_path) {
        json_null(json, "baseline");
        return;
    }
    json_begin_object(json, "baseline");
    json_string(json, "path", report->baseline_path);
    json_begin_array(json, "changes");
    for (size_t i = 0; i < report->comparison.count; i++) {
        const struct evlog_change *change = &report->comparison.changes[i];

        json_begin_object(json, NULL);
        json_string(json, "subject", change->subject);
        json_string(json, "name", change->name);
        json_string(json, "figure", change->figure);
        json_figure(json, "before", change->before);
        json_figure(json, "after", change->after);
        json_bool(json, "notable", change->notable);
        json_bool(json, "fails", exceeds_limit(report, change));
        end_row(json, report);
    }
    json_end_array(json);
    json_end_object(json);
}

/* Each writes members of the one object. */
static void (*const sections[])(struct json *json, const struct report *report) = {
    write_run,      write_findings, write_processes, write_threads,
    write_phases,   write_messages, write_counters,  write_tasks,
    write_locks,    write_calls,    write_memory,    write_losses,
    write_overhead, write_baseline, write_gc,        write_cost_centres,
};

void render_json(struct json *json, const struct report *report)
{
    json_begin_object(json, NULL);
    for (size_t i = 0; i < sizeof sections / sizeof *sections; i++)
        sections[i](json, report);
    json_end_object(json);
}
