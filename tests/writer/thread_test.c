/* The calls on the smallest of stacks, beside another thread's flushes, and under its filters. */
#include "trace.h"

#include "collector/handshake.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A sanitizer needs more stack than the code that it watches. */
static pthread_attr_t smallest_stack(void)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)sysconf(_SC_THREAD_STACK_MIN)
                                               << (getenv("EVLOG_SANITIZE") ? 4 : 0));
    return attributes;
}

static void *make_every_call(void *results)
{
    int *result = results;

    *result++ = evlog_open("missing/" TRACE, NULL);
    *result++ = evlog_open(TRACE, "level=high");
    *result++ = evlog_open(TRACE, "buffer-dir=.,level=19");
    *result++ = evlog_describe("m", "u7 a");
    *result++ = evlog_describe("m", "u8 a");
    evlog_emit("m", "\x01", 1);
    evlog_printf("%*s %.1Lf", 2, "a", 1.0L);
    *result++ = evlog_flush();
    *result = evlog_close();
    return NULL;
}

/* The second time, the program has made that the size of any thread, and so of the library's. */
START_TEST(every_call_fits_the_smallest_stack)
{
    static const int expected[] = {-ENOENT, -EINVAL, 0, -EINVAL, 0, 0, 0};
    pthread_attr_t attributes = smallest_stack();
    int results[sizeof expected / sizeof *expected];
    pthread_t thread;

    ck_assert(!_i || pthread_setattr_default_np(&attributes) == 0);
    ck_assert_int_eq(pthread_create(&thread, &attributes, make_every_call, results), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    ck_assert_mem_eq(results, expected, sizeof expected);
    expect_events("m:01{u8 a} ' a 1.0' ");
}
END_TEST

static _Atomic bool done;

static void *flush_often(void *unused)
{
    while (!done && evlog_flush() == 0)
        continue;
    return unused;
}

/* Threads that wake each other tend to share a CPU, and would then hardly ever race. */
static void keep_to_one_of(const cpu_set_t *allowed, bool lowest)
{
    int cpu = lowest ? 0 : CPU_SETSIZE - 1;
    cpu_set_t one;

    while (!CPU_ISSET(cpu, allowed))
        cpu += lowest ? 1 : -1;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
}

START_TEST(a_flush_leaves_each_loss_between_the_events_around_it)
{
    static const char turn[] = "c=0 lost(too large)=1 ";
    size_t turns = 0;
    cpu_set_t allowed;
    pthread_t thread;

    ck_assert_int_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    keep_to_one_of(&allowed, true);
    start(NULL);
    ck_assert_int_eq(pthread_create(&thread, NULL, flush_often, NULL), 0);
    keep_to_one_of(&allowed, false);
    for (; turns < 300000; turns++) {
        /* Slower than the worker, which then takes rows from the chunk that is being filled. */
        for (volatile int spin = 0; spin < 100; spin++)
            continue;
        evlog_counter("c", 0);
        evlog_emit("m", "", EVLOG_MAX_PAYLOAD + 1);
    }
    done = true;
    pthread_join(thread, NULL);

    const char *events = transcript();
    for (; turns && !strncmp(events, turn, strlen(turn)); turns--)
        events += strlen(turn);
    ck_assert_msg(!turns && !*events, "out of turn: %.100s", events);
}
END_TEST

static void *add_filter_and_count(void *count)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

    ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ck_assert_int_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}),
                     0);
    *(uint64_t *)count = evlog_seccomp_filter_count();
    return NULL;
}

/* A main thread that has left gets none of the filters that the other threads get. */
START_TEST(a_filter_counts_though_the_main_thread_lacks_it)
{
    uint64_t count = 0;
    pthread_t thread;

    ck_assert_int_eq(pthread_create(&thread, NULL, add_filter_and_count, &count), 0);
    pthread_join(thread, NULL);
    ck_assert_uint_eq(count, evlog_seccomp_filter_count() + 1);
}
END_TEST

void add_thread_tests(TCase *tests)
{
    tcase_add_test(tests, a_filter_counts_though_the_main_thread_lacks_it);
    tcase_add_loop_test(tests, every_call_fits_the_smallest_stack, 0, 2);
    tcase_add_test(tests, a_flush_leaves_each_loss_between_the_events_around_it);
}
