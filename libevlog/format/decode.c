/* Decodes a block from untrusted bytes: its preamble, then its columns, then its times. */
#include "format/block.h"
#include "format/layout.h"
#include "format/times.h"

#include <errno.h>
#include <stdlib.h>

/* Neighbouring rows count in separate places, so that none waits for the one before. */
#define TALLIES 4

struct block_decoder {
    ZSTD_DCtx *zstd;
    uint8_t *unpacked;
    size_t capacity;

    struct row_clock clock;
    uint8_t forms[BLOCK_MAX_ROWS];
    uint16_t tallies[UINT16_MAX + 1][TALLIES]; /* by shape */
};

/* The arrays of a block, while they can still be written. */
struct arrays {
    int64_t *times;
    struct block_shape *shapes;
    struct block_name *names;
    struct block_phase *phases;
    uint32_t *sizes;
    uint16_t *row_shapes;
    uint8_t *preamble;
    uint8_t *payloads;
};

struct block_decoder *evlog_decoder_new(void)
{
    struct block_decoder *decoder = calloc(1, sizeof *decoder);

    if (decoder && !(decoder->zstd = ZSTD_createDCtx())) {
        free(decoder);
        return NULL;
    }
    return decoder;
}

void evlog_decoder_free(struct block_decoder *decoder)
{
    if (!decoder)
        return;
    ZSTD_freeDCtx(decoder->zstd);
    free(decoder->unpacked);
    free(decoder);
}

void evlog_block_release(struct block *block)
{
    free(block->memory);
    *block = (struct block){0};
}

static int unpack(struct block_decoder *decoder, const struct record *record, const uint8_t *body)
{
    size_t size = record->block.unpacked_size;

    if (evlog_checksum(0, body, record->body_size) != record->body_checksum || !size)
        return -EBADMSG;
    if (size > decoder->capacity) {
        free(decoder->unpacked);
        decoder->unpacked = malloc(size);
        decoder->capacity = decoder->unpacked ? size : 0;
        if (!decoder->unpacked)
            return -ENOMEM;
    }
    if (ZSTD_decompressDCtx(decoder->zstd, decoder->unpacked, size, body, record->body_size) !=
        size)
        return -EBADMSG;
    return 0;
}

static void *carve(uint8_t **memory, size_t size)
{
    *memory += size;
    return *memory - size;
}

static bool allocate(struct block *block, struct arrays *arrays, size_t preamble_size)
{
    size_t rows = block->row_count, payload_bytes = block->row_bytes - rows * ROW_HEAD_SIZE;
    size_t most_sizes = rows < payload_bytes / 8 ? rows : payload_bytes / 8;
    size_t size = rows * (sizeof *arrays->times + sizeof *arrays->row_shapes) +
                  block->shape_count * sizeof *arrays->shapes +
                  block->name_count * sizeof *arrays->names +
                  block->open_count * sizeof *arrays->phases + most_sizes * sizeof *arrays->sizes +
                  preamble_size + payload_bytes + 8;

    if (size > block->capacity) {
        free(block->memory);
        block->memory = malloc(size);
        block->capacity = block->memory ? size : 0;
        if (!block->memory)
            return false;
    }

    uint8_t *memory = block->memory;
    block->row_times = arrays->times = carve(&memory, rows * sizeof *arrays->times);
    block->shapes = arrays->shapes = carve(&memory, block->shape_count * sizeof *arrays->shapes);
    block->names = arrays->names = carve(&memory, block->name_count * sizeof *arrays->names);
    block->open_phases = arrays->phases =
        carve(&memory, block->open_count * sizeof *arrays->phases);
    arrays->sizes = carve(&memory, most_sizes * sizeof *arrays->sizes);
    block->row_shapes = arrays->row_shapes = carve(&memory, rows * sizeof *arrays->row_shapes);
    arrays->preamble = carve(&memory, preamble_size);
    arrays->payloads = memory;
    return true;
}

static int64_t take_figure(struct cursor *cursor, int64_t most)
{
    int64_t value = take_signed(cursor);

    return value >= -1 && value <= most ? value : (int64_t)cursor_fail(cursor);
}

static struct span take_text(struct cursor *cursor, size_t limit)
{
    struct span text = take_string(cursor, limit);

    if (text.size && memchr(text.data, 0, text.size))
        cursor_fail(cursor);
    return text;
}

static void take_clock(struct cursor *cursor, struct block_decoder *decoder, struct block *block)
{
    struct anchor anchor = {0};

    decoder->clock.tick = take_varint(cursor);
    decoder->clock.unit = take_varint(cursor);
    block->start_date_ns = take_signed(cursor);
    if (block->start_date_ns < 0 || block->start_date_ns > MAX_DATE_NS)
        block->start_date_ns = -1;
    decoder->clock.anchor_count = take_at_most(cursor, MAX_ANCHORS);
    for (size_t i = 0; i < decoder->clock.anchor_count; i++) {
        anchor.tick += take_varint(cursor);
        anchor.ns += (int64_t)take_at_most(cursor, (uint64_t)(MAX_TIME_NS - anchor.ns));
        decoder->clock.anchors[i] = anchor;
    }
    if (!evlog_anchors_sound(decoder->clock.anchors, decoder->clock.anchor_count))
        cursor_fail(cursor);
}

