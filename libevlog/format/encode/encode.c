/*
 * Encodes a record of one block or several. It copies their rows into one table, writes that as
 * columns, puts a preamble in front, and compresses the whole.
 */
#include "base/pages.h"
#include "format/encode/columns.h"
#include "format/encode/preamble.h"

#include <errno.h>

/* Arrays are sized for a power of two of bytes of rows, so that they seldom move. */
#define LEAST_ROW_BYTES 4096

struct block_encoder {
    struct compressor compressor;
    struct section_sizes sizes;
    struct arena table_arena;
    struct arena column_arena;
    struct arena record_arena;
    uint8_t *preamble;
    uint8_t *frames; /* with room for a header in front */

    struct anchor_list anchors;
    struct anchor_list kept_anchors;
    struct body body;
    struct name_list names;
    struct stack_list stacks;
    struct table table;
    struct column_writer columns;
    struct member members[RECORD_MAX_BLOCKS];
    struct phase_begin phases[2 * MAX_DEPTH];
};

struct block_encoder *evlog_encoder_new(int level)
{
    struct block_encoder *encoder = evlog_pages_new_unlocked(sizeof *encoder);

    if (encoder && !evlog_compressor_start(&encoder->compressor, level)) {
        evlog_encoder_free(encoder);
        return NULL;
    }
    return encoder;
}

void evlog_encoder_free(struct block_encoder *encoder)
{
    if (!encoder)
        return;
    evlog_compressor_stop(&encoder->compressor);
    evlog_arena_free(&encoder->table_arena);
    evlog_arena_free(&encoder->column_arena);
    evlog_arena_free(&encoder->record_arena);
    evlog_arena_free(&encoder->names.arena);
    evlog_stack_list_free(&encoder->stacks);
    evlog_pages_free(encoder, sizeof *encoder);
}

void evlog_encoder_set_level(struct block_encoder *encoder, int level)
{
    encoder->compressor.level = level;
}

static void take_table_arrays(struct arena *arena, void *context)
{
    struct block_encoder *encoder = context;

    evlog_table_take_arrays(&encoder->table, arena, encoder->sizes.row_bytes);
}

static void take_column_arrays(struct arena *arena, void *context)
{
    struct block_encoder *encoder = context;

    evlog_columns_take_arrays(&encoder->columns, arena, &encoder->sizes);
    encoder->preamble = evlog_arena_take(arena, encoder->sizes.preamble);
}

static void take_record(struct arena *arena, void *context)
{
    struct block_encoder *encoder = context;
    uint8_t *record =
        evlog_arena_take(arena, RECORD_MAX_HEADER + BODY_BOUND(body_size(&encoder->body)));

    encoder->frames = record ? record + RECORD_MAX_HEADER : NULL;
}

static bool copy_anchors(struct anchor_list *anchors, const struct block_input *input)
{
    if (input->anchor_count > MAX_ANCHORS)
        return false;
    anchors->count = input->anchor_count;
    put_bytes((uint8_t *)anchors->items, input->anchors, anchors->count * sizeof *anchors->items);
    return evlog_anchors_sound(anchors->items, anchors->count);
}

static bool may_share(const struct block_input *first, const struct block_input *other)
{
    return other->trace_id == first->trace_id && other->info.pid == first->info.pid &&
           block_may_be_shared(&first->info) && block_may_be_shared(&other->info);
}

/* Takes as many of the inputs as fit one record. Returns the bytes of their rows. */
static size_t choose_members(struct block_encoder *encoder, struct record_contents *contents,
                             size_t count)
{
    size_t row_bytes = 0;

    for (size_t i = 0; i < count && i < RECORD_MAX_BLOCKS; i++) {
        const struct block_input *input = &contents->inputs[i];
        struct member *member = &encoder->members[i];

        if ((i && !may_share(contents->inputs, input)) ||
            !evlog_member_catch_up(member, input, encoder->phases + contents->phase_count) ||
            contents->phase_count + member->depth > MAX_DEPTH ||
            row_bytes + input->rows.size - input->skip > BLOCK_MAX_ROW_BYTES)
            break;
        row_bytes += input->rows.size - input->skip;
        contents->phase_count += member->depth;
        contents->member_count++;
    }
    return row_bytes;
}

static int fill_table(struct block_encoder *encoder, struct record_contents *contents, size_t count)
{
    size_t row_bytes = choose_members(encoder, contents, count);

    if (!contents->member_count || !copy_anchors(&encoder->anchors, contents->inputs))
        return -EBADMSG;
    encoder->sizes.row_bytes =
        row_bytes < LEAST_ROW_BYTES ? LEAST_ROW_BYTES : power_of_two_for(row_bytes);
    if (!evlog_arena_lay_out(&encoder->table_arena, take_table_arrays, encoder))
        return -ENOMEM;
    evlog_table_start(&encoder->table, contents->inputs->grain);
    for (size_t i = 0; i < contents->member_count; i++)
        if (!evlog_member_add_rows(&encoder->members[i], &contents->inputs[i], &encoder->table))
            return -EBADMSG;
    evlog_table_finish(&encoder->table);
    return evlog_stack_list_fill(&encoder->stacks, &encoder->table, contents->inputs) ? 0 : -ENOMEM;
}

