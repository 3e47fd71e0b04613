/* A name is any C string, recorded by its content at the time of the call. */
#include "trace.h"

#include "format/row.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

/* It passes each text as the macros pass a literal. Inlining can give one site two of them. */
START_TEST(literals_that_share_a_site_keep_their_names)
{
    enum {
        COUNT = 10000
    };
    static char texts[COUNT][8], expected[2 * COUNT * 8];
    static struct evlog_site_ sites[COUNT];
    char *at = expected;

    start(NULL);
    for (int i = 0; i < 2 * COUNT; i++) {
        sprintf(texts[i % COUNT], "%d", i % COUNT);
        evlog_emit_((uintptr_t)&sites[i % COUNT / 2], texts[i % COUNT], "", 0);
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

START_TEST(bytes_after_a_described_string_are_zeros)
{
    struct {
        char user[8];
        uint8_t id;
    } login = {"1secret", 9};

    start(NULL);
    ck_assert_int_eq(evlog_describe("login", "char user[8]; u8 id"), 0);
    strcpy(login.user, "ab");
    for (int round = 0; round < 2; round++) {
        evlog_emit("login", &login, sizeof login);
        evlog_begin_with("login", &login, sizeof login);
        evlog_end("login");
    }

    int count = 0;
    for (const char *at = transcript(); (at = strstr(at, ":616200000000000009")); at++)
        count++;
    ck_assert_int_eq(count, 4);
}
END_TEST

START_TEST(a_description_reaches_every_site_of_its_name)
{
    static const char *const layouts[] = {"u8 a", "i8 b"};

    start(NULL);
    for (int round = 0; round < 2; round++) {
        ck_assert_int_eq(evlog_describe("m", layouts[round]), 0);
        evlog_emit("m", "1", 1);
        evlog_emit("m", "2", 1);
        (evlog_emit)("m", "3", 1);
    }
    expect_events("m:31{u8 a} m:32{u8 a} m:33{u8 a} m:31{i8 b} m:32{i8 b} m:33{i8 b} ");
}
END_TEST

static long address_space_kib(void)
{
    FILE *file = fopen("/proc/self/statm", "r");
    char line[128];

    ck_assert(file && fgets(line, sizeof line, file) && fclose(file) == 0);
    return strtol(line, NULL, 10) * (sysconf(_SC_PAGESIZE) / 1024);
}

START_TEST(a_few_names_take_little_address_space)
{
    char name[16];
    long before = (address_space_kib(), address_space_kib());

    for (int i = 0; i < 1000; i++) {
        sprintf(name, "name %d", i);
        ck_assert_int_eq(evlog_describe(name, "u8 a"), 0);
    }
    ck_assert_int_lt(address_space_kib() - before, 1024);
}
END_TEST

/* As the names of a large C++ program's functions are, 30 MB in all. */
START_TEST(many_long_names_are_all_kept)
{
    enum {
        COUNT = 30000,
        SIZE = 1000
    };
    char name[SIZE + 1];

    start(NULL);
    for (int i = 0; i < 2 * COUNT; i++) {
        sprintf(name, "%0*d", SIZE, i % COUNT);
        evlog_emit(name, "", 0);
    }

    const char *events = transcript();
    ck_assert_uint_eq(strlen(events), (size_t)2 * COUNT * (SIZE + 1));
    ck_assert_int_eq(strtol(events + (size_t)(2 * COUNT - 1) * (SIZE + 1), NULL, 10), COUNT - 1);
}
END_TEST

void add_name_tests(TCase *tests)
{
    tcase_add_test(tests, many_long_names_are_all_kept);
    tcase_add_test(tests, bytes_after_a_described_string_are_zeros);
    tcase_add_test(tests, a_description_reaches_every_site_of_its_name);
    if (UNDER_THREAD_SANITIZER)
        puts("skipped: ThreadSanitizer takes address space of its own");
    else
        tcase_add_test(tests, a_few_names_take_little_address_space);
    tcase_add_test(tests, a_buffer_is_read_at_each_call);
    tcase_add_test(tests, a_literal_and_its_copy_are_one_name);
    tcase_add_test(tests, empty_and_null_names_are_kept);
    tcase_add_test(tests, a_null_that_is_the_first_literal_is_not_taken_for_a_free_slot);
    tcase_add_test(tests, a_name_past_the_limit_is_counted);
    tcase_add_test(tests, literals_that_share_a_site_keep_their_names);
    tcase_add_test(tests, names_and_layouts_carry_over_to_the_next_trace);
}