static void take_losses(struct cursor *cursor, struct block *block, const struct block_info *info)
{
    for (size_t left = take_at_most(cursor, LOSS_REASONS); left; left--) {
        struct loss_totals *totals = &block->losses[take_at_most(cursor, LOSS_REASONS - 1)];

        totals->reported = take_varint(cursor);
        totals->before = take_varint(cursor);
        totals->after = take_varint(cursor);
    }
    block->after_ns = (int64_t)take_at_most(cursor, (uint64_t)info->last_ns);
    if (block->after_ns < info->first_ns)
        block->after_ns = info->first_ns;
}

static void take_lists(struct cursor *cursor, struct block_decoder *decoder,
                       const struct block *block, const struct arrays *arrays, unsigned version)
{
    arrays->names[0] =
        (struct block_name){.text = span_of(""), .layout = span_of(""), .file = span_of("")};
    for (size_t i = 1; i < block->name_count; i++) {
        arrays->names[i] = arrays->names[0];
        arrays->names[i].text = take_text(cursor, MAX_NAME_SIZE);
        arrays->names[i].layout = take_text(cursor, MAX_LAYOUT_SIZE);
        if (version == 1)
            continue;
        arrays->names[i].file = take_text(cursor, MAX_SOURCE_FILE_SIZE);
        arrays->names[i].line = (uint32_t)take_at_most(cursor, UINT32_MAX);
        arrays->names[i].level = (uint8_t)take_at_most(cursor, MAX_LOG_LEVEL);
    }
    for (size_t i = 0; i < block->open_count; i++) {
        arrays->phases[i].name = (uint32_t)take_at_most(cursor, block->name_count - 1);
        arrays->phases[i].begin_ns = take_figure(cursor, MAX_TIME_NS);
    }
    for (size_t i = 0; i < block->shape_count; i++) {
        struct block_shape *shape = &arrays->shapes[i];

        *shape = (struct block_shape){.kind = (uint32_t)take_at_most(cursor, 255)};
        shape->name = (uint32_t)take_at_most(cursor, block->name_count - 1);
        decoder->forms[i] = (uint8_t)take_at_most(cursor, FORM_SIZED);
        shape->size = (uint32_t)take_at_most(cursor, ROW_MAX_PAYLOAD);
        shape->count = (uint32_t)take_at_most(cursor, block->row_count);
    }
}

static void take_whole_plane(struct cursor *cursor, uint8_t *plane, size_t count)
{
    int constant = evlog_plane_take(cursor, plane, count);

    if (constant >= 0)
        memset(plane, constant, count);
}

static void take_row_shapes(struct cursor *cursor, struct block_decoder *decoder,
                            uint16_t *restrict row_shapes, size_t count)
{
    const uint8_t *restrict low = decoder->clock.planes[0], *restrict high =
                                                                decoder->clock.planes[1];

    take_whole_plane(cursor, decoder->clock.planes[0], count);
    take_whole_plane(cursor, decoder->clock.planes[1], count);
    for (size_t i = 0; i < count; i++)
        row_shapes[i] = (uint16_t)(low[i] | high[i] << 8);
}

/* Reads planes that make up `count` items of `size` bytes, of which the first `used` are stored. */
static void take_items(struct cursor *cursor, uint8_t *items, size_t count, size_t size,
                       size_t used)
{
    uint8_t plane[BLOCK_MAX_ROWS / 2 + PLANE_SLACK];

    memset(items, 0, count * size);
    for (size_t at = 0; at < used && !cursor->failed; at++) {
        int constant = evlog_plane_take(cursor, plane, count);

        if (constant > 0)
            memset(plane, constant, count);
        if (constant == 0)
            continue;
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            items[i * size + at] = plane[i];
    }
}

/* Reads every shape's payloads. They must take up exactly the rows' bytes. */
static void take_payloads(struct cursor *cursor, const struct block_decoder *decoder,
                          const struct block *block, struct arrays *arrays)
{
    size_t room = block->row_bytes - (size_t)block->row_count * ROW_HEAD_SIZE;
    size_t rows_left = block->row_count;

    for (size_t index = 0; index < block->shape_count && !cursor->failed; index++) {
        struct block_shape *shape = &arrays->shapes[index];
        bool sized = decoder->forms[index] == FORM_SIZED;
        size_t least = row_least_size(shape->kind), bytes = (size_t)shape->size * shape->count;
        size_t padded = (row_length(shape->size) - ROW_HEAD_SIZE) * shape->count;

        if (shape->count > room / 8 || shape->count > rows_left ||
            (sized ? shape->size != 0 || !shape->count
                   : shape->size < least || !shape->size != !shape->count)) {
            cursor_fail(cursor);
            return;
        }
        if (sized) {
            take_items(cursor, (uint8_t *)arrays->sizes, shape->count, 4, SIZE_PLANES);
            shape->sizes = arrays->sizes;
            arrays->sizes += shape->count;
            for (size_t i = 0; i < shape->count; i++) {
                uint32_t size = shape->sizes[i];

                if (!size || size < least || size > ROW_MAX_PAYLOAD)
                    cursor_fail(cursor);
                bytes += size;
                padded += row_length(size) - ROW_HEAD_SIZE;
            }
        }
        if (padded > room) {
            cursor_fail(cursor);
            return;
        }
        if (decoder->forms[index] == FORM_PLANES) {
            take_items(cursor, arrays->payloads, shape->count, shape->size, shape->size);
        } else {
            struct span whole = take_bytes(cursor, bytes);

            put_bytes(arrays->payloads, whole.data, whole.size);
        }
        shape->payloads = arrays->payloads;
        arrays->payloads += bytes;
        room -= padded;
        rows_left -= shape->count;
    }
    store64(arrays->payloads, 0);
    if (room)
        cursor_fail(cursor);
}

