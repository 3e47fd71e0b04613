/* Who uses the memory: by allocator and by site, live bytes over time, and what the peak was. */
#include "analysis/figures/live_blocks.h"
#include "analysis/figures/owners.h"
#include "analysis/module.h"

struct allocator {
    struct evlog_allocator_summary row; /* `live_bytes` are those of running processes */
    int64_t left_bytes;                 /* what processes that have ended had not freed */
};

/* One allocator in one process. A pool's first block may have the address of the pool itself. */
struct arena {
    struct memory *memory;
    struct heap *heap;
    struct allocator *allocator;
    struct live_blocks blocks;
};

/* One running process. */
struct heap {
    const struct evlog_process *process;
    struct buffer arenas; /* pointers */
    int64_t live_bytes;
    int64_t heap_bytes;
    int64_t rss_bytes;
};

/* A thread's latest allocation, while it has not allocated or freed since. */
struct latest_block {
    const struct arena *arena; /* or NULL */
    uint64_t address;
};

struct memory {
    struct evlog_memory_summary result;
    struct buffer allocators; /* by name */
    struct owners owners;
    struct sites sites; /* what the owners came to, once they are closed */
    struct buffer heaps;
    struct map arenas; /* by process and name */
    struct arena *recent_arena;
    int64_t first_end_ns; /* of the heaps' processes */

    /* Each is summed over the heaps. */
    int64_t live_bytes;
    int64_t slop_bytes;
    int64_t heap_bytes;
    int64_t rss_bytes;

    int64_t live_at_reading; /* the live bytes at the latest reading of a heap's size and RSS */
    bool peak_awaits_reading;
    uint32_t slice;
    int64_t slice_end_ns;
};

static int64_t figure_or_unknown(int64_t reading)
{
    return reading ? reading : EVLOG_UNKNOWN;
}

static bool start(void *state, struct analysis_context *context)
{
    struct memory *memory = state;
    struct evlog_memory_summary *result = &memory->result;

    (void)context;
    result->peak_live_bytes = result->peak_time_ns = result->slop_bytes = EVLOG_UNKNOWN;
    result->heap_bytes = result->rest_of_heap_bytes = EVLOG_UNKNOWN;
    result->rss_bytes = result->peak_rss_bytes = EVLOG_UNKNOWN;
    return true;
}

static bool has_slices(struct memory *memory, struct analysis_context *context)
{
    struct evlog_memory_slice *slices = memory->result.slices;

    if (!slices && (slices = evlog_keep(context, context->summary.slice_count * sizeof *slices)))
        for (uint32_t i = 0; i < context->summary.slice_count; i++)
            slices[i].rss_bytes = EVLOG_UNKNOWN;
    memory->result.slices = slices;
    return slices;
}

static void note_levels(struct memory *memory)
{
    struct evlog_memory_slice *slice = &memory->result.slices[memory->slice];

    slice->live_bytes = larger(slice->live_bytes, memory->live_bytes);
    slice->rss_bytes = larger(slice->rss_bytes, figure_or_unknown(memory->rss_bytes));
}

/* Carries the levels into each slice up to that of `now`. */
static void advance(struct memory *memory, const struct evlog_summary *summary, int64_t now)
{
    for (uint32_t last = slice_index(summary, now); memory->slice < last;) {
        memory->slice++;
        note_levels(memory);
    }
    memory->slice_end_ns = slice_end(summary, memory->slice);
}

/* Adds a block to every sum of live bytes, or with a sign of -1 takes it away. */
static inline void count_block(struct arena *arena, struct live_block block, int64_t sign)
{
    struct memory *memory = arena->memory;

    owner_add_live(&memory->owners, block.owner, sign * block.size);
    arena->allocator->row.live_bytes += sign * block.size;
    arena->heap->live_bytes += sign * block.size;
    memory->live_bytes += sign * block.size;
    memory->slop_bytes += sign * (int64_t)block.slop;
}

static void leave_block(void *context, struct live_block block)
{
    struct arena *arena = context;

    count_block(arena, block, -1);
    add_figure(&arena->allocator->left_bytes, block.size);
    add_figure(&owner_at(&arena->memory->owners, block.owner)->left_bytes, block.size);
}

