/* The module that says where the threads' time went. thread_time.h describes it. */
#include "analysis/modules/time/thread_time.h"

static bool start(void *state, struct analysis_context *context)
{
    struct time_totals *totals = state;

    (void)context;
    evlog_tree_init(&totals->paths);
    totals->overhead.cpu_ns = EVLOG_UNKNOWN;
    return true;
}

static void start_thread(struct thread_time *thread, struct time_totals *totals,
                         const struct event_run *run)
{
    thread->context = run->context;
    thread->totals = totals;
    thread->row = run->thread;
    thread->start_ns = thread->last_ns = run->thread_start_ns;
    thread->current = &thread->tree.root;
    totals->living_threads++;
    evlog_tree_init(&thread->tree);
    evlog_slices_start(thread);
    evlog_cpu_start(thread, run->first);
}

static void end_thread(struct thread_time *thread, int64_t now)
{
    evlog_cpu_stop(thread, now);
    evlog_phases_report(thread);
    evlog_cpu_report(thread);
    evlog_slices_report(thread);
    thread->totals->living_threads--;
}

static void add_event(struct thread_time *thread, const struct evlog_event *event)
{
    switch (event->kind) {
    case EVLOG_BEGIN:
    case EVLOG_END:
        evlog_phases_add(thread, event);
        break;
    case EVLOG_CPU:
        evlog_cpu_add_reading(thread, event);
        break;
    case EVLOG_LOST:
        evlog_cpu_stop(thread, event->time_ns);
        evlog_slices_add_loss(thread, thread->last_ns);
        break;
    case EVLOG_THREAD_END:
        end_thread(thread, event->time_ns);
        break;
    default:
        evlog_cpu_add_wait(thread, event);
    }
}

static void add(void *state, const struct event_run *run)
{
    struct thread_time *thread = run->thread_state;

    if (UNLIKELY(!thread->context))
        start_thread(thread, state, run);
    for (const struct evlog_event *event = run->first;
         (event = evlog_add_plain_phases(thread, event, run->end)) < run->end; event++)
        add_event(thread, event);
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    struct time_totals *sum = into, *part = from;

    for (EACH_ROW(struct tally, tally, &part->phases))
        evlog_tallies_add(context, &sum->phases, tally, true);
    require(context, evlog_tree_merge(&sum->paths, &part->paths));
    sum->overhead.count += part->overhead.count;
    add_figure(&sum->overhead.elapsed_ns, part->overhead.elapsed_ns);
    add_figure(&sum->overhead.cpu_ns, part->overhead.cpu_ns);
}

static void finish(void *state, struct analysis_context *context)
{
    struct evlog_summary *summary = &context->summary;
    struct time_totals *totals = state;

    summary->cpu_ns = summary->no_phase.self_cpu_ns = EVLOG_UNKNOWN;
    for (size_t i = 0; i < summary->threads.count; i++) {
        add_figure(&summary->cpu_ns, summary->threads.at[i]->cpu_ns);
        evlog_phase_add_self(&summary->no_phase, &summary->threads.at[i]->no_phase);
    }
    summary->phases = evlog_phases_take(context, &totals->phases);
    summary->tree = evlog_tree_take(context, &totals->paths);
    summary->overhead = totals->overhead;
    if (summary->cpu_ns != EVLOG_UNKNOWN && !summary->overhead.elapsed_ns)
        add_figure(&summary->overhead.cpu_ns, 0);
    evlog_buffer_free(&totals->votes);
    evlog_buffer_free(&totals->outer_calls);
}

const struct analysis_module evlog_time_module = {
    .kinds = TIME_KINDS,
    .state_size = sizeof(struct time_totals),
    .thread_state_size = sizeof(struct thread_time),
    .start = start,
    .add = add,
    .merge = merge,
    .finish = finish,
};
