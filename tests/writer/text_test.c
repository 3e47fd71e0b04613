/* evlog_printf() reads back as printf() prints. */
#include "trace.h"

#include <errno.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#ifdef __GLIBC__
#include <printf.h>
#endif

#pragma GCC diagnostic ignored "-Wformat"
#pragma GCC diagnostic ignored "-Wformat-extra-args"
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

/* The fast path holds the precisions in one word, so these lie on both sides of its limits. */
START_TEST(a_precision_cuts_a_string_however_many_there_are)
{
    static char text[3000];

    start(NULL);
    memset(text, 't', sizeof text - 1);
    BOTH("%.0s|%.s|%*.3s|%d", text, text, 5, text, 7);
    BOTH("%.2047s|%d", text, 1);
    BOTH("%.2048s|%d", text, 2);
    BOTH("%.1s %.2s %.3s %.4s %d %s", text, text, text, text, 5, "six");
    BOTH("%.1s %.2s %.3s %.4s %d %s %d", text, text, text, text, 5, "six", 7);
    BOTH("%.1s %.2s %.3s %.4s %.1030s", text, text, text, text, text);
    expect_events(expected);
}
END_TEST

/* There are enough calls to reach the end of a buffer with each part of the row. */
START_TEST(each_call_shows_its_own_errno_and_keeps_it)
{
    start(NULL);
    for (int call = 0; call < 3000; call++) {
        errno = call % 200;
        evlog_printf("%.9s: %m, %d", "open", call);
        if (errno != call % 200)
            ck_abort_msg("call %d has changed errno", call);
        end += sprintf(end, "'open: %m, %d' ", call);
    }
    ck_assert(strcmp(transcript(), expected) == 0);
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

/* Not compared with printf(), which has these only in recent C libraries. */
START_TEST(lengths_of_c23)
{
    start(NULL);
    for (int round = 0; round < 2; round++) {
        evlog_printf("%w8d %w16u %w32d %w64x %s", 200, -1, INT32_MIN, UINT64_MAX, "end");
        evlog_printf("%wf8u %wf16d %5wf32u %wf64d %s", (uint_fast8_t)255, (int_fast16_t)-2,
                     (uint_fast32_t)UINT32_MAX, (int_fast64_t)INT64_MIN, "end");
        end = stpcpy(end, "'-56 65535 -2147483648 ffffffffffffffff end' "
                          "'255 -2 4294967295 -9223372036854775808 end' ");
    }
    expect_events(expected);
}
END_TEST

START_TEST(an_unknown_conversion_takes_no_value_and_crashes_nothing)
{
    start(NULL);
    evlog_printf("%y %d %s", 1, "meant");
    evlog_printf("%y %s", 42, "shifted");
    evlog_printf("%w7d %ls|%", 42, L"shifted");
    expect_events("'%y 1 meant' '%y (null)' '%w7d (null)|%' ");
}
END_TEST

#ifdef __GLIBC__
static int print_yes(FILE *file, const struct printf_info *info, const void *const *arguments)
{
    (void)info;
    return fprintf(file, "%s", *(const int *)arguments[0] ? "yes" : "no");
}

static int describe_yes(const struct printf_info *info, size_t count, int *types,
                        int *sizes) /* NOLINT(readability-non-const-parameter) */
{
    (void)info, (void)sizes;
    if (count)
        types[0] = PA_INT;
    return 1;
}

START_TEST(a_conversion_of_the_program_is_left_to_printf)
{
    static char wide[2000];

    start(NULL);
    ck_assert_int_eq(register_printf_specifier('Y', print_yes, describe_yes), 0);
    memset(wide, 'w', sizeof wide - 1);
    BOTH("%d %Y %s", 1, 0, "end");
    BOTH("%Y %s", 1, wide);
    expect_events(expected);
}
END_TEST
#endif

/* Enough of them to meet the end of a buffer with every length. */
START_TEST(strings_of_each_length)
{
    static char text[400];

    start(NULL);
    for (int size = 0; size < 300; size++) {
        text[size] = (char)('a' + size % 26);
        BOTH("%s|%d|%.*s", text + size % 7 / 2, size, size / 3 - 1, text);
    }
    ck_assert(strcmp(transcript(), expected) == 0);
}
END_TEST

void add_text_tests(TCase *tests)
{
    tcase_add_test(tests, lengths_of_c23);
    tcase_add_test(tests, an_unknown_conversion_takes_no_value_and_crashes_nothing);
#ifdef __GLIBC__
    if (UNDER_ADDRESS_SANITIZER || UNDER_THREAD_SANITIZER)
        puts("skipped: the sanitizers complain of conversions that they do not know");
    else
        tcase_add_test(tests, a_conversion_of_the_program_is_left_to_printf);
#endif
    tcase_add_test(tests, strings_of_each_length);
    tcase_add_test(tests, numbers);
    tcase_add_test(tests, strings);
    tcase_add_test(tests, a_precision_cuts_a_string_however_many_there_are);
    tcase_add_test(tests, each_call_shows_its_own_errno_and_keeps_it);
    tcase_add_test(tests, what_cannot_be_deferred);
    tcase_add_test(tests, a_string_is_stored_by_content_and_n_writes_nothing);
    tcase_add_test(tests, long_text_is_kept_whole_or_counted);
}
