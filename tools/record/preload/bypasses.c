/* Ways around libc that cannot be recorded, but can be noticed and put into the trace. */
#include "modules.h"

#define CALLS (GROUP_FILES | GROUP_SOCKETS | GROUP_POLL)

void note_io_uring(void)
{
    static atomic_flag is_noted = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&is_noted))
        note_unseen(CALLS, "the I/O that a program does through io_uring");
}

/* liburing makes its system calls itself. These take up to five words, and fail below zero. */
#define RING_MAKERS(X)     \
    X(io_uring_queue_init) \
    X(io_uring_queue_init_params) X(io_uring_queue_init_mem) X(io_uring_setup)

#define DEFINE_MAKER(function)                                            \
    static int watch_##function(long a, long b, long c, long d, long e)   \
    {                                                                     \
        int result = REAL_AS(watch_##function, #function)(a, b, c, d, e); \
        if (result >= 0)                                                  \
            note_io_uring();                                              \
        return result;                                                    \
    }

RING_MAKERS(DEFINE_MAKER)

static void *watcher_for(const char *name, const void *address)
{
#define MATCH_MAKER(function)          \
    if (is_same_text(name, #function)) \
        return find_next(name) == address ? (void *)watch_##function : NULL;
    RING_MAKERS(MATCH_MAKER)
    return NULL;
}

void watch_bypasses(void)
{
    const struct link_map *liburing = module_of(find_next("io_uring_queue_init"));

    if (liburing)
        replace_everywhere(liburing, watcher_for);
    if (find_export(executable_module(), "_cgo_topofstack"))
        note_unseen(ALL_GROUPS, "the Go code of a program, which does not use libc");
}