/* Checks the rows' shapes against the shapes' counts, and counts those that list none. */
static bool count_rows(struct block_decoder *decoder, const struct block *block,
                       const struct arrays *arrays)
{
    const uint16_t *row_shapes = arrays->row_shapes;
    const size_t count = block->row_count, shape_count = block->shape_count;
    uint16_t(*tallies)[TALLIES] = decoder->tallies;
    size_t i = 0;

    /* An index out of range is counted too, where it is missed from the total below. */
    memset(tallies, 0, shape_count * sizeof *tallies);
    for (; i + TALLIES <= count; i += TALLIES)
#pragma GCC unroll 4
        for (size_t n = 0; n < TALLIES; n++)
            tallies[row_shapes[i + n]][n]++;
    for (; i < count; i++)
        tallies[row_shapes[i]][0]++;

    size_t total = 0;
    for (i = 0; i < shape_count; i++) {
        struct block_shape *shape = &arrays->shapes[i];
        uint32_t found = 0;

        for (size_t n = 0; n < TALLIES; n++)
            found += tallies[i][n];
        if ((shape->count && shape->count != found) || (shape->kind == ROW_ADVANCE && shape->sizes))
            return false;
        total += shape->count = found;
    }
    return total == count;
}

static int decode(struct block_decoder *decoder, const struct record *record, const uint8_t *body,
                  struct block *block, bool with_rows)
{
    const struct block_info *info = &record->block;
    struct arrays arrays;
    int error = unpack(decoder, record, body);

    *block = (struct block){.memory = block->memory, .capacity = block->capacity};
    if (error)
        return error;

    struct cursor columns = cursor_over((struct span){decoder->unpacked, info->unpacked_size});
    struct cursor preamble = cursor_over(take_bytes(&columns, take_fixed(&columns, 4)));
    block->row_count = (uint32_t)take_at_most(&preamble, BLOCK_MAX_ROWS);
    block->row_bytes = (uint32_t)take_at_most(&preamble, BLOCK_MAX_ROW_BYTES);
    block->name_count = 1 + (uint32_t)take_at_most(&preamble, TABLE_MAX_NAMES);
    block->open_count = (uint32_t)take_at_most(&preamble, MAX_DEPTH);
    block->shape_count = (uint32_t)take_at_most(&preamble, block->row_count);
    if (preamble.failed || block->row_bytes < block->row_count * ROW_HEAD_SIZE ||
        block->row_bytes > info->end - info->start)
        return -EBADMSG;

    /* The block's spans point into its own copy of the rest of the preamble. */
    struct span rest = take_bytes(&preamble, cursor_left(&preamble));
    if (!allocate(block, &arrays, rest.size))
        return -ENOMEM;
    put_bytes(arrays.preamble, rest.data, rest.size);
    preamble = cursor_over((struct span){arrays.preamble, rest.size});
    block->thread_name = take_text(&preamble, MAX_THREAD_NAME_SIZE);
    block->seen_cpu_ns = take_figure(&preamble, MAX_TIME_NS);
    take_clock(&preamble, decoder, block);
    take_losses(&preamble, block, info);
    take_lists(&preamble, decoder, block, &arrays, info->version);
    if (preamble.failed)
        return -EBADMSG;
    if (!with_rows)
        return 0;

    if (block->row_count) {
        take_row_shapes(&columns, decoder, arrays.row_shapes, block->row_count);
        for (size_t i = 0; i < DELTA_PLANES; i++)
            take_whole_plane(&columns, decoder->clock.planes[i], block->row_count);
    }
    take_payloads(&columns, decoder, block, &arrays);
    if (columns.failed || !count_rows(decoder, block, &arrays))
        return -EBADMSG;
    evlog_times_place(&decoder->clock, block, arrays.times, info);
    return 0;
}

int evlog_block_decode(struct block_decoder *decoder, const struct record *record,
                       const uint8_t *body, struct block *block)
{
    return decode(decoder, record, body, block, true);
}

int evlog_block_decode_names(struct block_decoder *decoder, const struct record *record,
                             const uint8_t *body, struct block *block)
{
    return decode(decoder, record, body, block, false);
}
