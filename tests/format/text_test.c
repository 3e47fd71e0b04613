/* Layouts, sizes and durations, as people type them. */
#include "suites.h"

#include "base/quantity.h"
#include "format/layout.h"

static const struct {
    const char *typed;
    const char *spelled;
    uint32_t size;
    uint32_t padded_size;
} layouts[] = {
    {"u64 bytes, u32 fd, u32 flags", "u64 bytes,u32 fd,u32 flags", 16, 16},
    {"  uint32_t fd;\r\n  DOUBLE Load; ", "u32 fd,f64 Load", 16, 16},
    {"u64 a, u8 b,", "u64 a,u8 b", 9, 16},
    {"Packed u8 a, u64 b", "packed u8 a,u64 b", 9, 9},
    {"unsigned long n, const char *s, bool ok", "u64 n,ptr s,bool ok", 17, 24},
    {"char tag[3], u16 n, u8 rest [ ]", "char tag[3],u16 n,u8 rest[]", 6, 6},
};

START_TEST(layouts_parse)
{
    char error[LAYOUT_ERROR_SIZE], spelled[MAX_LAYOUT_SIZE];
    struct layout layout;

    ck_assert(evlog_layout_parse(&layout, span_of(layouts[_i].typed), error));
    ck_assert_uint_eq(evlog_layout_spell(&layout, spelled), strlen(layouts[_i].spelled));
    ck_assert_str_eq(spelled, layouts[_i].spelled);
    ck_assert_uint_eq(layout.size, layouts[_i].size);
    ck_assert_uint_eq(layout.padded_size, layouts[_i].padded_size);
}
END_TEST

static const char *const bad_layouts[][2] = {
    {"", "no field"},
    {"u32", "'u32' needs a type and a name"},
    {"u33 x", "'u33 x' has no known type"},
    {"u32 a u32 b", "has no known type"},
    {"u32 a, u8 a", "'u8 a' repeats"},
    {"char s[], u8 n", "'u8 n' follows a field with []"},
    {"u32 a[4]", "only char and u8"},
    {"char s[0]", "a number above 0"},
    {"char s[70000]", "largest payload"},
    {"fd: u32", "not of the form"},
};

START_TEST(a_bad_layout_is_named)
{
    char error[LAYOUT_ERROR_SIZE];
    struct layout layout;

    ck_assert(!evlog_layout_parse(&layout, span_of(bad_layouts[_i][0]), error));
    ck_assert_msg(strstr(error, bad_layouts[_i][1]), "%s", error);
}
END_TEST

/* These give -1 for a refusal. */
static int64_t duration(const char *text)
{
    int64_t ns;

    return evlog_parse_duration(span_of(text), &ns) ? ns : -1;
}

static int64_t size(const char *text)
{
    uint64_t bytes;

    return evlog_parse_size(span_of(text), &bytes) ? (int64_t)bytes : -1;
}

START_TEST(quantities_parse)
{
    ck_assert_int_eq(duration(" 1.5 S "), 1500000000);
    ck_assert_int_eq(duration("40\xc2\xa0\xc2\xb5s"), 40000);
    ck_assert_int_eq(duration("-.25ms"), -250000);
    ck_assert_int_eq(duration("1234.000000001s"), 1234000000001);
    ck_assert_int_eq(duration("0"), 0);
    ck_assert_int_eq(duration("5"), -1);
    ck_assert_int_eq(duration("1,5s"), -1);
    ck_assert_int_eq(duration("99999999999h"), -1);
    ck_assert_int_eq(size("64MB"), 64 << 20);
    ck_assert_int_eq(size("64 MiB"), 64 << 20);
    ck_assert_int_eq(size("1.5g"), 3 << 29);
    ck_assert_int_eq(size("4096"), 4096);
    ck_assert_int_eq(size("-1"), -1);
    ck_assert_int_eq(size("M"), -1);
}
END_TEST

void add_text_tests(TCase *tests)
{
    tcase_add_loop_test(tests, layouts_parse, 0, sizeof layouts / sizeof *layouts);
    tcase_add_loop_test(tests, a_bad_layout_is_named, 0, sizeof bad_layouts / sizeof *bad_layouts);
    tcase_add_test(tests, quantities_parse);
}
