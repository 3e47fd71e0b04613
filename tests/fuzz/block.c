/* An input is a format or a layout, a NUL, and rows. If the encoder takes them, they come back. */
#include "target.h"

#include "format/block.h"

static const struct anchor anchors[] = {{0, 0}, {(uint64_t)1 << 40, (int64_t)1 << 40}};

static bool find_name(void *context, uint32_t id, struct block_name *name)
{
    const struct span *text = context;

    *name = (struct block_name){.text = *text, .layout = id % 2 ? *text : span_of(""), .line = id};
    return true;
}

static void compare(struct span rows, const struct block *block)
{
    static size_t nths[BLOCK_MAX_ROWS], offsets[BLOCK_MAX_ROWS];
    size_t at = 0;

    memset(nths, 0, block->shape_count * sizeof *nths);
    memset(offsets, 0, block->shape_count * sizeof *offsets);
    require(block->row_bytes == rows.size, "a block has all its rows");
    for (size_t row = 0; row < block->row_count; row++) {
        uint64_t head = load64(rows.data + at);
        size_t index = block->row_shapes[row];
        const struct block_shape *shape = &block->shapes[index];
        size_t size = shape->sizes ? shape->sizes[nths[index]++] : shape->size;

        require(shape->kind == head_kind(head) && size == head_size(head) &&
                    block->names[shape->name].line == head_name(head),
                "a row keeps its kind, size and name");
        require((!row && shape->kind == ROW_ADVANCE) ||
                    !memcmp(shape->payloads + offsets[index], rows.data + at + ROW_HEAD_SIZE, size),
                "a row keeps its payload");
        offsets[index] += size;
        at += row_length(size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct block_encoder *encoder;
    static struct block block;
    struct span text = {data, size ? strnlen((const char *)data, size) : 0};
    struct block_input inputs[2];
    struct block_output outputs[2];
    struct block_walk walk = {0};
    struct record record;

    if (text.size == size)
        return 0;
    if (!encoder)
        require((encoder = evlog_encoder_new(1)) != NULL, "there is memory");

    struct span rows = {data + text.size + 1, (size - text.size - 1) / 8 * 8};
    inputs[0] = inputs[1] = (struct block_input){.info.end = rows.size,
                                                 .rows = rows,
                                                 .anchors = anchors,
                                                 .anchor_count = 2,
                                                 .find_name = find_name,
                                                 .context = &text};
    if (evlog_block_encode_shared(encoder, inputs, 1 + size % 2, outputs) < 0)
        return 0;
    require(!evlog_record_parse(&record, outputs->record), "the encoder's header is sound");

    /* A new one each time, since the leak checker does not look into the pages that it lies in. */
    struct block_decoder *decoder = evlog_decoder_new();
    require(decoder != NULL, "there is memory");
    while (evlog_record_next_block(&record, &walk)) {
        struct record one = record;

        one.block = walk.info;
        require(
            !evlog_block_decode(decoder, &one, outputs->record.data + record.header_size, &block),
            "the encoder's body is sound");
        compare(rows, &block);
    }
    evlog_decoder_free(decoder);
    fuzz_accepted += rows.size > 0;
    return 0;
}

void fuzz_seeds(seed_taker *take)
{
    static const char *const texts[] = {"%d of %s", "u32 a,i16 b,char c[2],str d", "u64 a,u8 b[]"};
    static const enum row_kind kinds[] = {ROW_TEXT, ROW_MESSAGE, ROW_BEGIN, ROW_ALLOC, ROW_ADVANCE};

    for (size_t n = 0; n < 6; n++) {
        struct buffer seed = {0};

        buffer_append(&seed, texts[n / 2], strlen(texts[n / 2]) + 1);
        for (uint64_t i = 0; i < (n % 2 ? 600 : 10); i++) {
            enum row_kind kind = kinds[n % 2 ? n / 2 : i % 5];
            uint64_t row[] = {row_head(row_tag(kind, 1), 24, i), i * i, 12 | (i % 3) << 40, i % 7};

            buffer_append(&seed, row, sizeof row);
        }
        take(span_of_buffer(&seed));
        evlog_buffer_free(&seed);
    }
}
