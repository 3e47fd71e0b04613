/*
 * Finds out when a pause has drained: when no thread is inside a phase, a call, a lock wait or a
 * hold that began before it. Only then may event calls stop reaching the library.
 *
 * A thread that sleeps cannot be asked, and events must not pay for telling. So each thread's state
 * is read from outside, through the kernel, which fails cleanly if the thread has gone.
 */
#ifndef EVLOG_WRITER_DRAINING_H
#define EVLOG_WRITER_DRAINING_H

#include "base/page_array.h"
#include "writer/session.h"

/* Starts zeroed. */
struct draining {
    struct page_array threads; /* that may still have something open */
};

/* Lists the session's threads. It needs the lock. Returns false if there is no memory. */
bool evlog_draining_begin(struct draining *draining, const struct session *session);

/* Looks at them again, without the lock. Returns true once the pause has drained. */
bool evlog_draining_look(struct draining *draining);

#endif
