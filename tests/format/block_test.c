/* Rows come back from a block as they went in. */
#include "rows.h"
#include "suites.h"

#include <errno.h>

/* Each name has its own habits, so that every form of plane and shape comes up. */
static bool add_random_row(uint32_t name, uint64_t delta, uint64_t serial)
{
    static uint8_t payload[ROW_MAX_PAYLOAD];
    uint64_t words[] = {serial * name, below((uint64_t)1 << name % 20), below(200) ? 7 : seed};
    size_t size = name % 7 == 3 ? below(below(300) ? 40 : ROW_MAX_PAYLOAD) : name * 5 % 25;

    if (!below(500))
        return add_row(ROW_ADVANCE, 0, delta, &words[1], 8);
    memset(payload, (int)below(3), size);
    memcpy(payload, words, name % 5 ? sizeof words : 0);
    return add_row(name % 2 ? ROW_MESSAGE : ROW_BEGIN, name, delta, payload, size);
}

START_TEST(random_rows_come_back)
{
    struct block block = {0};

    seed = (uint64_t)_i * 977;
    rows_size = 0;

    uint64_t name_count = 1 + below(_i % 3 ? 8 : 900), first_name = 1 + below(100);
    uint64_t step = below(2) ? 1 : 1 + below(40), spread = (uint64_t)1 << below(18);
    uint64_t most = (uint64_t)1 << below(17);
    for (uint64_t i = 0; i < most; i++)
        if (!add_random_row((uint32_t)(first_name + below(name_count)),
                            below(spread) * step + (_i % 5 == 0 && i == 90), i))
            break;

    struct block_input input = input_of_rows();
    input.grain = (uint16_t)(_i % 2 ? 2 + below(60) : 1);
    round_trip(&input, &block);
    expect_rows_of(&input, &block, input.grain - 1);
    evlog_block_release(&block);
}
END_TEST

START_TEST(a_counter_and_twelve_random_bits_take_little_more_than_those_bits)
{
    struct block block = {0};
    uint64_t message[2] = {0};

    rows_size = 0;
    do {
        message[0]++;
        message[1] = below(4096);
    } while (add_row(ROW_MESSAGE, 1, 26, message, sizeof message));

    struct block_input input = input_of_rows();
    input.grain = 26;
    ck_assert_uint_lt(round_trip(&input, &block), message[0] * 155 / 100);
    expect_rows_of(&input, &block, 0);
    evlog_block_release(&block);
}
END_TEST

START_TEST(a_marker_in_a_payload_is_broken_up)
{
    static uint8_t payload[ROW_MAX_PAYLOAD];
    struct block block = {0};

    for (size_t i = 0; i < sizeof payload; i++)
        payload[i] = (uint8_t)below(256);
    for (size_t at = 1000; at < sizeof payload - 8; at += _i ? 8 : 30000)
        put_bytes(payload + at, RECORD_MARKER, RECORD_MARKER_SIZE);
    rows_size = 0;
    while (add_row(ROW_MESSAGE, 1, 5, payload, sizeof payload))
        payload[0]++;

    struct block_input input = input_of_rows();
    round_trip(&input, &block);
    expect_rows_of(&input, &block, 0);
    evlog_block_release(&block);
}
END_TEST

START_TEST(skipped_rows_give_the_state)
{
    struct block block = {0};
    const uint64_t loss[] = {LOSS_FULL, 3};

    rows_size = 0;
    add_row(ROW_BEGIN, 1, 10, NULL, 0);
    add_row(ROW_LOSS, 0, 0, loss, sizeof loss);
    add_row(ROW_BEGIN, 2, 10, NULL, 0);
    add_row(ROW_BEGIN, 3, 10, NULL, 0);
    add_row(ROW_BEGIN, 4, 10, NULL, 0);
    add_row(ROW_END, 3, 10, NULL, 0);
    add_row(ROW_END, 9, 10, NULL, 0);
    add_row(ROW_THREAD_NAME, 0, 0, "later", 5);
    add_row(ROW_END, 0, 10, NULL, 0);

    struct block_input input = input_of_rows();
    input.skip = rows_size - ROW_HEAD_SIZE;
    round_trip(&input, &block);
    ck_assert_uint_eq(block.row_count, 1);
    ck_assert_int_eq(block.row_times[0], 1070);
    ck_assert_uint_eq(block.open_count, 2);
    ck_assert_int_eq(block.open_phases[0].begin_ns, -1);
    ck_assert_int_eq(block.open_phases[1].begin_ns, 1020);
    ck_assert_mem_eq(block.names[block.open_phases[1].name].text.data, "n2", 2);
    ck_assert_mem_eq(block.thread_name.data, "later", 5);
    evlog_block_release(&block);
}
END_TEST

