/* A name is any C string, recorded by its content at the time of the call. */
#include "trace.h"

#include "format/row.h"

#include <stdio.h>
#include <string.h>

static inline void count_in_a_wrapper(const char *name)
{
    evlog_counter(name, 0);
}

START_TEST(a_buffer_is_read_at_each_call)
{
    static char global[8];
    char local[8];

    start(NULL);
    for (int i = 0; i < 2; i++) {
        sprintf(global, "g%d", i);
        sprintf(local, "l%d", i);
        evlog_counter(global, 0);
        count_in_a_wrapper(local);
        count_in_a_wrapper(i ? "x" : "y");
    }
    expect_events("g0=0 l0=0 y=0 g1=0 l1=0 x=0 ");
}
END_TEST

START_TEST(a_literal_and_its_copy_are_one_name)
{
    char copy[] = "same";

    start(NULL);
    for (int round = 0; round < 2; round++) {
        evlog_begin("same");
        evlog_begin(copy);
        evlog_end("same");
        evlog_end(copy);
    }
    expect_events("+same +same -same -same +same +same -same -same ");
}
END_TEST

START_TEST(empty_and_null_names_are_kept)
{
    const char *volatile none = NULL;

    start(NULL);
    evlog_counter("", 1);
    evlog_counter(none, 2);
    evlog_counter(NULL, 3);
    expect_events("=1 (null)=2 (null)=3 ");
}
END_TEST

START_TEST(a_null_that_is_the_first_literal_is_not_taken_for_a_free_slot)
{
    start(NULL);
    (evlog_counter)("c", 1);
    evlog_counter(NULL, 2);
    expect_events("c=1 (null)=2 ");
}
END_TEST

START_TEST(a_name_past_the_limit_is_counted)
{
    static char name[MAX_NAME_SIZE + 2];

    start(NULL);
    memset(name, 'n', MAX_NAME_SIZE + 1);
    evlog_counter(name + 1, 1);
    evlog_counter(name, 2);

    const char *events = transcript();
    ck_assert_uint_eq(strspn(events, "n"), MAX_NAME_SIZE);
    ck_assert_str_eq(events + MAX_NAME_SIZE, "=1 lost(too large)=1 ");
}
END_TEST

/* It passes each text as the macros pass a literal. */
START_TEST(literals_past_those_remembered_keep_their_names)
{
    enum {
        COUNT = 10000
    };
    static char texts[COUNT][8], expected[2 * COUNT * 8];
    char *at = expected;

    start(NULL);
    for (int i = 0; i < 2 * COUNT; i++) {
        sprintf(texts[i % COUNT], "%d", i % COUNT);
        evlog_emit_(&evlog_module_, texts[i % COUNT], "", 0);
        at += sprintf(at, "%d ", i % COUNT);
    }
    ck_assert(strcmp(transcript(), expected) == 0);
}
END_TEST

START_TEST(names_and_layouts_carry_over_to_the_next_trace)
{
    ck_assert_int_eq(evlog_describe("kept", "u8 a"), 0);
    for (int round = 0; round < 3; round++) {
        start(NULL);
        evlog_emit("kept", "\x07", 1);
        expect_events("kept:07{u8 a} ");
    }
}
END_TEST

void add_name_tests(TCase *tests)
{
    tcase_add_test(tests, a_buffer_is_read_at_each_call);
    tcase_add_test(tests, a_literal_and_its_copy_are_one_name);
    tcase_add_test(tests, empty_and_null_names_are_kept);
    tcase_add_test(tests, a_null_that_is_the_first_literal_is_not_taken_for_a_free_slot);
    tcase_add_test(tests, a_name_past_the_limit_is_counted);
    tcase_add_test(tests, literals_past_those_remembered_keep_their_names);
    tcase_add_test(tests, names_and_layouts_carry_over_to_the_next_trace);
}
