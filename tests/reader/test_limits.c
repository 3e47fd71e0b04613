#include "craft.h"

#include "reader/names.h"

#include <errno.h>
#include <evlog.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct tally {
    int result;
    uint64_t messages;
    uint64_t sum;
    size_t most_memory;
};

static struct tally tally(const char *path)
{
    size_t before = memory_in_use();
    struct evlog_reader *reader = open_reader(LIST(path), NULL);
    const struct evlog_event *events;
    struct tally tally = {evlog_reader_start(reader, 0), 0, 0, 0};
    int64_t time_ns = 0;

    for (unsigned batch = 0; (tally.result = evlog_reader_next(reader, &events)) > 0; batch++) {
        for (const struct evlog_event *event = events; event < events + tally.result; event++) {
            if (event->time_ns < time_ns)
                ck_abort_msg("events are out of order");
            time_ns = event->time_ns;
            tally.messages += event->kind == EVLOG_MESSAGE;
            tally.sum += evlog_event_word(event, 0) * (uint64_t)time_ns + event->size;
        }
        if (batch % 64 == 0)
            tally.most_memory = larger(tally.most_memory, memory_in_use() - before);
    }
    evlog_reader_free(reader);
    return tally;
}

START_TEST(a_thousand_busy_threads_fit_in_bounded_memory)
{
    static uint64_t payload[32];
    struct craft craft = craft_new(7);
    uint64_t sum = 0;

    craft_start(&craft);
    for (uint32_t tid = 1; tid <= 1000; tid++) {
        struct craft_stream stream = craft_stream(&craft, tid, "busy");

        for (uint64_t i = 0; i < 500; i++) {
            size_t size = sizeof payload - i % 2 * (i % 5);

            payload[0] = i + tid;
            craft_row(&stream, (int64_t)(i * 1000 + tid), ROW_MESSAGE, i % 2 ? "odd" : "even",
                      payload, size);
            sum += payload[0] * (i * 1000 + tid) + size;
        }
        craft_block(&stream, BLOCK_LAST);
    }
    craft_end(&craft, ENDING_CLOSED, 1000000);
    craft_save(&craft, "t.evl");

    struct tally result = tally("t.evl");
    ck_assert_int_eq(result.result, 0);
    ck_assert_uint_eq(result.messages, 500000);
    ck_assert_uint_eq(result.sum, sum);
    ck_assert_uint_lt(result.most_memory, 60 << 20);
}
END_TEST

START_TEST(many_short_threads_or_processes_take_little_memory)
{
    const uint32_t count = _i ? 3000 : 30000;
    struct craft craft = craft_new(7);

    for (uint32_t n = 1; n <= count; n++) {
        craft.id += (uint64_t)_i;
        craft.info.part = 1;
        craft.info.end_ns = 0;

        struct craft_stream stream = craft_stream(&craft, n, "short");
        if (_i || n == 1)
            craft_start(&craft);
        craft_row(&stream, n, ROW_MESSAGE, "m", NULL, 0);
        craft_block(&stream, BLOCK_LAST);
        if (_i || n == count)
            craft_end(&craft, ENDING_CLOSED, n);
    }
    craft_save(&craft, "t.evl");

    struct tally result = tally("t.evl");
    ck_assert_uint_eq(result.messages, count);
    ck_assert_uint_lt(result.most_memory, 6 << 20);
}
END_TEST

START_TEST(threads_past_the_memory_limit_are_refused)
{
    struct craft craft = craft_new(7);
    struct craft_stream stream = craft_stream(&craft, 1, "idle");
    struct record record;

    craft_rows(&stream, "1 .m");
    craft_block(&stream, 0);

    struct buffer block = craft.bytes;
    craft.bytes = (struct buffer){0};
    craft_start(&craft);
    evlog_record_parse(&record, (struct span){(uint8_t *)block.data, block.size});
    for (; record.block.stream <= (_i ? 300000 : 100000); record.block.stream++) {
        craft_record(&craft, record);
        buffer_append(&craft.bytes, block.data + record.header_size, record.body_size);
    }
    craft_save(&craft, "t.evl");
    evlog_buffer_free(&block);

    struct tally result = tally("t.evl");
    ck_assert_int_eq(result.result, _i ? -ENOMEM : 0);
    ck_assert(_i || result.messages == 100000);
    ck_assert_uint_lt(result.most_memory, 200 << 20);
}
END_TEST

START_TEST(nesting_past_the_limit_is_refused)
{
    struct craft craft = craft_new(7);
    struct craft_stream stream = craft_stream(&craft, 1, "deep");

    craft_start(&craft);
    for (int depth = 0; depth < MAX_DEPTH + _i; depth++)
        craft_row(&stream, depth, ROW_BEGIN, "a", NULL, 0);
    craft_block(&stream, BLOCK_LAST);
    craft_save(&craft, "t.evl");
    ck_assert_int_eq(read_path("t.evl", NULL).result, _i ? -E2BIG : 0);
}
END_TEST

