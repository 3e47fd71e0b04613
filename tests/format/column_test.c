/* Columns give any payload back, whether or not it fits its name, and take little more than it
 * tells. */
#include "rows.h"
#include "suites.h"

#include <stdio.h>

static uint8_t payload[ROW_MAX_PAYLOAD];

static uint8_t *put_counted(uint8_t *to, const char *text)
{
    return put_bytes(put_fixed(to, strlen(text), 4), text, strlen(text));
}

static bool add_payload(enum row_kind kind, uint32_t name, const uint8_t *end)
{
    return add_row(kind, name, 26, payload, (size_t)(end - payload));
}

/* Checks the rows, and returns the bits that each took. */
static size_t bits_a_row(void)
{
    struct block_input input = input_of_rows();
    struct block block = {0};
    size_t size = round_trip(&input, &block), count = block.row_count;

    expect_rows_of(&input, &block, 0);
    evlog_block_release(&block);
    return 8 * size / count;
}

/* Each habit suits another way of storing a column. */
static uint64_t number_with_habit(uint64_t habit, uint64_t serial)
{
    static const uint64_t edges[] = {0,         63, 64, 4095, 4096, INT64_MAX, (uint64_t)INT64_MIN,
                                     UINT64_MAX};

    switch (habit % 10) {
    case 0:
        return habit << 40;
    case 1:
        return serial * habit;
    case 2:
        return 0x7f0000000008 + below(1 << 20) * 16;
    case 3:
        return below(200) - 100;
    case 4:
        return below(3) * 0x9e3779b97f4a7c15;
    case 5:
        return below(UINT32_MAX) << 32 | below(UINT32_MAX);
    case 6:
        return below(9000) * 0x9e3779b97f4a7c15;
    case 7:
        return edges[below(8)];
    case 8:
        return (uint64_t)1 << below(64);
    default:
        return 127 - serial * 300 - below(50);
    }
}

static const char *string_with_habit(uint64_t habit, uint64_t serial)
{
    static char text[1024];
    int number = (int)below(habit % 3 ? 5 : 100000);

    switch (habit % 5) {
    case 0:
        snprintf(text, sizeof text, "%.*s", (int)below(4), "abc");
        break;
    case 1:
        snprintf(text, sizeof text, "/var/lib/table_%d/part.dat", number);
        break;
    case 2:
        snprintf(text, sizeof text, "%0*d%d%0*d", (int)below(400), 0, number, (int)below(400), 0);
        break;
    case 3:
        snprintf(text, sizeof text, "%d: a line of one of several kinds, number %d", (int)below(9),
                 (int)serial);
        break;
    default:
        snprintf(text, sizeof text, "%x", number);
    }
    return text;
}

static bool add_text(uint32_t name, uint64_t habit, uint64_t serial)
{
    uint8_t *to = put_fixed(payload, number_with_habit(habit, serial), 8);

    to = put_counted(to, string_with_habit(habit / 10, serial));
    to = put_fixed(put_fixed(to, below(9), 8), number_with_habit(habit / 50, serial), 8);
    return add_payload(ROW_TEXT, name, put_counted(to, string_with_habit(habit / 7, serial)));
}

static bool add_described(uint32_t name, uint64_t habit, uint64_t serial)
{
    static const size_t widths[] = {1, 1, 2, 4, 8, 4, 4};
    uint8_t *to = payload;

    for (size_t i = 0; i < sizeof widths / sizeof *widths; i++)
        to = put_fixed(to, number_with_habit(habit + i * (habit / 10), serial), widths[i]);
    strncpy((char *)to, string_with_habit(habit, serial), 24);
    to += 24;
    for (uint64_t i = 0; i < 2; i++)
        to = (uint8_t *)stpcpy((char *)to, string_with_habit(habit + i, serial)) + 1;
    return add_payload(ROW_MESSAGE, name, to);
}

static bool add_keyed(uint32_t name, uint64_t habit, uint64_t serial)
{
    uint8_t *to = put_fixed(payload, number_with_habit(habit, serial), 8);

    if (below(2))
        return add_payload(below(2) ? ROW_FREE : ROW_TASK_STEP, name,
                           to + (habit % 7 ? 0 : below(9)));
    return add_payload(ROW_ALLOC, name, put_fixed(put_fixed(to, below(99), 8), 104, 8));
}

/* Makes the last row's payload shorter or changes it, so that it may no longer fit its name. */
static void spoil_last_row(size_t start)
{
    uint64_t head = load64(rows + start);
    size_t size = head_size(head), least = row_least_size(head_kind(head));

    if (below(2))
        store32(rows + start + ROW_HEAD_SIZE + below(size - 3), below(2) ? UINT32_MAX : below(99));
    else
        size = least + below(size - least + 1);
    store64(rows + start, row_head(head_tag(head), size, head_delta(head)));
    rows_size = start + row_length(size);
}

