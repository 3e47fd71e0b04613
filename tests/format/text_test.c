/* Layouts as traces store them, and sizes and durations as people type them. */
#include "suites.h"

#include "base/quantity.h"
#include "format/layout.h"

static const struct {
    const char *spelled;
    uint32_t size;
    uint32_t padded_size;
} layouts[] = {
    {"u64 bytes,u32 fd,u32 flags", 16, 16},
    {"u64 a,u8 b", 9, 16},
    {"packed u8 a,u64 b", 9, 9},
    {"char tag[3],u16 n,u8 rest[]", 6, 6},
    {"u8 a,str s,u32 b,str t", 8, 8},
    {"u32 op{0=GET|4=SET},u32 next{#0},f32 m[2][3],i32 p[1].x@40,u64 f:9@44.7;64", 46, 64},
};

START_TEST(layouts_parse)
{
    char spelled[MAX_LAYOUT_SIZE];
    struct layout layout;

    ck_assert(evlog_layout_read(&layout, span_of(layouts[_i].spelled)));
    ck_assert_uint_eq(evlog_layout_spell(&layout, spelled), strlen(layouts[_i].spelled));
    ck_assert_str_eq(spelled, layouts[_i].spelled);
    ck_assert_uint_eq(layout.size, layouts[_i].size);
    ck_assert_uint_eq(layout.padded_size, layouts[_i].padded_size);
}
END_TEST

static const char *const bad_layouts[] = {
    "",           "u32",           "int x",        "u32 a,",
    "u32 a,u8 a", "char s[],u8 n", "str s,u8 n[]", "char c",
    "u8 a[2][]",  "u64 a[9000]",   "u8 a:9",       "f32 a:1",
    "u8 a@65536", "u32 a;3",       "u8 a{#0}",     "u64 a,u8 b[]@0",
};

START_TEST(a_misspelled_layout_is_none)
{
    struct layout layout;

    ck_assert(!evlog_layout_read(&layout, span_of(bad_layouts[_i])));
}
END_TEST

START_TEST(only_what_no_field_shows_is_zeroed)
{
    const char *spelled = "u8 a,u16 bits:3@2.1,char two[2][3],char shared[6],u8 other[3]@9;17";
    uint8_t payload[] = "A#\xff"
                        "b\0#cde"
                        "\0xyz##"
                        "##";
    struct layout_blank blanks[MAX_BLANKS];
    struct layout layout;

    ck_assert(evlog_layout_read(&layout, span_of(spelled)));
    evlog_layout_scrub(blanks, evlog_layout_blanks(&layout, blanks), payload, 16);
    ck_assert_mem_eq(payload,
                     "A\0\x0e"
                     "b\0\0cde"
                     "\0xy\0\0\0"
                     "\0#",
                     sizeof payload);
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
    ck_assert_int_eq(duration("1m30s"), 90000000000);
    ck_assert_int_eq(duration("1 hr 2 min 50msec"), 3720050000000);
    ck_assert_int_eq(duration("00:01:30"), 90000000000);
    ck_assert_int_eq(duration("-1:30.5"), -90500000000);
    ck_assert_int_eq(duration("1m30"), -1);
    ck_assert_int_eq(duration("1:75"), -1);
    ck_assert_int_eq(duration("1:2:3:4"), -1);
    ck_assert_int_eq(duration(""), -1);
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
    tcase_add_test(tests, only_what_no_field_shows_is_zeroed);
    tcase_add_loop_test(tests, a_misspelled_layout_is_none, 0,
                        sizeof bad_layouts / sizeof *bad_layouts);
    tcase_add_test(tests, quantities_parse);
}
