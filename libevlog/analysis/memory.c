/* Who uses the memory: allocations by phase and allocator, and what the peak was made of. */
#include "analysis/state.h"

/* A live block's entry has its requested size above its slop. Larger slop lies in a second map. */
#define SLOP_BITS 16
#define LARGE_SLOP ((1 << SLOP_BITS) - 1)
#define MAX_BLOCK_BYTES (((int64_t)1 << 46) - 1)

/* How many allocators are searched for a block that is freed under a name that never allocates. */
#define MAX_SEARCHED 8

/* One process. Blocks are told apart by allocator too, since a pool's first may be at its start. */
struct heap {
    const struct evlog_process *process;
    struct map blocks;
    struct map large_slop;
    int64_t heap_bytes;
    int64_t rss_bytes;
    struct evlog_allocator_summary *first_allocators[MAX_SEARCHED];
};

static int64_t block_size(uint64_t bytes)
{
    return bytes < MAX_BLOCK_BYTES ? (int64_t)bytes : MAX_BLOCK_BYTES;
}

static int64_t figure_or_unknown(int64_t sampled)
{
    return sampled ? sampled : EVLOG_UNKNOWN;
}

static void note_levels(struct evlog_analysis *analysis)
{
    const struct heaps *heaps = &analysis->heaps;
    struct evlog_memory_slice *slice = &analysis->summary.memory.slices[heaps->slice];

    slice->live_bytes = larger(slice->live_bytes, heaps->live_bytes);
    slice->rss_bytes = larger(slice->rss_bytes, figure_or_unknown(heaps->rss_bytes));
}

/* Carries the levels into each slice up to that of `now`. */
static void advance(struct evlog_analysis *analysis, int64_t now)
{
    struct heaps *heaps = &analysis->heaps;

    for (uint32_t last = evlog_slice_index(&analysis->summary, now); heaps->slice < last;) {
        heaps->slice++;
        note_levels(analysis);
    }
    heaps->slice_end_ns = evlog_slice_end(&analysis->summary, heaps->slice);
}

static void uncount(struct evlog_analysis *analysis, struct heap *heap,
                    const struct map_entry *block)
{
    struct heaps *heaps = &analysis->heaps;
    struct evlog_allocator_summary *allocator =
        BUFFER_ITEMS(&heaps->allocators, void *)[block->key[1]];
    int64_t slop = (int64_t)(block->number & LARGE_SLOP);

    if (slop == LARGE_SLOP) {
        struct map_entry *large = map_find(&heap->large_slop, block->key[0], block->key[1]);

        slop = (int64_t)large->number;
        evlog_map_remove(&heap->large_slop, large);
    }
    allocator->live_bytes -= (int64_t)(block->number >> SLOP_BITS);
    heaps->live_bytes -= (int64_t)(block->number >> SLOP_BITS);
    heaps->slop_bytes -= slop;
}

static void free_heap(struct heap *heap)
{
    evlog_map_free(&heap->blocks);
    evlog_map_free(&heap->large_slop);
    free(heap);
}

/* A process that has ended gives back all its memory. `running` has an event now. */
static void retire(struct evlog_analysis *analysis, int64_t now,
                   const struct evlog_process *running)
{
    struct heaps *heaps = &analysis->heaps;
    size_t kept = 0;

    heaps->first_end_ns = INT64_MAX;
    for (EACH_ROW(struct heap, heap, &heaps->processes)) {
        if (heap->process == running || heap->process->end_ns >= now) {
            heaps->first_end_ns = smaller(heaps->first_end_ns, heap->process->end_ns);
            BUFFER_ITEMS(&heaps->processes, void *)[kept++] = heap;
            continue;
        }
        advance(analysis, heap->process->end_ns);
        for (struct map_entry *block = NULL; (block = evlog_map_next(&heap->blocks, block));)
            uncount(analysis, heap, block);
        heaps->heap_bytes -= heap->heap_bytes;
        heaps->rss_bytes -= heap->rss_bytes;
        heaps->peak_awaits_sample = false;
        free_heap(heap);
    }
    heaps->processes.size = kept * sizeof(void *);
}

