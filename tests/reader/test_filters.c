#include "craft.h"

#include <errno.h>

#define PACKET "packet|u32 bytes, i8 delta, char tag[3], f32 ratio"

struct packet {
    uint32_t bytes;
    int8_t delta;
    char tag[3];
    float ratio;
};

static void write_sample(void)
{
    struct craft craft = craft_new(7);
    struct craft_stream one = craft_stream(&craft, 1, "main");
    struct craft_stream two = craft_stream(&craft, 2, "worker 1");

    craft_start(&craft);
    craft_rows(&one, "10 +outer 20 +quick 22 -quick");
    craft_block(&one, 0);
    craft_row(&one, 30, ROW_MESSAGE, PACKET, &(struct packet){2048, -1, "ab", 0.1f}, 12);
    craft_row(&one, 31, ROW_BEGIN, "load|u8 n", "\x09", 1);
    craft_word(&one, 35, ROW_TASK_BEGIN, "job", 255);
    craft_rows(&one, "50 -");
    craft_block(&one, 0);
    craft_word(&one, 60, ROW_COUNTER, "queue", (uint64_t)-3);
    craft_rows(&one, "90 -outer");
    craft_block(&one, BLOCK_LAST);
    craft_word(&two, 40, ROW_TASK_STEP, "job", 255);
    craft_word(&two, 41, ROW_CALL_BEGIN, "read", 1);
    craft_word(&two, 45, ROW_CALL_END, NULL, ENOENT);
    craft_word(&two, 46, ROW_TASK_END, "job", 255);
    craft_word(&two, 47, ROW_TEXT, "got %d", 12);
    craft_rows(&two, "70 +hung");
    craft_row(&two, 75, ROW_THREAD_NAME, NULL, "idle", 4);
    craft_rows(&two, "95 .last");
    craft_block(&two, BLOCK_LAST);
    craft_end(&craft, ENDING_CLOSED, 100);
    craft_save(&craft, "t.evl");
}

#define THE_PACKET "30:1.packet#00080000ff616200cdcccc3d "
#define THE_JOB "35:1(task-begin)job=255 40:2(task-step)job=255 46:2(task-end)job=255 "
#define THE_CALL "41:2(call-begin)read=1 45:2(call-end)read=2 "
#define THE_LOAD "31:1+load#09 50:1-load=19 "

static const struct {
    const char *filters[7];
    const char *events;
} cases[] = {
    {{"name", "qui*"}, "20:1+quick 22:1-quick=2 "},
    {{"name", "quick", "name", " last "}, "20:1+quick 22:1-quick=2 95:2.last "},
    {{"name", "read, last,"}, THE_CALL "95:2.last "},
    {{"kind", " Tasks"}, THE_JOB},
    {{"kind", "COUNTER, call_end,"}, "45:2(call-end)read=2 60:1(counter)queue=-3 "},
    {{"kind", "message", "pid", "7"}, THE_PACKET "95:2.last "},
    {{"exclude", "outer, qu*,job", "thread", "1", "to", "55ns"}, THE_PACKET THE_LOAD},
    {{"inside", "load"}, "31:1+load#09 35:1(task-begin)job=255 50:1-load=19 "},
    {{"inside", "*", "where", "duration<3ns"}, "20:1+quick 22:1-quick=2 "},
    {{"inside", "outer,hung", "min-duration", "30ns", "kind", "message"}, THE_PACKET},
    {{"where", "arg1=12"}, "47:2(text)got %d "},
    {{"where", "bytes=04000 & delta=-1"}, THE_PACKET},
    {{"where", "tag=zz | n=0b1001"}, THE_LOAD},
    {{"thread", "idle"}, "75:2+hung/IC 95:2.last 95:2-hung/IU "},
    {{"thread", "worker *", "kind", "phase"}, "70:2+hung 75:2-hung=5/IC "},
    {{"from", "21ns", "to", "30 ns"},
     "21:1+outer/IC 21:1+quick/IC 22:1-quick=1 " THE_PACKET "30:1-outer=9/IC "},
    {{"from", "52ns", "to", "55ns"}, "52:1+outer/IC 55:1-outer=3/IC "},
    {{"from", "42ns", "to", "45ns", "thread", "2"},
     "42:2(call-begin)read=1/IC 45:2(call-end)read=2 "},
    {{"from", "-8ns"}, "92:2+hung/IC 95:2.last 95:2-hung/IU "},
    {{"to", "-0.09us"}, "10:1+outer 10:1-outer=0/IC "},
    {{"from", "100ns"}, ""},
    {{"min-duration", "20ns"}, "10:1+outer 70:2+hung 90:1-outer=80 95:2-hung/IU "},
    {{"min-duration", "26ns", "min-duration", "1s"}, "10:1+outer 90:1-outer=80 "},
    {{"min-duration", "11ns", "kind", "task,call"}, THE_JOB},
    {{"min-duration", "12ns", "kind", "task,call"}, ""},
    {{"min-duration", "4ns", "name", "read"}, THE_CALL},
    {{"where", "duration < 3ns"}, "20:1+quick 22:1-quick=2 "},
    {{"where", "duration_ns==19"}, THE_LOAD},
    {{"where", "n=9 and duration>=19ns"}, THE_LOAD},
    {{"where", "n=9 && duration>19ns"}, ""},
    {{"where", "n > 8"}, THE_LOAD},
    {{"where", "bytes>1K"}, THE_PACKET},
    {{"where", "BYTES > 2 KiB"}, ""},
    {{"where", "bytes=0x800"}, THE_PACKET},
    {{"where", "delta<-0.5"}, THE_PACKET},
    {{"where", "ratio=0.1"}, THE_PACKET},
    {{"where", "tag = 'ab'"}, THE_PACKET},
    {{"where", "tag!=a*"}, ""},
    {{"where", "size=12", "where", "value<=-3"}, THE_PACKET "60:1(counter)queue=-3 "},
    {{"where", "id=0xFF"}, THE_JOB},
    {{"where", "error=enoent || text=\"got 1?\""}, "45:2(call-end)read=2 47:2(text)got %d "},
};