/* A process that has ended gives back all its memory. `running` has an event now. */
static void retire_heaps(struct memory *memory, const struct evlog_summary *summary, int64_t now,
                         const struct evlog_process *running)
{
    size_t kept = 0;

    memory->first_end_ns = INT64_MAX;
    for (EACH_ROW(struct heap, heap, &memory->heaps)) {
        if (heap->process->end_ns >= now || heap->process == running) {
            memory->first_end_ns = smaller(memory->first_end_ns, heap->process->end_ns);
            BUFFER_ITEMS(&memory->heaps, void *)[kept++] = heap;
            continue;
        }
        advance(memory, summary, heap->process->end_ns);
        for (EACH_ROW(struct arena, arena, &heap->arenas)) {
            evlog_live_blocks_clear(&arena->blocks, leave_block, arena);
            evlog_map_remove(&memory->arenas, map_find(&memory->arenas, heap->process->index,
                                                       arena->allocator->row.name->index));
        }
        evlog_buffer_free(&heap->arenas);
        memory->heap_bytes -= heap->heap_bytes;
        memory->rss_bytes -= heap->rss_bytes;
        memory->peak_awaits_reading = false;
        memory->recent_arena = NULL;
    }
    memory->heaps.size = kept * sizeof(void *);
}

static struct heap *heap_of(struct memory *memory, struct analysis_context *context,
                            const struct evlog_process *process)
{
    for (EACH_ROW(struct heap, heap, &memory->heaps))
        if (heap->process == process)
            return heap;

    struct heap *heap = evlog_row_append(context, &memory->heaps, sizeof *heap);

    if (heap) {
        heap->process = process;
        memory->first_end_ns = smaller(memory->first_end_ns, process->end_ns);
    }
    return heap;
}

/* Returns NULL if the event's name has allocated nothing in its process. */
static inline struct arena *find_arena(struct memory *memory, const struct evlog_event *event)
{
    struct arena *arena = memory->recent_arena;

    if (arena && arena->allocator->row.name == event->name &&
        arena->heap->process == event->thread->process)
        return arena;

    struct map_entry *entry =
        map_find(&memory->arenas, event->thread->process->index, event->name->index);

    return entry ? memory->recent_arena = entry->pointer : NULL;
}

static struct arena *add_arena(struct memory *memory, struct analysis_context *context,
                               const struct evlog_event *event)
{
    struct heap *heap = heap_of(memory, context, event->thread->process);
    struct allocator *allocator =
        row_of(context, &memory->allocators, event->name, sizeof *allocator);
    struct arena *arena = heap && allocator
                              ? evlog_row_by_keys(context, &memory->arenas, heap->process->index,
                                                  event->name->index, &heap->arenas, sizeof *arena)
                              : NULL;

    if (arena)
        *arena = (struct arena){.memory = memory, .heap = heap, .allocator = allocator};
    return arena;
}

/*
 * The heap's size and the RSS are read now and then. A reading stands for the peak if it is as
 * large as the peak's live bytes, or was taken with nearly all of them live. The larger of the
 * readings before and after the peak counts.
 */
static void apply_reading(struct memory *memory)
{
    struct evlog_memory_summary *result = &memory->result;
    int64_t peak = result->peak_live_bytes;
    int64_t least = memory->live_at_reading >= peak - peak / 100 ? 1 : larger(peak, 1);

    if (memory->heap_bytes >= least)
        result->heap_bytes = larger(result->heap_bytes, memory->heap_bytes);
    if (memory->rss_bytes >= least)
        result->rss_bytes = larger(result->rss_bytes, memory->rss_bytes);
}

static void note_peak(struct memory *memory, int64_t now)
{
    memory->result.peak_live_bytes = memory->live_bytes;
    memory->result.peak_time_ns = now;
    memory->result.slop_bytes = memory->slop_bytes;
    memory->result.heap_bytes = memory->result.rss_bytes = EVLOG_UNKNOWN;
    memory->owners.peak_serial++;
    memory->peak_awaits_reading = true;
    apply_reading(memory);
}

static void tell_live_bytes(const struct analysis_context *context, const struct heap *heap,
                            const struct evlog_event *event)
{
    if (context->options.on_live_bytes)
        context->options.on_live_bytes(context->options.context, event, heap->live_bytes);
}