static struct heap *heap_of(struct heaps *heaps, const struct evlog_process *process)
{
    for (EACH_ROW(struct heap, heap, &heaps->processes))
        if (heap->process == process)
            return heap;

    struct heap *heap = evlog_row_append(&heaps->processes, sizeof *heap);

    if (heap) {
        heap->process = process;
        heaps->first_end_ns = smaller(heaps->first_end_ns, process->end_ns);
    }
    return heap;
}

static void note_peak(struct evlog_analysis *analysis, int64_t now)
{
    struct heaps *heaps = &analysis->heaps;
    struct evlog_memory_summary *memory = &analysis->summary.memory;

    if (heaps->live_bytes <= memory->peak_live_bytes)
        return;
    memory->peak_live_bytes = heaps->live_bytes;
    memory->peak_time_ns = now;
    memory->slop_bytes = heaps->slop_bytes;
    memory->heap_bytes = figure_or_unknown(heaps->heap_bytes);
    memory->rss_bytes = figure_or_unknown(heaps->rss_bytes);
    heaps->peak_awaits_sample = true;
}

static void remember_allocator(struct heap *heap, struct evlog_allocator_summary *allocator)
{
    for (size_t i = 0; i < MAX_SEARCHED && heap->first_allocators[i] != allocator; i++) {
        if (!heap->first_allocators[i]) {
            heap->first_allocators[i] = allocator;
            return;
        }
    }
}

/* An address that is live already was freed unseen. Returns false if there is no memory. */
static bool add_block(struct evlog_analysis *analysis, struct heap *heap,
                      const struct evlog_event *event, int64_t size, int64_t slop)
{
    uint64_t address = (uint64_t)event->value;
    struct map_entry *block = evlog_map_put(&heap->blocks, address, event->name->index);

    if (!block)
        return false;
    uncount(analysis, heap, block);
    block->number = 0;
    if (slop >= LARGE_SLOP) {
        struct map_entry *large = evlog_map_put(&heap->large_slop, address, event->name->index);

        if (!large)
            return false;
        large->number = (uint64_t)slop;
    }
    block->number = (uint64_t)size << SLOP_BITS | (uint64_t)smaller(slop, LARGE_SLOP);
    return true;
}

static void allocate(struct thread_state *thread, struct heap *heap,
                     const struct evlog_event *event)
{
    struct evlog_analysis *analysis = thread->analysis;
    struct heaps *heaps = &analysis->heaps;
    struct evlog_allocator_summary *allocator =
        row_of(&heaps->allocators, event->name, sizeof *allocator);
    int64_t size = block_size(evlog_event_word(event, 1));
    int64_t slop = larger(block_size(evlog_event_word(event, 2)) - size, 0);

    if (!allocator || !add_block(analysis, heap, event, size, slop)) {
        analysis->failed = true;
        return;
    }
    remember_allocator(heap, allocator);
    thread->current->tally.phase.self_allocations++;
    thread->current->tally.phase.self_alloc_bytes += (uint64_t)size;
    allocator->allocations++;
    allocator->allocated_bytes += (uint64_t)size;
    add_figure(&allocator->live_bytes, size);
    allocator->peak_live_bytes = larger(allocator->peak_live_bytes, allocator->live_bytes);
    add_figure(&heaps->live_bytes, size);
    add_figure(&heaps->slop_bytes, slop);
    note_peak(analysis, event->time_ns);
}

/* A block that was allocated before the trace or the time window began is not known. */
static void deallocate(struct evlog_analysis *analysis, struct heap *heap,
                       const struct evlog_event *event)
{
    struct evlog_allocator_summary *named = row_find(&analysis->heaps.allocators, event->name);
    struct evlog_allocator_summary **candidates = named ? &named : heap->first_allocators;

    analysis->summary.memory.frees++;
    for (size_t i = 0; i < (named ? 1 : MAX_SEARCHED) && candidates[i]; i++) {
        struct map_entry *block =
            map_find(&heap->blocks, (uint64_t)event->value, candidates[i]->name->index);

        if (block) {
            candidates[i]->frees++;
            uncount(analysis, heap, block);
            evlog_map_remove(&heap->blocks, block);
            return;
        }
    }
}