START_TEST(an_end_closes_the_phase_of_its_text_whatever_its_id)
{
    struct block block = {0};

    rows_size = 0;
    names[7].text = span_of("n2");
    add_row(ROW_BEGIN, 1, 10, NULL, 0);
    add_row(ROW_BEGIN, 2, 10, NULL, 0);
    add_row(ROW_END, 7, 10, NULL, 0);

    struct block_input input = input_of_rows();
    input.skip = rows_size;
    round_trip(&input, &block);
    ck_assert_uint_eq(block.open_count, 1);
    ck_assert_mem_eq(block.names[block.open_phases[0].name].text.data, "n1", 2);
    evlog_block_release(&block);
}
END_TEST

START_TEST(a_name_keeps_its_place_and_level)
{
    struct block block = {0};

    names[1] = (struct block_name){span_of("same"), span_of(""), span_of("a.c"), 900, 3};
    names[2] = (struct block_name){span_of("same"), span_of("u8 x"), span_of("a.c"), 7, 0};
    names[3] = (struct block_name){span_of(""), span_of(""), span_of(""), UINT32_MAX, 4};
    rows_size = 0;
    for (uint32_t id = 1; id <= 4; id++)
        add_row(ROW_END, id, 10, "x", 1);

    struct block_input input = input_of_rows();
    round_trip(&input, &block);
    expect_rows_of(&input, &block, 0);
    evlog_block_release(&block);
}
END_TEST

START_TEST(a_block_may_have_a_long_name_for_each_row)
{
    static char text[400];
    struct block block = {0};

    memset(text, 'n', sizeof text);
    rows_size = 0;
    for (uint32_t id = 1; add_row(ROW_BEGIN, id, 1, NULL, 0); id++)
        names[id] = (struct block_name){.text = {(const uint8_t *)text, sizeof text}, .line = id};

    struct block_input input = input_of_rows();
    round_trip(&input, &block);
    expect_rows_of(&input, &block, 0);
    ck_assert_uint_eq(block.name_count, BLOCK_MAX_ROWS + 1);
    evlog_block_release(&block);
}
END_TEST

START_TEST(malformed_rows_are_refused)
{
    const uint64_t heads[] = {0, row_head(row_tag(ROW_MESSAGE, 1), 9, 0),
                              row_head(row_tag(ROW_COUNTER, 1), 0, 0),
                              row_head(row_tag(ROW_BEGIN, NAME_COUNT), 8, 0)};
    struct block_encoder *encoder = evlog_encoder_new(1);
    struct block_output output;

    store64(rows, heads[_i]);
    rows_size = 16;

    struct block_input input = input_of_rows();
    ck_assert_int_eq(evlog_block_encode(encoder, &input, &output), -EBADMSG);
    evlog_encoder_free(encoder);
}
END_TEST

START_TEST(advances_of_unequal_sizes_are_refused)
{
    const uint64_t words[] = {row_head(row_tag(ROW_MESSAGE, 1), 0, 0),
                              row_head(row_tag(ROW_ADVANCE, 0), 8, 0),
                              1,
                              row_head(row_tag(ROW_ADVANCE, 0), 16, 0),
                              1,
                              0};
    struct block_encoder *encoder = evlog_encoder_new(1);
    struct block_output output;

    memcpy(rows, words, sizeof words);
    rows_size = sizeof words;

    struct block_input input = input_of_rows();
    ck_assert_int_eq(evlog_block_encode(encoder, &input, &output), -EBADMSG);
    evlog_encoder_free(encoder);
}
END_TEST

START_TEST(a_varint_has_at_most_64_bits)
{
    uint8_t bytes[] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01};
    struct cursor widest = cursor_over((struct span){bytes, sizeof bytes}), wider = widest;

    ck_assert_uint_eq(take_varint(&widest), UINT64_MAX);
    ck_assert(!widest.failed);
    bytes[9] = 0x03;
    take_varint(&wider);
    ck_assert(wider.failed);
}
END_TEST

void add_block_tests(TCase *tests)
{
    tcase_add_loop_test(tests, random_rows_come_back, 0, 200);
    tcase_add_test(tests, a_counter_and_twelve_random_bits_take_little_more_than_those_bits);
    tcase_add_loop_test(tests, a_marker_in_a_payload_is_broken_up, 0, 2);
    tcase_add_test(tests, skipped_rows_give_the_state);
    tcase_add_test(tests, an_end_closes_the_phase_of_its_text_whatever_its_id);
    tcase_add_test(tests, a_name_keeps_its_place_and_level);
    tcase_add_test(tests, a_block_may_have_a_long_name_for_each_row);
    tcase_add_loop_test(tests, malformed_rows_are_refused, 0, 4);
    tcase_add_test(tests, advances_of_unequal_sizes_are_refused);
    tcase_add_test(tests, a_varint_has_at_most_64_bits);
}
