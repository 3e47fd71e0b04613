#include "writer/process.h"

#include "base/system.h"
#include "tracefile/claim.h"

#include <evlog.h>

#include <pthread.h>
#include <sys/mman.h>

struct process evlog_process;
struct heritage evlog_heritage;

void evlog_process_prepare(void)
{
    /* This catches _Fork() and clone(), which run no fork handler. */
    madvise(&evlog_process, sizeof evlog_process, MADV_WIPEONFORK);
    evlog_process.pid = getpid();
    evlog_image_loaded_ns = clock_ns(CLOCK_MONOTONIC);
}

void evlog_process_become(enum process_state state, bool active)
{
    evlog_process.state = state;
    __atomic_store_n(&evlog_active_, active, __ATOMIC_RELAXED);
    wake(&evlog_process.changed);
}

void evlog_lock(struct guard *guard)
{
    if (guard) {
        sigset_t all;

        guard->saved_errno = errno;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, &guard->signals);
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard->cancel_state);
    }
    evlog_mutex_lock(&evlog_process.mutex);
    if (!evlog_process.awake) {
        evlog_process.awake = true;
        if (!evlog_process.pid)
            evlog_process.pid = getpid();
        evlog_heritage.generation++;
        evlog_process_become(evlog_heritage.passed_on ? STATE_PENDING : STATE_IDLE,
                             evlog_heritage.passed_on);
    }
}

void evlog_unlock(struct guard *guard)
{
    evlog_mutex_unlock(&evlog_process.mutex);
    if (guard) {
        pthread_setcancelstate(guard->cancel_state, NULL);
        pthread_sigmask(SIG_SETMASK, &guard->signals, NULL);
        errno = guard->saved_errno;
    }
}

void evlog_wait(struct guard *guard, struct condition *condition, int64_t timeout_ns)
{
    uint32_t joined = evlog_condition_join(condition);

    /* If a signal handler forks before the sleep, nothing in the child will ever end it. */
    if (guard && timeout_ns == FOREVER)
        timeout_ns = SECOND;
    evlog_unlock(guard);
    evlog_condition_sleep(condition, joined, timeout_ns);
    if (guard)
        errno = guard->saved_errno;
    evlog_lock(guard);
    evlog_condition_leave(condition);
}