static int fill_body(struct block_encoder *encoder, const struct record_contents *contents)
{
    int error = evlog_name_list_fill(&encoder->names, &encoder->table, encoder->phases,
                                     contents->phase_count, contents->inputs);

    if (error)
        return error;
    encoder->sizes.shape_count = power_of_two_for(encoder->table.shape_count);
    encoder->sizes.preamble = power_of_two_for(evlog_preamble_bound(contents));
    if (!evlog_arena_lay_out(&encoder->column_arena, take_column_arrays, encoder))
        return -ENOMEM;
    evlog_columns_put(&encoder->columns, &encoder->table, &encoder->names,
                      encoder->compressor.level < 0);

    struct span preamble = {encoder->preamble, evlog_preamble_put(encoder->preamble, contents)};
    if (!preamble.size)
        return -EBADMSG;
    encoder->body.part_count = 0;
    evlog_body_add(&encoder->body, preamble.size - encoder->stacks.bytes.size, STYLE_TEXT);
    for (size_t i = 0; encoder->stacks.bytes.size && i < STACK_TABLE_PARTS; i++)
        evlog_body_add(&encoder->body, encoder->stacks.part_sizes[i], STYLE_TEXT);
    evlog_sections_join(&encoder->columns.sections, preamble, &encoder->body);
    return body_size(&encoder->body) <= BLOCK_MAX_UNPACKED ? 0 : -EBADMSG;
}

static int put_record(struct block_encoder *encoder, uint64_t trace_id,
                      struct block_output *outputs, size_t count)
{
    size_t size = evlog_arena_lay_out(&encoder->record_arena, take_record, encoder)
                      ? evlog_body_compress(&encoder->compressor, &encoder->body, encoder->frames)
                      : 0;

    if (!size || size > RECORD_MAX_BODY)
        return size ? -EBADMSG : -ENOMEM;
    for (size_t i = 0; i < count; i++)
        outputs[i].info.unpacked_size = (uint32_t)body_size(&encoder->body);

    struct record record = {.type = count > 1 ? RECORD_SHARED : RECORD_BLOCK,
                            .trace_id = trace_id,
                            .body_size = (uint32_t)size,
                            .body_checksum = evlog_checksum(0, encoder->frames, size),
                            .block = outputs->info};
    if (count > 1) {
        /*
         * The list of blocks reuses the preamble's buffer. The preamble has been copied into the
         * body by now, and it needed more room for each block than the list does.
         */
        struct block_list list = evlog_block_list_start(encoder->preamble);

        for (size_t i = 0; i < count; i++)
            evlog_block_list_add(&list, &outputs[i].info);
        record.shared = list.shared;
    }

    uint8_t *room = encoder->frames - RECORD_MAX_HEADER;
    size_t header_size = evlog_record_put(room, &record);
    outputs->record = (struct span){memmove(encoder->frames - header_size, room, header_size),
                                    header_size + size};
    outputs->references = (struct record_references){
        encoder->stacks.bytes, encoder->names.names + 1, encoder->names.count};
    return 0;
}

static int encode(struct block_encoder *encoder, const struct block_input *inputs, size_t count,
                  struct block_output *outputs)
{
    struct record_contents contents = {.inputs = inputs,
                                       .kept_anchors = &encoder->kept_anchors,
                                       .members = encoder->members,
                                       .anchors = &encoder->anchors,
                                       .table = &encoder->table,
                                       .names = &encoder->names,
                                       .stack_table = &encoder->stacks.bytes,
                                       .sections = &encoder->columns.sections};
    int error;

    *outputs = (struct block_output){.info = inputs->info};
    if ((error = fill_table(encoder, &contents, count)))
        return error;
    evlog_members_survey(encoder->members, contents.member_count, &encoder->table, inputs, outputs,
                         &encoder->anchors);
    evlog_members_lean_on_header(encoder->members, contents.member_count, outputs,
                                 &encoder->anchors, &encoder->kept_anchors);
    if ((error = fill_body(encoder, &contents)) ||
        (error = put_record(encoder, inputs->trace_id, outputs, contents.member_count)))
        return error;
    return (int)contents.member_count;
}

int evlog_block_encode_shared(struct block_encoder *encoder, const struct block_input *inputs,
                              size_t count, struct block_output *outputs)
{
    int taken = encode(encoder, inputs, count, outputs);

    /*
     * If the inputs failed together, encode the first alone. The faulty one then fails by itself
     * when its turn comes.
     */
    return taken < 0 && count > 1 ? encode(encoder, inputs, 1, outputs) : taken;
}

int evlog_block_encode(struct block_encoder *encoder, const struct block_input *input,
                       struct block_output *output)
{
    int taken = encode(encoder, input, 1, output);

    return taken < 0 ? taken : 0;
}
