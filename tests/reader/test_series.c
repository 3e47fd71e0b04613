/* The one file that evlog-record fills with the traces of all its processes, and its parts. */
#include "craft.h"

#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define SERIES 99

static int open_locked(void)
{
    int fd = open("t.evl", O_WRONLY | O_CREAT | O_APPEND, 0600);

    ck_assert_int_eq(fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}), 0);
    return fd;
}

static void append(int fd, struct craft *craft)
{
    ck_assert_int_eq(write(fd, craft->bytes.data, craft->bytes.size), (ssize_t)craft->bytes.size);
    evlog_buffer_free(&craft->bytes);
}

static struct craft process(uint32_t pid, uint32_t series_part)
{
    struct craft craft = craft_new(pid);

    craft.info.pid = pid;
    craft.info.flags = TRACE_PARTS;
    craft.info.series_id = SERIES;
    craft.info.series_part = series_part;
    return craft;
}

/* The messages and phases that there are for now, then "..." if more may come. */
static const char *read_on(struct evlog_reader *reader)
{
    static struct buffer text;
    const struct evlog_event *events;
    int count = 0;

    text.size = 0;
    for (int pauses = 0; pauses < 2 && (count = evlog_reader_next(reader, &events)) != 0;) {
        pauses += count < 0;
        for (int i = 0; i < count; i++)
            if (events[i].name->length)
                evlog_buffer_printf(&text, "%" PRIu32 ":%s%s ", events[i].thread->process->pid,
                                    events[i].name->text, events[i].flags ? "?" : "");
    }
    evlog_buffer_printf(&text, "%s", count == -EAGAIN ? "..." : "");
    return text.data;
}

START_TEST(a_recording_is_followed_for_as_long_as_it_is_held)
{
    struct craft first = process(1, 1), second = process(2, 1), third = process(3, 2);
    struct craft_stream a = craft_stream(&first, 1, "a"), b = craft_stream(&second, 2, "b"),
                        c = craft_stream(&third, 3, "c");
    int fd = open_locked();

    craft_start(&first);
    craft_rows(&a, "1 .hello");
    craft_block(&a, BLOCK_LAST);
    craft_end(&first, ENDING_CLOSED, 2);
    append(fd, &first);

    struct evlog_reader *reader = open_reader(LIST("t.evl"), NULL);
    ck_assert_int_eq(evlog_reader_start(reader, EVLOG_READ_FOLLOW), 0);
    ck_assert_str_eq(read_on(reader), "1:hello ...");
    ck_assert(evlog_reader_overview(reader)->may_gain_processes);

    craft_start(&second);
    craft_rows(&b, "10 +0x40");
    craft_block(&b, 0);
    append(fd, &second);
    ck_assert_str_eq(read_on(reader), "2:0x40 ...");
    ck_assert_int_eq(read_path("t.evl", NULL).status, EVLOG_LIVE);

    craft_record(&second, (struct record){.type = RECORD_ALIAS,
                                          .alias = {span_of("0x40"), span_of("parse")}});
    craft_end(&second, ENDING_CONTINUED, 15);
    append(fd, &second);
    ck_assert_str_eq(read_on(reader), "...");

    ck_assert_int_eq(rename("t.evl", "t.evl.1"), 0);
    int next_fd = open_locked();
    second.info.series_part = 2;
    craft_start(&second);
    append(next_fd, &second);
    close(fd);
    craft_start(&third);
    craft_rows(&c, "20 .late");
    craft_block(&c, BLOCK_LAST);
    craft_end(&third, ENDING_CLOSED, 25);
    append(next_fd, &third);
    craft_rows(&b, "30 -");
    craft_block(&b, BLOCK_LAST);
    craft_end(&second, ENDING_CLOSED, 35);
    append(next_fd, &second);
    ck_assert_str_eq(read_on(reader), "3:late 2:parse ...");

    close(next_fd);
    ck_assert_str_eq(read_on(reader), "");
    ck_assert_int_eq(evlog_reader_overview(reader)->status, EVLOG_COMPLETE);
    evlog_reader_free(reader);
    ck_assert_str_eq(read_path("t.evl", NULL).events,
                     "1:1.hello 10:2+parse 20:3.late 30:2-parse=20 ");
}
END_TEST

START_TEST(a_recorder_that_died_left_its_running_processes_cut_off)
{
    struct craft old = process(1, 1), new = process(2, 1);
    struct craft_stream a = craft_stream(&old, 1, "a");
    int fd = open_locked();

    new.info.series_id++;
    craft_start(&old);
    craft_rows(&a, "1 .m");
    craft_block(&a, 0);
    append(fd, &old);
    craft_start(&new);
    append(fd, &new);

    struct evlog_reader *reader = open_reader(LIST("t.evl"), NULL);
    ck_assert_int_eq(evlog_reader_start(reader, 0), 0);
    ck_assert_int_eq(evlog_reader_process(reader, 0)->status, EVLOG_TRUNCATED);
    ck_assert_int_eq(evlog_reader_process(reader, 1)->status, EVLOG_LIVE);
    evlog_reader_free(reader);
    close(fd);
}
END_TEST

