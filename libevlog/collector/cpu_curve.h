/*
 * A thread's CPU clock over time, as straight lines. Readers spread CPU time evenly between two
 * readings, so the trace needs a reading only where the line bends: where a thread that makes no
 * events starts or stops running.
 */
#ifndef EVLOG_COLLECTOR_CPU_CURVE_H
#define EVLOG_COLLECTOR_CPU_CURVE_H

#include <stdbool.h>
#include <stdint.h>

struct cpu_sample {
    uint64_t tick;
    int64_t cpu_ns;
};

/* Starts zeroed. */
struct cpu_curve {
    struct cpu_sample start; /* of the present line */
    struct cpu_sample latest;
    /* A line from `start` with a slope between these passes close to every sample since. */
    double least_slope;
    double most_slope;
};

/* Starts a new line at the latest sample. */
void evlog_cpu_curve_restart(struct cpu_curve *curve);

/* Returns true if the line has to bend at the sample before this one, which is then `start`. */
bool evlog_cpu_curve_add(struct cpu_curve *curve, struct cpu_sample sample);

#endif
