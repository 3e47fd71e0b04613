/* What `+RTS -s` prints, from a GHC runtime's events. Several processes are summed. */
#include "analysis/figures/histogram.h"
#include "analysis/figures/rows.h"
#include "analysis/module.h"
#include "format/ghc.h"

#define MAX_GENERATIONS 256

struct gc_generation {
    struct evlog_gc_generation row;
    struct histogram pauses;
};

struct gc_analysis {
    struct analysis_context *context;
    struct map by_index; /* of the processes */
    struct buffer processes;
    struct buffer generations;
    uint64_t residency_samples;
};

/* A signed member is EVLOG_UNKNOWN until an event gives it, or INT64_MAX if it is a minimum. */
struct gc_process {
    const struct evlog_process *process;
    uint64_t generations; /* or 0 */
    int64_t first_allocated;
    int64_t last_allocated;
    int64_t copied;
    int64_t max_residency;
    int64_t max_slop;
    int64_t max_heap;
    int64_t elapsed_ns;
    int64_t first_thread_ns;
    int64_t last_collection_ns; /* its end */
    bool exited;
};

/*
 * Every capability that helps with a collection has a phase for it. The pause is that of the one
 * that leads, which is the one that writes the statistics, inside its phase or just after it.
 */
struct gc_cap {
    struct gc_process *process;
    int64_t generation; /* of statistics that wait for the phase's end */
    int64_t pause_ns;   /* of a phase that waits for statistics */
    int64_t end_ns;
    int64_t slop; /* of the last collection that it led */
};

static int64_t byte_count(uint64_t value)
{
    return value > INT64_MAX ? INT64_MAX : (int64_t)value;
}

static bool start(void *state, struct analysis_context *context)
{
    ((struct gc_analysis *)state)->context = context;
    return ghc_is_among_inputs(context->reader);
}

static struct gc_process *process_of(struct gc_analysis *gc, const struct evlog_process *of)
{
    struct gc_process *process = evlog_row_by_keys(gc->context, &gc->by_index, of->index, 0,
                                                   &gc->processes, sizeof *process);

    if (process && !process->process) {
        process->process = of;
        process->first_allocated = process->first_thread_ns = INT64_MAX;
        process->last_allocated = process->copied = EVLOG_UNKNOWN;
        process->max_residency = process->max_slop = process->max_heap = EVLOG_UNKNOWN;
        process->elapsed_ns = process->last_collection_ns = EVLOG_UNKNOWN;
    }
    return process;
}

/* Adds it and the younger ones if they are new. Returns NULL if there is no memory. */
static struct gc_generation *generation_at(struct gc_analysis *gc, size_t number)
{
    while (BUFFER_COUNT(&gc->generations, void *) <= number)
        if (!evlog_row_append(gc->context, &gc->generations, sizeof(struct gc_generation)))
            return NULL;
    return BUFFER_ITEMS(&gc->generations, void *)[number];
}

/* Counts the pause once both its phase and its statistics have come. */
static bool match_pause(struct gc_analysis *gc, struct gc_cap *cap)
{
    if (cap->generation < 0 || cap->pause_ns < 0)
        return true;

    struct gc_generation *generation = BUFFER_ITEMS(&gc->generations, void *)[cap->generation];
    int64_t pause_ns = cap->pause_ns;

    add_figure(&generation->row.elapsed_ns, pause_ns);
    add_figure(&cap->process->elapsed_ns, pause_ns);
    cap->process->last_collection_ns = larger(cap->process->last_collection_ns, cap->end_ns);
    cap->generation = cap->pause_ns = EVLOG_UNKNOWN;
    return histogram_add(&generation->pauses, pause_ns);
}

static bool add_phase_edge(struct gc_analysis *gc, struct gc_cap *cap,
                           const struct evlog_event *event)
{
    if (event->kind == EVLOG_BEGIN) {
        cap->generation = cap->pause_ns = EVLOG_UNKNOWN;
        return true;
    }
    cap->pause_ns =
        event->flags & (EVLOG_UNCLOSED | EVLOG_UNMATCHED) ? EVLOG_UNKNOWN : event->value;
    cap->end_ns = event->time_ns;
    return match_pause(gc, cap);
}

