/* A thread's life: its row, and what it was inside where a trace stops. */
#include "analysis/phases.h"

/* Once the rows of ended threads take this much, new threads share one row. */
#define THREAD_BYTES_LIMIT (96 << 20)

static struct evlog_thread_summary *new_row(struct evlog_analysis *analysis, int64_t start_ns)
{
    struct evlog_thread_summary *row = evlog_row_append(&analysis->threads, sizeof *row);

    if (row) {
        row->start_ns = start_ns;
        row->cpu_ns = row->off_cpu_ns = row->core_wait_ns = row->no_phase.self_cpu_ns =
            EVLOG_UNKNOWN;
        for (int wait = 0; wait < EVLOG_WAIT_KINDS; wait++)
            row->wait_ns[wait] = EVLOG_UNKNOWN;
    }
    return row;
}

static struct evlog_thread_summary *row_for(struct evlog_analysis *analysis,
                                            const struct evlog_thread *source, int64_t start_ns)
{
    if (analysis->thread_bytes > THREAD_BYTES_LIMIT) {
        if (!analysis->other_threads)
            analysis->other_threads = new_row(analysis, start_ns);
        return analysis->other_threads;
    }

    struct evlog_thread_summary *row = new_row(analysis, start_ns);

    if (row) {
        row->process = source->process;
        row->tid = source->tid;
        row->index = source->index;
    }
    return row;
}

/* Returns NULL if there is no memory. */
struct thread_state *evlog_thread_start(struct evlog_analysis *analysis,
                                        const struct evlog_event *event)
{
    int64_t now = larger(event->time_ns, 0);
    int64_t earlier_cpu = event->kind == EVLOG_THREAD_START ? larger(event->value, 0) : 0;
    int64_t earliest = larger(analysis->summary.from_ns, event->thread->process->start_ns);
    int64_t start_ns = smaller(now, larger(now - earlier_cpu, earliest));
    struct thread_state *thread = calloc(1, sizeof *thread);

    if (!thread || !(thread->row = row_for(analysis, event->thread, start_ns))) {
        free(thread);
        return allocated(analysis, NULL);
    }
    thread->analysis = analysis;
    thread->source = event->thread;
    thread->start_ns = thread->last_ns = thread->wait_changed_ns = start_ns;
    thread->cpu_ns = EVLOG_UNKNOWN;
    thread->current = &thread->tree.root;
    evlog_tree_init(&thread->tree);
    evlog_slices_start(thread);
    LIST_INSERT_HEAD(&analysis->living, thread, living);
    analysis->living_count++;
    if (earlier_cpu) {
        evlog_cpu_read(thread, start_ns, 0);
        evlog_cpu_read(thread, now, earlier_cpu);
        evlog_cpu_stop(thread, now);
    }
    event->thread->user = thread;
    return thread;
}

/* Returns NULL if the item is not kept. */
struct evlog_open_item *evlog_thread_was_inside(struct thread_state *thread,
                                                enum evlog_open_kind kind,
                                                const struct evlog_name *name, int64_t since_ns)
{
    if (!thread->row->process)
        return NULL;

    struct evlog_open_item *item =
        allocated(thread->analysis, evlog_row_append(&thread->open, sizeof *item));

    if (item)
        *item = (struct evlog_open_item){.kind = kind, .name = name, .since_ns = since_ns};
    return item;
}

/* Phases stop from the innermost outwards. */
static void put_outermost_first(struct buffer *open)
{
    void **items = BUFFER_ITEMS(open, void *);

    for (size_t low = 0, high = BUFFER_COUNT(open, void *); low + 1 < high; low++, high--) {
        void *item = items[low];

        items[low] = items[high - 1];
        items[high - 1] = item;
    }
}

static void report(struct thread_state *thread, enum stop stop)
{
    struct evlog_analysis *analysis = thread->analysis;
    struct evlog_thread_summary *row = thread->row;
    int64_t elapsed = thread->last_ns - thread->start_ns;

    analysis->thread_bytes += evlog_phases_report(thread);
    evlog_cpu_report(thread);
    evlog_slices_report(thread);
    if (!row->name)
        row->name =
            allocated(analysis, strdup(row->process ? thread->source->name : "(other threads)"));
    row->thread_count++;
    row->events += thread->events;
    row->cut_off |= stop == STOP_CUT_OFF;
    add_figure(&row->elapsed_ns, elapsed);
    TAKE_ROWS(row->open, &thread->open, NULL);
    analysis->thread_bytes += sizeof *row + row->slice_count * sizeof *row->slices;
    analysis->summary.thread_count++;
    analysis->summary.events += thread->events;
    add_figure(&analysis->summary.thread_ns, elapsed);
}

void evlog_thread_end(struct thread_state *thread, int64_t now, enum stop stop)
{
    evlog_cpu_stop(thread, now);
    put_outermost_first(&thread->open);
    evlog_calls_stop(thread, thread->last_ns, stop);
    evlog_locks_stop(thread, thread->last_ns, stop);
    report(thread, stop);
    thread->source->user = NULL;
    thread->analysis->living_count--;
    LIST_REMOVE(thread, living);
    free(thread);
}

/* Ties each wait for a lock to a thread that held it. */
static void find_holders(struct evlog_analysis *analysis)
{
    struct map holders = {0};

    for (enum evlog_open_kind kind = EVLOG_OPEN_LOCK_HOLD; kind >= EVLOG_OPEN_LOCK_WAIT; kind--) {
        for (EACH_ROW(struct evlog_thread_summary, thread, &analysis->threads)) {
            for (size_t i = 0; i < thread->open.count; i++) {
                struct evlog_open_item *item = thread->open.at[i];
                struct map_entry *entry =
                    item->kind == kind ? allocated(analysis, evlog_map_put(&holders, item->address,
                                                                           thread->process->index))
                                       : NULL;

                if (entry && kind == EVLOG_OPEN_LOCK_HOLD)
                    entry->pointer = thread;
                else if (entry)
                    item->holder = entry->pointer;
            }
        }
    }
    evlog_map_free(&holders);
}

void evlog_threads_finish(struct evlog_analysis *analysis)
{
    for (struct thread_state *thread = LIST_FIRST(&analysis->living), *next; thread;
         thread = next) {
        next = LIST_NEXT(thread, living);
        evlog_thread_end(thread, thread->last_ns, STOP_END);
    }
    find_holders(analysis);
    TAKE_ROWS(analysis->summary.threads, &analysis->threads, evlog_thread_order);
    evlog_buffer_free(&analysis->votes);
}

void evlog_threads_free(struct evlog_summary *summary)
{
    for (size_t i = 0; i < summary->threads.count; i++) {
        struct evlog_thread_summary *thread = summary->threads.at[i];

        free(thread->name);
        free(thread->slices);
        FREE_ROWS(thread->phases);
        FREE_ROWS(thread->tree);
        FREE_ROWS(thread->open);
    }
    FREE_ROWS(summary->threads);
}
