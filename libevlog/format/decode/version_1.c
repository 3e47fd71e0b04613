/* Reads the bodies of version 1, which have one block, and no columns for the fields of payloads.
 */
#include "format/decode/decoder.h"

#define SIZE_PLANES 3
#define MOST_LAYOUT_SIZE 4096

/* The forms of version 1. */
enum {
    STORED_WHOLE,     /* of one size, one after another */
    STORED_AS_PLANES, /* of one size, as a plane for each byte */
    STORED_SIZED      /* a column of sizes, then one after another */
};

static struct span take_text(struct cursor *cursor, size_t limit)
{
    struct span text = take_string(cursor, limit);

    if (text.size && memchr(text.data, 0, text.size))
        cursor_fail(cursor);
    return text;
}

void evlog_preamble_take_version_1(struct cursor *cursor, struct block_decoder *decoder,
                                   struct block *block, const struct arrays *arrays)
{
    struct decoded_member *member = decoder->members;

    *member =
        (struct decoded_member){.row_count = block->row_count, .open_count = block->open_count};
    member->thread_name = take_text(cursor, MAX_THREAD_NAME_SIZE);
    member->seen_cpu_ns = evlog_figure_take(cursor);
    member->tick = take_varint(cursor);
    evlog_anchors_take(cursor, decoder, block);
    evlog_losses_take(cursor, member);
    member->after_ns = (int64_t)take_at_most(cursor, MAX_TIME_NS);
    for (size_t i = 1; i < block->name_count; i++) {
        arrays->names[i] = arrays->names[0];
        arrays->names[i].text = take_text(cursor, MAX_NAME_SIZE);
        arrays->names[i].layout = take_text(cursor, MOST_LAYOUT_SIZE);
    }
    evlog_open_phases_take(cursor, block, arrays);
    for (size_t i = 0; i < block->shape_count; i++) {
        struct block_shape *shape = &arrays->shapes[i];

        *shape = (struct block_shape){.kind = (uint32_t)take_at_most(cursor, 255)};
        shape->name = (uint32_t)take_at_most(cursor, block->name_count - 1);
        decoder->forms[i] = (uint8_t)take_at_most(cursor, STORED_SIZED);
        shape->size = (uint32_t)take_at_most(cursor, ROW_MAX_PAYLOAD);
        shape->count = (uint32_t)take_at_most(cursor, block->row_count);
    }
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
        bool sized = decoder->forms[index] == STORED_SIZED;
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
        if (decoder->forms[index] == STORED_AS_PLANES) {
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

bool evlog_columns_take_version_1(struct cursor *cursor, struct block_decoder *decoder,
                                  const struct block *block, struct arrays *arrays)
{
    if (!evlog_row_planes_take(cursor, decoder, block, arrays))
        return false;
    take_payloads(cursor, decoder, block, arrays);
    for (size_t i = 0; i < block->shape_count; i++) {
        struct block_shape *shape = &arrays->shapes[i];

        /* A shape whose rows have no payloads gives no count. */
        if ((shape->count && shape->count != decoder->counts[i]) ||
            (shape->kind == ROW_ADVANCE && shape->sizes))
            return false;
        shape->count = decoder->counts[i];
    }
    return !cursor->failed;
}
