/*
 * A timer on the CPU clock of each thread, which sends that thread the signal of signal.h. A thread
 * starts its own when it joins the trace. In a linked program the keeper also finds the threads
 * that make no event.
 *
 * The kernel deletes the timers, and their pending signals, at an exec. A forked child has none of
 * them, and starts with a session of its own.
 */
#ifndef EVLOG_WRITER_SAMPLING_TIMERS_H
#define EVLOG_WRITER_SAMPLING_TIMERS_H

#include "base/page_array.h"

#include <stdbool.h>
#include <stdint.h>

struct session;
struct guard;

struct timer {
    uint32_t tid;
    uint32_t search; /* the latest that found the thread */
    int id;
};

/* Part of a session. All zeros is how it starts. */
struct timers {
    /* The timers are in order of thread id. A short process maps no memory for its few. */
    struct timer few[4];
    struct page_array many;
    size_t count;

    uint32_t search; /* counts the keeper's searches for threads */
    bool has_stopped;
    bool has_told;              /* of something that cannot be sampled */
    const char *_Atomic untold; /* that, until a worker has put it into the trace */
};

/* All of these need the process's lock, and do nothing in a trace that takes no samples. */

void evlog_timers_start_thread(struct session *session);
void evlog_timers_end_thread(struct session *session, const struct guard *guard);

/* Says in the trace if the calling thread has missed samples. It is for a thread about to leave. */
void evlog_timers_check_thread(struct session *session, const struct guard *guard);

/*
 * For the keeper. It lets go of the lock meanwhile, and opens a descriptor. Returns how long to
 * wait before the next search.
 */
int64_t evlog_timers_find_threads(struct session *session);

/* Deletes every timer for good. `why` goes into the trace, unless it is NULL. */
void evlog_timers_stop(struct session *session, const char *why);

#endif
