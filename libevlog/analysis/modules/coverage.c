/* What the figures cover: the processes, the part of their time, and what was lost or not seen. */
#include "analysis/figures/rows.h"
#include "analysis/module.h"

struct losses {
    struct map by_thread; /* and reason */
    struct buffer rows;
};

static void add_loss(struct losses *losses, struct analysis_context *context,
                     const struct evlog_loss *loss)
{
    struct evlog_loss *row = evlog_row_by_keys(context, &losses->by_thread, (uintptr_t)loss->thread,
                                               loss->reason->index, &losses->rows, sizeof *row);

    if (row && !row->gaps) {
        *row = *loss;
    } else if (row) {
        row->gaps += loss->gaps;
        row->last_ns = loss->last_ns;
        add_figure(&row->events, loss->events);
    }
}

static void add(void *state, const struct event_run *run)
{
    for (const struct evlog_event *event = run->first; event < run->end; event++) {
        if (event->kind != EVLOG_LOST)
            continue;

        const struct evlog_loss loss = {
            .thread = run->thread,
            .reason = event->name,
            .missing = event->flags & EVLOG_MISSING,
            .unseen = event->flags & EVLOG_UNSEEN,
            .gaps = 1,
            .events = event->value,
            .first_ns = event->time_ns,
            .last_ns = event->time_ns,
        };

        add_loss(state, run->context, &loss);
        if (!loss.missing && loss.events > 0)
            run->thread->dropped += (uint64_t)loss.events;
    }
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    for (EACH_ROW(struct evlog_loss, loss, &((struct losses *)from)->rows))
        add_loss(into, context, loss);
}

/* A process that calls exec has a trace for each program, and each starts as the last one ends. */
static bool follows_by_exec(const struct evlog_process *later, const struct evlog_process *earlier)
{
    const double most_overlap_ns = 1e7, longest_gap_ns = 1e9;
    double gap_ns = (double)later->start_ns - (double)earlier->end_ns;

    return later->start_ns > earlier->start_ns && gap_ns >= -most_overlap_ns &&
           gap_ns <= longest_gap_ns;
}

static void survey_processes(struct analysis_context *context)
{
    struct evlog_summary *summary = &context->summary;
    const struct evlog_process *process;
    struct map latest = {0}; /* by pid and machine */

    for (size_t i = 0; (process = evlog_reader_process(context->reader, i)); i++) {
        struct map_entry *entry = allocated(
            context, evlog_map_put(&latest, process->pid,
                                   hash_bytes(process->boot_id, sizeof process->boot_id)));
        const struct evlog_process *earlier = entry ? entry->pointer : NULL;

        summary->process_count += !earlier || !follows_by_exec(process, earlier);
        if (entry)
            entry->pointer = (void *)process;
        if (process->offset_ns < process->start_ns)
            summary->part |= EVLOG_PART_WRAPPED;
    }
    evlog_map_free(&latest);
}

static int by_time(const void *first, const void *second)
{
    const struct evlog_loss *a = first, *b = second;

    return a->first_ns != b->first_ns ? larger_first(b->first_ns, a->first_ns)
                                      : larger_first(b->thread->tid, a->thread->tid);
}

static void finish(void *state, struct analysis_context *context)
{
    struct evlog_summary *summary = &context->summary;
    struct losses *losses = state;

    summary->status = context->overview->status;
    summary->part = (context->overview->picks_events ? EVLOG_PART_FILTERED : 0) |
                    (context->overview->is_window ? EVLOG_PART_WINDOW : 0);
    survey_processes(context);
    for (size_t i = 0; i < summary->threads.count; i++)
        summary->dropped += summary->threads.at[i]->dropped;
    for (EACH_ROW(struct evlog_loss, loss, &losses->rows))
        summary->unseen += loss->unseen ? loss->gaps : 0;
    evlog_map_free(&losses->by_thread);
    TAKE_ROWS(context, summary->losses, &losses->rows, by_time);
}

const struct analysis_module evlog_coverage_module = {
    .kinds = KIND_BIT(EVLOG_LOST),
    .state_size = sizeof(struct losses),
    .add = add,
    .merge = merge,
    .finish = finish,
};
