/* How ends find their begins, and what a scope ends. */
#include "trace.h"

#include "format/row.h"

#include <string.h>

START_TEST(an_end_closes_the_innermost_phase_of_its_name)
{
    start(NULL);
    for (int round = 0; round < 2; round++) {
        evlog_begin("a");
        evlog_begin("b");
        evlog_end("c");
        evlog_end("a");
        evlog_end("b");
    }
    evlog_begin("left");
    expect_events("+a +b ?c ~b -a ?b +a +b ?c ~b -a ?b +left ~left ");
}
END_TEST

static void return_early(int depth)
{
    EVLOG_SCOPE("outer");
    EVLOG_SCOPE("inner");

    if (!depth)
        return;
    return_early(depth - 1);
}

START_TEST(scopes_end_in_reverse_however_they_are_left)
{
    start(NULL);
    return_early(1);
    expect_events("+outer +inner +outer +inner -inner -outer -inner -outer ");
}
END_TEST

START_TEST(a_scope_that_was_ended_by_hand_ends_nothing_else)
{
    start(NULL);
    evlog_begin("a");
    {
        EVLOG_SCOPE("a");
        evlog_end("a");
        evlog_begin("b");
    }
    evlog_end("b");
    evlog_end("a");
    expect_events("+a +a -a +b -b -a ");
}
END_TEST

START_TEST(a_scope_stops_what_was_left_open_inside_it)
{
    start(NULL);
    {
        EVLOG_SCOPE("a");
        evlog_begin("b");
    }
    expect_events("+a +b ~b -a ");
}
END_TEST

START_TEST(a_scope_ends_only_in_the_trace_where_it_began)
{
    {
        EVLOG_SCOPE("a");
        start(NULL);
        {
            EVLOG_SCOPE("a");
            expect_events("+a ~a ");
            start(NULL);
            evlog_begin("a");
        }
    }
    expect_events("+a ~a ");
}
END_TEST

START_TEST(a_dropped_scope_is_no_loss_to_the_next_trace)
{
    static char too_long[MAX_NAME_SIZE + 2];

    memset(too_long, 'n', MAX_NAME_SIZE + 1);
    start(NULL);
    {
        EVLOG_SCOPE(too_long);
        expect_events("lost(too large)=1 ");
        start(NULL);
    }
    expect_events("");
}
END_TEST

static void nest(int depth)
{
    EVLOG_SCOPE("n");

    if (depth > 1)
        nest(depth - 1);
}

static size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;

    for (size_t size = strlen(part); *text; text++)
        count += !strncmp(text, part, size);
    return count;
}

START_TEST(phases_past_the_deepest_all_end)
{
    enum {
        DEPTH = 2 * MAX_DEPTH + 3
    };

    start(NULL);
    evlog_begin("outer");
    if (_i) {
        nest(DEPTH);
    } else {
        for (int i = 0; i < DEPTH; i++)
            evlog_begin("n");
        for (int i = 0; i < DEPTH; i++)
            evlog_end("n");
    }
    evlog_end("outer");

    const char *events = transcript();
    ck_assert_uint_eq(occurrences(events, "-n"), DEPTH);
    ck_assert_uint_eq(occurrences(events, "outer"), 2);
    ck_assert_uint_eq(occurrences(events, "-outer"), 1);
    ck_assert_uint_eq(occurrences(events, "lost") + occurrences(events, "?"), 0);
}
END_TEST

/* The number of phases around the leak decides which begin finds the stack full. */
START_TEST(skipped_ends_lose_no_later_event)
{
    enum {
        REQUESTS = 100000
    };

    start(NULL);
    evlog_begin("main");
    if (_i)
        evlog_begin("loop");
    for (int i = 0; i < REQUESTS; i++) {
        evlog_begin("request");
        if (i % 2 == _i)
            continue;
        evlog_begin("parse");
        evlog_end("parse");
        evlog_end("request");
    }
    evlog_begin("later");
    evlog_end("later");
    evlog_end("main");

    const char *events = transcript();
    ck_assert_uint_eq(occurrences(events, "-request"), REQUESTS / 2);
    ck_assert_uint_eq(occurrences(events, "~request"), REQUESTS / 2);
    ck_assert_uint_eq(occurrences(events, "+parse -parse"), REQUESTS / 2);
    ck_assert_uint_eq(occurrences(events, "+later -later"), 1);
    ck_assert_uint_eq(occurrences(events, "main"), 2);
    ck_assert_uint_eq(occurrences(events, "-main"), 1);
    ck_assert_uint_eq(occurrences(events, "lost") + occurrences(events, "?"), 0);
}
END_TEST

START_TEST(the_end_of_a_dropped_begin_closes_nothing_else)
{
    static const char large[EVLOG_MAX_PAYLOAD + 1];

    start(NULL);
    evlog_begin("a");
    evlog_begin_with("a", _i ? NULL : large, _i ? 1 : sizeof large);
    evlog_begin("b");
    evlog_end("b");
    evlog_end("a");
    evlog_counter("inside", 1);
    evlog_end("a");

    const char *events = transcript();
    ck_assert_str_eq(strstr(events, "inside"), "inside=1 -a ");
    ck_assert_uint_eq(occurrences(events, "-a"), 1);
    ck_assert_uint_eq(occurrences(events, "lost(too large)=1"), 2);
}
END_TEST

/* A block that starts in the middle of a buffer works out what is open from the rows before it. */
START_TEST(phases_stay_right_across_a_flush)
{
    start(NULL);
    evlog_begin("a");
    evlog_begin("b");
    evlog_end("b");
    evlog_end("c");
    evlog_flush();
    evlog_counter("inside", 1);
    evlog_end("a");
    evlog_end("b");
    expect_events("+a +b -b ?c inside=1 -a ?b ");
}
END_TEST

void add_phase_tests(TCase *tests)
{
    tcase_add_test(tests, an_end_closes_the_innermost_phase_of_its_name);
    tcase_add_test(tests, scopes_end_in_reverse_however_they_are_left);
    tcase_add_test(tests, a_scope_that_was_ended_by_hand_ends_nothing_else);
    tcase_add_test(tests, a_scope_stops_what_was_left_open_inside_it);
    tcase_add_test(tests, a_scope_ends_only_in_the_trace_where_it_began);
    tcase_add_test(tests, a_dropped_scope_is_no_loss_to_the_next_trace);
    tcase_add_loop_test(tests, phases_past_the_deepest_all_end, 0, 2);
    tcase_add_loop_test(tests, skipped_ends_lose_no_later_event, 0, 2);
    tcase_add_loop_test(tests, the_end_of_a_dropped_begin_closes_nothing_else, 0, 2);
    tcase_add_test(tests, phases_stay_right_across_a_flush);
}