static bool add_statistics(struct gc_analysis *gc, struct gc_cap *cap,
                           const struct evlog_event *event)
{
    struct gc_process *process = cap->process;
    int64_t number =
        smaller(byte_count(ghc_field(event, "generation").unsigned_value), MAX_GENERATIONS - 1);
    uint64_t slop = ghc_field(event, "slop").unsigned_value;
    struct gc_generation *generation = generation_at(gc, (size_t)number);

    if (!generation)
        return false;
    generation->row.collections++;
    generation->row.parallel += ghc_field(event, "threads").unsigned_value > 1;
    add_figure(&process->copied, byte_count(ghc_field(event, "copied").unsigned_value));
    /* With the non-moving collector, the runtime's subtraction can wrap around. */
    cap->slop = slop > INT64_MAX ? EVLOG_UNKNOWN : (int64_t)slop;
    if ((uint64_t)number + 1 == process->generations)
        process->max_slop = larger(process->max_slop, cap->slop);
    cap->generation = number;
    return match_pause(gc, cap);
}

static bool add_message(struct gc_analysis *gc, struct gc_cap *cap, const struct evlog_event *event)
{
    struct gc_process *process = cap->process;

    if (ghc_is_named(event, GHC_NAME_GC_STATISTICS))
        return add_statistics(gc, cap, event);
    if (ghc_is_named(event, GHC_NAME_HEAP_PARAMETERS)) {
        process->generations = ghc_field(event, "generations").unsigned_value;
        return !process->generations ||
               generation_at(
                   gc, (size_t)smaller(byte_count(process->generations), MAX_GENERATIONS) - 1);
    }
    if (ghc_is_named(event, GHC_NAME_CREATE_THREAD))
        process->first_thread_ns = smaller(process->first_thread_ns, event->time_ns);
    process->exited |= ghc_is_named(event, GHC_NAME_DELETE_CAP);
    return true;
}

static void add_counter(struct gc_analysis *gc, struct gc_cap *cap, const struct evlog_event *event)
{
    struct gc_process *process = cap->process;
    int64_t bytes = byte_count((uint64_t)event->value);

    if (ghc_is_named(event, GHC_NAME_HEAP_ALLOCATED)) {
        process->first_allocated = smaller(process->first_allocated, bytes);
        process->last_allocated = larger(process->last_allocated, bytes);
    } else if (ghc_is_named(event, GHC_NAME_HEAP_SIZE)) {
        process->max_heap = larger(process->max_heap, bytes);
    } else if (ghc_is_named(event, GHC_NAME_HEAP_LIVE)) {
        /* It follows each major collection, so it marks them where the parameters are missing. */
        process->max_residency = larger(process->max_residency, bytes);
        process->max_slop = larger(process->max_slop, cap->slop);
        gc->residency_samples++;
    }
}

static bool add_event(struct gc_analysis *gc, struct gc_cap *cap, const struct evlog_event *event)
{
    if (event->kind == EVLOG_MESSAGE)
        return add_message(gc, cap, event);
    if ((event->kind == EVLOG_BEGIN || event->kind == EVLOG_END) &&
        ghc_is_named(event, GHC_NAME_GC))
        return add_phase_edge(gc, cap, event);
    if (event->kind == EVLOG_COUNTER)
        add_counter(gc, cap, event);
    else if (event->kind == EVLOG_LOST)
        cap->generation = cap->pause_ns = cap->slop = EVLOG_UNKNOWN;
    return true;
}

static void add(void *state, const struct event_run *run)
{
    struct gc_cap *cap = run->thread_state;

    if (!ghc_is_runtime(run->first->thread))
        return;
    if (!cap->process) {
        cap->process = process_of(state, run->first->thread->process);
        cap->generation = cap->pause_ns = cap->slop = EVLOG_UNKNOWN;
    }
    for (const struct evlog_event *event = run->first; cap->process && event < run->end; event++)
        require(run->context, add_event(state, cap, event));
}