static void allocate(struct memory *memory, const struct event_run *run,
                     const struct evlog_event *event)
{
    struct arena *arena = find_arena(memory, event);
    struct live_block block = {
        .size = block_size(payload_word(event, 1)),
        .owner = owner_of(&memory->owners, run->context, enclosing_phase(run, event),
                          evlog_event_stack(event)),
    };

    block.slop = (uint64_t)larger(block_size(payload_word(event, 2)) - block.size, 0);
    /* No machine has this much memory, and leaving it out keeps the sums from overflowing. */
    if (UNLIKELY(memory->live_bytes + memory->slop_bytes > INT64_MAX / 2))
        block = (struct live_block){.owner = block.owner};
    if (!block.owner || (!arena && !(arena = add_arena(memory, run->context, event))))
        return;

    struct live_block replaced =
        evlog_live_blocks_put(&arena->blocks, (uint64_t)event->value, block);
    struct evlog_allocator_summary *allocator = &arena->allocator->row;
    struct owner *owner = owner_at(&memory->owners, block.owner);

    require(run->context, !arena->blocks.failed);
    /* If the address is still live, the trace must have missed its free. */
    if (UNLIKELY(replaced.owner))
        count_block(arena, replaced, -1);
    count_block(arena, block, 1);
    *(struct latest_block *)run->thread_state =
        (struct latest_block){arena, (uint64_t)event->value};
    owner->allocations++;
    add_figure(&owner->allocated_bytes, block.size);
    allocator->allocations++;
    allocator->allocated_bytes += (uint64_t)block.size;
    allocator->peak_live_bytes = larger(allocator->peak_live_bytes, allocator->live_bytes);
    if (memory->live_bytes > memory->result.peak_live_bytes)
        note_peak(memory, event->time_ns);
    note_levels(memory);
    tell_live_bytes(run->context, arena->heap, event);
}

/* Returns false if the arena has no such block, as for one from before the time window. */
static inline bool free_in(struct arena *arena, const struct event_run *run,
                           const struct evlog_event *event)
{
    struct live_block block = evlog_live_blocks_take(&arena->blocks, (uint64_t)event->value);
    const struct latest_block *latest = run->thread_state;

    if (!block.owner)
        return false;
    owner_at(&arena->memory->owners, block.owner)->temporary +=
        latest->arena == arena && latest->address == (uint64_t)event->value;
    arena->allocator->row.frees++;
    count_block(arena, block, -1);
    tell_live_bytes(run->context, arena->heap, event);
    return true;
}

/* A free under a name that never allocates may be of any of this many first allocators. */
#define MAX_SEARCHED 8

static void deallocate(struct memory *memory, const struct event_run *run,
                       const struct evlog_event *event)
{
    struct arena *arena = find_arena(memory, event);

    memory->result.frees++;
    if (arena) {
        free_in(arena, run, event);
        return;
    }

    const struct heap *heap = heap_of(memory, run->context, event->thread->process);

    for (size_t i = 0; heap && i < BUFFER_COUNT(&heap->arenas, void *) && i < MAX_SEARCHED; i++)
        if (free_in(BUFFER_ITEMS(&heap->arenas, void *)[i], run, event))
            return;
}

static void set_level(int64_t *sum, int64_t *level, uint64_t reading)
{
    if (reading) {
        *sum += block_size(reading) - *level;
        *level = block_size(reading);
    }
}

static void add_reading(struct memory *memory, struct analysis_context *context,
                        const struct evlog_event *event)
{
    struct heap *heap = heap_of(memory, context, event->thread->process);

    if (!heap)
        return;
    set_level(&memory->heap_bytes, &heap->heap_bytes, (uint64_t)event->value);
    set_level(&memory->rss_bytes, &heap->rss_bytes, payload_word(event, 1));
    memory->live_at_reading = memory->live_bytes;
    memory->result.peak_rss_bytes =
        larger(memory->result.peak_rss_bytes, figure_or_unknown(memory->rss_bytes));
    if (memory->peak_awaits_reading) {
        struct evlog_memory_summary *result = &memory->result;

        /* The timeline has the peak's RSS from the peak on, and not the reading from before it. */
        apply_reading(memory);
        for (uint32_t i = slice_index(&context->summary, result->peak_time_ns); i < memory->slice;
             i++)
            result->slices[i].rss_bytes = larger(result->slices[i].rss_bytes, result->rss_bytes);
    }
    memory->peak_awaits_reading = false;
    note_levels(memory);
}

#define MEMORY_KINDS (KIND_BIT(EVLOG_ALLOC) | KIND_BIT(EVLOG_FREE) | KIND_BIT(EVLOG_MEMORY))

static void add(void *state, const struct event_run *run)
{
    struct analysis_context *context = run->context;
    struct memory *memory = state;

    if (!has_slices(memory, context))
        return;
    if (memory->recent_arena)
        evlog_live_blocks_prefetch(&memory->recent_arena->blocks, run->first,
                                   (size_t)(run->end - run->first));
    for (const struct evlog_event *event = run->first; event < run->end; event++) {
        if (!(KIND_BIT(event->kind) & MEMORY_KINDS))
            continue;
        if (UNLIKELY(event->time_ns > memory->first_end_ns))
            retire_heaps(memory, &context->summary, event->time_ns, event->thread->process);
        if (UNLIKELY(event->time_ns >= memory->slice_end_ns))
            advance(memory, &context->summary, event->time_ns);
        if (event->kind == EVLOG_ALLOC) {
            allocate(memory, run, event);
        } else if (event->kind == EVLOG_FREE) {
            deallocate(memory, run, event);
            ((struct latest_block *)run->thread_state)->arena = NULL;
        } else {
            add_reading(memory, context, event);
        }
    }
}

