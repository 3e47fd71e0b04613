#include "rows.h"

#include <check.h>
#include <stdio.h>

static const struct anchor identity[] = {{0, 0}, {(uint64_t)1 << 40, (int64_t)1 << 40}};

uint8_t rows[BLOCK_MAX_ROW_BYTES];
size_t rows_size;
struct block_name names[NAME_COUNT];
uint64_t seed;

uint64_t below(uint64_t limit)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (seed >> 24) % limit;
}

void reset_rows(void)
{
    rows_size = seed = 0;
    memset(names, 0, sizeof names);
}

static bool find_name(void *context, uint32_t id, struct block_name *name)
{
    static char texts[NAME_COUNT][12];

    (void)context;
    if (id >= NAME_COUNT)
        return false;
    if (id && !names[id].text.data) {
        snprintf(texts[id], sizeof texts[id], "n%u", id);
        names[id].text = span_of(texts[id]);
    }
    *name = names[id];
    return true;
}

bool add_row(enum row_kind kind, uint32_t name, uint64_t delta, const void *payload, size_t size)
{
    if (rows_size + row_length(size) > sizeof rows)
        return false;
    store64(rows + rows_size, row_head(row_tag(kind, name), size, delta));
    /* The padding of a row may hold anything. */
    memset(rows + rows_size + ROW_HEAD_SIZE, (int)rows_size / 8, row_length(size) - ROW_HEAD_SIZE);
    put_bytes(rows + rows_size + ROW_HEAD_SIZE, payload, size);
    rows_size += row_length(size);
    return true;
}

struct block_input input_of_rows(void)
{
    return (struct block_input){.info = {.end = rows_size},
                                .tick = 1000,
                                .rows = {rows, rows_size},
                                .anchors = identity,
                                .anchor_count = 2,
                                .find_name = find_name};
}

size_t round_trip(const struct block_input *input, struct block *block)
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

static bool is_name(const struct block_name *name, uint32_t id)
{
    return span_equal(name->text, names[id].text) && span_equal(name->layout, names[id].layout) &&
           span_equal(name->file, names[id].file) && name->line == names[id].line &&
           name->level == names[id].level;
}

/* Plain ifs, since each ck_assert costs a system call. */
void expect_rows_of(const struct block_input *input, const struct block *block, int64_t tolerance)
{
    static size_t nths[BLOCK_MAX_ROWS], offsets[BLOCK_MAX_ROWS];
    int64_t tick = (int64_t)input->tick;
    size_t row = 0;

    memset(nths, 0, block->shape_count * sizeof *nths);
    memset(offsets, 0, block->shape_count * sizeof *offsets);
    for (size_t at = 0; at < input->rows.size && row < block->row_count; row++) {
        const uint8_t *payload = input->rows.data + at + ROW_HEAD_SIZE;
        uint64_t head = load64(payload - ROW_HEAD_SIZE);
        size_t index = block->row_shapes[row];
        const struct block_shape *shape = &block->shapes[index];
        size_t size = shape->sizes ? shape->sizes[nths[index]++] : shape->size;
        /* The gap before a block's first row moves into its base tick. */
        bool keeps_payload = row || head_kind(head) != ROW_ADVANCE;

        tick += head_delta(head);
        tick += head_kind(head) == ROW_ADVANCE ? (int64_t)load64(payload) : 0;
        if (shape->kind != head_kind(head) || size != head_size(head) ||
            !is_name(&block->names[shape->name], head_name(head)) ||
            (keeps_payload && memcmp(shape->payloads + offsets[index], payload, size) != 0) ||
            block->row_times[row] > tick || block->row_times[row] < tick - tolerance)
            ck_abort_msg("row %zu differs", row);
        offsets[index] += size;
        at += row_length(size);
    }
    ck_assert_uint_eq(row, block->row_count);
    ck_assert_uint_eq(block->row_bytes, input->rows.size);
}
