/*
 * ThreadSanitizer makes an ordered load or store while it holds a lock of its own. If that access
 * raises SIGBUS, the handler's first atomic waits for the same lock for ever. So where a test
 * shortens the live file, these tell it of the ordering first or afterwards, and make the access
 * themselves. The variable FAULTING_ATOMICS turns them on.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#define UNWATCHED __attribute__((no_sanitize("thread")))

void __tsan_acquire(void *address);
void __tsan_release(void *address);

static bool may_fault;

__attribute__((constructor)) static void read_variable(void)
{
    may_fault = getenv("FAULTING_ATOMICS") != NULL;
}

#define WRAP_ATOMICS(bits, type)                                                                \
    type __real___tsan_atomic##bits##_load(volatile type *at, int order);                       \
    type __wrap___tsan_atomic##bits##_load(volatile type *at, int order);                       \
    void __real___tsan_atomic##bits##_store(volatile type *at, type value, int order);          \
    void __wrap___tsan_atomic##bits##_store(volatile type *at, type value, int order);          \
                                                                                                \
    UNWATCHED type __wrap___tsan_atomic##bits##_load(volatile type *at, int order)              \
    {                                                                                           \
        if (!may_fault || order == __ATOMIC_RELAXED)                                            \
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
        if (!may_fault || order == __ATOMIC_RELAXED) {                                          \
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
