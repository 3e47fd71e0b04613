/*
 * usage: latency calls PATH OPTIONS COUNT GAP_NS   percentiles of single calls, GAP_NS apart
 *        latency clock COUNT GAP_NS                the same with no call: what the machine adds
 *        latency open PATH COUNT                   the median of an open, one event and a close
 *        latency idle PATH SECONDS                 the CPU time of a traced process that sleeps
 *        latency control PATH EVLOG_CTL COUNT      from the start of the tool to its effect
 *
 * Prints nanoseconds, as JSON.
 */
#include "timing.h"

#include <evlog.h>

#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void check(int error)
{
    if (error)
        errx(1, "%s", evlog_error());
}

static float *new_samples(size_t count)
{
    float *samples = count ? malloc(count * sizeof *samples) : NULL;

    if (!samples)
        errx(1, "cannot keep %zu samples", count);
    return memset(samples, 1, count * sizeof *samples);
}

static void report(float *samples, size_t count)
{
    sort_floats(samples, count);
    printf("{\"p50\": %.0f, \"p99\": %.0f, \"p99.9\": %.0f, \"worst\": %.0f}\n", samples[count / 2],
           samples[count - 1 - count / 100], samples[count - 1 - count / 1000], samples[count - 1]);
    free(samples);
}

/* Each sample includes one reading of CLOCK_MONOTONIC, which waits for the call to finish. */
static void time_calls(size_t count, int64_t gap_ns)
{
    float *samples = new_samples(count);

    for (size_t i = 0; i < count; i++) {
        int64_t before = read_clock(CLOCK_MONOTONIC);

        evlog_emit("sample", (uint64_t[]){i, (uint64_t)before % 4096}, 16);

        int64_t after = read_clock(CLOCK_MONOTONIC);
        samples[i] = (float)(after - before);
        while (gap_ns && read_clock(CLOCK_MONOTONIC) - after < gap_ns)
            ;
    }
    check(evlog_close());
    report(samples, count);
}

static void time_opens(const char *path, size_t count)
{
    float *samples = new_samples(count);

    for (size_t i = 0; i < count; i++) {
        int64_t before = read_clock(CLOCK_MONOTONIC);

        check(evlog_open(path, NULL));
        evlog_counter("opens", (int64_t)i);
        check(evlog_close());
        samples[i] = (float)(read_clock(CLOCK_MONOTONIC) - before);
    }
    report(samples, count);
}

static void time_idling(const char *path, unsigned seconds)
{
    check(evlog_open(path, NULL));
    evlog_begin("idle");
    check(evlog_flush());

    int64_t before = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    sleep(seconds);
    printf("{\"cpu\": %lld}\n", (long long)(read_clock(CLOCK_PROCESS_CPUTIME_ID) - before));
}

static void time_commands(char *path, char *tool, size_t count)
{
    float *samples = new_samples(count);

    check(evlog_open(path, NULL));
    for (size_t i = 0; i < count; i++) {
        bool was_enabled = evlog_enabled();
        char *words[] = {tool, path, was_enabled ? "pause" : "resume", NULL};
        int64_t before = read_clock(CLOCK_MONOTONIC);
        pid_t child;

        if (posix_spawn(&child, tool, NULL, NULL, words, environ))
            errx(1, "cannot run %s", tool);
        while (evlog_enabled() == was_enabled && read_clock(CLOCK_MONOTONIC) - before < 5000000000)
            usleep(50);
        samples[i] = (float)(read_clock(CLOCK_MONOTONIC) - before);
        waitpid(child, NULL, 0);
        usleep(10000);
    }
    report(samples, count);
}

int main(int argc, char **argv)
{
    if (argc == 6 && !strcmp(argv[1], "calls")) {
        check(evlog_open(argv[2], argv[3]));
        time_calls(strtoul(argv[4], NULL, 10), strtol(argv[5], NULL, 10));
    } else if (argc == 4 && !strcmp(argv[1], "clock")) {
        time_calls(strtoul(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
    } else if (argc == 4 && !strcmp(argv[1], "open")) {
        time_opens(argv[2], strtoul(argv[3], NULL, 10));
    } else if (argc == 4 && !strcmp(argv[1], "idle")) {
        time_idling(argv[2], (unsigned)strtoul(argv[3], NULL, 10));
    } else if (argc == 5 && !strcmp(argv[1], "control")) {
        time_commands(argv[2], argv[3], strtoul(argv[4], NULL, 10));
    } else {
        errx(2, "usage: see the top of latency.c");
    }
    return 0;
}
