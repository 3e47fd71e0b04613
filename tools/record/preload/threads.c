/* Puts each new thread into the trace as it starts, whether or not it ever makes an event. */
#include "modules.h"

#include <pthread.h>
#include <threads.h>

/* What a thread is to run. Freeing this with free() would give the thread an arena of its own. */
struct start {
    _Atomic(void *) function; /* NULL while the place is vacant */
    void *argument;
};

/* With more threads than this about to start, the others enter the trace by their first event. */
static struct start starts[1024];

static struct start *reserve_start(void *function, void *argument)
{
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        void *vacant = NULL;

        if (!starts[i].function &&
            atomic_compare_exchange_strong(&starts[i].function, &vacant, function)) {
            starts[i].argument = argument;
            return &starts[i];
        }
    }
    return NULL;
}

static void release_start(struct start *start)
{
    start->argument = NULL;
    start->function = NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* This ends in a tail call, so that it leaves no frame on the thread's stack. */
#define DEFINE_START(name, result)                                       \
    static result name(void *place)                                      \
    {                                                                    \
        struct start *start = place;                                     \
        result (*function)(void *) = (result(*)(void *))start->function; \
        void *argument = start->argument;                                \
        release_start(start);                                            \
        enter_thread();                                                  \
        return function(argument);                                       \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_START(start_pthread, void *)
DEFINE_START(start_c11_thread, int)

/* A process with a trace of its own has threads of evlog's, which are not the program's. */
static int create_evlog_thread(pthread_t *thread, const pthread_attr_t *attributes,
                               void *(*run)(void *), void *argument)
{
    bool was_muted = muted;

    muted = true;
    int error = REAL(pthread_create)(thread, attributes, run, argument);
    muted = was_muted;
    return error;
}

WRAPPER int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                           void *(*run)(void *), void *argument)
{
    if (module_of((void *)run) == evlog_module())
        return create_evlog_thread(thread, attributes, run, argument);

    struct start *start = is_on(RECORDING) ? reserve_start((void *)run, argument) : NULL;
    if (!start)
        return REAL(pthread_create)(thread, attributes, run, argument);

    int error = REAL(pthread_create)(thread, attributes, start_pthread, start);
    if (error)
        release_start(start);
    return error;
}

WRAPPER int thrd_create(thrd_t *thread, thrd_start_t run, void *argument)
{
    struct start *start = is_on(RECORDING) ? reserve_start((void *)run, argument) : NULL;

    if (!start)
        return REAL(thrd_create)(thread, run, argument);

    int result = REAL(thrd_create)(thread, start_c11_thread, start);
    if (result != thrd_success)
        release_start(start);
    return result;
}
