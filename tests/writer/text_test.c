/* evlog_printf() reads back as printf() prints. */
#include "trace.h"

#include <errno.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#pragma GCC diagnostic ignored "-Wformat"
#pragma GCC diagnostic ignored "-Wformat-zero-length"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wformat-overflow"
#endif

static char expected[1 << 18], *end = expected;

/* Twice, since the second call of a format may take the fast path. */
#define BOTH(...)                             \
    for (int round = 0; round < 2; round++) { \
        errno = ENOENT;                       \
        evlog_printf(__VA_ARGS__);            \
        *end++ = '\'';                        \
        end += sprintf(end, __VA_ARGS__);     \
        end = stpcpy(end, "' ");              \
    }

START_TEST(numbers)
{
    start(NULL);
    BOTH("no conversion, 100%%");
    BOTH("%d %i %u %x %X %o %c", -1, INT32_MIN, -1, -2, 255, 8, 'c');
    BOTH("%hhd %hhu %hd %hx", 200, -1, 40000, -1);
    BOTH("%ld %llu %zu %zd %jd %td", INT64_MIN, -1ULL, SIZE_MAX, (ssize_t)-1, INTMAX_MAX,
         (ptrdiff_t)-5);
    BOTH("[%5d|%-5d|%05d|%+d|% d|%#x|%#o|%.3d|%.0d]", 1, 2, -3, 4, 5, 6, 7, 8, 0);
    BOTH("%f %e %g %a %.0f %10.3f %G", 1.5, -1e300, 1e-7, 0.1, 2.5, (double)NAN, (double)INFINITY);
    BOTH("%p %p %10p", (void *)0x1234, NULL, (void *)1);
    BOTH("%d %f %d %f %d %f %d %f %d %f %d %f %d %f %d %f %d %f", 1, 1., 2, 2., 3, 3., 4, 4., 5, 5.,
         6, 6., 7, 7., 8, 8., 9, 9.);
    expect_events(expected);
}
END_TEST

START_TEST(strings)
{
    const char unterminated[3] = {'a', 'b', 'c'};
    const char *volatile none = NULL;

    start(NULL);
    BOTH("%s|%10s|%-10s|%.2s|%s", "one", "two", "three", "four", "");
    BOTH("%.3s %.*s", unterminated, 2, unterminated);
    BOTH("%s %.3s %d", none, none, 1);
    BOTH("%*d|%*d|%.*f|%*.*s", 4, 1, -4, 2, -1, 0.5, 5, 2, "five");
    BOTH("%2$s %1$*3$d %2$s", 7, "again", 3);
    expect_events(expected);
}
END_TEST

START_TEST(what_cannot_be_deferred)
{
    start(NULL);
    BOTH("%m|%30m|%d", 1);
    BOTH("%Lf %*.2Le %d", 1.25L, 12, 1e-4000L, 2);
    BOTH("%ls %lc %5ls %'d", L"wide", (wint_t)L'c', L"ab", 1234567);
    expect_events(expected);
}
END_TEST

START_TEST(a_string_is_stored_by_content_and_n_writes_nothing)
{
    char word[] = "before";
    int written = -1;

    start(NULL);
    evlog_printf("%s%n%*n %d", word, &written, 3, &written, 9);
    strcpy(word, "after");
    ck_assert_int_eq(written, -1);
    expect_events("'before 9' ");
}
END_TEST

START_TEST(long_text_is_kept_whole_or_counted)
{
    static char text[EVLOG_MAX_PAYLOAD + 1];

    start(NULL);
    memset(text, 't', 60000);
    BOTH("<%s> %d", text, 5);
    memset(text, 't', EVLOG_MAX_PAYLOAD);
    evlog_printf("%s", text);
    stpcpy(end, "lost(too large)=1 ");
    ck_assert(strcmp(transcript(), expected) == 0);
}
END_TEST

void add_text_tests(TCase *tests)
{
    tcase_add_test(tests, numbers);
    tcase_add_test(tests, strings);
    tcase_add_test(tests, what_cannot_be_deferred);
    tcase_add_test(tests, a_string_is_stored_by_content_and_n_writes_nothing);
    tcase_add_test(tests, long_text_is_kept_whole_or_counted);
}
