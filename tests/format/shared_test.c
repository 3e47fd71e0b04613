/* Blocks that share a record read just as they would alone. */
#include "rows.h"
#include "suites.h"

#include <errno.h>

#define MOST_INPUTS (RECORD_MAX_BLOCKS + 10)

static struct block_input inputs[MOST_INPUTS];
static struct block_output outputs[MOST_INPUTS];

/* Makes an input of the rows from `start` on. */
static struct block_input *add_input(size_t index, size_t start)
{
    struct block_input *input = &inputs[index];

    *input = input_of_rows();
    input->rows = (struct span){rows + start, rows_size - start};
    input->info = (struct block_info){
        .pid = 9, .tid = 100 + (uint32_t)index, .stream = 1 + index, .end = input->rows.size};
    return input;
}

static void add_random_input(size_t index)
{
    static const char *const thread_names[] = {"", "main", "worker"};
    static uint64_t open_phases[MOST_INPUTS][4];
    size_t start = rows_size;

    for (uint64_t left = below(4) ? below(20) : 0; left; left--) {
        uint64_t words[] = {below(1 << 30), below(100), below(9)};
        uint32_t name = 1 + (uint32_t)below(6);

        if (below(5) == 0)
            add_row(ROW_ADVANCE, 0, below(99), words, 8);
        else if (below(40) == 0)
            add_row(ROW_LOSS, 0, 0, (uint64_t[]){LOSS_FULL, words[1]}, 16);
        else
            add_row(name % 2 ? ROW_BEGIN : ROW_FREE, name, below(9999), words,
                    name % 2 ? below(20) : 8);
    }

    struct block_input *input = add_input(index, start);
    input->tick = below((uint64_t)1 << 36);
    input->info.start = 8 * below(below(2) ? 100 : (uint64_t)1 << 39);
    input->info.end += input->info.start;
    input->info.flags = below(5) ? 0 : BLOCK_LAST;
    input->info.stream = below(3) ? input->info.stream : below(1 << 20);
    input->thread_name = span_of(thread_names[below(3)]);
    input->seen_tick = below(2) ? 0 : below((uint64_t)1 << 37);
    input->seen_cpu_ns = (int64_t)below(1000) - 1;
    input->run_delay_ns = (int64_t)below(3);
    input->losses[LOSS_TOO_LARGE].after = below(8) ? 0 : 5;
    input->after_tick = below((uint64_t)1 << 37);
    for (size_t i = 0; i < 4; i++)
        open_phases[index][i] = i % 2 ? 1 + below(9) : below(1000);
    input->open_phases =
        (struct span){(const uint8_t *)open_phases[index], OPEN_PHASE_SIZE * below(3)};
}

static bool have_one_header(const struct block_info *a, const struct block_info *b)
{
    return a->pid == b->pid && a->tid == b->tid && a->stream == b->stream && a->start == b->start &&
           a->end == b->end && a->first_ns == b->first_ns && a->last_ns == b->last_ns &&
           a->flags == b->flags;
}

static bool have_one_state(const struct block *a, const struct block *b)
{
    for (size_t i = 0; i < a->open_count && i < b->open_count; i++)
        if (a->open_phases[i].begin_ns != b->open_phases[i].begin_ns ||
            !span_equal(a->names[a->open_phases[i].name].text,
                        b->names[b->open_phases[i].name].text))
            return false;
    return a->open_count == b->open_count && a->name_count == b->name_count &&
           a->shape_count == b->shape_count && span_equal(a->thread_name, b->thread_name) &&
           a->after_ns == b->after_ns && a->seen_cpu_ns == b->seen_cpu_ns &&
           a->run_delay_ns == b->run_delay_ns && !memcmp(a->losses, b->losses, sizeof a->losses);
}

START_TEST(each_block_reads_as_it_would_alone)
{
    struct block_encoder *encoder = evlog_encoder_new(1), *single = evlog_encoder_new(1);
    struct block_decoder *decoder = evlog_decoder_new(), *other = evlog_decoder_new();
    struct block_info infos[RECORD_MAX_BLOCKS] = {{0}};
    struct block block = {0}, alone = {0};
    struct block_walk walk = {0};
    struct record record, own;

    seed = (uint64_t)_i * 31;
    names[1].file = names[3].file = span_of("one.c");
    names[2].file = span_of("two.c");

    size_t count = _i ? 2 + below(40) : RECORD_MAX_BLOCKS;
    for (size_t i = 0; i < count; i++)
        add_random_input(i);
    ck_assert_int_eq(evlog_block_encode_shared(encoder, inputs, count, outputs), count);
    ck_assert_int_eq(evlog_record_parse(&record, outputs->record), 0);
    while (evlog_record_next_block(&record, &walk))
        infos[walk.taken - 1] = walk.info;
    ck_assert_uint_eq(walk.taken, count);

    /* In any order, and with other records in between. */
    for (size_t n = 0; n < 2 * count; n++) {
        size_t i = n < count ? n : below(count);
        struct block_output output;

        record.block = infos[i];
        if (evlog_block_encode(single, &inputs[i], &output) ||
            evlog_record_parse(&own, output.record) ||
            evlog_block_decode(below(4) ? other : decoder, &own,
                               output.record.data + own.header_size, &alone) ||
            evlog_block_decode(decoder, &record, outputs->record.data + record.header_size,
                               &block) ||
            !have_one_header(&infos[i], &own.block) ||
            !have_one_header(&outputs[i].info, &own.block) || !have_one_state(&block, &alone) ||
            outputs[i].events != output.events ||
            memcmp(outputs[i].loss_totals, output.loss_totals, sizeof output.loss_totals) != 0)
            ck_abort_msg("block %zu differs", i);
        expect_rows_of(&inputs[i], &block, 0);
    }
    evlog_block_release(&block);
    evlog_block_release(&alone);
    evlog_decoder_free(decoder);
    evlog_decoder_free(other);
    evlog_encoder_free(encoder);
    evlog_encoder_free(single);
}
END_TEST

