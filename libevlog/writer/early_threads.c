#include "writer/early_threads.h"

#include "base/system.h"

#include <fcntl.h>

void evlog_early_threads_add(struct early_threads *early, uint32_t tid)
{
    if (early->count < 0 || early->count == MAX_EARLY_THREADS) {
        early->count = -1;
        return;
    }
    early->threads[early->count].tid = tid;
    early->threads[early->count++].cpu_ns = evlog_system_thread_cpu(tid);
}

static void add_listed(void *early, uint64_t tid)
{
    evlog_early_threads_add(early, (uint32_t)tid);
}

void evlog_early_threads_add_all(struct early_threads *early)
{
    if (!evlog_system_list_numbered(AT_FDCWD, "/proc/self/task", "", add_listed, early))
        early->count = -1;
}

int64_t evlog_early_threads_cpu_so_far(struct early_threads *early, uint32_t tid, int64_t start_ns)
{
    int64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t most = clock_ns(CLOCK_MONOTONIC) - start_ns;

    if (early->count < 0)
        return 0;
    for (long i = 0; i < early->count; i++) {
        if (early->threads[i].tid == tid) {
            cpu -= early->threads[i].cpu_ns;
            early->threads[i] = early->threads[--early->count];
            break;
        }
    }
    return cpu < 0 ? 0 : cpu < most ? cpu : most;
}
