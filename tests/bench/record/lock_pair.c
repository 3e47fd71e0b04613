/*
 * Prints the nanoseconds of a read of the cycle counter and of an uncontended lock and unlock, and
 * the number of pairs. With an argument, a second thread does the same to a lock of its own.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef WITH_WRAPPER
#include <evlog/mutex.h>

static _Thread_local struct evlog_mutex mutex = EVLOG_MUTEX_INITIALIZER("mutex");
#define LOCK evlog_mutex_lock
#define UNLOCK evlog_mutex_unlock
#else
static _Thread_local pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
#define LOCK pthread_mutex_lock
#define UNLOCK pthread_mutex_unlock
#endif

#define BURSTS 41
#define BURST 100000

static void read_counter(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __asm__ volatile("rdtsc" : : : "eax", "edx");
#elif defined(__aarch64__)
    __asm__ volatile("mrs x0, cntvct_el0" : : : "x0");
#else
    clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
#endif
}

static void lock_and_unlock(void)
{
    LOCK(&mutex);
    UNLOCK(&mutex);
}

static double thread_cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int ascending(const void *first, const void *second)
{
    double a = *(const double *)first, b = *(const double *)second;

    return (a > b) - (a < b);
}

/* A burst is long enough to fill several buffers, so it pays for changing them too. */
static inline __attribute__((always_inline)) double median_ns(void (*step)(void))
{
    double times[BURSTS];

    for (int i = 0; i < BURSTS; i++) {
        double start = thread_cpu_ns();

        for (int j = 0; j < BURST; j++)
            step();
        times[i] = (thread_cpu_ns() - start) / BURST;
    }
    qsort(times, BURSTS, sizeof *times, ascending);
    return times[BURSTS / 2];
}

struct figures {
    pthread_t thread;
    double counter_ns;
    double pair_ns;
};

static void *measure(void *argument)
{
    struct figures *figures = argument;

    figures->counter_ns = median_ns(read_counter);
    figures->pair_ns = median_ns(lock_and_unlock);
    return NULL;
}

/* On a thread, since glibc takes a shortcut in a program that has never had a second one. */
int main(int argc, char **argv)
{
    static struct figures all[2];
    int count = argc > 1 ? 2 : 1;

    (void)argv;
    for (int i = 0; i < count; i++)
        if (pthread_create(&all[i].thread, NULL, measure, &all[i]))
            return 1;
    for (int i = 0; i < count; i++)
        pthread_join(all[i].thread, NULL);
    printf("%f %f %d\n", all[0].counter_ns, all[0].pair_ns, count * BURSTS * BURST);
    return 0;
}
