/*
 * A mutex and a condition on bare futexes. Unlike libc's they may be used in a signal handler, are
 * not cancellation points, are not interposed, and start afresh when their memory is zeroed.
 */
#ifndef EVLOG_WRITER_LOCK_H
#define EVLOG_WRITER_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define FOREVER (-1)
#define MUTEX_WAKES 4

/* Belongs to one mutex. */
struct condition {
    _Atomic uint32_t changes;
    uint32_t waiters;
};

struct mutex {
    _Atomic uint32_t state;
    /* Woken after the unlock, so that they do not wake only to wait for it. */
    unsigned wake_count;
    struct condition *wakes[MUTEX_WAKES];
};

void evlog_mutex_lock(struct mutex *mutex);
void evlog_mutex_unlock(struct mutex *mutex);

/* Wakes all waiters. The mutex is held. */
void evlog_condition_signal(struct condition *condition, struct mutex *mutex);

/*
 * A wait has three steps: `join` with the mutex held, `sleep` without it, and `leave` with it held
 * again. The sleep may end early.
 */
uint32_t evlog_condition_join(struct condition *condition);
void evlog_condition_sleep(struct condition *condition, uint32_t joined, int64_t timeout_ns);
void evlog_condition_leave(struct condition *condition);

/* All three steps, with no timeout. */
void evlog_condition_wait(struct condition *condition, struct mutex *mutex);

#endif
