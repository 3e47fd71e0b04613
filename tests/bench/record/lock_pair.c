/* Prints the nanoseconds of a read of the cycle counter, and of an uncontended lock and unlock. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef WITH_WRAPPER
#include <evlog/mutex.h>

static struct evlog_mutex mutex = EVLOG_MUTEX_INITIALIZER("mutex");
#define LOCK evlog_mutex_lock
#define UNLOCK evlog_mutex_unlock
#else
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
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

static void *measure(void *unused)
{
    double counter = median_ns(read_counter);

    printf("%f %f %d\n", counter, median_ns(lock_and_unlock), BURSTS * BURST);
    return unused;
}

/* On a thread, since glibc takes a shortcut in a program that has never had a second one. */
int main(void)
{
    pthread_t thread;

    return pthread_create(&thread, NULL, measure, NULL) || pthread_join(thread, NULL);
}
