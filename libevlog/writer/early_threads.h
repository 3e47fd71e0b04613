/* The CPU clocks that threads had when a trace began, from which their time in it counts. */
#ifndef EVLOG_WRITER_EARLY_THREADS_H
#define EVLOG_WRITER_EARLY_THREADS_H

#include <stdint.h>

#define MAX_EARLY_THREADS 4096

/* Starts zeroed. */
struct early_threads {
    long count; /* -1 if they are not known */
    struct {
        uint32_t tid;
        int64_t cpu_ns;
    } threads[MAX_EARLY_THREADS];
};

void evlog_early_threads_add(struct early_threads *early, uint32_t tid);

/* Adds every thread of the process. It opens a descriptor. */
void evlog_early_threads_add_all(struct early_threads *early);

/* The CPU time that the calling thread has used since the trace began, as far as that is known. */
int64_t evlog_early_threads_cpu_so_far(struct early_threads *early, uint32_t tid, int64_t start_ns);

#endif
