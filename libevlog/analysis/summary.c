/* Hands each event to the analysis of its kind. */
#include "analysis/phases.h"

#include <errno.h>

static const struct evlog_memory_summary unknown_memory = {
    .peak_live_bytes = EVLOG_UNKNOWN,
    .peak_time_ns = EVLOG_UNKNOWN,
    .slop_bytes = EVLOG_UNKNOWN,
    .heap_bytes = EVLOG_UNKNOWN,
    .rest_of_heap_bytes = EVLOG_UNKNOWN,
    .rss_bytes = EVLOG_UNKNOWN,
    .peak_rss_bytes = EVLOG_UNKNOWN,
};

static int64_t divide_up(int64_t dividend, int64_t divisor)
{
    return dividend / divisor + (dividend % divisor != 0);
}

struct evlog_analysis *evlog_analysis_new(const struct evlog_reader *reader,
                                          const struct evlog_summary_options *options)
{
    struct evlog_analysis *analysis = calloc(1, sizeof *analysis);

    if (!analysis)
        return NULL;

    struct evlog_summary *summary = &analysis->summary;

    const struct evlog_overview *overview = evlog_reader_overview(reader);

    analysis->reader = reader;
    analysis->has_ghc = evlog_ghc_analysis_applies(reader);
    analysis->ghc.gc.is_filtered = options->is_filtered;
    analysis->overview = overview;
    analysis->options = *options;
    summary->from_ns = larger(overview->from_ns, 0);

    int64_t span = overview->to_ns > summary->from_ns ? overview->to_ns - summary->from_ns : 1;

    summary->slice_ns = divide_up(span, larger(options->slices, 1));
    summary->slice_count = (uint32_t)divide_up(span, summary->slice_ns);
    summary->cpu_ns = summary->no_phase.self_cpu_ns = summary->overhead.cpu_ns = EVLOG_UNKNOWN;
    summary->memory = unknown_memory;
    return analysis;
}

static void add_probe(struct thread_state *thread, const struct evlog_event *event)
{
    thread->analysis->summary.probe_events += !(event->flags & EVLOG_IMPLIED);
    if (event->kind <= EVLOG_LOCK_RELEASED)
        evlog_locks_add(thread, event);
    else if (event->kind == EVLOG_CALL_BEGIN || event->kind == EVLOG_CALL_END)
        evlog_calls_add(thread, event);
    else
        evlog_heaps_add(thread, event);
}

static void add_event(struct thread_state *thread, const struct evlog_event *event)
{
    struct evlog_analysis *analysis = thread->analysis;

    if (event->kind <= EVLOG_TASK_END)
        thread->events += !(event->flags & EVLOG_IMPLIED);
    switch (event->kind) {
    case EVLOG_MESSAGE:
        evlog_messages_add(analysis, &analysis->messages, event);
        break;
    case EVLOG_BEGIN:
    case EVLOG_END:
        evlog_phases_add(thread, event);
        break;
    case EVLOG_COUNTER:
        evlog_counters_add(analysis, event);
        break;
    case EVLOG_TEXT:
        evlog_messages_add(analysis, &analysis->texts, event);
        break;
    case EVLOG_TASK_BEGIN:
    case EVLOG_TASK_STEP:
    case EVLOG_TASK_END:
        evlog_tasks_add(thread, event);
        break;
    case EVLOG_LOST:
        evlog_losses_add(thread, event);
        break;
    case EVLOG_CPU:
        evlog_cpu_read(thread, event->time_ns, event->value);
        break;
    case EVLOG_THREAD_END:
        evlog_thread_end(thread, event->time_ns,
                         event->flags & EVLOG_CUT_OFF ? STOP_CUT_OFF : STOP_END);
        break;
    default:
        if (event->kind >= EVLOG_LOCK_WAIT && event->kind <= EVLOG_MEMORY)
            add_probe(thread, event);
    }
}

int evlog_analysis_add(struct evlog_analysis *analysis, const struct evlog_event *events,
                       size_t count)
{
    for (const struct evlog_event *event = events, *end = events + count; event < end;) {
        struct thread_state *thread = event->thread->user;

        if (UNLIKELY(!thread) && !(thread = evlog_thread_start(analysis, event)))
            break;
        if (event->kind <= EVLOG_END)
            event = evlog_add_plain_events(thread, event, end);
        if (event < end && event->thread == thread->source)
            add_event(thread, event++);
    }
    if (analysis->has_ghc)
        require(analysis, evlog_ghc_analysis_add(&analysis->ghc, events, count) == 0);
    return analysis->failed ? -ENOMEM : 0;
}

static void finish_parts(struct evlog_analysis *analysis)
{
    evlog_threads_finish(analysis);
    evlog_phases_finish(analysis);
    evlog_messages_finish(analysis);
    evlog_locks_finish(analysis);
    evlog_calls_finish(analysis);
    evlog_tasks_finish(analysis);
    evlog_heaps_finish(analysis);
    evlog_losses_finish(analysis);
    evlog_ghc_analysis_finish(&analysis->ghc, analysis->overview);
    if (gc_is_known(&analysis->ghc.gc.summary))
        analysis->summary.gc = &analysis->ghc.gc.summary;

    struct buffer centres = {0};

    for (size_t i = 0; i < analysis->ghc.costs.row_count; i++) {
        const struct cost_centre *from = &analysis->ghc.costs.rows[i];
        struct evlog_cost_centre *row =
            allocated(analysis, evlog_row_append(&centres, sizeof *row));

        if (row)
            *row = (struct evlog_cost_centre){from->name,         from->source,   from->samples,
                                              from->self_samples, from->total_ns, from->self_ns};
    }
    TAKE_ROWS(analysis->summary.cost_centres, &centres, NULL);
    analysis->summary.time_samples = analysis->ghc.costs.samples;
    while (evlog_reader_process(analysis->reader, analysis->summary.process_count))
        analysis->summary.process_count++;
    analysis->finished = true;
}

const struct evlog_summary *evlog_analysis_finish(struct evlog_analysis *analysis)
{
    struct evlog_summary *summary = &analysis->summary;

    finish_parts(analysis);
    summary->status = analysis->overview->status;
    summary->elapsed_ns = larger(analysis->overview->to_ns, summary->from_ns) - summary->from_ns;
    if (summary->cpu_ns != EVLOG_UNKNOWN && !summary->overhead.elapsed_ns)
        add_figure(&summary->overhead.cpu_ns, 0);
    return analysis->failed ? NULL : summary;
}

void evlog_analysis_free(struct evlog_analysis *analysis)
{
    if (!analysis)
        return;
    if (!analysis->finished)
        finish_parts(analysis);
    evlog_threads_free(&analysis->summary);
    FREE_ROWS(analysis->summary.phases);
    FREE_ROWS(analysis->summary.tree);
    evlog_messages_free(&analysis->summary);
    evlog_locks_free(&analysis->summary);
    evlog_calls_free(&analysis->summary);
    evlog_tasks_free(&analysis->summary);
    evlog_heaps_free(&analysis->summary);
    FREE_ROWS(analysis->summary.losses);
    FREE_ROWS(analysis->summary.cost_centres);
    evlog_ghc_analysis_free(&analysis->ghc);
    free(analysis);
}
