/* Where and why events were lost. Nothing is measured across a loss. */
#include "analysis/state.h"

static struct evlog_loss *loss_row(struct thread_state *thread, const struct evlog_event *event)
{
    struct losses *losses = &thread->analysis->losses;
    struct map_entry *entry =
        evlog_map_put(&losses->by_thread, (uintptr_t)thread->row, event->name->index);

    if (entry && !entry->pointer) {
        struct evlog_loss *row = evlog_row_append(&losses->rows, sizeof *row);

        if (row)
            *row = (struct evlog_loss){.thread = thread->row,
                                       .reason = event->name,
                                       .missing = event->flags & EVLOG_MISSING,
                                       .events = EVLOG_UNKNOWN,
                                       .first_ns = event->time_ns};
        entry->pointer = row;
    }
    return entry ? entry->pointer : NULL;
}

void evlog_losses_add(struct thread_state *thread, const struct evlog_event *event)
{
    struct evlog_analysis *analysis = thread->analysis;
    struct evlog_loss *row = allocated(analysis, loss_row(thread, event));
    struct map_entry *latest = allocated(
        analysis, evlog_map_put(&analysis->losses.latest_ns, event->thread->process->index, 0));

    evlog_cpu_stop(thread, event->time_ns);
    evlog_calls_stop(thread, thread->last_ns, STOP_LOSS);
    evlog_locks_stop(thread, thread->last_ns, STOP_LOSS);
    evlog_slices_add_loss(thread, thread->last_ns);
    if (!row || !latest)
        return;
    latest->number = (uint64_t)larger((int64_t)latest->number, event->time_ns);
    row->gaps++;
    row->last_ns = event->time_ns;
    add_figure(&row->events, event->value);
    if (!row->missing && event->value > 0) {
        thread->row->dropped += (uint64_t)event->value;
        analysis->summary.dropped += (uint64_t)event->value;
    }
}

bool evlog_lost_since(const struct evlog_analysis *analysis, const struct evlog_process *process,
                      int64_t time_ns)
{
    const struct map_entry *latest = map_find(&analysis->losses.latest_ns, process->index, 0);

    return latest && (int64_t)latest->number > time_ns;
}

static int by_time(const void *first, const void *second)
{
    const struct evlog_loss *a = first, *b = second;

    return a->first_ns != b->first_ns ? larger_first(b->first_ns, a->first_ns)
                                      : larger_first(b->thread->tid, a->thread->tid);
}

void evlog_losses_finish(struct evlog_analysis *analysis)
{
    evlog_map_free(&analysis->losses.by_thread);
    evlog_map_free(&analysis->losses.latest_ns);
    TAKE_ROWS(analysis->summary.losses, &analysis->losses.rows, by_time);
}
