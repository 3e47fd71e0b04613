#include "base/lock.h"

#include "base/system.h"

#include <limits.h>
#include <linux/futex.h>

enum {
    UNLOCKED,
    LOCKED,
    CONTENDED
};

/* The lock is held for well under a microsecond, which is less than a sleep costs. */
#define SPINS 200

void evlog_mutex_lock(struct mutex *mutex)
{
    for (int spin = 0; spin < SPINS; spin++) {
        uint32_t state = atomic_load_explicit(&mutex->state, memory_order_relaxed);

        if (state == UNLOCKED && atomic_compare_exchange_weak(&mutex->state, &state, LOCKED))
            return;
    }
    while (atomic_exchange(&mutex->state, CONTENDED) != UNLOCKED)
        SYSTEM(futex, &mutex->state, FUTEX_WAIT_PRIVATE, CONTENDED, NULL);
}

/* The condition may have been freed since it was signalled, which at worst wakes someone early. */
static void wake(struct condition *condition)
{
    SYSTEM(futex, &condition->changes, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void evlog_mutex_unlock(struct mutex *mutex)
{
    struct condition *wakes[MUTEX_WAKES];
    unsigned count = mutex->wake_count;

    memcpy(wakes, mutex->wakes, sizeof wakes);
    mutex->wake_count = 0;
    if (atomic_exchange(&mutex->state, UNLOCKED) == CONTENDED)
        SYSTEM(futex, &mutex->state, FUTEX_WAKE_PRIVATE, 1);
    for (unsigned i = 0; i < count; i++)
        wake(wakes[i]);
}

void evlog_condition_signal(struct condition *condition, struct mutex *mutex)
{
    if (!condition->waiters)
        return;
    atomic_fetch_add_explicit(&condition->changes, 1, memory_order_relaxed);
    if (mutex->wake_count < MUTEX_WAKES)
        mutex->wakes[mutex->wake_count++] = condition;
    else
        wake(condition);
}

uint32_t evlog_condition_join(struct condition *condition)
{
    condition->waiters++;
    return atomic_load_explicit(&condition->changes, memory_order_relaxed);
}

void evlog_condition_sleep(struct condition *condition, uint32_t joined, int64_t timeout_ns)
{
    struct timespec timeout = {timeout_ns / SECOND, timeout_ns % SECOND};

    SYSTEM(futex, &condition->changes, FUTEX_WAIT_PRIVATE, joined,
           timeout_ns == FOREVER ? NULL : &timeout);
}

void evlog_condition_leave(struct condition *condition)
{
    /* It is 0 already if a signal handler forked during the sleep and this is the child. */
    condition->waiters -= condition->waiters > 0;
}

void evlog_condition_wait(struct condition *condition, struct mutex *mutex)
{
    uint32_t joined = evlog_condition_join(condition);

    evlog_mutex_unlock(mutex);
    evlog_condition_sleep(condition, joined, FOREVER);
    evlog_mutex_lock(mutex);
    evlog_condition_leave(condition);
}