START_TEST(fields_of_every_habit_come_back)
{
    static bool (*const adders[])(uint32_t, uint64_t, uint64_t) = {add_text, add_described,
                                                                   add_keyed};
    uint64_t habits[30];

    seed = (uint64_t)_i * 7919;
    for (uint32_t id = 1; id <= 30; id++) {
        habits[id - 1] = below(1000);
        names[id].text = span_of("%ld of %s, 100%% %*lu%m");
        names[id].layout = span_of("u8 a,i8 b,i16 c,u32 d,i64 e,i32 f[2],char g[24],str h,str i");
    }

    uint64_t name_count = 1 + below(_i % 2 ? 2 : 27), first = below(3), most = 2 << below(14);
    for (uint64_t serial = 0; serial < most; serial++) {
        uint32_t id = (uint32_t)(1 + first + below(name_count));
        size_t start = rows_size;

        if (!adders[id % 3](id, habits[id - 1], serial))
            break;
        if (_i % 4 == 0 && !below(1 + most / 8))
            spoil_last_row(start);
    }
    bits_a_row();
}
END_TEST

START_TEST(a_format_may_have_more_arguments_than_there_are_columns)
{
    static char format[2 * 100 + 1];

    for (size_t i = 0; i < 100; i++)
        memcpy(format + 2 * i, i % 2 ? "%d" : "%s", 3);
    names[1].text = span_of(format);
    for (int row = 0; row < 20; row++) {
        uint8_t *to = payload;

        for (uint64_t i = 0; i < 50; i++)
            to = put_fixed(put_counted(to, string_with_habit(i, 0)), below(1000), 8);
        add_payload(ROW_TEXT, 1, to);
    }
    bits_a_row();
}
END_TEST

/* The most columns for the fewest bytes, which is the worst case for the room that they are given.
 */
START_TEST(narrow_fields_of_many_names_come_back)
{
    static char layout[64 * 10];
    char *to = layout;

    for (int i = 0; i < 64; i++)
        to += sprintf(to, "%s%s f%d", i ? "," : "", _i % 2 ? "str" : "i8", i);
    for (uint32_t n = 0, id = 1;; id = 1 + ++n / (_i < 2 ? 2 : 5000)) {
        names[id].layout = span_of(layout);
        for (size_t i = 0; i < 96; i++)
            payload[i] = (uint8_t)(_i % 2 && i % 3 ? 0 : below(255) + 1);
        if (!add_payload(ROW_MESSAGE, id, payload + (_i % 2 ? 96 : 64)))
            break;
    }
    bits_a_row();
}
END_TEST

/* A rising time of 10 bits a step, one of 4 users, and a constant: 12 bits. */
START_TEST(a_text_takes_about_what_its_arguments_tell)
{
    static const char *const users[] = {"alice@example.org", "bob", "carol", "a-service-account"};
    uint64_t time = 1800000000000;
    uint8_t *to;

    names[1].text = span_of("at %ld, %s logged in from port %d");
    do {
        to = put_fixed(payload, time += below(1024), 8);
        to = put_fixed(put_counted(to, users[below(4)]), 22, 8);
    } while (add_payload(ROW_TEXT, 1, to));
    ck_assert_uint_le(bits_a_row(), 16);
}
END_TEST

/* Two fields in one word, which rise by 8 bits and 4 bits a step. */
START_TEST(a_layout_finds_fields_that_words_would_mix)
{
    uint32_t fields[2] = {0};

    names[1].layout = span_of("u32 offset,u32 sequence");
    do {
        fields[0] += (uint32_t)below(256) * 4096;
        fields[1] += (uint32_t)below(16);
    } while (add_row(ROW_MESSAGE, 1, 26, fields, sizeof fields));
    ck_assert_uint_le(bits_a_row(), 14);
}
END_TEST

/* Each address is 24 random bits, and its free adds only the choice among 8 live ones. */
START_TEST(a_free_does_not_pay_for_its_address_again)
{
    uint64_t live[8] = {0};
    bool has_room = true;

    while (has_room) {
        uint64_t *address = &live[below(8)];

        add_row(ROW_FREE, 1, 26, address, 8);
        *address = 0x7f0000000000 + 16 * below(1 << 24);
        has_room = add_row(ROW_ALLOC, 1, 26, (uint64_t[]){*address, 40, 56}, 24);
    }
    ck_assert_uint_le(2 * bits_a_row(), 24 + 3 + 9);
}
END_TEST

