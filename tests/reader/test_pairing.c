#include "craft.h"

static struct craft craft;
static struct craft_stream one;

static void start(void)
{
    craft = craft_new(7);
    craft_start(&craft);
    one = craft_stream(&craft, 1, "one");
}

static struct reading finish(void)
{
    craft_block(&one, BLOCK_LAST);
    craft_end(&craft, ENDING_CLOSED, 100);
    craft_save(&craft, "t.evl");
    return read_path("t.evl", NULL);
}

static void lose(int64_t ns, uint64_t total)
{
    craft_row(&one, ns, ROW_LOSS, NULL, (uint64_t[]){LOSS_TOO_LARGE, total}, 16);
}

static const char *const pairings[][2] = {
    {"1 +a 2 +b 4 -b 8 -a", "1:1+a 2:1+b 4:1-b=2 8:1-a=7 "},
    {"1 +a 2 +a 4 -a 8 -", "1:1+a 2:1+a 4:1-a=2 8:1-a=7 "},
    {"1 +a 2 +b 4 -a 8 -b", "1:1+a 2:1+b 4:1-b/IU 4:1-a=3 8:1-b/A "},
    {"1 - 2 +a 3 -b 4 .m", "1:1-/A 2:1+a 3:1-b/A 4:1.m 4:1-a/IU "},
};

START_TEST(ends_close_the_innermost_phase_of_their_name)
{
    craft_rows(&one, pairings[_i][0]);
    ck_assert_str_eq(finish().events, pairings[_i][1]);
}
END_TEST

START_TEST(names_match_by_text_whatever_their_layout)
{
    craft_row(&one, 1, ROW_BEGIN, "a|u8 n", "\x05", 1);
    craft_rows(&one, "3 -a");
    ck_assert_str_eq(finish().events, "1:1+a#05 3:1-a=2 ");
}
END_TEST

START_TEST(a_phase_across_two_losses_is_unclosed_once)
{
    craft_rows(&one, "1 +a");
    lose(2, 3);
    craft_block(&one, 0);
    lose(4, 5);
    lose(5, 5);
    craft_rows(&one, "6 -a");

    struct reading reading = finish();
    ck_assert_str_eq(reading.events, "1:1+a 2:1-a/IU 2:1(lost)too large=3 2:1+a/IR "
                                     "4:1-a/IR 4:1(lost)too large=2 4:1+a/IR 6:1-a/R ");
    ck_assert_uint_eq(reading.dropped, 5);
    ck_assert_int_eq(reading.status, EVLOG_COMPLETE);
}
END_TEST

START_TEST(after_drops_the_next_block_says_what_is_open)
{
    craft_rows(&one, "1 +a 2 +b");
    one.input.losses[LOSS_FULL].after = 2;
    one.input.after_tick = 3;
    craft_block(&one, 0);
    craft_rows(&one, "3 -b 4 +c");
    one.rows.size = 0;
    craft_omit(&one);
    craft_rows(&one, "7 -c 8 -a");
    ck_assert_str_eq(finish().events, "1:1+a 2:1+b 3:1-b/IU 3:1-a/IU 3:1(lost)buffers full=2 "
                                      "7:1+a/IR 7:1+c/IR 7:1-c/R 8:1-a/R ");
}
END_TEST

START_TEST(a_missing_block_is_a_loss_of_unknown_size)
{
    craft_rows(&one, "1 +a");
    craft_block(&one, 0);
    craft_rows(&one, "2 -a 3 +a");
    craft_omit(&one);
    craft_rows(&one, "9 -a");

    struct reading reading = finish();
    ck_assert_str_eq(reading.events,
                     "1:1+a 9:1-a/IU 9:1(lost)missing from the file/M 9:1+a/IR 9:1-a/R ");
    ck_assert_int_eq(reading.status, EVLOG_DAMAGED);
    ck_assert_uint_eq(reading.dropped, 0);
}
END_TEST

START_TEST(a_phase_does_not_run_on_into_damage)
{
    craft_rows(&one, "1 +a 2 .m");
    craft_block(&one, 0);
    craft_rows(&one, "3 -a");
    craft_omit(&one);
    buffer_append(&craft.bytes, "damage", 6);
    craft_rows(&one, "90 .m");
    ck_assert_str_eq(finish().events,
                     "1:1+a 2:1.m 2:1-a/IU 90:1(lost)missing from the file/M 90:1.m ");
}
END_TEST

START_TEST(rows_that_two_blocks_hold_come_once)
{
    craft_rows(&one, "1 +a 2 .m");

    struct craft_stream again = one;
    again.rows = (struct buffer){0};
    buffer_append(&again.rows, one.rows.data, one.rows.size);
    craft_block(&one, 0);
    one = again;
    craft_rows(&one, "3 .n 4 -a");
    ck_assert_str_eq(finish().events, "1:1+a 2:1.m 3:1.n 4:1-a=3 ");
}
END_TEST

