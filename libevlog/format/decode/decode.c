/* Decodes a block: unpacks its record's body, reads its preamble and its columns, and times it. */
#include "format/decode/decoder.h"

#include "base/pages.h"

#include <errno.h>
#include <stdlib.h>

/* A buffer that a block of very many names has made larger than this is given back after it. */
#define MAX_KEPT_UNPACKED (4 << 20)

/* Most of a decoder is room for the worst case. As pages, it takes memory only where it is used. */
struct block_decoder *evlog_decoder_new(void)
{
    struct block_decoder *decoder = evlog_pages_new(sizeof *decoder);

    if (!decoder || !(decoder->zstd = ZSTD_createDCtx())) {
        evlog_pages_free(decoder, sizeof *decoder);
        return NULL;
    }
    evlog_values_prepare(&decoder->values);
    return decoder;
}

void evlog_decoder_free(struct block_decoder *decoder)
{
    if (!decoder)
        return;
    ZSTD_freeDCtx(decoder->zstd);
    evlog_block_release(&decoder->shared.all);
    free(decoder->shared.body);
    free(decoder->unpacked);
    evlog_pages_free(decoder, sizeof *decoder);
}

void evlog_block_release(struct block *block)
{
    free(block->memory);
    *block = (struct block){0};
}

/* What the memory held is lost if it has to grow. */
static bool make_room(uint8_t **memory, size_t *capacity, size_t size)
{
    if (size > *capacity) {
        free(*memory);
        *memory = malloc(size + size / 4);
        *capacity = *memory ? size + size / 4 : 0;
    }
    return *memory != NULL;
}

/* Returns how many bytes it unpacked, which may stop after the preamble's frame, or an error. */
static long unpack(struct block_decoder *decoder, const struct record *record, const uint8_t *body,
                   bool with_rows)
{
    struct cursor frames = cursor_over((struct span){body, record->body_size});
    size_t size = record->block.unpacked_size, done = 0;

    if (evlog_checksum(0, body, record->body_size) != record->body_checksum || !size)
        return -EBADMSG;
    if (!make_room(&decoder->unpacked, &decoder->capacity, size + UNPACKED_ROOM))
        return -ENOMEM;
    while (cursor_left(&frames)) {
        size_t left = cursor_left(&frames);
        struct span some =
            take_bytes(&frames, with_rows ? left : ZSTD_findFrameCompressedSize(frames.at, left));
        size_t more = ZSTD_decompressDCtx(decoder->zstd, decoder->unpacked + done, size - done,
                                          some.data, some.size);

        if (frames.failed || ZSTD_isError(more))
            return -EBADMSG;
        done += more;
        if (!with_rows && done >= 4 && done - 4 >= load32(decoder->unpacked))
            return (long)done;
    }
    return done == size ? (long)done : -EBADMSG;
}

static void *carve(uint8_t **memory, size_t size)
{
    *memory += size;
    return *memory - size;
}

bool evlog_block_allocate(struct block *block, struct arrays *arrays, size_t text_bytes)
{
    size_t rows = block->row_count, payload_bytes = block->row_bytes - rows * ROW_HEAD_SIZE;
    size_t most_sizes = rows < payload_bytes / 8 ? rows : payload_bytes / 8;
    size_t size = rows * (sizeof *arrays->times + sizeof *arrays->row_shapes) +
                  block->shape_count * sizeof *arrays->shapes +
                  block->name_count * sizeof *arrays->names +
                  block->open_count * sizeof *arrays->phases + most_sizes * sizeof *arrays->sizes +
                  text_bytes + payload_bytes + 2 * (size_t)STRING_STEP;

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
    arrays->texts = carve(&memory, text_bytes);
    arrays->payloads = memory;
    arrays->names[0] =
        (struct block_name){.text = span_of(""), .layout = span_of(""), .file = span_of("")};
    return true;
}

static void forget_contents(struct block *block)
{
    *block = (struct block){.memory = block->memory, .capacity = block->capacity};
}

