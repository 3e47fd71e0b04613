/* Scopes in coroutines, which need not nest, and may end on another thread. */
#include "trace.h"

#include <evlog/reader.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define COROUTINES 6
#define STACK_SIZE (128 << 10)

/* The clock's rate is known only roughly at the start of a trace. */
#define SLACK_NS 200000

static struct coroutine {
    ucontext_t context;
    ucontext_t caller;
    char name[2];
    int64_t least_ns; /* of its scope, as measured from inside and from outside */
    int64_t most_ns;
    char stack[STACK_SIZE];
} coroutines[COROUTINES];

static int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void run(int index)
{
    struct coroutine *self = &coroutines[index];

    self->most_ns = -now_ns();
    {
        EVLOG_SCOPE(self->name);
        self->least_ns = -now_ns();
        swapcontext(&self->context, &self->caller);
        self->least_ns += now_ns();
    }
    self->most_ns += now_ns();
}

static void *resume(void *coroutine)
{
    struct coroutine *self = coroutine;

    swapcontext(&self->caller, &self->context);
    usleep(2000);
    return NULL;
}

static void *launch(void *coroutine)
{
    struct coroutine *self = coroutine;

    self->name[0] = (char)('a' + (self - coroutines));
    getcontext(&self->context);
    self->context.uc_stack = (stack_t){.ss_sp = self->stack, .ss_size = STACK_SIZE};
    self->context.uc_link = &self->caller;
    makecontext(&self->context, (void (*)(void))run, 1, (int)(self - coroutines));
    return resume(self);
}

static void on_another_thread(void *(*step)(void *), struct coroutine *coroutine)
{
    pthread_t thread;

    ck_assert(pthread_create(&thread, NULL, step, coroutine) == 0);
    pthread_join(thread, NULL);
}

static void expect_true_durations(void)
{
    struct evlog_reader *reader = evlog_reader_new();
    const struct evlog_event *events;
    int ends[COROUTINES] = {0}, count;

    ck_assert_int_eq(evlog_close(), 0);
    evlog_reader_add_path(reader, TRACE);
    evlog_reader_start(reader, 0);
    while ((count = evlog_reader_next(reader, &events)) > 0) {
        for (const struct evlog_event *event = events; event < events + count; event++) {
            int index = event->name->text[0] - 'a';

            if (event->kind != EVLOG_END || event->name->length != 1 ||
                event->value == EVLOG_UNKNOWN)
                continue;
            ends[index]++;
            ck_assert_int_ge(event->value, coroutines[index].least_ns * 99 / 100 - SLACK_NS);
            ck_assert_int_le(event->value, coroutines[index].most_ns * 101 / 100 + SLACK_NS);
        }
    }
    evlog_reader_free(reader);
    for (int index = 0; index < COROUTINES; index++)
        ck_assert_int_eq(ends[index], 1);
}

/* Launches and resumes in a seeded order, on this thread or another, inside a phase or not. */
START_TEST(each_scope_has_its_own_duration)
{
    unsigned steps[COROUTINES] = {0}, seed = (unsigned)_i;

    start(NULL);
    for (int left = 2 * COROUTINES; left;) {
        int index = rand_r(&seed) % COROUTINES, how = rand_r(&seed) % (_i % 2 ? 3 : 2);
        void *(*step)(void *) = steps[index] ? resume : launch;

        if (steps[index] == 2)
            continue;
        if (how == 1)
            evlog_begin("turn");
        if (how == 2)
            on_another_thread(step, &coroutines[index]);
        else
            step(&coroutines[index]);
        if (how == 1)
            evlog_end("turn");
        steps[index]++;
        left--;
    }
    expect_true_durations();
}
END_TEST

START_TEST(a_scope_that_is_set_aside_is_not_unclosed)
{
    start(NULL);
    launch(&coroutines[0]);
    launch(&coroutines[1]);
    resume(&coroutines[0]);
    evlog_counter("between", 1);
    resume(&coroutines[1]);
    expect_events("+a +b >b -a between=1 +b -b ");
}
END_TEST

START_TEST(scopes_that_other_threads_end_do_not_pile_up)
{
    start(NULL);
    for (int round = 0; round < 3; round++) {
        launch(&coroutines[0]);
        on_another_thread(resume, &coroutines[0]);
    }
    expect_events("+a +a -a >a +a +a -a >a +a +a -a >a ");
}
END_TEST

void add_scope_tests(TCase *tests)
{
    if (UNDER_THREAD_SANITIZER || UNDER_ADDRESS_SANITIZER) {
        puts("skipped: the sanitizers do not follow swapcontext()");
        return;
    }
    tcase_add_loop_test(tests, each_scope_has_its_own_duration, 0, 8);
    tcase_add_test(tests, scopes_that_other_threads_end_do_not_pile_up);
    tcase_add_test(tests, a_scope_that_is_set_aside_is_not_unclosed);
}