static void merge_allocator(struct analysis_context *context, void *into, void *from)
{
    struct allocator *sum = into, *part = from;

    (void)context;
    sum->row.allocations += part->row.allocations;
    sum->row.frees += part->row.frees;
    sum->row.allocated_bytes += part->row.allocated_bytes;
    sum->row.peak_live_bytes = larger(sum->row.peak_live_bytes, part->row.peak_live_bytes);
    add_figure(&sum->left_bytes, part->left_bytes);
    add_figure(&sum->left_bytes, part->row.live_bytes);
}

/* Completes the timeline and the owners' figures, and lets go of the blocks. It may be repeated. */
static void close_heaps(struct memory *memory, struct analysis_context *context)
{
    int64_t last_end_ns = 0;

    for (EACH_ROW(struct heap, heap, &memory->heaps))
        last_end_ns = larger(last_end_ns, heap->process->end_ns);
    while (memory->heaps.size && memory->first_end_ns < last_end_ns)
        retire_heaps(memory, &context->summary, memory->first_end_ns + 1, NULL);
    for (EACH_ROW(struct heap, heap, &memory->heaps)) {
        advance(memory, &context->summary, heap->process->end_ns);
        for (EACH_ROW(struct arena, arena, &heap->arenas))
            evlog_live_blocks_clear(&arena->blocks, NULL, NULL);
        evlog_buffer_free(&heap->arenas);
    }
    evlog_owners_close(&memory->owners, context, &memory->sites, &memory->result);
    evlog_buffer_free(&memory->heaps);
    evlog_map_free(&memory->arenas);
    memory->recent_arena = NULL;
}

/* Each part knows only its own blocks, so a peak or a level is that of the part with the larger. */
static void merge(void *into, void *from, struct analysis_context *context)
{
    struct memory *sum = into, *part = from;

    if (!part->result.slices || !has_slices(sum, context))
        return;
    close_heaps(sum, context);
    close_heaps(part, context);
    evlog_rows_merge(context, &sum->allocators, &part->allocators, sizeof(struct allocator),
                     merge_allocator);

    bool is_higher = part->result.peak_live_bytes > sum->result.peak_live_bytes;
    const struct evlog_memory_summary lower = is_higher ? sum->result : part->result;
    struct evlog_memory_summary *result = &sum->result;

    evlog_memory_sites_merge(context, &sum->sites, &part->sites, is_higher);
    if (is_higher)
        *result = part->result;
    result->frees += lower.frees;
    result->peak_rss_bytes = larger(result->peak_rss_bytes, lower.peak_rss_bytes);
    for (uint32_t i = 0; i < context->summary.slice_count; i++) {
        struct evlog_memory_slice *slice = &result->slices[i];

        slice->live_bytes = larger(slice->live_bytes, lower.slices[i].live_bytes);
        slice->rss_bytes = larger(slice->rss_bytes, lower.slices[i].rss_bytes);
    }
}

static int by_bytes(const void *first, const void *second)
{
    const struct evlog_allocator_summary *a = first, *b = second;

    if (a->allocated_bytes != b->allocated_bytes)
        return a->allocated_bytes < b->allocated_bytes ? 1 : -1;
    return evlog_name_order(a->name, b->name);
}

static void finish(void *state, struct analysis_context *context)
{
    struct memory *memory = state;
    struct evlog_memory_summary *result = &context->summary.memory;

    close_heaps(memory, context);
    *result = memory->result;
    for (EACH_ROW(struct allocator, allocator, &memory->allocators)) {
        add_figure(&allocator->row.live_bytes, allocator->left_bytes);
        result->allocations += allocator->row.allocations;
        result->allocated_bytes += allocator->row.allocated_bytes;
    }
    evlog_memory_sites_take(context, &memory->sites, result);
    TAKE_ROWS(context, result->allocators, &memory->allocators, by_bytes);
    if (result->heap_bytes != EVLOG_UNKNOWN &&
        result->heap_bytes >= result->peak_live_bytes + result->slop_bytes)
        result->rest_of_heap_bytes =
            result->heap_bytes - result->peak_live_bytes - result->slop_bytes;
}

const struct analysis_module evlog_memory_module = {
    .kinds = MEMORY_KINDS,
    .state_size = sizeof(struct memory),
    .thread_state_size = sizeof(struct latest_block),
    .start = start,
    .add = add,
    .merge = merge,
    .finish = finish,
};