START_TEST(filters_keep_what_they_name)
{
    struct reading reading = read_path("t.evl", cases[_i].filters);

    ck_assert_str_eq(reading.message, "");
    ck_assert_str_eq(reading.events, cases[_i].events);
}
END_TEST

static const char *const mistakes[][3] = {
    {"from", "1.5", "unit"},
    {"to", "soon", "unit"},
    {"min-duration", "-1s", "unit"},
    {"pid", "twelve", "process id"},
    {"pid", "", "process id"},
    {"kind", "phaze", "the kinds are"},
    {"thread", " ", "name or id"},
    {"where", "bytes", "like 'bytes>1024'"},
    {"where", "bytes>>1", "like"},
    {"where", "bytes>1 &&", "like"},
    {"where", "bytes>many", "need a number"},
    {"where", "duration=long", "a duration is"},
    {"where", "(n=1 || n=2)", "no parentheses"},
    {"level", "loud", "the levels are"},
    {"from", "2027-02-30", "a date"},
    {"colour", "red", "not a filter"},
};

START_TEST(a_mistaken_filter_is_explained)
{
    struct reading reading = read_path("t.evl", LIST(mistakes[_i][0], mistakes[_i][1]));

    ck_assert_int_eq(reading.result, -EINVAL);
    ck_assert_msg(strstr(reading.message, mistakes[_i][2]), "%s", reading.message);
}
END_TEST

static const struct {
    const char *filters[5];
    const char *remark;
} hopeless[] = {
    {{"where", "byte>1"}, "a field 'byte'; did you mean 'bytes'?"},
    {{"where", "n=9, size=1"}, "join conditions with &&"},
    {{"where", "tag=ab delta=-1"}, "'ab delta=-1' was taken as one value"},
    {{"where", "tag>1"}, "'tag' is text"},
    {{"from", "1s"}, "after the end"},
    {{"name", "Qiuck"}, "named 'Qiuck'; did you mean 'quick'?"},
    {{"name", "quick", "thread", "2"}, "no event that was read is named 'quick'"},
    {{"thread", "worker"}, "'worker'; did you mean 'worker 1'?"},
    {{"inside", "packet"}, "no phase that was read is named 'packet'"},
    {{"pid", "8, 9"}, "no process has the id 9"},
    {{"level", "debug"}, "none of the events has a level"},
    {{"min-duration", "1ns", "name", "packet"}, "none of the events is a phase"},
};

START_TEST(a_filter_that_cannot_match_is_pointed_out)
{
    struct reading reading = read_path("t.evl", hopeless[_i].filters);

    ck_assert_str_eq(reading.events, "");
    ck_assert_msg(strstr(reading.message, hopeless[_i].remark), "%s", reading.message);
}
END_TEST

START_TEST(a_window_cannot_end_before_it_starts)
{
    ck_assert_int_eq(read_path("t.evl", LIST("from", "2s", "to", "1s")).result, -EINVAL);
}
END_TEST

START_TEST(a_window_leaves_the_blocks_outside_it_unread)
{
    struct craft craft = craft_new(7);
    struct craft_stream one = craft_stream(&craft, 1, "main");

    craft_start(&craft);
    craft_rows(&one, "0 +all");
    for (int ns = 1; ns <= 20000; ns++) {
        craft_row(&one, ns, ROW_MESSAGE, "m", NULL, 0);
        craft_block(&one, ns == 20000 ? BLOCK_LAST : 0);
        if (ns < 9999 || ns > 10002)
            craft.bytes.data[craft.bytes.size - 1] ^= 1;
    }
    craft_end(&craft, ENDING_CLOSED, 20000);
    craft_save(&craft, "long.evl");

    struct reading reading = read_path("long.evl", LIST("from", "10us", "to", "10001ns"));
    ck_assert_str_eq(reading.events, "10000:1+all/IC 10000:1.m 10001:1.m 10001:1-all=1/IC ");
    ck_assert_int_eq(reading.status, EVLOG_COMPLETE);
}
END_TEST

void add_filter_tests(Suite *suite)
{
    TCase *tests = folder_case(suite, "filters");

    tcase_add_checked_fixture(tests, write_sample, NULL);
    tcase_add_loop_test(tests, filters_keep_what_they_name, 0, sizeof cases / sizeof *cases);
    tcase_add_loop_test(tests, a_mistaken_filter_is_explained, 0,
                        sizeof mistakes / sizeof *mistakes);
    tcase_add_loop_test(tests, a_filter_that_cannot_match_is_pointed_out, 0,
                        sizeof hopeless / sizeof *hopeless);
    tcase_add_test(tests, a_window_cannot_end_before_it_starts);
    tcase_add_test(tests, a_window_leaves_the_blocks_outside_it_unread);
}