static void set_level(int64_t *sum, int64_t *level, uint64_t sampled)
{
    if (sampled) {
        *sum += block_size(sampled) - *level;
        *level = block_size(sampled);
    }
}

/* The peak lies between two samples, and gets the larger figures of the two. */
static void sample(struct evlog_analysis *analysis, struct heap *heap,
                   const struct evlog_event *event)
{
    struct heaps *heaps = &analysis->heaps;
    struct evlog_memory_summary *memory = &analysis->summary.memory;

    set_level(&heaps->heap_bytes, &heap->heap_bytes, (uint64_t)event->value);
    set_level(&heaps->rss_bytes, &heap->rss_bytes, evlog_event_word(event, 1));
    memory->peak_rss_bytes = larger(memory->peak_rss_bytes, figure_or_unknown(heaps->rss_bytes));
    if (heaps->peak_awaits_sample) {
        memory->heap_bytes = larger(memory->heap_bytes, figure_or_unknown(heaps->heap_bytes));
        memory->rss_bytes = larger(memory->rss_bytes, figure_or_unknown(heaps->rss_bytes));
        heaps->peak_awaits_sample = false;
    }
}

static bool start_slices(struct evlog_summary *summary)
{
    struct evlog_memory_slice *slices = malloc(summary->slice_count * sizeof *slices);

    for (uint32_t i = 0; slices && i < summary->slice_count; i++)
        slices[i] = (struct evlog_memory_slice){.rss_bytes = EVLOG_UNKNOWN};
    summary->memory.slices = slices;
    return slices;
}

void evlog_heaps_add(struct thread_state *thread, const struct evlog_event *event)
{
    struct evlog_analysis *analysis = thread->analysis;
    struct heaps *heaps = &analysis->heaps;

    if (!analysis->summary.memory.slices && !start_slices(&analysis->summary)) {
        analysis->failed = true;
        return;
    }
    if (event->time_ns > heaps->first_end_ns)
        retire(analysis, event->time_ns, event->thread->process);
    if (event->time_ns >= heaps->slice_end_ns)
        advance(analysis, event->time_ns);

    struct heap *heap = allocated(analysis, heap_of(heaps, event->thread->process));

    if (!heap)
        return;
    if (event->kind == EVLOG_ALLOC)
        allocate(thread, heap, event);
    else if (event->kind == EVLOG_FREE)
        deallocate(analysis, heap, event);
    else
        sample(analysis, heap, event);
    note_levels(analysis);
}

static int by_bytes(const void *first, const void *second)
{
    const struct evlog_allocator_summary *a = first, *b = second;

    if (a->allocated_bytes != b->allocated_bytes)
        return a->allocated_bytes < b->allocated_bytes ? 1 : -1;
    return evlog_name_order(a->name, b->name);
}

void evlog_heaps_finish(struct evlog_analysis *analysis)
{
    struct heaps *heaps = &analysis->heaps;
    struct evlog_memory_summary *memory = &analysis->summary.memory;
    int64_t last_end_ns = 0;

    for (EACH_ROW(struct heap, heap, &heaps->processes)) {
        last_end_ns = larger(last_end_ns, heap->process->end_ns);
        free_heap(heap);
    }
    evlog_buffer_free(&heaps->processes);
    if (memory->slices)
        advance(analysis, last_end_ns);
    for (EACH_ROW(struct evlog_allocator_summary, allocator, &heaps->allocators)) {
        memory->allocations += allocator->allocations;
        memory->allocated_bytes += allocator->allocated_bytes;
    }
    TAKE_ROWS(memory->allocators, &heaps->allocators, by_bytes);
    if (memory->heap_bytes >= memory->peak_live_bytes && memory->heap_bytes != EVLOG_UNKNOWN &&
        memory->heap_bytes - memory->peak_live_bytes >= memory->slop_bytes)
        memory->rest_of_heap_bytes =
            memory->heap_bytes - memory->peak_live_bytes - memory->slop_bytes;
}

void evlog_heaps_free(struct evlog_summary *summary)
{
    FREE_ROWS(summary->memory.allocators);
    free(summary->memory.slices);
}
