/* Signal handlers that interrupt an event, and then jump out of it or return to it. */
#include "trace.h"

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

#define PAGE_SIZE 65536
#define ALTERNATE_SIZE (256 << 10)
#define NOINLINE static __attribute__((noinline))

/* The bits of a test's number. */
enum {
    ON_ALTERNATE_STACK = 1,
    NO_DEFER = 2,
    KEEPS_MASK = 4,  /* as after a plain longjmp() */
    GOES_DEEPER = 8, /* the later events are made far down the stack */
    BY_CONTENT = 16, /* the interrupted event is on the slow path */
    VARIANTS = 32
};

static sigjmp_buf target;
static char *page;

static void jump_out(int number)
{
    (void)number;
    siglongjmp(target, 1);
}

static void catch_faults(void (*handler)(int), int variant, void *alternate)
{
    struct sigaction action = {.sa_handler = handler};

    action.sa_flags =
        (variant & NO_DEFER ? SA_NODEFER : 0) | (variant & ON_ALTERNATE_STACK ? SA_ONSTACK : 0);
    ck_assert(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = ALTERNATE_SIZE}, NULL) == 0);
    ck_assert(sigaction(SIGSEGV, &action, NULL) == 0);
    page = mmap(NULL, PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

NOINLINE void emit(int variant, const void *payload)
{
    if (variant & BY_CONTENT)
        (evlog_emit)("m", payload, 1);
    else
        evlog_emit("m", payload, 1);
    __asm__ volatile("");
}

/* With `wipes`, the stack that it passes over is used, as it is by most functions. */
NOINLINE void count_far_down(bool wipes)
{
    char room[32 << 10];

    if (wipes)
        memset(room, 0, sizeof room);
    __asm__ volatile("" : : "r"(room) : "memory");
    evlog_counter("after", 1);
    __asm__ volatile("");
}

START_TEST(a_jump_loses_only_the_event_that_it_interrupts)
{
    char alternate[ALTERNATE_SIZE];

    start(NULL);
    catch_faults(jump_out, _i, alternate);
    emit(_i, "a");
    emit(_i, "b");
    if (!sigsetjmp(target, !(_i & KEEPS_MASK)))
        emit(_i, page);
    /* Where the mask tells nothing, the old frame has to go. ASan's handlers have SA_NODEFER. */
    if (_i & GOES_DEEPER)
        count_far_down(_i & (KEEPS_MASK | NO_DEFER) || UNDER_ADDRESS_SANITIZER);
    else
        evlog_counter("after", 1);
    emit(_i, "c");
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    expect_events("m:61 m:62 lost(interrupted by a signal)=1 after=1 m:63 ");
}
END_TEST

static void mend_and_return(int number)
{
    (void)number;
    evlog_counter("inside", 1);
    count_far_down(false);
    mprotect(page, PAGE_SIZE, PROT_READ);
}

START_TEST(a_handler_that_returns_leaves_the_event_whole)
{
    int variant = _i % 4 | (_i & 4 ? BY_CONTENT : 0);
    char above[ALTERNATE_SIZE];
    static char elsewhere[ALTERNATE_SIZE];

    start(NULL);
    catch_faults(mend_and_return, variant, _i & 8 ? above : elsewhere);
    emit(variant, "a");
    emit(variant, page);
    emit(variant, "c");
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    expect_events("m:61 m:00 lost(interrupted by a signal)=2 m:63 ");
}
END_TEST

/* The jumps land anywhere, also in the middle of getting a buffer. */
START_TEST(a_timer_that_jumps_loses_an_event_at_most_each_time)
{
    enum {
        JUMPS = 200
    };
    static volatile long jumps, calls;
    static long kept, lost;

    start(NULL);
    evlog_counter("c", 0);
    signal(SIGALRM, jump_out);
    if (sigsetjmp(target, 1))
        jumps++;
    if (jumps < JUMPS)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20 + jumps}, NULL);
    while (jumps < JUMPS) {
        evlog_counter("c", 0);
        calls++;
        for (volatile int pause = 0; pause < 20; pause++)
            ;
    }
    evlog_counter("done", 1);

    const char *events = transcript();
    for (const char *at = events; *at; at++) {
        kept += at[0] == 'c' && at[1] == '=';
        lost += at[0] == ')' ? strtol(at + 2, NULL, 10) : 0;
    }
    ck_assert_int_gt(kept, calls);
    ck_assert_int_le(lost, JUMPS);
    ck_assert_str_eq(events + strlen(events) - strlen("done=1 "), "done=1 ");
}
END_TEST

void add_jump_tests(TCase *tests)
{
    if (UNDER_THREAD_SANITIZER) {
        puts("skipped: ThreadSanitizer runs signal handlers in its own way");
        return;
    }
    tcase_add_loop_test(tests, a_jump_loses_only_the_event_that_it_interrupts, 0, VARIANTS);
    tcase_add_loop_test(tests, a_handler_that_returns_leaves_the_event_whole, 0, 16);
    tcase_add_test(tests, a_timer_that_jumps_loses_an_event_at_most_each_time);
}