START_TEST(a_record_takes_only_what_fits_it)
{
    struct block_encoder *encoder = evlog_encoder_new(1);

    add_row(ROW_BEGIN, 1, 5, NULL, 0);
    for (size_t i = 0; i < MOST_INPUTS; i++)
        add_input(i, 0);
    ck_assert_int_eq(evlog_block_encode_shared(encoder, inputs, MOST_INPUTS, outputs),
                     RECORD_MAX_BLOCKS);
    inputs[7].info.pid++;
    ck_assert_int_eq(evlog_block_encode_shared(encoder, inputs, MOST_INPUTS, outputs), 7);

    /* Three of these have more open phases than one record may. */
    while (rows_size < MAX_DEPTH / 2 * ROW_HEAD_SIZE)
        add_row(ROW_BEGIN, 1, 5, NULL, 0);
    for (size_t i = 0; i < 5; i++)
        add_input(i, 0)->skip = rows_size;
    ck_assert_int_eq(evlog_block_encode_shared(encoder, inputs, 5, outputs), 2);

    while (rows_size < BLOCK_MAX_ROW_BYTES / 4)
        add_row(ROW_END, 0, 5, NULL, 0);
    for (size_t i = 0; i < 5; i++)
        add_input(i, 0);
    ck_assert_int_eq(evlog_block_encode_shared(encoder, inputs, 5, outputs), 4);
    evlog_encoder_free(encoder);
}
END_TEST

START_TEST(a_malformed_input_fails_alone)
{
    struct block_encoder *encoder = evlog_encoder_new(1);
    size_t written = 0, failed = 0;

    for (size_t i = 0; i < 6; i++) {
        size_t start = rows_size;

        add_row(i == 2 ? ROW_COUNTER : ROW_BEGIN, i == 4 ? NAME_COUNT : 1, 5, NULL, 0);
        add_input(i, start);
    }
    for (size_t i = 0; i < 6;) {
        int taken = evlog_block_encode_shared(encoder, inputs + i, 6 - i, outputs);

        ck_assert_int_eq(taken < 0 ? taken : 0, i == 2 || i == 4 ? -EBADMSG : 0);
        failed += taken < 0;
        written += taken < 0 ? 0 : (size_t)taken;
        i = written + failed;
    }
    ck_assert_uint_eq(written, 4);
    evlog_encoder_free(encoder);
}
END_TEST

START_TEST(damage_shows_even_after_a_sound_copy_was_read)
{
    static uint8_t copy[4096];
    struct block_encoder *encoder = evlog_encoder_new(1);
    struct block_decoder *decoder = evlog_decoder_new();
    struct block_walk walk = {0};
    struct block block = {0};
    struct record record;

    for (size_t i = 0; i < 3; i++)
        add_random_input(i);
    ck_assert_int_eq(evlog_block_encode_shared(encoder, inputs, 3, outputs), 3);
    ck_assert_int_eq(evlog_record_parse(&record, outputs->record), 0);
    ck_assert(evlog_record_next_block(&record, &walk));
    record.block = walk.info;
    memcpy(copy, outputs->record.data + record.header_size, record.body_size);
    ck_assert_int_eq(evlog_block_decode(decoder, &record, copy, &block), 0);
    record.block.member = 3;
    ck_assert_int_eq(evlog_block_decode(decoder, &record, copy, &block), -EBADMSG);
    record.block.member = 0;
    copy[record.body_size / 2] ^= 1;
    ck_assert_int_eq(evlog_block_decode(decoder, &record, copy, &block), -EBADMSG);
    evlog_block_release(&block);
    evlog_decoder_free(decoder);
    evlog_encoder_free(encoder);
}
END_TEST

void add_shared_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_block_reads_as_it_would_alone, 0, 30);
    tcase_add_test(tests, a_record_takes_only_what_fits_it);
    tcase_add_test(tests, a_malformed_input_fails_alone);
    tcase_add_test(tests, damage_shows_even_after_a_sound_copy_was_read);
}
