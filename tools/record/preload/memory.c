/*
 * The malloc family, with readings of the heap and the RSS. C++'s new, strdup() and the like reach
 * these through libc.
 */
#include "lock_names.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define ALLOCATOR "malloc"

/* A thread adds to the shared estimate in steps of at least this, or after so many calls. */
#define STEP_BYTES (64 << 10)
#define STEP_CALLS 4096

#define READING_PERIOD_NS 50000000
#define READING_COST_SHARE 100 /* readings take about one part in this many */

static PER_THREAD int64_t own_bytes;
static PER_THREAD unsigned own_calls;

static _Atomic int64_t live_bytes;
static _Atomic int64_t peak_read_rising;
static _Atomic int64_t peak_read_falling;
static _Atomic int64_t reading_due_ns;
static _Atomic int64_t reading_affordable_ns;

/* The allocator may be another library's, whose blocks and heap libc knows nothing of. */
enum {
    PROBED = 1 << 0,
    HAS_USABLE_SIZE = 1 << 1,
    HAS_HEAP_SIZE = 1 << 2
};

static atomic_int abilities;

COLD static int probe_allocator(void)
{
    void *allocator = (void *)REAL(malloc);
    int found = PROBED;

    if (is_same_module(allocator, (void *)REAL(malloc_usable_size)))
        found |= HAS_USABLE_SIZE;
    if (is_same_module(allocator, (void *)REAL(mallinfo2)))
        found |= HAS_HEAP_SIZE;
    abilities = found;
    return found;
}

INLINE bool allocator_has(int ability)
{
    int known = atomic_load_explicit(&abilities, memory_order_relaxed);

    return (known ? known : probe_allocator()) & ability;
}

INLINE size_t usable_size(void *block, size_t otherwise)
{
    return allocator_has(HAS_USABLE_SIZE) ? REAL(malloc_usable_size)(block) : otherwise;
}

static size_t heap_size(void)
{
    struct mallinfo2 heap = {0};

    if (allocator_has(HAS_HEAP_SIZE))
        heap = REAL(mallinfo2)();
    return heap.arena + heap.hblkhd;
}

/* mallinfo2() walks every free block, so a reading of a fragmented heap can be slow. */
void take_reading(void)
{
    int saved = errno;
    int64_t start = monotonic_ns();

    reading_due_ns = start + READING_PERIOD_NS;
    evlog_memory(heap_size(), evlog_resident_size_());
    reading_affordable_ns = start + (monotonic_ns() - start) * READING_COST_SHARE;
    errno = saved;
}

/*
 * A block counts in the RSS only once it is used, so the reading that explains a peak is the one
 * just before the fall from it. Those on the way up are for a process that never gets to free.
 * Peaks far above the last are few, and are read whatever that costs.
 */
COLD static void take_step(int64_t change)
{
    int64_t level =
        atomic_fetch_add(&live_bytes, own_bytes) + own_bytes - (change < 0 ? change : 0);
    _Atomic int64_t *peak_read = change < 0 ? &peak_read_falling : &peak_read_rising;
    int64_t highest = *peak_read;
    int64_t now = monotonic_ns();
    bool is_wanted = now >= reading_due_ns || (change < 0 && level > highest);

    own_bytes = 0;
    own_calls = 0;
    if (level > highest + highest / 8 || (is_wanted && now >= reading_affordable_ns)) {
        if (level > highest)
            *peak_read = level;
        take_reading();
    }
}

/* Comes before the event, so that a reading on the way up precedes the peak that it leads to. */
INLINE void count_bytes(int64_t change)
{
    own_bytes += change;
    if (++own_calls >= STEP_CALLS || own_bytes >= STEP_BYTES || own_bytes <= -STEP_BYTES)
        take_step(change);
}

/* Returns whether the call is the program's. If so, the thread is muted until leave_allocator(). */
INLINE bool enter_allocator(void)
{
    if (muted || !is_on(GROUP_MEMORY | GROUP_LOCKS))
        return false;
    muted = true;
    return true;
}

INLINE void *leave_allocator(void *block, size_t requested)
{
    if (block && is_on(GROUP_MEMORY)) {
        size_t usable = usable_size(block, requested);

        count_bytes((int64_t)usable);
        evlog_alloc_(&evlog_module_, ALLOCATOR, block, requested, usable);
    }
    muted = false;
    return block;
}

/* Comes before the block is freed, since another thread may have its address right after. */
INLINE size_t record_free(void *block)
{
    size_t usable = usable_size(block, 0);

    if (is_on(GROUP_MEMORY)) {
        count_bytes(-(int64_t)usable);
        evlog_free_(&evlog_module_, ALLOCATOR, block);
    }
    forget_locks(block, usable);
    return usable;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP_ALLOCATION(function, parameters, arguments, requested)  \
    WRAPPER void *function parameters                                \
    {                                                                \
        if (!enter_allocator())                                      \
            return REAL(function) arguments;                         \
        return leave_allocator(REAL(function) arguments, requested); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
WRAP_ALLOCATION(malloc, (size_t size), (size), size)
WRAP_ALLOCATION(calloc, (size_t count, size_t size), (count, size), count * size)
WRAP_ALLOCATION(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
WRAP_ALLOCATION(memalign, (size_t alignment, size_t size), (alignment, size), size)
WRAP_ALLOCATION(valloc, (size_t size), (size), size)
WRAP_ALLOCATION(pvalloc, (size_t size), (size), size)
/* clang-format on */

WRAPPER int posix_memalign(void **block, size_t alignment, size_t size)
{
    bool is_recorded = enter_allocator();
    int error = REAL(posix_memalign)(block, alignment, size);

    if (is_recorded)
        leave_allocator(error ? NULL : *block, size);
    return error;
}

/* A free and an allocation. If it fails, the old block is recorded as allocated anew. */
WRAPPER void *realloc(void *block, size_t size)
{
    size_t old_size = 0;
    void *moved;

    if (size > PTRDIFF_MAX || !enter_allocator())
        return REAL(realloc)(block, size);
    if (block)
        old_size = record_free(block);
    moved = REAL(realloc)(block, size);
    if (moved || !size)
        return leave_allocator(moved, size);
    leave_allocator(block, old_size);
    return NULL;
}

WRAPPER void free(void *block)
{
    bool is_recorded = block && enter_allocator();

    if (is_recorded)
        record_free(block);
    REAL(free)(block);
    if (is_recorded)
        muted = false;
}
