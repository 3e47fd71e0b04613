/* play SCRIPT: makes the calls of a script through the real API. evlog_test.py lists the verbs. */
#include "script.h"

#include <evlog.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MAX_THREADS 256

static bool play_event(const struct step *step)
{
    const struct argument *arguments = step->arguments;
    const char *name = arguments[0].text;
    uint64_t number = arguments[1].number;

    if (step_is(step, "emit"))
        evlog_emit(name, arguments[1].text, arguments[1].size);
    else if (step_is(step, "begin"))
        evlog_begin(name);
    else if (step_is(step, "begin_with"))
        evlog_begin_with(name, arguments[1].text, arguments[1].size);
    else if (step_is(step, "end"))
        evlog_end(name);
    else if (step_is(step, "counter"))
        evlog_counter(name, (int64_t)number);
    else if (step_is(step, "printf"))
        evlog_printf(name, (long long)number, arguments[2].text);
    else if (step_is(step, "task_begin"))
        evlog_task_begin(name, number);
    else if (step_is(step, "task_step"))
        evlog_task_step(name, number);
    else if (step_is(step, "task_end"))
        evlog_task_end(name, number);
    else
        return false;
    return true;
}

static bool play_resource(const struct step *step)
{
    const struct argument *arguments = step->arguments;
    const char *name = arguments[0].text;
    const void *address = (const void *)(uintptr_t)arguments[1].number;

    if (step_is(step, "lock_wait"))
        evlog_lock_wait(name, address);
    else if (step_is(step, "lock_acquired"))
        evlog_lock_acquired(name, address);
    else if (step_is(step, "lock_failed"))
        evlog_lock_failed(name, address);
    else if (step_is(step, "lock_released"))
        evlog_lock_released((const void *)(uintptr_t)arguments[0].number);
    else if (step_is(step, "alloc"))
        evlog_alloc(name, address, arguments[2].number, arguments[3].number);
    else if (step_is(step, "free"))
        evlog_free(name, address);
    else if (step_is(step, "memory"))
        evlog_memory(arguments[0].number, arguments[1].number);
    else if (step_is(step, "call_begin"))
        evlog_call_begin(name, (enum evlog_wait)arguments[1].number);
    else if (step_is(step, "call_end"))
        evlog_call_end((int)arguments[0].number);
    else
        return false;
    return true;
}

static uint64_t cpu_time_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static void spin(uint64_t us)
{
    for (uint64_t end = cpu_time_us() + us; cpu_time_us() < end;)
        continue;
}

static void wait_for_test(void)
{
    puts("waiting");
    fflush(stdout);
    getchar();
}

static void play_control(const struct step *step)
{
    const struct argument *arguments = step->arguments;
    int result = 0;

    if (step_is(step, "open"))
        result = evlog_open(arguments[0].text, arguments[1].text);
    else if (step_is(step, "describe"))
        result = evlog_describe(arguments[0].text, arguments[1].text);
    else if (step_is(step, "flush"))
        result = evlog_flush();
    else if (step_is(step, "close"))
        result = evlog_close();
    else if (step_is(step, "enable") || step_is(step, "disable"))
        result = evlog_enable(arguments[0].text, step_is(step, "enable"));
    else if (step_is(step, "pause"))
        result = evlog_pause();
    else if (step_is(step, "resume"))
        result = evlog_resume();
    else if (step_is(step, "snapshot"))
        result = evlog_snapshot(arguments[0].text, arguments[1].text);
    else if (step_is(step, "thread_name"))
        evlog_thread_name(arguments[0].text);
    else if (step_is(step, "sleep"))
        usleep((useconds_t)arguments[0].number);
    else if (step_is(step, "spin"))
        spin(arguments[0].number);
    else if (step_is(step, "wait"))
        wait_for_test();
    else if (step_is(step, "kill"))
        raise(SIGKILL);
    else
        script_fail(step->verb, "no such verb");
    if (result < 0)
        script_fail(step->verb, evlog_error());
}

static const struct step *find_done(const struct step *step)
{
    for (int depth = 0;; step++) {
        depth += step_is(step, "thread") + step_is(step, "repeat") - step_is(step, "done");
        if (!depth)
            return step;
    }
}

static void join(const pthread_t *threads, size_t *count)
{
    while (*count)
        pthread_join(threads[--*count], NULL);
}

/* Plays up to the "done" of the enclosing "thread" or "repeat", then joins its own threads. */
static void *play(void *first)
{
    pthread_t threads[MAX_THREADS];
    size_t count = 0;

    for (const struct step *step = first; step->verb && !step_is(step, "done"); step++) {
        void *body = (void *)(step + 1);

        if (step_is(step, "thread")) {
            if (count == MAX_THREADS || pthread_create(&threads[count++], NULL, play, body))
                script_fail(step->verb, "too many threads");
            step = find_done(step);
        } else if (step_is(step, "repeat")) {
            for (uint64_t i = 0; i < step->arguments[0].number; i++)
                play(body);
            step = find_done(step);
        } else if (step_is(step, "join")) {
            join(threads, &count);
        } else if (!play_event(step) && !play_resource(step)) {
            play_control(step);
        }
    }
    join(threads, &count);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        script_fail("usage", "play SCRIPT");
    play((void *)script_read(argv[1]));
    return 0;
}
