/* A tool's own state for each thread that is alive, kept in the thread's `user` pointer. */
#ifndef EVLOG_TOOLS_PER_THREAD_H
#define EVLOG_TOOLS_PER_THREAD_H

#include "base/map.h"

#include <evlog/reader.h>

struct per_thread {
    size_t size;                  /* of a state, which starts zeroed */
    void (*release)(void *state); /* frees what a state points to; may be NULL */
    struct map states;            /* by the thread's index */
};

void *per_thread_add(struct per_thread *threads, struct evlog_thread *thread);

/* Returns NULL if there is no memory. */
static inline void *per_thread_get(struct per_thread *threads, struct evlog_thread *thread)
{
    return thread->user ? thread->user : per_thread_add(threads, thread);
}

/* For the thread's EVLOG_THREAD_END. */
void per_thread_remove(struct per_thread *threads, struct evlog_thread *thread);

void per_thread_free(struct per_thread *threads);

#endif
