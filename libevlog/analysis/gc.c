#include "analysis/gc.h"

#include "analysis/rows.h"
#include "reader/ghc/names.h"

#include <stdlib.h>

/* A signed member is EVLOG_UNKNOWN, the least of numbers, until an event gives it. */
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

static struct gc_process *find_process(struct gc_analysis *gc, const struct evlog_process *of)
{
    struct map_entry *entry = evlog_map_put(&gc->processes, of->index, 0);

    if (!entry || entry->pointer)
        return entry ? entry->pointer : NULL;

    struct gc_process *process = malloc(sizeof *process);

    if (!process) {
        evlog_map_remove(&gc->processes, entry);
        return NULL;
    }
    *process = (struct gc_process){.process = of};
    process->first_allocated = process->last_allocated = process->copied = EVLOG_UNKNOWN;
    process->max_residency = process->max_slop = process->max_heap = EVLOG_UNKNOWN;
    process->elapsed_ns = process->first_thread_ns = process->last_collection_ns = EVLOG_UNKNOWN;
    return entry->pointer = process;
}

static struct gc_cap *find_cap(struct gc_analysis *gc, const struct evlog_thread *thread)
{
    struct map_entry *entry = map_find(&gc->caps, thread->process->index, thread->tid);

    if (entry)
        return entry->pointer;

    struct gc_process *process = find_process(gc, thread->process);
    struct gc_cap *cap = process ? malloc(sizeof *cap) : NULL;

    if (!cap || !(entry = evlog_map_put(&gc->caps, thread->process->index, thread->tid))) {
        free(cap);
        return NULL;
    }
    *cap = (struct gc_cap){.process = process};
    cap->generation = cap->pause_ns = cap->slop = EVLOG_UNKNOWN;
    return entry->pointer = cap;
}

static bool have_generations(struct gc_analysis *gc, uint64_t count)
{
    size_t size = smaller(byte_count(count), MAX_GENERATIONS) * sizeof(struct gc_generation);

    return size <= gc->generations.size ||
           evlog_buffer_extend(&gc->generations, size - gc->generations.size);
}

/* Counts the pause once both its phase and its statistics have come. */
static bool match_pause(struct gc_analysis *gc, struct gc_cap *cap)
{
    if (cap->generation < 0 || cap->pause_ns < 0)
        return true;

    struct gc_generation *generation =
        BUFFER_ITEMS(&gc->generations, struct gc_generation) + cap->generation;
    int64_t pause_ns = cap->pause_ns;

    add_figure(&generation->row.elapsed_ns, pause_ns);
    add_figure(&cap->process->elapsed_ns, pause_ns);
    cap->process->last_collection_ns = larger(cap->process->last_collection_ns, cap->end_ns);
    cap->generation = cap->pause_ns = EVLOG_UNKNOWN;
    return histogram_add(&generation->histogram, pause_ns);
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

    if (!have_generations(gc, (uint64_t)number + 1))
        return false;

    struct gc_generation *generation =
        BUFFER_ITEMS(&gc->generations, struct gc_generation) + number;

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
        return have_generations(gc, process->generations);
    }
    if (ghc_is_named(event, GHC_NAME_CREATE_THREAD) &&
        (process->first_thread_ns == EVLOG_UNKNOWN || event->time_ns < process->first_thread_ns))
        process->first_thread_ns = event->time_ns;
    process->exited |= ghc_is_named(event, GHC_NAME_DELETE_CAP);
    return true;
}

static void add_counter(struct gc_analysis *gc, struct gc_cap *cap, const struct evlog_event *event)
{
    struct gc_process *process = cap->process;
    int64_t bytes = byte_count((uint64_t)event->value);

    if (ghc_is_named(event, GHC_NAME_HEAP_ALLOCATED)) {
        if (process->first_allocated == EVLOG_UNKNOWN)
            process->first_allocated = bytes;
        process->last_allocated = larger(process->last_allocated, bytes);
    } else if (ghc_is_named(event, GHC_NAME_HEAP_SIZE)) {
        process->max_heap = larger(process->max_heap, bytes);
    } else if (ghc_is_named(event, GHC_NAME_HEAP_LIVE)) {
        /* It follows each major collection, so it marks them where the parameters are missing. */
        process->max_residency = larger(process->max_residency, bytes);
        process->max_slop = larger(process->max_slop, cap->slop);
        gc->summary.residency_samples++;
    }
}

bool evlog_gc_add(struct gc_analysis *gc, const struct evlog_event *event)
{
    struct gc_cap *cap = find_cap(gc, event->thread);

    if (!cap)
        return false;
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
    if (from_start)
        from_ns = larger(from_ns, process->first_thread_ns);
    if (process->exited)
        to_ns = process->last_collection_ns;
    add_figure(&summary->mutator_ns, larger(larger(to_ns - from_ns, 0) - process->elapsed_ns, 0));
}

void evlog_gc_finish(struct gc_analysis *gc, const struct evlog_overview *overview)
{
    struct evlog_gc_summary *summary = &gc->summary;
    struct gc_generation *generations = BUFFER_ITEMS(&gc->generations, struct gc_generation);

    summary->allocated_bytes = summary->copied_bytes = EVLOG_UNKNOWN;
    summary->max_residency_bytes = summary->max_slop_bytes = summary->max_heap_bytes =
        EVLOG_UNKNOWN;
    summary->elapsed_ns = summary->mutator_ns = summary->total_ns = EVLOG_UNKNOWN;
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&gc->processes, entry));)
        add_process(summary, entry->pointer, overview);
    /* A collection that was not seen would count as the mutator's time. */
    if (gc->is_filtered || overview->status >= EVLOG_TRUNCATED)
        summary->mutator_ns = EVLOG_UNKNOWN;

    summary->generations.at = gc->generation_rows;
    summary->generations.count = BUFFER_COUNT(&gc->generations, struct gc_generation);
    for (size_t i = 0; i < summary->generations.count; i++) {
        gc->generation_rows[i] = &generations[i].row;
        if (generations[i].row.collections && !generations[i].histogram.count)
            generations[i].row.elapsed_ns = EVLOG_UNKNOWN;
        generations[i].row.pauses = evlog_histogram_spread(&generations[i].histogram);
        summary->collections += generations[i].row.collections;
    }
}

void evlog_gc_free(struct gc_analysis *gc)
{
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&gc->processes, entry));)
        free(entry->pointer);
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&gc->caps, entry));)
        free(entry->pointer);
    for (size_t i = 0; i < BUFFER_COUNT(&gc->generations, struct gc_generation); i++)
        evlog_histogram_free(&BUFFER_ITEMS(&gc->generations, struct gc_generation)[i].histogram);
    evlog_map_free(&gc->processes);
    evlog_map_free(&gc->caps);
    evlog_buffer_free(&gc->generations);
}
