#include "craft.h"

#include "format/live.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void add_trace(struct craft *craft, const char *rows)
{
    struct craft_stream one = craft_stream(craft, craft->info.pid, "main");

    craft_start(craft);
    craft_rows(&one, rows);
    craft_block(&one, BLOCK_LAST);
    craft_end(craft, ENDING_CLOSED, 100);
}

static void expect_message(struct reading reading, const char *part)
{
    ck_assert_msg(strstr(reading.message, part), "\"%s\" lacks \"%s\"", reading.message, part);
}

static const char *const strangers[][2] = {
    {"", "is empty"},
    {"\x1f\x8b\x08 and so on", "gzip"},
    {"\x28\xb5\x2f\xfd and so on", "plain zstd"},
    {LIVE_MAGIC " and so on", "is a live file"},
    {"\x5e\x2a\x4d\x18", "cut off within its header"},
    {"hello, world\n", "not a trace"},
};

START_TEST(a_refusal_says_what_the_file_is)
{
    save_bytes("t.evl", strangers[_i][0], strlen(strangers[_i][0]));

    struct reading reading = read_path("t.evl", NULL);
    ck_assert_int_eq(reading.result, -EBADMSG);
    expect_message(reading, "t.evl: ");
    expect_message(reading, strangers[_i][1]);
}
END_TEST

START_TEST(folders_and_absent_files_are_refused)
{
    ck_assert_int_eq(read_path(".", NULL).result, -EISDIR);
    ck_assert_int_eq(read_path("absent", NULL).result, -ENOENT);
}
END_TEST

START_TEST(a_newer_version_is_refused)
{
    struct craft craft = craft_new(7);

    craft_start(&craft);

    uint8_t *header = (uint8_t *)craft.bytes.data;
    header[20] = FORMAT_VERSION + 1;
    store32(header + 16,
            evlog_checksum(evlog_checksum(0, header, 16), header + 20, craft.bytes.size - 20));
    craft_save(&craft, "t.evl");
    ck_assert_int_eq(read_path("t.evl", NULL).result, -EPROTONOSUPPORT);
    expect_message(read_path("t.evl", NULL), "newer");
}
END_TEST

START_TEST(unknown_records_are_skipped_unless_required)
{
    struct craft craft = craft_new(7);

    add_trace(&craft, "1 .m");
    craft_record(&craft, (struct record){.type = 99, .flags = _i ? RECORD_REQUIRED : 0});
    craft_save(&craft, "t.evl");

    struct reading reading = read_path("t.evl", NULL);
    ck_assert_int_eq(reading.result, _i ? -EPROTONOSUPPORT : 0);
    ck_assert_str_eq(reading.events, _i ? "" : "1:7.m ");
    ck_assert_int_eq(reading.status, EVLOG_COMPLETE);
}
END_TEST

START_TEST(a_header_alone_and_a_strange_live_file_are_named)
{
    static struct live_header other = {.version = FORMAT_VERSION, .trace_id = 8};
    struct craft craft = craft_new(7);

    memcpy(other.magic, LIVE_MAGIC, LIVE_MAGIC_SIZE);
    craft_start(&craft);
    craft_save(&craft, "t.evl");
    ck_assert_int_eq(read_path("t.evl", NULL).status, EVLOG_TRUNCATED);
    expect_message(read_path("t.evl", NULL), "only a header");
    save_bytes("t.evl.live", &other, sizeof other);
    ck_assert_int_eq(read_path("t.evl", NULL).status, EVLOG_TRUNCATED);
    expect_message(read_path("t.evl", NULL), "another trace");
}
END_TEST

START_TEST(traces_line_up_by_clock_within_a_boot_and_by_date_across_boots)
{
    struct craft first = craft_new(1);
    struct craft same_boot = craft_new(2);
    struct craft other_boot = craft_new(3);

    same_boot.info.start_monotonic_ns += 10;
    same_boot.info.start_date_ns -= 5000;
    other_boot.info.boot_id[0]++;
    other_boot.info.start_monotonic_ns += 5000;
    other_boot.info.start_date_ns -= 20;
    add_trace(&first, "1 .a 50 .b");
    add_trace(&same_boot, "1 .c");
    add_trace(&other_boot, "1 .d 40 .e");
    buffer_append(&first.bytes, same_boot.bytes.data, same_boot.bytes.size);
    craft_save(&first, "a.evl");
    craft_save(&same_boot, "b.evl");
    craft_save(&other_boot, "c.evl");

    struct reading reading =
        read_all(open_reader(LIST("a.evl", "b.evl", "c.evl", "a.evl"), NULL), 0);
    ck_assert_str_eq(reading.events, "1:3.d 21:1.a 31:2.c 40:3.e 70:1.b ");
    ck_assert_int_eq(reading.status, EVLOG_COMPLETE);
}
END_TEST

