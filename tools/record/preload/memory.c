/*
 * The malloc family, with readings of the heap and the RSS. C++'s new, strdup() and the like reach
 * these through libc, unless a shared allocator has versions of its own.
 */
#include "lock_names.h"
#include "modules.h"
#include "sites.h"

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

bool leaves_allocator_alone;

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
    const struct link_map *allocator = module_of((void *)REAL(malloc));
    int found = PROBED;

    if (find_export(allocator, "malloc_usable_size"))
        found |= HAS_USABLE_SIZE;
    if (find_export(allocator, "mallinfo2"))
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
    (evlog_memory)(heap_size(), evlog_recording_resident_size_());
    reading_affordable_ns = start + (monotonic_ns() - start) * READING_COST_SHARE;
    errno = saved;
}

/*
 * A block counts in the RSS only once it has been touched. So the best reading for a peak is taken
 * just before the first free after it. Readings on the way up are for a process that dies before it
 * frees. A peak far above the last one is rare, and is read however slow the reading is.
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
    if (muted || !is_on(GROUP_MEMORY | GROUP_LOCKS) || leaves_allocator_alone)
        return false;
    muted = true;
    return true;
}

INLINE void *leave_allocator(void *block, size_t requested)
{
    if (block && is_on(GROUP_MEMORY)) {
        size_t usable = usable_size(block, requested);

        count_bytes((int64_t)usable);
        evlog_alloc_(site_for(ALLOCATOR), ALLOCATOR, block, requested, usable);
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
        evlog_free_(site_for(ALLOCATOR), ALLOCATOR, block);
    }
    forget_locks(block, usable);
    return usable;
}

/* An exception may leave the allocator. */
static void unmute(const bool *unused)
{
    (void)unused;
    muted = false;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */

/*
 * When a call is not recorded, it is passed on as a tail call, so that a sanitizer sees the program
 * as its caller.
 */
#define ALLOCATE(function, arguments, requested)                      \
    if (!enter_allocator())                                           \
        return REAL(function) arguments;                              \
    const bool guard __attribute__((cleanup(unmute), unused)) = true; \
    return leave_allocator(REAL(function) arguments, requested)

#define RELEASE(function, arguments)    \
    if (!block || !enter_allocator()) { \
        REAL(function) arguments;       \
        return;                         \
    }                                   \
    record_free(block);                 \
    REAL(function) arguments;           \
    muted = false

/* A free and an allocation. If it fails, the old block is recorded as allocated anew. */
#define REALLOCATE(function, arguments, requested)       \
    if ((requested) > PTRDIFF_MAX || !enter_allocator()) \
        return REAL(function) arguments;                 \
    size_t old_size = block ? record_free(block) : 0;    \
    void *moved = REAL(function) arguments;              \
    if (moved || !(requested))                           \
        return leave_allocator(moved, requested);        \
    leave_allocator(block, old_size);                    \
    return NULL

#define WRAP(type, function, parameters, body, ...) \
    WRAPPER type function parameters                \
    {                                               \
        body(function, __VA_ARGS__);                \
    }

/* clang-format off */
WRAP(void *, malloc, (size_t size), ALLOCATE, (size), size)
WRAP(void *, calloc, (size_t count, size_t size), ALLOCATE, (count, size), count * size)
WRAP(void *, aligned_alloc, (size_t alignment, size_t size), ALLOCATE, (alignment, size), size)
WRAP(void *, memalign, (size_t alignment, size_t size), ALLOCATE, (alignment, size), size)
WRAP(void *, valloc, (size_t size), ALLOCATE, (size), size)
WRAP(void *, pvalloc, (size_t size), ALLOCATE, (size), size)
WRAP(void *, realloc, (void *block, size_t size), REALLOCATE, (block, size), size)
WRAP(void, free, (void *block), RELEASE, (block))
/* clang-format on */

WRAPPER int posix_memalign(void **block, size_t alignment, size_t size)
{
    if (!enter_allocator())
        return REAL(posix_memalign)(block, alignment, size);

    int error = REAL(posix_memalign)(block, alignment, size);
    leave_allocator(error ? NULL : *block, size);
    return error;
}

static size_t product(size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size;
}

/*
 * What jemalloc, tcmalloc and mimalloc define for themselves. These wrappers are not exported, as
 * they would then take the place of an operator that a plug-in brings with it. After its first
 * argument an operator has up to two words: a size, an alignment or std::nothrow.
 */
/* clang-format off */
#define NEW(X, function) \
    X(void *, function, (size_t size, size_t b, size_t c), ALLOCATE, (size, b, c), size)
#define DELETE(X, function) \
    X(void, function, (void *block, size_t b, size_t c), RELEASE, (block, b, c))
#define OPERATORS(X, new, delete) \
    NEW(X, new) NEW(X, new##RKSt9nothrow_t) \
    NEW(X, new##St11align_val_t) NEW(X, new##St11align_val_tRKSt9nothrow_t) \
    DELETE(X, delete) DELETE(X, delete##RKSt9nothrow_t) \
    DELETE(X, delete##St11align_val_t) DELETE(X, delete##St11align_val_tRKSt9nothrow_t) \
    DELETE(X, delete##m) DELETE(X, delete##mSt11align_val_t)
#define EXTRAS(X) \
    OPERATORS(X, _Znwm, _ZdlPv) OPERATORS(X, _Znam, _ZdaPv) \
    NEW(X, mallocx) DELETE(X, dallocx) DELETE(X, sdallocx) \
    DELETE(X, free_sized) DELETE(X, free_aligned_sized) \
    X(void *, rallocx, (void *block, size_t size, int flags), REALLOCATE, (block, size, flags), \
      size) \
    X(void *, reallocarray, (void *block, size_t count, size_t size), REALLOCATE, \
      (block, count, size), product(count, size)) \
    X(char *, strdup, (const char *text), ALLOCATE, (text), strlen(text) + 1) \
    X(char *, strndup, (const char *text, size_t most), ALLOCATE, (text, most), \
      strnlen(text, most) + 1)
/* clang-format on */

#undef REAL
#define REAL(function) REAL_AS(extra_##function, #function)

#define DEFINE_EXTRA(type, function, parameters, body, ...) \
    static type extra_##function parameters                 \
    {                                                       \
        body(function, __VA_ARGS__);                        \
    }

EXTRAS(DEFINE_EXTRA)

/* NOLINTEND(bugprone-macro-parentheses) */

static const struct link_map *allocator;

static void *extra_for(const char *name, const void *address)
{
    if (module_of(address) != allocator)
        return NULL;
#define MATCH_EXTRA(type, function, ...) \
    if (is_same_text(name, #function))   \
        return find_next(name) == address ? (void *)extra_##function : NULL;
    EXTRAS(MATCH_EXTRA)
    return NULL;
}

void wrap_allocator(void)
{
    allocator = module_of(find_next("malloc"));
    if (allocator != libc_module() && !leaves_allocator_alone &&
        !replace_everywhere(allocator, extra_for))
        note_unseen(GROUP_MEMORY, "the memory of C++'s new in a shared allocator");
}
