#include "tracefile/untraced.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static _Atomic uint32_t *pids;

void evlog_untraced_prepare(void)
{
    if (pids)
        return;

    void *page = mmap(NULL, MAX_UNTRACED * sizeof *pids, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pids = page == MAP_FAILED ? NULL : page;
}

void evlog_untraced_add_self(void)
{
    for (size_t i = 0; pids && i < MAX_UNTRACED; i++)
        if (atomic_compare_exchange_strong(&pids[i], &(uint32_t){0}, (uint32_t)getpid()))
            return;
}

uint32_t evlog_untraced_take(void)
{
    uint32_t pid = 0;

    for (size_t i = 0; pids && i < MAX_UNTRACED && !pid; i++)
        if (pids[i])
            pid = atomic_exchange(&pids[i], 0);
    return pid;
}
