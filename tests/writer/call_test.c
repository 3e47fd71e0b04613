/* What each event call records, as a macro and as a function. */
#include "trace.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define EVERY_CALL(call)                        \
    call(evlog_begin)("a");                     \
    call(evlog_begin_with)("b", "\x01", 1);     \
    call(evlog_emit)("m", "\x02\x03", 2);       \
    call(evlog_counter)("c", INT64_MIN);        \
    call(evlog_printf)("%d", 4);                \
    call(evlog_task_begin)("t", 5);             \
    call(evlog_task_step)("t", 5);              \
    call(evlog_task_end)("t", 5);               \
    call(evlog_lock_wait)("l", (void *)6);      \
    call(evlog_lock_failed)("l", (void *)6);    \
    call(evlog_lock_acquired)("l", (void *)6);  \
    call(evlog_lock_released)((void *)6);       \
    call(evlog_alloc)("h", (void *)7, 10, 16);  \
    call(evlog_free)("h", (void *)7);           \
    call(evlog_memory)(8, 9);                   \
    call(evlog_call_begin)("r", EVLOG_WAIT_IO); \
    call(evlog_call_end)(EINTR);                \
    call(evlog_end)("b");                       \
    call(evlog_end)("a")

#define AS_MACRO(name) name
#define AS_FUNCTION(name) (name)

#define EVERY_EVENT                                                                               \
    "+a +b:01 m:0203 c=-9223372036854775808 '4' task-begin(t)=5 task-step(t)=5 task-end(t)=5 "    \
    "lock-wait(l)=6 lock-failed(l)=6 lock-acquired(l)=6 lock-released(l)=6 alloc(h)=7 free(h)=7 " \
    "memory()=8 call-begin(r)=1 call-end(r)=4 -b -a "

/* The second round finds the names known, and so takes the fast path. */
START_TEST(every_call_is_recorded_and_leaves_errno_alone)
{
    static const char *const options[] = {"", "clock=monotonic", "cpu-time=off", "buffer=4K"};

    start(options[_i]);
    errno = EDOM;
    for (int round = 0; round < 2; round++) {
        EVERY_CALL(AS_MACRO);
    }
    EVERY_CALL(AS_FUNCTION);

    int after = errno;
    ck_assert_int_eq(after, EDOM);
    expect_events(EVERY_EVENT EVERY_EVENT EVERY_EVENT);
}
END_TEST

START_TEST(calls_outside_a_trace_do_nothing)
{
    int evaluated = 0;

    EVERY_CALL(AS_FUNCTION);
    evlog_counter("c", ++evaluated);
    ck_assert(!evlog_enabled() && !(evlog_enabled)());
    ck_assert_int_eq(evlog_flush(), 0);
    ck_assert_int_eq(evlog_close(), 0);
    start(NULL);
    ck_assert(evlog_enabled() && (evlog_enabled)());
    evlog_counter("c", ++evaluated);
    ck_assert_int_eq(evlog_close(), 0);
    EVERY_CALL(AS_FUNCTION);
    expect_events("c=1 ");
}
END_TEST

START_TEST(macros_take_commas_and_evaluate_each_argument_once)
{
    const char *names[] = {"first", "second"}, **name = names;
    size_t size = 1;

    start(NULL);
    evlog_emit(*name++, (uint8_t[]){1, 2, 3}, ++size);
    {
        /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it runs __builtin_constant_p too */
        EVLOG_SCOPE(*name++);
    }
    ck_assert_ptr_eq(name, names + 2);
    expect_events("first:0102 +second -second ");
}
END_TEST

START_TEST(small_payloads_of_every_size_are_copied_whole)
{
    static char expected[1024];
    uint8_t bytes[16];
    char *at = expected;

    start(NULL);
    for (size_t size = 0; size <= sizeof bytes; size++) {
        at = stpcpy(at, size ? "m:" : "m");
        for (size_t i = 0; i < size; i++)
            at += sprintf(at, "%02x", bytes[i] = (uint8_t)(15 * size + i));
        at = stpcpy(at, " ");
        evlog_emit("m", bytes, size);
    }
    expect_events(expected);
}
END_TEST

START_TEST(a_payload_that_cannot_be_kept_is_counted_and_never_cut)
{
    static uint8_t bytes[EVLOG_MAX_PAYLOAD + 1];

    start(NULL);
    evlog_emit("m", NULL, 0);
    evlog_emit("m", bytes, EVLOG_MAX_PAYLOAD);
    evlog_emit("m", bytes, EVLOG_MAX_PAYLOAD + 1);
    evlog_emit("m", bytes, SIZE_MAX);
    evlog_emit("m", NULL, 8);
    expect_events("m m:65536# lost(too large)=3 ");
}
END_TEST

/* Only a later call at a site can take the fast path. */
START_TEST(a_null_payload_is_empty_or_refused_at_every_call)
{
    start(NULL);
    for (size_t call = 0; call < 4; call++)
        evlog_emit("m", NULL, call / 3);
    expect_events("m m m lost(too large)=1 ");
}
END_TEST

START_TEST(padding_is_stored_as_zeros)
{
    uint8_t dirty[12];

    memset(dirty, 0xee, sizeof dirty);
    start(NULL);
    evlog_emit("p", dirty, 1);
    ck_assert_int_eq(evlog_describe("p", "u8 a, u32 b, u16 c"), 0);
    for (int round = 0; round < 2; round++)
        evlog_emit("p", dirty, 12);
    evlog_begin_with("p", dirty, 12);
    evlog_end("p");
    evlog_emit("p", dirty, 9);
#define CLEARED "p:ee000000eeeeeeeeeeee0000{u8 a,u32 b,u16 c} "
    expect_events("p:ee " CLEARED CLEARED "+" CLEARED "-p p:eeeeeeeeeeeeeeeeee ");
}
END_TEST

START_TEST(events_keep_the_layout_that_they_had)
{
    ck_assert_int_eq(evlog_describe("p", "u8 old"), 0);
    start(NULL);
    for (int round = 0; round < 2; round++) {
        evlog_begin_with("p", "\x01", 1);
        ck_assert_int_eq(evlog_describe("p", "i8 new"), 0);
        evlog_end("p");
    }
    expect_events("+p:01{u8 old} -p +p:01{i8 new} -p ");
}
END_TEST

START_TEST(a_bad_layout_is_refused_by_name)
{
    ck_assert_int_eq(evlog_describe("packet", "u64 bytes, u33 fd"), -EINVAL);
    ck_assert(strstr(evlog_error(), "'packet'") && strstr(evlog_error(), "'u33 fd'"));
    ck_assert_int_eq(evlog_describe(NULL, "u8 a"), -EINVAL);
    ck_assert_int_eq(evlog_describe("packet", NULL), -EINVAL);
}
END_TEST

void add_call_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_call_is_recorded_and_leaves_errno_alone, 0, 4);
    tcase_add_test(tests, calls_outside_a_trace_do_nothing);
    tcase_add_test(tests, macros_take_commas_and_evaluate_each_argument_once);
    tcase_add_test(tests, small_payloads_of_every_size_are_copied_whole);
    tcase_add_test(tests, a_payload_that_cannot_be_kept_is_counted_and_never_cut);
    tcase_add_test(tests, a_null_payload_is_empty_or_refused_at_every_call);
    tcase_add_test(tests, padding_is_stored_as_zeros);
    tcase_add_test(tests, events_keep_the_layout_that_they_had);
    tcase_add_test(tests, a_bad_layout_is_refused_by_name);
}
