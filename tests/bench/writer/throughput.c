/*
 * usage: throughput WORKLOAD THREADS EVENTS PAYLOAD_SIZE [PATH]
 *        throughput list
 *
 * Runs a workload and prints, as JSON, the nanoseconds an event. With no PATH tracing stays off.
 */
#include "timing.h"
#include "workloads.h"

#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define MAX_THREADS 64

struct runner {
    pthread_t thread;
    const struct workload *workload;
    struct progress progress;
    size_t burst_count;
    float *calls; /* the time an event in each burst */
    size_t events;
    int64_t cpu_ns;
};

static void *run(void *argument)
{
    struct runner *runner = (struct runner *)argument;
    struct progress progress = runner->progress;
    int64_t before = read_clock(CLOCK_MONOTONIC);
    size_t total = 0;

    for (size_t i = 0; i < runner->burst_count; i++) {
        size_t events = runner->workload->burst(&progress);
        int64_t after = read_clock(CLOCK_MONOTONIC);

        runner->calls[i] = (float)(after - before) / (float)events;
        total += events;
        before = after;
    }
    runner->events = total;
    runner->cpu_ns = read_clock(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

int main(int argc, char **argv)
{
    static struct runner runners[MAX_THREADS];
    const struct workload *workload = argc >= 5 ? workload_prepare(argv[1]) : NULL;
    size_t threads = workload ? strtoul(argv[2], NULL, 10) : 0, events = 0;

    if (argc == 2 && !strcmp(argv[1], "list")) {
        workloads_list();
        return 0;
    }
    if (threads < 1 || threads > MAX_THREADS)
        errx(2, "usage: throughput WORKLOAD THREADS EVENTS PAYLOAD_SIZE [PATH]");

    size_t length = workload->length ? workload->length : BURST;
    size_t bursts = (strtoul(argv[3], NULL, 10) / threads + length - 1) / length;
    int64_t thread_cpu = 0;
    float *calls = (float *)malloc(threads * bursts * sizeof *calls);
    if (!calls)
        err(1, "malloc");
    memset(calls, 1, threads * bursts * sizeof *calls);

    int64_t wall = -read_clock(CLOCK_MONOTONIC), cpu = -read_clock(CLOCK_PROCESS_CPUTIME_ID);
    if (argv[5])
        tracing_start(argv[5]);
    for (size_t i = 0; i < threads; i++) {
        runners[i].workload = workload;
        runners[i].progress.random = i;
        runners[i].progress.size = strtoul(argv[4], NULL, 10);
        runners[i].burst_count = bursts;
        runners[i].calls = calls + i * bursts;
        if (pthread_create(&runners[i].thread, NULL, run, &runners[i]))
            errx(1, "cannot start a thread");
    }
    for (size_t i = 0; i < threads; i++) {
        pthread_join(runners[i].thread, NULL);
        events += runners[i].events;
        thread_cpu += runners[i].cpu_ns;
    }
    if (argv[5])
        tracing_stop();
    wall += read_clock(CLOCK_MONOTONIC);
    cpu += read_clock(CLOCK_PROCESS_CPUTIME_ID);

    sort_floats(calls, threads * bursts);
    printf("{\"events\": %zu, \"call\": %.3f, \"thread\": %.3f, \"wall\": %.3f, \"cpu\": %.3f}\n",
           events, calls[threads * bursts / 2], (double)thread_cpu / (double)events,
           (double)wall / (double)events, (double)cpu / (double)events);
    free(calls);
    return 0;
}
