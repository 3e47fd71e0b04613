/* A queue that gives its items by time, then by rank, then by serial number. */
#ifndef EVLOG_READER_BLOCKS_HEAP_H
#define EVLOG_READER_BLOCKS_HEAP_H

#include "reader/context.h"

struct heap_entry {
    int64_t time_ns;
    uint64_t rank;
    uint64_t serial;
    void *item;
};

/* Starts zeroed. */
struct heap {
    struct buffer entries;
};

static inline size_t heap_count(const struct heap *heap)
{
    return BUFFER_COUNT(&heap->entries, struct heap_entry);
}

static inline struct heap_entry *heap_entries(const struct heap *heap)
{
    return BUFFER_ITEMS(&heap->entries, struct heap_entry);
}

static inline int64_t heap_time(const struct heap *heap)
{
    return heap->entries.size ? heap_entries(heap)->time_ns : NEVER;
}

static inline void *heap_top(const struct heap *heap)
{
    return heap_entries(heap)->item;
}

/* The entry at a place, of which 0 is the first and one of 1 and 2 the second. */
static inline const struct heap_entry *heap_peek(const struct heap *heap, size_t place)
{
    static const struct heap_entry none = {.time_ns = NEVER};

    return place < heap_count(heap) ? &heap_entries(heap)[place] : &none;
}

/* Events of one nanosecond come in the order of their processes, then of their thread ids. */
static inline uint64_t rank_of(const struct evlog_process *process, uint32_t tid)
{
    return (uint64_t)process->index << 32 | tid;
}

bool evlog_heap_push(struct context *context, struct heap *heap, struct heap_entry entry);

/* Gives the first item a later time, or removes it if that is NEVER. */
void evlog_heap_delay(struct heap *heap, int64_t time_ns);

#endif
