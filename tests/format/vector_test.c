/* Vector code takes rows and bytes in groups, and gives what the portable code gives one by one. */
#include "rows.h"
#include "suites.h"

#include "base/checksum.h"
#include "base/cpu.h"
#include "format/plane.h"

#include <errno.h>

static void allow_vector_code(bool allowed)
{
#ifdef VECTOR_CODE
    evlog_vector_support = allowed ? 0 : -1;
#endif
    (void)allowed;
}

/* Returns the size of the record, or a negative errno. */
static long encode_into(uint8_t *copy, const struct block_input *input)
{
    struct block_encoder *encoder = evlog_encoder_new(1);
    struct block_output output;
    long result = evlog_block_encode(encoder, input, &output);

    if (!result)
        result = put_bytes(copy, output.record.data, output.record.size) - copy;
    evlog_encoder_free(encoder);
    return result;
}

/* A loop of empty phases, a run of one message or a mixture, of a length that fits no group. */
static void add_stretch(uint64_t spread, uint64_t longest)
{
    const uint64_t habit = below(3), period = 1 + below(20), size = 1 + below(40);
    const uint64_t outliers = 2 + below(400), bits = below(6);
    uint64_t payload[5] = {0};

    for (uint64_t i = 0, length = 1 + below(longest); i < length; i++) {
        uint64_t delta = below(outliers) ? below(spread) : ROW_MAX_DELTA - below(2);

        payload[0] = 200 + (below(outliers) ? below((uint64_t)1 << bits) : below(256));
        if (habit == 0)
            add_row(i % 2 ? ROW_END : ROW_BEGIN, (uint32_t)(1 + i / 2 % period), delta, NULL, 0);
        else if (habit == 1)
            add_row(ROW_MESSAGE, (uint32_t)period, delta, payload, size);
        else
            add_row(ROW_MESSAGE, (uint32_t)(1 + below(period)), delta, payload, below(size));
    }
}

/* Lines that differ from one of a few others in a byte or in their size, or not at all. */
static void add_lines(uint64_t longest)
{
    uint8_t lines[4][600];

    for (size_t i = 0; i < sizeof lines; i++)
        lines[i % 4][i / 4] = (uint8_t)('a' + below(26));

    const uint64_t kinds = 1 + below(4), size = 1 + below(600), changes = below(3);
    for (uint64_t left = 1 + below(longest); left; left--) {
        uint8_t *line = lines[below(kinds)];

        if (changes && below(2))
            line[below(size)] = (uint8_t)('a' + below(26));
        add_row(ROW_MESSAGE, (uint32_t)(30 + size), 9, line, size - (changes == 2) * below(size));
    }
}

START_TEST(a_record_is_the_same_without_vector_code)
{
    static uint8_t wide[2 * BLOCK_MAX_ROW_BYTES], portable[sizeof wide];
    struct block block = {0};

    seed = (uint64_t)_i * 7919;

    const uint64_t spread = (uint64_t)1 << below(12), longest = (uint64_t)8 << below(10);
    for (uint64_t left = 1 + below(30); left; left--) {
        if (below(4))
            add_stretch(spread, longest);
        else
            add_lines(longest / 8);
    }

    struct block_input input = input_of_rows();
    input.grain = (uint16_t)(1 + (_i % 4 ? below(_i % 4 == 1 ? UINT16_MAX : 40) : 0));
    allow_vector_code(false);
    long size = encode_into(portable, &input);
    allow_vector_code(true);
    ck_assert_int_gt(size, 0);
    ck_assert_int_eq(encode_into(wide, &input), size);
    ck_assert(!memcmp(wide, portable, (size_t)size));

    round_trip(&input, &block);
    expect_rows_of(&input, &block, input.grain - 1);
    evlog_block_release(&block);
}
END_TEST

/* An unused place among the recent groups holds zeros, or a one and then zeros. */
START_TEST(wiped_rows_are_refused_wherever_they_begin)
{
    static uint8_t record[4096];
    const size_t size = _i % 2 ? 8 : 0;

    for (size_t sound = 0; sound < 40; sound++) {
        rows_size = 0;
        for (size_t i = 0; i < sound; i++)
            add_row(ROW_MESSAGE, 1, 3, &seed, size);
        memset(rows + rows_size, 0, 256);
        rows[rows_size] = _i / 2 ? ROW_MESSAGE : 0;
        rows_size += 256;

        struct block_input input = input_of_rows();
        ck_assert_int_eq(encode_into(record, &input), -EBADMSG);
    }
}
END_TEST

START_TEST(planes_are_split_alike)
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
}
END_TEST

START_TEST(checksums_agree_at_every_size)
{
    static uint8_t bytes[5000];

    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)below(256);
    for (size_t size = 0; size < sizeof bytes - 8; size++)
        if (evlog_checksum((uint32_t)size, bytes + size % 7, size) !=
            evlog_checksum_portable((uint32_t)size, bytes + size % 7, size))
            ck_abort_msg("the checksums of %zu bytes differ", size);
    ck_assert_uint_eq(evlog_checksum_portable(0, "123456789", 9), 0xe3069283);
}
END_TEST

/* The other bytes are those of the marker too, so that there are many near misses. */
START_TEST(the_first_marker_is_found_at_every_place)
{
    uint8_t bytes[400];

    for (size_t place = 0; place < 300; place++) {
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)(_i ? RECORD_MARKER[below(RECORD_MARKER_SIZE)] : 0);
        put_bytes(bytes + place, RECORD_MARKER, RECORD_MARKER_SIZE);
        put_bytes(bytes + place + 20, RECORD_MARKER, RECORD_MARKER_SIZE);
        if (evlog_marker_find((struct span){bytes, sizeof bytes}) != bytes + place ||
            evlog_marker_find((struct span){bytes, place + RECORD_MARKER_SIZE}) != bytes + place ||
            evlog_marker_find((struct span){bytes, place + RECORD_MARKER_SIZE - 1}))
            ck_abort_msg("the marker at %zu is not found there", place);
    }
}
END_TEST

void add_vector_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_record_is_the_same_without_vector_code, 0, 120);
    tcase_add_loop_test(tests, wiped_rows_are_refused_wherever_they_begin, 0, 4);
    tcase_add_loop_test(tests, the_first_marker_is_found_at_every_place, 0, 2);
    tcase_add_test(tests, planes_are_split_alike);
    tcase_add_test(tests, checksums_agree_at_every_size);
}