START_TEST(records_that_alternate_for_long_take_bounded_memory)
{
    const int rounds = 400000;
    struct craft craft = process(1, 1);
    struct craft_stream stream = craft_stream(&craft, 1, "a");
    struct record record;

    craft_rows(&stream, "1 .m");
    craft_block(&stream, 0);

    struct buffer block = craft.bytes;
    craft.bytes = (struct buffer){0};
    evlog_record_parse(&record, (struct span){(uint8_t *)block.data, block.size});
    for (craft.id = 1; craft.id <= 2; craft.id++) {
        craft.info.part = 1;
        craft_start(&craft);
    }
    for (uint64_t size = record.block.end; record.block.end <= rounds * size;) {
        for (craft.id = 1; craft.id <= 2; craft.id++) {
            craft_record(&craft, record);
            buffer_append(&craft.bytes, block.data + record.header_size, record.body_size);
        }
        record.block.start += size;
        record.block.end += size;
        record.block.first_ns++;
        record.block.last_ns++;
    }
    craft_save(&craft, "t.evl");
    evlog_buffer_free(&block);

    size_t before = memory_in_use(), messages = 0;
    struct evlog_reader *reader = open_reader(LIST("t.evl"), NULL);
    const struct evlog_event *events;

    ck_assert_int_eq(evlog_reader_start(reader, 0), 0);
    ck_assert_uint_lt(memory_in_use() - before, 16 << 20);
    for (int count; (count = evlog_reader_next(reader, &events)) > 0;)
        while (count--)
            messages += events[count].kind == EVLOG_MESSAGE;
    ck_assert_str_eq(evlog_reader_error(reader), "");
    ck_assert_uint_eq(messages, 2 * (size_t)rounds);
    evlog_reader_free(reader);
}
END_TEST

/* The search of a large body for headers must not spoil the list of its blocks. */
START_TEST(a_record_gives_blocks_to_many_streams)
{
    enum {
        STREAMS = 100
    };
    static struct craft_stream streams[STREAMS];
    static struct block_input inputs[STREAMS];
    static struct block_output outputs[STREAMS];
    struct block_encoder *encoder = evlog_encoder_new(1);
    struct craft craft = craft_new(7);
    struct buffer expected = {0};

    craft_start(&craft);
    for (uint32_t i = 0; i < STREAMS; i++) {
        uint64_t noise[64];

        for (size_t n = 0; n < sizeof noise / sizeof *noise; n++)
            noise[n] = hash_pair(i, n);
        streams[i] = craft_stream(&craft, i + 1, "quiet");
        craft_row(&streams[i], 1000 - i, ROW_MESSAGE, "noise", noise, sizeof noise);
        craft_word(&streams[i], 2000 + i, ROW_COUNTER, "n", i);
        inputs[i] = streams[i].input;
        inputs[i].rows = (struct span){(uint8_t *)streams[i].rows.data, streams[i].rows.size};
        inputs[i].info.end = inputs[i].rows.size;
        inputs[i].info.flags = BLOCK_LAST;
        evlog_buffer_printf(&expected, "%u:%u(counter)n=%u ", 2000 + i, i + 1, i);
    }
    ck_assert_int_eq(evlog_block_encode_shared(encoder, inputs, STREAMS, outputs), STREAMS);
    buffer_append(&craft.bytes, outputs[0].record.data, outputs[0].record.size);
    craft_end(&craft, ENDING_CLOSED, 3000);
    craft_save(&craft, "t.evl");

    struct reading reading = read_path("t.evl", LIST("kind", "counter"));
    ck_assert_int_eq(reading.status, EVLOG_COMPLETE);
    ck_assert_str_eq(reading.events, expected.data);
    for (size_t i = 0; i < STREAMS; i++)
        evlog_buffer_free(&streams[i].rows);
    evlog_buffer_free(&expected);
    evlog_encoder_free(encoder);
}
END_TEST

void add_series_tests(Suite *suite)
{
    TCase *tests = folder_case(suite, "series");

    tcase_add_test(tests, a_recording_is_followed_for_as_long_as_it_is_held);
    tcase_add_test(tests, a_recorder_that_died_left_its_running_processes_cut_off);
    tcase_add_test(tests, a_record_gives_blocks_to_many_streams);
    tcase_add_test(tests, records_that_alternate_for_long_take_bounded_memory);
}
