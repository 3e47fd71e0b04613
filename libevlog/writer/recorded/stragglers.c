#include "writer/recorded/stragglers.h"

#include "base/system.h"

#include <fcntl.h>

#define ENOUGH_CPU_NS MILLISECOND
#define PAUSE_NS MILLISECOND
#define PATIENCE_NS SECOND

/* A thread that sleeps for the library's lock wakes when the one that holds it gets out. */
#define ROUNDS 2

struct wait {
    uint32_t own_tid;
    int64_t deadline_ns;
};

static void pause_briefly(void)
{
    SYSTEM(nanosleep, &(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
}

/* Whether the thread runs, waits for a CPU, or is held up in the kernel, as by a page fault. */
static bool is_under_way(uint32_t tid)
{
    char state = evlog_system_thread_state(tid);

    return state == 'R' || state == 'D';
}

static void await_thread(void *context, uint64_t number)
{
    const struct wait *wait = context;
    uint32_t tid = (uint32_t)number;
    int64_t start_cpu_ns = evlog_system_thread_cpu(tid);

    while (tid != wait->own_tid && start_cpu_ns >= 0 &&
           clock_ns(CLOCK_MONOTONIC) < wait->deadline_ns && is_under_way(tid) &&
           evlog_system_thread_cpu(tid) - start_cpu_ns < ENOUGH_CPU_NS)
        pause_briefly();
}

void evlog_stragglers_await(void)
{
    if (evlog_system_is_single_threaded())
        return;

    struct wait wait = {(uint32_t)evlog_system_thread_id(),
                        clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS};
    for (int round = 0; round < ROUNDS; round++) {
        pause_briefly();
        evlog_system_list_numbered(AT_FDCWD, "/proc/self/task", "", await_thread, &wait);
    }
}
