#include "craft.h"

#include "format/conversion.h"
#include "reader/text.h"

#include <math.h>
#include <stdio.h>

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

static char text[EVLOG_MAX_TEXT + 1];

static const char *format_event(const char *format, const void *arguments, size_t size)
{
    static struct context context;
    struct evlog_format_step *steps = evlog_format_steps(&context, span_of(format));
    struct evlog_name name = {
        .text = format, .length = (uint32_t)strlen(format), .format_steps = steps};
    struct evlog_event event = {
        .kind = EVLOG_TEXT, .name = &name, .payload = arguments, .size = (uint32_t)size};

    text[evlog_event_text(&event, text)] = '\0';
    evlog_release(&context, steps);
    return text;
}

static void expect(const char *format, const void *arguments, size_t size, const char *expected)
{
    if (strcmp(format_event(format, arguments, size), expected) != 0)
        ck_abort_msg("%s gives \"%s\", not \"%s\"", format, text, expected);
}

static void compare_integers(const char *lead)
{
    static const long long values[] = {0, 1, -1, 65, 200, -32769, 1LL << 31, INT64_MIN, INT64_MAX};
    static const char *const ends[] = {"d",  "i",  "u",  "o",  "x",   "X",  "hhd", "hhu",
                                       "hd", "hx", "ld", "lu", "llx", "zu", "jd",  "td"};
    char format[32];
    char expected[128];

    for (size_t e = 0; e < sizeof ends / sizeof *ends; e++) {
        for (size_t v = 0; v < sizeof values / sizeof *values; v++) {
            snprintf(format, sizeof format, "<%s%s>", lead, ends[e]);
            if (strpbrk(ends[e], "lzjt"))
                snprintf(expected, sizeof expected, format, values[v]);
            else
                snprintf(expected, sizeof expected, format, (int)values[v]);
            expect(format, &values[v], sizeof *values, expected);
        }
    }
}

static void compare_others(const char *lead)
{
    static const double values[] = {0, -0.0, 1.5, -1e-9, 1e20, INFINITY, NAN};
    const void *pointer = &lead;
    char format[32];
    char expected[128];

    for (const char *letter = "aAeEfFgG"; *letter; letter++) {
        for (size_t v = 0; v < sizeof values / sizeof *values; v++) {
            snprintf(format, sizeof format, "%s%c", lead, *letter);
            snprintf(expected, sizeof expected, format, values[v]);
            expect(format, &values[v], sizeof *values, expected);
        }
    }
    snprintf(format, sizeof format, "%ss", lead);
    snprintf(expected, sizeof expected, format, "hello");
    expect(format, "\5\0\0\0hello", 9, expected);
    snprintf(format, sizeof format, "%sc", lead);
    snprintf(expected, sizeof expected, format, 'x');
    expect(format, &(uint64_t){'x'}, 8, expected);
    snprintf(format, sizeof format, "%sp", lead);
    snprintf(expected, sizeof expected, format, pointer);
    expect(format, &(uint64_t){(uintptr_t)pointer}, 8, expected);
}

START_TEST(every_mix_of_flags_agrees_with_snprintf)
{
    static const char *const sizes[] = {"", "1", "12", ".0", ".3", "12.7"};

    for (unsigned flags = 0; flags < 32; flags++) {
        for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++) {
            char lead[16] = "%";
            char *end = lead + 1;

            for (unsigned bit = 0; bit < 5; bit++)
                if (flags >> bit & 1)
                    *end++ = CONVERSION_FLAGS[bit];
            stpcpy(end, sizes[s]);
            compare_integers(lead);
            compare_others(lead);
        }
    }
}
END_TEST

START_TEST(stars_nulls_and_oddities)
{
    expect("%*.*d|", (int64_t[]){-6, 3, 7}, 24, "007   |");
    expect("%.*d", (int64_t[]){-2, 0}, 16, "0");
    expect("%s %.2s", (uint32_t[]){NULL_STRING_SIZE, NULL_STRING_SIZE}, 8, "(null) ");
    expect("100%% %n%y", NULL, 0, "100% %y");
    expect("%*n%*%%d", &(int64_t){4}, 8, "%4");
    expect("%b %#B|%-#6b|%#07b|%6.4b|%.0b|%hhb", (int64_t[]){0, 5, 2, 3, 3, 0, -2}, 56,
           "0 0B101|0b10  |0b00011|  0011||11111110");
    expect("%10Lf", "\3\0\0\0001.5", 7, "1.5");
    expect("%d and %s", &(int64_t){4}, 8, "4 and %s");
}
END_TEST

START_TEST(no_width_gives_more_than_the_limit)
{
    static const char *const formats[] = {"%2147483647d%d", "%.2000000000f%d", "%*s."};
    int64_t words[] = {(uint32_t)INT32_MIN, 0};

    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        ck_assert_uint_ge(strlen(format_event(formats[i], words, sizeof words)) + 1,
                          EVLOG_MAX_TEXT);
}
END_TEST

void add_text_tests(Suite *suite)
{
    TCase *tests = folder_case(suite, "text");

    tcase_add_test(tests, every_mix_of_flags_agrees_with_snprintf);
    tcase_add_test(tests, stars_nulls_and_oddities);
    tcase_add_test(tests, no_width_gives_more_than_the_limit);
}