static void write_parts(void)
{
    static const char *const parts[][2] = {{"t.evl.1", "1 +all 2 .a"},
                                           {"t.evl.9", "11 .b"},
                                           {"t.evl.10", "21 .c"},
                                           {"t.evl", "31 -all"}};
    struct craft craft = craft_new(7);
    struct craft_stream one = craft_stream(&craft, 1, "main");

    craft.info.flags = TRACE_PARTS;
    for (int i = 0; i < 4; i++) {
        craft_start(&craft);
        craft_rows(&one, parts[i][1]);
        one.input.losses[LOSS_NAMES].after = i ? 0 : 4;
        craft_block(&one, i == 3 ? BLOCK_LAST : 0);
        craft_end(&craft, i == 3 ? ENDING_CLOSED : ENDING_CONTINUED, 10 * i + 10);
        craft_save(&craft, parts[i][0]);
    }
    craft = craft_new(8);
    add_trace(&craft, "1 .stranger");
    craft_save(&craft, "t.evl.2");
}

START_TEST(parts_read_together_once_each)
{
    write_parts();
    ck_assert_int_eq(link("t.evl", "t.evl.11"), 0);

    struct reading reading = read_all(open_reader(LIST("t.evl.10", "t.evl", "t.evl.1"), NULL), 0);
    ck_assert_str_eq(reading.events, "1:1+all 2:1.a 2:1-all/IU 2:1(lost)too many names=4 "
                                     "11:1+all/IR 11:1.b 21:1.c 31:1-all/R ");
    ck_assert_int_eq(reading.status, EVLOG_COMPLETE);
}
END_TEST

START_TEST(parts_that_aged_out_are_no_loss)
{
    write_parts();
    unlink("t.evl.1");

    struct reading reading = read_path("t.evl", NULL);
    ck_assert_str_eq(reading.events, "11:1+all/IR 11:1.b 21:1.c 31:1-all/R ");
    ck_assert_int_eq(reading.status, EVLOG_COMPLETE);
    reading = read_path("t.evl.10", NULL);
    ck_assert_str_eq(reading.events, "21:1+all/IR 21:1.c 30:1-all/IURO ");
    ck_assert_int_eq(reading.status, EVLOG_COMPLETE);
    unlink("t.evl.10");
    expect_message(read_path("t.evl", NULL), "a part of it is missing");
}
END_TEST

START_TEST(parts_that_age_out_during_the_start_are_no_loss)
{
    write_parts();
    ck_assert(rename("t.evl", "newest") == 0 && rename("t.evl.10", "third") == 0);
    ck_assert(unlink("t.evl.9") == 0 && rename("t.evl.1", "t.evl") == 0);

    struct evlog_reader *reader = open_reader(LIST("t.evl"), NULL);
    ck_assert(rename("newest", "t.evl") == 0 && rename("third", "t.evl.3") == 0);

    struct reading reading = read_all(reader, 0);
    ck_assert_str_eq(reading.events, "21:1+all/IR 21:1.c 31:1-all/R ");
    ck_assert_int_eq(reading.status, EVLOG_COMPLETE);
}
END_TEST

START_TEST(events_from_before_the_oldest_part_keep_their_times)
{
    struct craft craft = craft_new(7);
    struct craft_stream quiet = craft_stream(&craft, 1, "quiet");

    craft.info.flags = TRACE_PARTS;
    craft.info.part = 5;
    craft.info.end_ns = 50;
    craft_start(&craft);
    craft_end(&craft, ENDING_CONTINUED, 60);
    craft_save(&craft, "t.evl.5");
    craft_start(&craft);
    craft_rows(&quiet, "10 +a 20 -a");
    craft_block(&quiet, BLOCK_LAST);
    craft_end(&craft, ENDING_CLOSED, 70);
    craft_save(&craft, "t.evl");
    ck_assert_str_eq(read_path("t.evl", NULL).events, "10:1+a 20:1-a=10 ");
}
END_TEST

static size_t count_messages(struct evlog_reader *reader)
{
    const struct evlog_event *events;
    size_t messages = 0;

    for (int count; (count = evlog_reader_next(reader, &events)) > 0;)
        while (count--)
            messages += events[count].kind == EVLOG_MESSAGE;
    return messages;
}

