#include "writer/process.h"

#include "base/pages.h"
#include "base/system.h"
#include "tracefile/claim.h"
#include "writer/buffers/thread.h"
#include "writer/copies.h"
#include "writer/local/bus_guard.h"
#include "writer/sampling/signal.h"

#include <evlog.h>

#include <pthread.h>
#include <sys/mman.h>

struct process evlog_process;
struct heritage evlog_heritage;

#define WITNESS_WORD 0x7373656e746977U

/* A page that a forked child does not have, though a child of vfork() does. */
static uint64_t *witness;

static void set_witness(void)
{
    /* An emulator may accept every advice and follow none. Its vfork() is a plain fork, too. */
    witness =
        madvise(&evlog_process, sizeof evlog_process, -1) ? evlog_pages_new(sizeof *witness) : NULL;
    if (witness) {
        *witness = WITNESS_WORD;
        madvise(witness, sizeof *witness, MADV_DONTFORK);
    }
}

void evlog_process_prepare(void)
{
    /* This catches _Fork() and clone(), which run no fork handler. */
    evlog_heritage.must_look_for_fork =
        madvise(&evlog_process, sizeof evlog_process, MADV_WIPEONFORK) ||
        !madvise(&evlog_process, sizeof evlog_process, -1);
    if (evlog_heritage.must_look_for_fork)
        set_witness();
    evlog_process.pid = getpid();
    evlog_image_loaded_ns = clock_ns(CLOCK_MONOTONIC);
}

void evlog_process_start_child(void)
{
    memset(&evlog_process, 0, offsetof(struct process, guarded_segments) + sizeof(uint32_t));
    evlog_process.pid = getpid();
    __atomic_store_n(&evlog_active_, evlog_heritage.passed_on, __ATOMIC_RELAXED);
    if (evlog_heritage.must_look_for_fork)
        set_witness();
}

void evlog_process_look_for_fork(void)
{
    int saved = errno;

    if (!evlog_heritage.is_confined && evlog_process.pid != getpid() &&
        (!witness || SYSTEM(msync, witness, sizeof *witness, MS_ASYNC) || *witness != WITNESS_WORD))
        evlog_process_start_child();
    errno = saved;
}

void evlog_process_call_threads_in(void)
{
    uint64_t epoch = evlog_process.epoch;

    /* The top bit stays clear: see thread_is_busy(). */
    while (!atomic_compare_exchange_weak(&evlog_process.epoch, &epoch,
                                         (epoch + ((uint64_t)1 << 32)) & INT64_MAX))
        ;
}

void evlog_process_become(enum process_state state, bool active)
{
    /* A recorded program that stopped making events in a pause would never hear of its end. */
    bool is_pausing = active && state == STATE_OPEN && evlog_heritage.options.rules.is_paused &&
                      !evlog_heritage.is_recorded;

    evlog_process.state = state;
    __atomic_store_n(&evlog_active_, is_pausing ? ACTIVE_PAUSING : active, __ATOMIC_RELAXED);
    evlog_copies_announce();
    wake(&evlog_process.changed);
}

static void block_signals(struct guard *guard)
{
    bool is_guarded = evlog_process.guarded_segments;
    sigset_t all;

    sigfillset(&all);
    if (is_guarded)
        sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &all, &guard->signals);
    if (is_guarded && sigismember(&guard->signals, SIGBUS))
        SYSTEM(rt_sigprocmask, (long)SIG_UNBLOCK, &(uint64_t){SIGNAL_BIT(SIGBUS)}, NULL,
               sizeof(uint64_t));
    if (is_guarded)
        evlog_bus_guard_unblock(&guard->signals);
}

/* libc would unblock the signal of the samples. */
static void restore_signals(const struct guard *guard)
{
    if (has_sample_signal(&guard->signals))
        SYSTEM(rt_sigprocmask, (long)SIG_SETMASK, &guard->signals, NULL, sizeof(uint64_t));
    else
        pthread_sigmask(SIG_SETMASK, &guard->signals, NULL);
}

void evlog_lock(struct guard *guard)
{
    if (guard) {
        guard->saved_errno = errno;
        if (evlog_heritage.must_look_for_fork)
            evlog_process_look_for_fork();
        if ((guard->has_blocked = !evlog_heritage.is_confined))
            block_signals(guard);
        guard->is_outermost = !evlog_self.holds_lock;
        evlog_self.holds_lock = true;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard->cancel_state);
    }
    evlog_mutex_lock(&evlog_process.mutex);
    if (!evlog_process.awake) {
        evlog_process.awake = true;
        if (!evlog_process.pid && !evlog_heritage.is_confined)
            evlog_process.pid = getpid();
        evlog_heritage.generation++;
        evlog_process_become(evlog_heritage.passed_on ? STATE_PENDING : STATE_IDLE,
                             evlog_heritage.passed_on);
    }
}

void evlog_guard_restore(struct guard *guard)
{
    if (!guard)
        return;
    pthread_setcancelstate(guard->cancel_state, NULL);
    if (guard->is_outermost)
        evlog_self.holds_lock = false;
    if (guard->has_blocked)
        restore_signals(guard);
    errno = guard->saved_errno;
}

void evlog_unlock(struct guard *guard)
{
    evlog_mutex_unlock(&evlog_process.mutex);
    evlog_guard_restore(guard);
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
