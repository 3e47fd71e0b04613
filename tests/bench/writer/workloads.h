/* The benchmark's workloads. They are compiled once for each tracer, whose header is TRACER. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include <stddef.h>
#include <stdint.h>

/* A workload runs in bursts of about this many events. */
#define BURST 1024

/* What a thread carries from one burst to the next. */
struct progress {
    uint64_t serial;
    uint64_t random;
    size_t size; /* of a payload, for the workloads that take one */
};

struct workload {
    const char *name;
    size_t (*burst)(struct progress *progress); /* returns how many events it made */
    size_t length;                              /* about how many that is, if not BURST */
};

/* Prints the names of those that this tracer can run. */
void workloads_list(void);

/* Returns NULL if there is none of that name. */
const struct workload *workload_prepare(const char *name);

void tracing_start(const char *path);
void tracing_stop(void);

#endif
