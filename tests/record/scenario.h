/* A test program is a list of scenarios, of which its first argument picks one. */
#ifndef EVLOG_TESTS_RECORD_SCENARIO_H
#define EVLOG_TESTS_RECORD_SCENARIO_H

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define TIMES(count) for (int turn = 0; turn < (count); turn++)

/* For a function whose name the test expects to see. */
#define NAMED __attribute__((noinline, used))

/* Keeps a call before it from being a jump, and a value from being optimized away. */
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

struct scenario {
    const char *name;
    void (*run)(void);
};

static char **scenario_arguments;

static inline void check(int holds, const char *condition, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: failed: %s\n", line, condition);
        exit(99);
    }
}

static inline pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

/* glibc turns this word from 1 to 2 when a thread is about to block on the mutex. */
static inline void await_waiter(pthread_mutex_t *mutex)
{
    while (__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) != 2)
        sched_yield();
}

static inline int run_scenario(const struct scenario *scenarios, int argc, char **argv)
{
    for (; argc > 1 && scenarios->name; scenarios++) {
        if (strcmp(scenarios->name, argv[1]) == 0) {
            scenario_arguments = argv + 2;
            scenarios->run();
            return 0;
        }
    }
    fputs("no such scenario\n", stderr);
    return 98;
}

#endif
