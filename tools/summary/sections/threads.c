/* A row for each thread. In the text, which has the timeline too, it is only for time off the CPU.
 */
#include "summary/sections.h"

static void add_off_cpu(struct document *document, const struct evlog_thread_summary *thread)
{
    const int64_t *waits = thread->wait_ns;
    double share = share_of(thread->most_awaited_ns, thread->off_cpu_ns);

    cell_duration(document, COLUMN("off_cpu_ns", "OFF CPU", "Off CPU", .spare = 1),
                  thread->off_cpu_ns);
    group_begin(document, "off_cpu");
    cell_duration(document, COLUMN("lock_ns", "LOCKS", "for locks"), waits[EVLOG_WAIT_LOCK]);
    cell_duration(document, COLUMN("io_ns", "I/O", "for I/O"), waits[EVLOG_WAIT_IO]);
    cell_duration(document, COLUMN("sleep_ns", "SLEEP", "asleep"), waits[EVLOG_WAIT_SLEEP]);
    cell_duration(document, COLUMN("core_ns", "NO CORE", "for a core", .hides_zero = true),
                  thread->core_wait_ns);
    cell_duration(document, COLUMN("other_ns", "OTHER"), waits[EVLOG_WAIT_OTHER]);
    cell_name(document, JSON_ONLY("most_awaited"), text_of(thread->most_awaited));
    cell_duration(document, JSON_ONLY("most_awaited_ns"),
                  thread->most_awaited ? thread->most_awaited_ns : EVLOG_UNKNOWN);
    group_end(document);
    if (thread->most_awaited && share >= 0.1)
        cell_printf(document, TEXT_ONLY("TOP WAIT", .spare = 2), "%.80s %s",
                    thread->most_awaited->text, human_share(share).text);
}

static void add_open_items(struct document *document, const struct evlog_thread_summary *thread)
{
    static const char *const kinds[] = {"phase", "call", "lock-wait", "lock-hold"};
    struct buffer text = {0};

    cell_flag(document, JSON_ONLY("cut_off"), thread->cut_off);
    table_begin(document, &(struct table){.key = "open"}, 0);
    for (size_t i = 0; i < thread->open.count; i++) {
        const struct evlog_open_item *item = thread->open.at[i];

        table_row(document);
        cell_text(document, JSON_ONLY("kind"), kinds[item->kind]);
        cell_name(document, JSON_ONLY("name"), item->name->text);
        cell_time(document, JSON_ONLY("since_ns"), item->since_ns);
        if (item->kind == EVLOG_OPEN_LOCK_WAIT || item->kind == EVLOG_OPEN_LOCK_HOLD)
            cell_hex(document, JSON_ONLY("address"), item->address);
        if (item->kind == EVLOG_OPEN_LOCK_WAIT)
            cell_id(document, JSON_ONLY("holder_tid"),
                    item->holder ? item->holder->tid : EVLOG_UNKNOWN);
        evlog_buffer_printf(&text, "%s%.100s", i ? " › " : "", item->name->text);
        if (item->kind != EVLOG_OPEN_PHASE)
            evlog_buffer_printf(&text, " (%s)", kinds[item->kind]);
    }
    table_end(document);
    cell_buffer(document, PAGE_ONLY("Inside at the end"), &text);
}

static void add_slices(struct document *document, const struct evlog_summary *summary,
                       const struct evlog_thread_summary *thread)
{
    size_t shown = table_begin(document, &(struct table){.key = "timeline"}, thread->slice_count);

    for (uint32_t i = 0; i < shown; i++) {
        const struct evlog_thread_slice *slice = &thread->slices[i];

        table_row(document);
        cell_time(document, JSON_ONLY("start_ns"),
                  summary->from_ns + (thread->first_slice + i) * summary->slice_ns);
        cell_name(document, JSON_ONLY("phase"), text_of(slice->phase));
        cell_duration(document, JSON_ONLY("cpu_ns"),
                      slice->measured_ns ? slice->cpu_ns : EVLOG_UNKNOWN);
        cell_duration(document, JSON_ONLY("lock_wait_ns"), slice->lock_wait_ns);
        cell_flag(document, JSON_ONLY("lost"), slice->lost);
    }
    table_end(document);
}

static void add_thread(struct document *document, const struct report *report,
                       const struct evlog_thread_summary *thread)
{
    table_row(document);
    link_on_thread(document, thread,
                   (struct link){LINK_THREAD, thread->name, .start_ns = thread->start_ns,
                                 .end_ns = thread->start_ns + thread->elapsed_ns});
    cell_text(document, COLUMN("name", NULL, "Thread"), thread->name);
    cell_thread(document, TEXT_ONLY("THREAD"), report, thread);
    cell_id(document, COLUMN("pid", NULL, evlog_reader_process(report->reader, 1) ? "pid" : NULL),
            thread->process ? thread->process->pid : EVLOG_UNKNOWN);
    cell_id(document, COLUMN("tid", NULL, "tid"), thread->process ? thread->tid : EVLOG_UNKNOWN);
    if (!thread->process)
        cell_count(document, JSON_ONLY("thread_count"), thread->thread_count);
    cell_count(document, COLUMN("events", NULL, "Events"), thread->events);
    cell_count(document, COLUMN("dropped", NULL, "Dropped"), thread->dropped);
    cell_time(document, JSON_ONLY("start_ns"), thread->start_ns);
    cell_duration(document, COLUMN("elapsed_ns", NULL, "Elapsed"), thread->elapsed_ns);
    cell_duration(document, COLUMN("cpu_ns", NULL, "CPU"), thread->cpu_ns);
    cell_share(document, PAGE_ONLY("On CPU"), share_of(thread->cpu_ns, thread->elapsed_ns));
    cell_duration(document, JSON_ONLY("unmeasured_ns"), thread->unmeasured_ns);
    add_off_cpu(document, thread);
    add_open_items(document, thread);
    if (document->format == DOCUMENT_JSON)
        write_phases_of_thread(document, report, thread);
    if (!report->is_for_page)
        add_slices(document, report->summary, thread);
}

static void print_off_cpu(struct document *document, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;

    if (summary->cpu_ns == EVLOG_UNKNOWN || !(summary->locks.count || summary->calls.count))
        return;
    table_begin(document, &(struct table){0}, 0);
    for (size_t i = 0; i < report->shown_threads.count; i++)
        if (document->most_rows ||
            report->shown_threads.at[i]->off_cpu_ns > summary->elapsed_ns / 100)
            add_thread(document, report, report->shown_threads.at[i]);
    table_end(document);
}

void threads_section(struct document *document, const struct report *report)
{
    const struct table table = {.key = "threads", .tab = "Threads", .skips_text = true};
    size_t count = report->summary->threads.count, shown = table_begin(document, &table, count);

    for (size_t i = 0; i < shown; i++)
        add_thread(document, report,
                   shown < count ? report->busiest_threads[i] : report->summary->threads.at[i]);
    table_end(document);
    if (document->terminal)
        print_off_cpu(document, report);
}