/* Plays a flight recorder, one of whose parts is gone before the reader has seen it. */
START_TEST(following_many_parts_takes_bounded_memory)
{
    struct craft craft = craft_new(7);
    struct craft_stream one = craft_stream(&craft, 1, "main");
    struct evlog_reader *reader = NULL;
    size_t messages = 0;
    size_t memory = 0;
    char name[32];
    int fd = -1;

    craft.info.flags = TRACE_PARTS;
    for (int part = 1; part <= 1000; part++) {
        craft_start(&craft);
        craft_row(&one, part, ROW_MESSAGE, "m", NULL, 0);
        craft_block(&one, part == 1000 ? BLOCK_LAST : 0);
        craft_end(&craft, part == 1000 ? ENDING_CLOSED : ENDING_CONTINUED, part);
        snprintf(name, sizeof name, "t.evl.%d", part - 1);
        rename("t.evl", part == 151 ? "gone" : name);
        snprintf(name, sizeof name, "t.evl.%d", part - 101);
        unlink(name);
        craft_save(&craft, "t.evl");
        close(fd);
        fd = open("t.evl", O_WRONLY);
        ck_assert_int_eq(fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}), 0);
        if (part == 1) {
            reader = open_reader(LIST("t.evl", "t.evl"), NULL);
            ck_assert_int_eq(evlog_reader_start(reader, EVLOG_READ_FOLLOW), 0);
        }
        messages += part == 1 || part % 100 == 0 ? count_messages(reader) : 0;
        memory = part == 300 ? memory_in_use() : memory;
    }
    ck_assert_uint_le(memory_in_use(), memory + 20000);
    ck_assert_uint_eq(messages, 999);
    ck_assert_ptr_nonnull(strstr(evlog_reader_remark(reader, 0), "a part of it is missing"));
    evlog_reader_free(reader);
    close(fd);
}
END_TEST

START_TEST(a_pipe_is_followed_as_it_fills)
{
    struct craft craft = craft_new(7);
    struct evlog_reader *reader = evlog_reader_new();
    const struct evlog_event *events;
    int total = 0;
    int count;
    int ends[2];

    add_trace(&craft, "1 .a 2 .b");
    ck_assert_int_eq(pipe(ends), 0);
    ck_assert_int_gt(write(ends[1], craft.bytes.data, 150), 0);
    ck_assert_int_eq(evlog_reader_add_fd(reader, ends[0], "pipe"), 0);
    ck_assert_int_eq(evlog_reader_start(reader, EVLOG_READ_FOLLOW), 0);
    ck_assert_int_eq(evlog_reader_next(reader, &events), -EAGAIN);
    for (size_t at = 150; at < craft.bytes.size; at++) {
        ck_assert_int_eq(write(ends[1], craft.bytes.data + at, 1), 1);
        while ((count = evlog_reader_next(reader, &events)) > 0)
            total += count;
        ck_assert_int_eq(count, -EAGAIN);
    }
    ck_assert_int_eq(total, 4);
    close(ends[1]);
    ck_assert_int_eq(evlog_reader_next(reader, &events), 0);
    ck_assert_int_eq(evlog_reader_overview(reader)->status, EVLOG_COMPLETE);
    evlog_reader_free(reader);
    evlog_buffer_free(&craft.bytes);
}
END_TEST

void add_input_tests(Suite *suite)
{
    TCase *tests = folder_case(suite, "inputs");

    tcase_add_loop_test(tests, a_refusal_says_what_the_file_is, 0,
                        sizeof strangers / sizeof *strangers);
    tcase_add_test(tests, folders_and_absent_files_are_refused);
    tcase_add_test(tests, a_newer_version_is_refused);
    tcase_add_loop_test(tests, unknown_records_are_skipped_unless_required, 0, 2);
    tcase_add_test(tests, a_header_alone_and_a_strange_live_file_are_named);
    tcase_add_test(tests, traces_line_up_by_clock_within_a_boot_and_by_date_across_boots);
    tcase_add_test(tests, parts_read_together_once_each);
    tcase_add_test(tests, parts_that_aged_out_are_no_loss);
    tcase_add_test(tests, parts_that_age_out_during_the_start_are_no_loss);
    tcase_add_test(tests, events_from_before_the_oldest_part_keep_their_times);
    tcase_add_test(tests, following_many_parts_takes_bounded_memory);
    tcase_add_test(tests, a_pipe_is_followed_as_it_fills);
}