/* Decodes all of a record's rows. If it has several blocks, they go to `decoder->shared.all`. */
static int decode_body(struct block_decoder *decoder, const struct record *record,
                       const uint8_t *body, struct block *block, struct arrays *arrays,
                       bool with_rows)
{
    const bool is_version_1 = record->block.version == 1;
    long size = unpack(decoder, record, body, with_rows);
    struct block counts = {0};

    decoder->shared.body_size = 0;
    if (size < 0)
        return (int)size;

    struct cursor columns = cursor_over((struct span){decoder->unpacked, (size_t)size});
    struct cursor preamble = cursor_over(take_bytes(&columns, take_fixed(&columns, 4)));
    counts.row_count = (uint32_t)take_at_most(&preamble, BLOCK_MAX_ROWS);
    counts.row_bytes = (uint32_t)take_at_most(&preamble, BLOCK_MAX_ROW_BYTES);
    counts.name_count = 1 + (uint32_t)take_at_most(&preamble, BLOCK_MAX_NAMES);
    counts.open_count = (uint32_t)take_at_most(&preamble, MAX_DEPTH);
    counts.shape_count = (uint32_t)take_at_most(&preamble, counts.row_count);
    decoder->member_count = is_version_1 ? 1 : take_at_most(&preamble, RECORD_MAX_BLOCKS);
    if (preamble.failed || counts.row_bytes < counts.row_count * ROW_HEAD_SIZE ||
        !decoder->member_count)
        return -EBADMSG;

    block = with_rows && decoder->member_count > 1 ? &decoder->shared.all : block;
    counts.memory = block->memory;
    counts.capacity = block->capacity;
    *block = counts;

    /* The block's spans point into its own copy of the rest of the preamble. */
    struct span rest = take_bytes(&preamble, cursor_left(&preamble));
    if (!evlog_block_allocate(block, arrays, rest.size))
        return -ENOMEM;
    put_bytes(arrays->texts, rest.data, rest.size);
    preamble = cursor_over((struct span){arrays->texts, rest.size});
    (is_version_1 ? evlog_preamble_take_version_1 : evlog_preamble_take)(&preamble, decoder, block,
                                                                         arrays);
    if (preamble.failed ||
        (with_rows && !(is_version_1 ? evlog_columns_take_version_1
                                     : evlog_columns_take)(&columns, decoder, block, arrays)))
        return -EBADMSG;
    return 0;
}

static bool is_shared_record(const struct shared_record *shared, const struct record *record,
                             const uint8_t *body)
{
    return record->body_size && record->body_size == shared->body_size &&
           record->block.version != 1 && record->block.unpacked_size == shared->unpacked_size &&
           record->body_checksum == shared->body_checksum &&
           !memcmp(body, shared->body, shared->body_size);
}

static int keep_shared_record(struct shared_record *shared, const struct record *record,
                              const uint8_t *body)
{
    if (!make_room(&shared->body, &shared->capacity, record->body_size))
        return -ENOMEM;
    memcpy(shared->body, body, record->body_size);
    shared->body_size = record->body_size;
    shared->body_checksum = record->body_checksum;
    shared->unpacked_size = record->block.unpacked_size;
    evlog_shared_index(shared);
    return 0;
}

static void describe_member(struct block *block, const struct decoded_member *member,
                            const struct block_info *info)
{
    block->seen_cpu_ns = member->seen_cpu_ns;
    block->run_delay_ns = member->run_delay_ns;
    memcpy(block->losses, member->losses, sizeof block->losses);
    block->after_ns = member->after_ns < info->first_ns  ? info->first_ns
                      : member->after_ns > info->last_ns ? info->last_ns
                                                         : member->after_ns;
}

int evlog_block_decode(struct block_decoder *decoder, const struct record *record,
                       const uint8_t *body, struct block *block)
{
    const struct block_info *info = &record->block;
    const struct decoded_member *member = &decoder->members[info->member];
    const struct anchor_list *anchors = &decoder->clock.anchors;
    struct arrays arrays = {0};
    int error = 0;

    forget_contents(block);
    if (!is_shared_record(&decoder->shared, record, body)) {
        error = decode_body(decoder, record, body, block, &arrays, true);
        if (!error && decoder->member_count > 1)
            error = keep_shared_record(&decoder->shared, record, body);
        if (decoder->capacity > MAX_KEPT_UNPACKED) {
            free(decoder->unpacked);
            decoder->unpacked = NULL;
            decoder->capacity = 0;
        }
    }
    if (error || info->member >= decoder->member_count)
        return error ? error : -EBADMSG;

    block->thread_name = member->thread_name;
    if (decoder->member_count > 1 && !evlog_shared_cut(&decoder->shared, member, block, &arrays))
        return -ENOMEM;
    if (block->row_bytes > info->end - info->start)
        return -EBADMSG;
    describe_member(block, member, info);

    uint64_t tick = member->tick;
    if (info->version != 1)
        tick += evlog_anchor_tick(anchors->items, anchors->count, info->first_ns);
    evlog_times_place(&decoder->clock, member->first_row, tick, block, arrays.times, info);
    return 0;
}

int evlog_block_decode_names(struct block_decoder *decoder, const struct record *record,
                             const uint8_t *body, struct block *block)
{
    struct arrays arrays;

    forget_contents(block);
    return decode_body(decoder, record, body, block, &arrays, false);
}