static void merge_process(struct gc_process *sum, const struct gc_process *part)
{
    sum->first_allocated = smaller(sum->first_allocated, part->first_allocated);
    sum->first_thread_ns = smaller(sum->first_thread_ns, part->first_thread_ns);
    sum->last_allocated = larger(sum->last_allocated, part->last_allocated);
    sum->max_residency = larger(sum->max_residency, part->max_residency);
    sum->max_slop = larger(sum->max_slop, part->max_slop);
    sum->max_heap = larger(sum->max_heap, part->max_heap);
    sum->last_collection_ns = larger(sum->last_collection_ns, part->last_collection_ns);
    sum->exited |= part->exited;
    add_figure(&sum->copied, part->copied);
    add_figure(&sum->elapsed_ns, part->elapsed_ns);
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    struct gc_analysis *sum = into, *part = from;
    size_t number = 0;

    sum->residency_samples += part->residency_samples;
    for (EACH_ROW(struct gc_process, process, &part->processes)) {
        struct gc_process *same = process_of(sum, process->process);

        if (same)
            merge_process(same, process);
    }
    for (EACH_ROW(struct gc_generation, generation, &part->generations)) {
        struct gc_generation *same = generation_at(sum, number++);

        if (!same)
            return;
        same->row.collections += generation->row.collections;
        same->row.parallel += generation->row.parallel;
        add_figure(&same->row.elapsed_ns, generation->row.elapsed_ns);
        require(context, evlog_histogram_merge(&same->pauses, &generation->pauses));
    }
}

/* The mutator runs from the first thread to the collection at exit, less the collections. */
static void add_process(struct evlog_gc_summary *summary, const struct gc_process *process,
                        const struct evlog_overview *overview)
{
    int64_t from_ns = larger(overview->from_ns, process->process->start_ns);
    int64_t to_ns = smaller(overview->to_ns, process->process->end_ns);
    bool from_start = from_ns == process->process->start_ns;
    int64_t allocated = process->last_allocated;

    if (allocated != EVLOG_UNKNOWN && !from_start)
        allocated -= process->first_allocated;
    add_figure(&summary->allocated_bytes, allocated);
    add_figure(&summary->copied_bytes, process->copied);
    summary->max_residency_bytes = larger(summary->max_residency_bytes, process->max_residency);
    summary->max_slop_bytes = larger(summary->max_slop_bytes, process->max_slop);
    summary->max_heap_bytes = larger(summary->max_heap_bytes, process->max_heap);
    if (process->elapsed_ns == EVLOG_UNKNOWN)
        return;
    add_figure(&summary->elapsed_ns, process->elapsed_ns);
    add_figure(&summary->total_ns, to_ns - from_ns);
    if (from_start && process->first_thread_ns != INT64_MAX)
        from_ns = larger(from_ns, process->first_thread_ns);
    if (process->exited)
        to_ns = process->last_collection_ns;
    add_figure(&summary->mutator_ns, larger(larger(to_ns - from_ns, 0) - process->elapsed_ns, 0));
}

static void finish(void *state, struct analysis_context *context)
{
    struct gc_analysis *gc = state;
    struct evlog_gc_summary summary = {.residency_samples = gc->residency_samples};

    summary.allocated_bytes = summary.copied_bytes = summary.max_heap_bytes = EVLOG_UNKNOWN;
    summary.max_residency_bytes = summary.max_slop_bytes = EVLOG_UNKNOWN;
    summary.elapsed_ns = summary.mutator_ns = summary.total_ns = EVLOG_UNKNOWN;
    for (EACH_ROW(struct gc_process, process, &gc->processes))
        add_process(&summary, process, context->overview);
    /* A collection that was not seen would count as the mutator's time. */
    if (context->overview->picks_events || context->overview->status >= EVLOG_TRUNCATED)
        summary.mutator_ns = EVLOG_UNKNOWN;
    for (EACH_ROW(struct gc_generation, generation, &gc->generations)) {
        if (generation->row.collections && !generation->pauses.buckets.count)
            generation->row.elapsed_ns = EVLOG_UNKNOWN;
        generation->row.pauses = evlog_histogram_take(&generation->pauses);
        summary.collections += generation->row.collections;
    }
    TAKE_ROWS(context, summary.generations, &gc->generations, NULL);
    if (summary.collections || summary.allocated_bytes != EVLOG_UNKNOWN)
        context->summary.gc = evlog_keep_copy(context, &summary, sizeof summary);
    evlog_map_free(&gc->by_index);
    evlog_buffer_free(&gc->processes);
}

const struct analysis_module evlog_gc_module = {
    .kinds = KIND_BIT(EVLOG_MESSAGE) | KIND_BIT(EVLOG_BEGIN) | KIND_BIT(EVLOG_END) |
             KIND_BIT(EVLOG_COUNTER) | KIND_BIT(EVLOG_LOST),
    .state_size = sizeof(struct gc_analysis),
    .thread_state_size = sizeof(struct gc_cap),
    .start = start,
    .add = add,
    .merge = merge,
    .finish = finish,
};
