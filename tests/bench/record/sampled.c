/*
 * Spins for two seconds of CPU time under stacks of 20 frames or more, and prints the nanoseconds
 * that interruptions took from it, and its process's CPU time. Two whole runs differ by more than
 * sampling costs, but the gaps between the readings of a clock show each sample.
 */
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#define DEPTH 20
#define VARIED_DEPTH 8

/* A shorter gap is the loop itself, and in a longer one another thread had the CPU. */
#define SHORTEST_GAP_NS 500
#define LONGEST_GAP_NS 200000

static int64_t interrupted_ns;

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void spin(void)
{
    int64_t last = read_clock(CLOCK_MONOTONIC);

    for (int turn = 0; turn < 20000; turn++) {
        int64_t now = read_clock(CLOCK_MONOTONIC), gap = now - last;

        interrupted_ns += gap >= SHORTEST_GAP_NS && gap <= LONGEST_GAP_NS ? gap : 0;
        last = now;
    }
}

/* The bits of `path` choose between two call sites at each of the innermost levels. */
static __attribute__((noinline)) void descend(int levels, unsigned path)
{
    if (!levels) {
        spin();
        __asm__ volatile("# at the bottom");
    } else if (levels <= VARIED_DEPTH && path >> (levels - 1) & 1) {
        descend(levels - 1, path);
        __asm__ volatile("# one site");
    } else {
        descend(levels - 1, path);
        __asm__ volatile("# another");
    }
}

int main(void)
{
    for (unsigned path = 0; read_clock(CLOCK_THREAD_CPUTIME_ID) < 2000000000; path++)
        descend(DEPTH, path);
    printf("%lld %lld\n", (long long)interrupted_ns,
           (long long)read_clock(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}