START_TEST(zstd_sees_only_what_is_new_in_a_line)
{
    static const char *const kinds[] = {"connection %d was closed by the other side",
                                        "the replica has applied entry %d of the journal",
                                        "scheduled task %d on the first free executor"};
    struct block_encoder *encoder = evlog_encoder_new(1);
    struct block_output output;
    int size;

    do
        size = sprintf((char *)payload, kinds[below(3)], (int)below(100000));
    while (add_payload(ROW_MESSAGE, 1, payload + size));
    bits_a_row();

    struct block_input input = input_of_rows();
    ck_assert_int_eq(evlog_block_encode(encoder, &input, &output), 0);
    ck_assert_uint_le(output.info.unpacked_size, 11 * output.events);
    evlog_encoder_free(encoder);
}
END_TEST

/* Returns the size of the body before zstd. */
static size_t round_trip_at(int level)
{
    struct block_encoder *encoder = evlog_encoder_new(level);
    struct block_decoder *decoder = evlog_decoder_new();
    struct block_input input = input_of_rows();
    struct block_output output;
    struct block block = {0};
    struct record record;

    ck_assert_int_eq(evlog_block_encode(encoder, &input, &output), 0);
    ck_assert_int_eq(evlog_record_parse(&record, output.record), 0);
    ck_assert_int_eq(
        evlog_block_decode(decoder, &record, output.record.data + record.header_size, &block), 0);
    expect_rows_of(&input, &block, 0);
    evlog_block_release(&block);
    evlog_decoder_free(decoder);
    evlog_encoder_free(encoder);
    return output.info.unpacked_size;
}

/* Stretches of noise and of a few repeated lines take turns in one column. */
START_TEST(a_hurried_encoder_finds_repeats_again_after_noise)
{
    size_t size, line_bytes = 0;

    seed = (uint64_t)_i;
    for (size_t i = 0;; i++) {
        bool is_noise = i < 900 || i > 4000;

        size = is_noise
                   ? 1 + below(_i ? 60 : 12)
                   : (size_t)sprintf((char *)payload, "worker %d has nothing to do", (int)below(9));
        for (size_t at = 0; is_noise && at < size; at++)
            payload[at] = (uint8_t)below(256);
        if (!add_payload(ROW_MESSAGE, 1, payload + size))
            break;
        line_bytes += is_noise ? 0 : size;
    }

    size_t careful = round_trip_at(1), hurried = round_trip_at(-20);
    ck_assert_uint_gt(hurried, careful);
    ck_assert_uint_lt(hurried, careful + line_bytes / 3);
}
END_TEST

START_TEST(the_level_can_change_between_blocks)
{
    static const int levels[] = {-100, 1, 12, -100, 1};
    struct block_encoder *encoder = evlog_encoder_new(5);
    struct block_decoder *decoder = evlog_decoder_new();
    struct block block = {0};
    size_t sizes[5];

    names[1].text = span_of("%ld of %s, 100%% %*lu%m");
    for (uint64_t serial = 0; add_text(1, 33, serial); serial++)
        continue;
    for (size_t i = 0; i < 5; i++) {
        struct block_input input = input_of_rows();
        struct block_output output;
        struct record record;

        evlog_encoder_set_level(encoder, levels[i]);
        ck_assert_int_eq(evlog_block_encode(encoder, &input, &output), 0);
        ck_assert_int_eq(evlog_record_parse(&record, output.record), 0);
        ck_assert_int_eq(
            evlog_block_decode(decoder, &record, output.record.data + record.header_size, &block),
            0);
        expect_rows_of(&input, &block, 0);
        sizes[i] = output.record.size;
    }
    ck_assert_uint_gt(sizes[0], sizes[1]);
    ck_assert_uint_gt(sizes[1], sizes[2]);
    ck_assert_uint_eq(sizes[3], sizes[0]);
    ck_assert_uint_eq(sizes[4], sizes[1]);
    evlog_block_release(&block);
    evlog_decoder_free(decoder);
    evlog_encoder_free(encoder);
}
END_TEST

void add_column_tests(TCase *tests)
{
    tcase_add_loop_test(tests, fields_of_every_habit_come_back, 0, 300);
    tcase_add_test(tests, a_format_may_have_more_arguments_than_there_are_columns);
    tcase_add_loop_test(tests, narrow_fields_of_many_names_come_back, 0, 4);
    tcase_add_test(tests, a_text_takes_about_what_its_arguments_tell);
    tcase_add_test(tests, a_layout_finds_fields_that_words_would_mix);
    tcase_add_test(tests, a_free_does_not_pay_for_its_address_again);
    tcase_add_test(tests, zstd_sees_only_what_is_new_in_a_line);
    tcase_add_loop_test(tests, a_hurried_encoder_finds_repeats_again_after_noise, 0, 2);
    tcase_add_test(tests, the_level_can_change_between_blocks);
}