START_TEST(time_does_not_run_backwards_between_blocks)
{
    craft_rows(&one, "10 +a");
    craft_block(&one, 0);
    one.tick = one.input.tick = 0;
    craft_rows(&one, "8 -a 12 .m");
    ck_assert_str_eq(finish().events, "10:1+a 10:1-a=0 12:1.m ");
}
END_TEST

START_TEST(releases_and_call_ends_take_their_partners_names)
{
    craft_word(&one, 1, ROW_LOCK_ACQUIRED, "x", 8);
    craft_word(&one, 2, ROW_LOCK_ACQUIRED, "y", 16);
    craft_word(&one, 3, ROW_CALL_BEGIN, "read", 1);
    craft_word(&one, 4, ROW_CALL_END, NULL, 5);
    craft_word(&one, 5, ROW_LOCK_RELEASED, NULL, 8);
    craft_word(&one, 6, ROW_LOCK_RELEASED, NULL, 8);
    craft_record(&craft,
                 (struct record){.type = RECORD_ALIAS, .alias = {span_of("x"), span_of("z")}});
    ck_assert_str_eq(finish().events,
                     "1:1(lock-acquired)z=8 2:1(lock-acquired)y=16 3:1(call-begin)read=1 "
                     "4:1(call-end)read=5 5:1(lock-released)z=8 6:1(lock-released)=8 ");
}
END_TEST

START_TEST(threads_merge_by_time_then_by_id)
{
    struct craft_stream two = craft_stream(&craft, 2, "two");

    craft_rows(&two, "1 .a 5 .b");
    craft_block(&two, 0);
    craft_rows(&two, "5 .c 9 .d");
    craft_block(&two, BLOCK_LAST);
    craft_rows(&one, "0 .e 5 .f");
    craft_block(&one, 0);
    craft_rows(&one, "5 .g 6 .h");
    ck_assert_str_eq(finish().events, "0:1.e 1:2.a 5:1.f 5:1.g 5:2.b 5:2.c 6:1.h 9:2.d ");
}
END_TEST

START_TEST(each_event_comes_under_the_name_its_thread_had)
{
    const struct evlog_event *events;
    struct buffer seen = {0};

    craft_rows(&one, "1 +a");
    craft_row(&one, 2, ROW_THREAD_NAME, NULL, "uno", 3);
    craft_rows(&one, "9 -a");
    finish();

    struct evlog_reader *reader =
        open_reader(LIST("t.evl"), _i ? LIST("min-duration", "5ns") : NULL);
    ck_assert_int_eq(evlog_reader_start(reader, 0), 0);
    for (int count; (count = evlog_reader_next(reader, &events)) > 0;)
        for (int i = 0; i < count; i++)
            evlog_buffer_printf(&seen, "%s ", events[i].thread->name);
    ck_assert_str_eq(seen.data, "one one uno uno ");
    evlog_buffer_free(&seen);
    evlog_reader_free(reader);
}
END_TEST

START_TEST(cpu_time_is_interpolated_at_the_edges_of_a_window)
{
    craft_word(&one, 10, ROW_CPU, NULL, 1000);
    craft_rows(&one, "10 +a");
    craft_block(&one, 0);
    craft_word(&one, 90, ROW_CPU, NULL, 1040);
    craft_rows(&one, "90 -a");
    finish();
    ck_assert_str_eq(
        read_all(open_reader(LIST("t.evl"), LIST("from", "30ns", "to", "70ns")), EVLOG_READ_CPU)
            .events,
        "30:1(cpu)=1010 30:1+a/IC 70:1(cpu)=1030 70:1-a=40/IC ");
}
END_TEST

void add_pairing_tests(Suite *suite)
{
    TCase *tests = folder_case(suite, "pairing");

    tcase_add_checked_fixture(tests, start, NULL);
    tcase_add_loop_test(tests, ends_close_the_innermost_phase_of_their_name, 0,
                        sizeof pairings / sizeof *pairings);
    tcase_add_test(tests, names_match_by_text_whatever_their_layout);
    tcase_add_test(tests, a_phase_across_two_losses_is_unclosed_once);
    tcase_add_test(tests, after_drops_the_next_block_says_what_is_open);
    tcase_add_test(tests, a_missing_block_is_a_loss_of_unknown_size);
    tcase_add_test(tests, a_phase_does_not_run_on_into_damage);
    tcase_add_test(tests, rows_that_two_blocks_hold_come_once);
    tcase_add_test(tests, time_does_not_run_backwards_between_blocks);
    tcase_add_test(tests, releases_and_call_ends_take_their_partners_names);
    tcase_add_test(tests, threads_merge_by_time_then_by_id);
    tcase_add_loop_test(tests, each_event_comes_under_the_name_its_thread_had, 0, 2);
    tcase_add_test(tests, cpu_time_is_interpolated_at_the_edges_of_a_window);
}
