/* Rows come back from a block as they went in. */
#include "suites.h"

#include "format/block.h"
#include "format/plane.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static const struct anchor identity[] = {{0, 0}, {(uint64_t)1 << 40, (int64_t)1 << 40}};

static uint8_t rows[BLOCK_MAX_ROW_BYTES];
static size_t rows_size;
static char names[1024][8];
static uint64_t seed;

static uint64_t below(uint64_t limit)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (seed >> 24) % limit;
}

static bool find_name(void *context, uint32_t id, struct block_name *name)
{
    (void)context;
    if (id >= 1024)
        return false;
    snprintf(names[id], sizeof names[id], "n%u", id);
    *name = (struct block_name){.text = span_of(names[id])};
    return true;
}

static bool add_row(enum row_kind kind, uint32_t name, uint64_t delta, const void *payload,
                    size_t size)
{
    if (rows_size + row_length(size) > sizeof rows)
        return false;
    store64(rows + rows_size, row_head(row_tag(kind, name), size, delta));
    put_bytes(rows + rows_size + ROW_HEAD_SIZE, payload, size);
    rows_size += row_length(size);
    return true;
}

static struct block_input input_of_rows(void)
{
    return (struct block_input){.info = {.end = rows_size},
                                .tick = 1000,
                                .rows = {rows, rows_size},
                                .anchors = identity,
                                .anchor_count = 2,
                                .find_name = find_name};
}

/* Returns the size of the record. */
static size_t round_trip(const struct block_input *input, struct block *block)
{
    struct block_encoder *encoder = evlog_encoder_new(1);
    struct block_decoder *decoder = evlog_decoder_new();
    struct block_output output;
    struct record record;

    ck_assert_int_eq(evlog_block_encode(encoder, input, &output), 0);
    ck_assert_int_eq(evlog_record_parse(&record, output.record), 0);
    ck_assert_uint_eq(record.header_size + record.body_size, output.record.size);

    struct span body = {output.record.data + record.header_size, record.body_size};
    ck_assert_ptr_null(evlog_marker_find(body));
    ck_assert_int_eq(evlog_block_decode(decoder, &record, body.data, block), 0);
    evlog_encoder_free(encoder);
    evlog_decoder_free(decoder);
    return output.record.size;
}

/* Plain ifs, since each ck_assert costs a system call. */
static void expect_same_rows(const struct block *block, int64_t tolerance)
{
    static size_t nths[BLOCK_MAX_ROWS], offsets[BLOCK_MAX_ROWS];
    int64_t tick = 1000;
    size_t row = 0;

    memset(nths, 0, sizeof nths);
    memset(offsets, 0, sizeof offsets);
    for (size_t at = 0; at < rows_size && row < block->row_count; row++) {
        uint64_t head = load64(rows + at);
        size_t index = block->row_shapes[row];
        const struct block_shape *shape = &block->shapes[index];
        struct span name = block->names[shape->name].text;
        size_t size = shape->sizes ? shape->sizes[nths[index]++] : shape->size;

        tick += head_delta(head);
        tick += head_kind(head) == ROW_ADVANCE ? (int64_t)load64(rows + at + 8) : 0;
        if (shape->kind != head_kind(head) || size != head_size(head) ||
            name.size != strlen(names[head_name(head)]) ||
            memcmp(name.data, names[head_name(head)], name.size) != 0 ||
            ((row || shape->kind != ROW_ADVANCE) &&
             memcmp(shape->payloads + offsets[index], rows + at + 8, size) != 0) ||
            block->row_times[row] > tick || block->row_times[row] < tick - tolerance)
            ck_abort_msg("row %zu differs", row);
        offsets[index] += size;
        at += row_length(size);
    }
    ck_assert_uint_eq(row, block->row_count);
    ck_assert_uint_eq(block->row_bytes, rows_size);
}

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
    expect_same_rows(&block, input.grain - 1);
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
    expect_same_rows(&block, 0);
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
    expect_same_rows(&block, 0);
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

START_TEST(malformed_rows_are_refused)
{
    const uint64_t heads[] = {0, row_head(row_tag(ROW_MESSAGE, 1), 9, 0),
                              row_head(row_tag(ROW_COUNTER, 1), 0, 0),
                              row_head(row_tag(ROW_BEGIN, 2000), 8, 0)};
    struct block_encoder *encoder = evlog_encoder_new(1);
    struct block_output output;

    store64(rows, heads[_i]);
    rows_size = 16;

    struct block_input input = input_of_rows();
    ck_assert_int_eq(evlog_block_encode(encoder, &input, &output), -EBADMSG);
    evlog_encoder_free(encoder);
}
END_TEST

START_TEST(vector_code_agrees_with_portable_code)
{
    static uint8_t values[8 * (1000 + PLANE_SLACK)], plane[1000 + PLANE_SLACK], expected[1000];

    for (size_t i = 0; i < sizeof values; i++)
        values[i] = (uint8_t)below(256);
    for (size_t size = 2; size <= 8; size *= 2) {
        for (size_t index = 0; index < size; index++) {
            evlog_plane_split(plane, values, 1000, size, index);
            evlog_plane_split_portable(expected, values, 1000, size, index);
            ck_assert_mem_eq(plane, expected, 1000);
        }
    }
    ck_assert_uint_eq(evlog_checksum(5, values, 1003), evlog_checksum_portable(5, values, 1003));
    ck_assert_uint_eq(evlog_checksum_portable(0, "123456789", 9), 0xe3069283);
}
END_TEST

void add_block_tests(TCase *tests)
{
    tcase_add_loop_test(tests, random_rows_come_back, 0, 200);
    tcase_add_test(tests, a_counter_and_twelve_random_bits_take_little_more_than_those_bits);
    tcase_add_loop_test(tests, a_marker_in_a_payload_is_broken_up, 0, 2);
    tcase_add_test(tests, skipped_rows_give_the_state);
    tcase_add_loop_test(tests, malformed_rows_are_refused, 0, 4);
    tcase_add_test(tests, vector_code_agrees_with_portable_code);
}
