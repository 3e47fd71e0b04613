/*
 * ThreadSanitizer makes an ordered load or store while it holds a lock of its own. If that access
 * raises SIGBUS, the handler's first atomic waits for the same lock for ever. So where a test
 * shortens the live file, these make each access to that file themselves, and only tell it of the
 * ordering. The variable FAULTING_ATOMICS turns them on.
 */
#include "writer/local/bus_guard.h"

#include <stdlib.h>
#include <unistd.h>

#define UNWATCHED __attribute__((no_sanitize("thread")))

void __tsan_acquire(void *address);
void __tsan_release(void *address);
void __real_evlog_bus_guard_watch(uint32_t area, void *address);
void __wrap_evlog_bus_guard_watch(uint32_t area, void *address);

static bool is_on;
static uintptr_t page_size;
static volatile uintptr_t areas[GUARDED_PAGE + 1];
static volatile uint32_t segment_count;

__attribute__((constructor)) static void prepare(void)
{
    is_on = getenv("FAULTING_ATOMICS") != NULL;
    page_size = (uintptr_t)getpagesize();
}

UNWATCHED void __wrap_evlog_bus_guard_watch(uint32_t area, void *address)
{
    areas[area] = (uintptr_t)address;
    if (area != GUARDED_PAGE && area >= segment_count)
        segment_count = area + 1;
    __real_evlog_bus_guard_watch(area, address);
}

UNWATCHED static bool may_hang(const volatile void *at, int order)
{
    if (!is_on || order == __ATOMIC_RELAXED)
        return false;
    for (uint32_t area = 0; area < segment_count; area++)
        if ((uintptr_t)at - areas[area] < SEGMENT_SIZE)
            return true;
    return (uintptr_t)at - areas[GUARDED_PAGE] < page_size;
}

#define WRAP_ATOMICS(bits, type)                                                                \
    type __real___tsan_atomic##bits##_load(volatile type *at, int order);                       \
    type __wrap___tsan_atomic##bits##_load(volatile type *at, int order);                       \
    void __real___tsan_atomic##bits##_store(volatile type *at, type value, int order);          \
    void __wrap___tsan_atomic##bits##_store(volatile type *at, type value, int order);          \
                                                                                                \
    UNWATCHED type __wrap___tsan_atomic##bits##_load(volatile type *at, int order)              \
    {                                                                                           \
        if (!may_hang(at, order))                                                               \
            return __real___tsan_atomic##bits##_load(at, order);                                \
                                                                                                \
        type value = *at;                                                                       \
        __sync_synchronize();                                                                   \
        __tsan_acquire((void *)at);                                                             \
        return value;                                                                           \
    }                                                                                           \
                                                                                                \
    UNWATCHED void __wrap___tsan_atomic##bits##_store(volatile type *at, type value, int order) \
    {                                                                                           \
        if (!may_hang(at, order)) {                                                             \
            __real___tsan_atomic##bits##_store(at, value, order);                               \
            return;                                                                             \
        }                                                                                       \
        __tsan_release((void *)at);                                                             \
        __sync_synchronize();                                                                   \
        *at = value;                                                                            \
        __sync_synchronize();                                                                   \
    }

WRAP_ATOMICS(32, uint32_t)
WRAP_ATOMICS(64, uint64_t)