START_TEST(names_past_the_memory_limit_are_refused)
{
    static char name[MAX_NAME_SIZE + 1];
    struct craft craft = craft_new(7);
    struct craft_stream stream = craft_stream(&craft, 1, "wordy");

    memset(name, 'x', MAX_NAME_SIZE);
    craft_start(&craft);
    for (size_t n = 0; n < READER_MEMORY_LIMIT / MAX_NAME_SIZE; n++) {
        craft_row(&stream, 1, ROW_MESSAGE, "m", NULL, 0);

        const char *usual = craft.names[1];
        name[snprintf(name, sizeof name, "%zu", n)] = 'x';
        craft.names[1] = name;
        craft_block(&stream, 0);
        craft.names[1] = usual;
    }
    craft_save(&craft, "t.evl");

    struct tally result = tally("t.evl");
    ck_assert_int_eq(result.result, -ENOMEM);
    ck_assert_uint_lt(result.most_memory, 200 << 20);
}
END_TEST

START_TEST(half_a_million_names_fit)
{
    struct context context = {0};
    struct names names = {0};
    char text[32];

    evlog_names_init(&names, &context);
    for (int n = 0; n < 500000; n++) {
        snprintf(text, sizeof text, "a name of some length %d", n);
        evlog_names_get(&names, span_of(text), span_of(""));
    }
    ck_assert_str_eq(context.error, "");
    evlog_names_free(&names);
    ck_assert_uint_eq(context.memory, 0);
}
END_TEST

static void *emit_long_names(void *finished)
{
    unsigned short random[3] = {0};
    char name[MAX_NAME_SIZE + 1] = "";

    for (int n = 0; n < 1000; n++) {
        for (size_t i = 0; i < MAX_NAME_SIZE; i += 4)
            store32(name + i, (uint32_t)jrand48(random) | 0x01010101);
        evlog_emit(name, NULL, 0);
    }
    sem_post(finished);
    pause();
    return NULL;
}

START_TEST(a_live_file_whose_copy_would_be_huge_is_refused)
{
    int status;

    if (!fork()) {
        pthread_t thread;
        sem_t finished;

        sem_init(&finished, 0, 0);
        /* A reading of a thread's CPU clock would take its rows out of the live file. */
        evlog_open("t.evl", "flush=1h,cpu-time=off");
        for (int n = 0; n < 24 && !pthread_create(&thread, NULL, emit_long_names, &finished); n++)
            sem_wait(&finished);
        raise(SIGKILL);
    }
    ck_assert(wait(&status) > 0 && status == SIGKILL);
    ck_assert_int_eq(read_path("t.evl", NULL).result, -E2BIG);
}
END_TEST

START_TEST(huge_lengths_and_bombs_are_damage)
{
    static const uint32_t sizes[][2] = {
        {UINT32_MAX, 100}, {0, UINT32_MAX}, {0, BLOCK_MAX_UNPACKED}, {0, 100}};
    static const uint8_t frame_header[] = {0x28, 0xb5, 0x2f, 0xfd, 0x00, 0x38};
    struct craft craft = craft_new(7);
    struct buffer bomb = {0};

    /* Each of these zstd blocks repeats one byte 128 Ki times, which makes 4 GiB in all. */
    buffer_append(&bomb, frame_header, sizeof frame_header);
    for (uint32_t left = 32768; left--;)
        buffer_append(&bomb, &(uint32_t){(128 << 10) << 3 | 2 | !left}, 4);
    craft_start(&craft);
    craft_record(&craft,
                 (struct record){.type = RECORD_BLOCK,
                                 .body_size = sizes[_i][0] ? sizes[_i][0] : (uint32_t)bomb.size,
                                 .body_checksum = evlog_checksum(0, bomb.data, bomb.size),
                                 .block = {.stream = 1, .unpacked_size = sizes[_i][1]}});
    buffer_append(&craft.bytes, bomb.data, bomb.size);
    craft_end(&craft, ENDING_CLOSED, 1);
    craft_save(&craft, "t.evl");
    evlog_buffer_free(&bomb);
    ck_assert_int_eq(read_path("t.evl", NULL).status, EVLOG_DAMAGED);
    ck_assert_uint_lt(tally("t.evl").most_memory, 16 << 20);
}
END_TEST

void add_limit_tests(Suite *suite)
{
    TCase *tests = folder_case(suite, "limits");

    tcase_add_test(tests, a_thousand_busy_threads_fit_in_bounded_memory);
    tcase_add_loop_test(tests, many_short_threads_or_processes_take_little_memory, 0, 2);
    tcase_add_loop_test(tests, threads_past_the_memory_limit_are_refused, 0, 2);
    tcase_add_loop_test(tests, nesting_past_the_limit_is_refused, 0, 2);
    tcase_add_test(tests, names_past_the_memory_limit_are_refused);
    tcase_add_test(tests, half_a_million_names_fit);
    tcase_add_test(tests, a_live_file_whose_copy_would_be_huge_is_refused);
    tcase_add_loop_test(tests, huge_lengths_and_bombs_are_damage, 0, 4);
}
