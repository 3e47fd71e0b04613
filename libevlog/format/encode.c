/* Encodes a block: works out its state and its times, then writes its preamble and its columns. */
#include "base/pages.h"
#include "format/block.h"
#include "format/columns.h"
#include "format/layout.h"

#include <errno.h>

/* More than a preamble takes, but for its names, shapes and open phases. */
#define PREAMBLE_BOUND 4096

/* A stream's state before some row. */
struct stream_state {
    uint64_t tick;
    struct span thread_name;
    uint32_t depth;
    struct {
        uint64_t tick;
        uint32_t name;
    } phases[MAX_DEPTH];
};

struct block_encoder {
    ZSTD_CCtx *zstd;
    uint8_t *memory; /* the body, then the record */
    size_t capacity;
    struct body body;

    uint64_t first_tick; /* of the first and the last row */
    uint64_t last_tick;
    struct stream_state state;
    struct column_scratch scratch;
    struct table table;
    struct block_name names[TABLE_MAX_NAMES];
};

struct block_encoder *evlog_encoder_new(int level)
{
    struct block_encoder *encoder = evlog_pages_new(sizeof *encoder);

    if (encoder && !(encoder->zstd = evlog_body_compressor(level))) {
        evlog_encoder_free(encoder);
        return NULL;
    }
    return encoder;
}

void evlog_encoder_free(struct block_encoder *encoder)
{
    if (!encoder)
        return;
    ZSTD_freeCCtx(encoder->zstd);
    evlog_pages_free(encoder->memory, encoder->capacity);
    evlog_pages_free(encoder, sizeof *encoder);
}

void evlog_encoder_set_level(struct block_encoder *encoder, int level)
{
    evlog_body_set_level(encoder->zstd, level);
}

static bool have_same_text(const struct block_input *input, uint32_t first_id, uint32_t second_id)
{
    struct block_name first = {0}, second = {0};

    return first_id == second_id ||
           (input->find_name(input->context, first_id, &first) &&
            input->find_name(input->context, second_id, &second) &&
            first.text.size == second.text.size &&
            (!first.text.size || !memcmp(first.text.data, second.text.data, first.text.size)));
}

static void apply_row(struct stream_state *state, const struct block_input *input, uint64_t head,
                      const uint8_t *payload)
{
    uint32_t depth = state->depth;

    state->tick += head_delta(head);
    switch (head_kind(head)) {
    case ROW_BEGIN:
        if (depth < MAX_DEPTH) {
            state->phases[depth].tick = state->tick;
            state->phases[state->depth++].name = head_name(head);
        }
        break;
    case ROW_END:
        while (depth && head_name(head) &&
               !have_same_text(input, state->phases[depth - 1].name, head_name(head)))
            depth--;
        state->depth = depth ? depth - 1 : state->depth;
        break;
    case ROW_ADVANCE:
        state->tick += load64(payload);
        break;
    case ROW_LOSS:
        while (depth)
            state->phases[--depth].tick = UNKNOWN_TICK;
        break;
    case ROW_THREAD_NAME:
        state->thread_name = (struct span){payload, head_size(head)};
        break;
    default:
        break;
    }
}

/* Brings the state from the start of the input's rows to the start of the block's. */
static bool catch_up(struct stream_state *state, const struct block_input *input)
{
    size_t depth = input->open_phases.size / OPEN_PHASE_SIZE, offset = 0;

    if (depth > MAX_DEPTH || input->skip > input->rows.size || input->skip % 8)
        return false;
    state->tick = input->tick;
    state->thread_name = input->thread_name;
    state->depth = (uint32_t)depth;
    for (size_t i = 0; i < depth; i++) {
        state->phases[i].tick = load64(input->open_phases.data + i * OPEN_PHASE_SIZE);
        state->phases[i].name =
            load32(input->open_phases.data + i * OPEN_PHASE_SIZE + 8) & MAX_NAME_ID;
    }
    while (offset < input->skip) {
        const uint8_t *row = input->rows.data + offset;
        uint64_t head = load64(row);

        offset += row_length(head_size(head));
        if (offset > input->skip || head_size(head) < row_least_size(head_kind(head)))
            return false;
        apply_row(state, input, head, row + ROW_HEAD_SIZE);
    }
    if (state->thread_name.size > MAX_THREAD_NAME_SIZE)
        state->thread_name.size = MAX_THREAD_NAME_SIZE;
    return true;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Reads what the bookkeeping rows say about the block as a whole. */
static void survey(struct block_encoder *encoder, struct block_output *output)
{
    const struct table *table = &encoder->table;

    encoder->first_tick = encoder->state.tick;
    encoder->last_tick = encoder->state.tick + table->units * table->unit;
    if (table->row_count)
        encoder->first_tick += table->deltas[0] * table->unit;
    for (const struct table_shape *shape = table->shapes;
         shape < table->shapes + table->shape_count; shape++) {
        uint32_t kind = head_kind(shape->tag);

        for (size_t i = 0; (kind == ROW_ADVANCE || kind == ROW_LOSS) && i < shape->count; i++) {
            const uint8_t *payload = table_payload(table, shape, i).data;
            uint64_t word = load64(payload);

            if (kind == ROW_ADVANCE) {
                encoder->last_tick += word;
                encoder->first_tick += payload == table->rows + ROW_HEAD_SIZE ? word : 0;
            } else if (word < LOSS_REASONS) {
                output->loss_totals[word] = larger(output->loss_totals[word], load64(payload + 8));
                output->info.flags |= BLOCK_LOSS;
            }
        }
    }
}

static int64_t time_of(const struct block_input *input, uint64_t tick)
{
    return evlog_anchor_time(input->anchors, input->anchor_count, tick);
}

/* Sets the header's times, and returns the tick of the losses after the rows. */
static uint64_t place_in_time(const struct block_encoder *encoder, const struct block_input *input,
                              struct block_output *output)
{
    uint64_t first = encoder->first_tick, after = larger(first, encoder->last_tick);
    bool lost_before = false, lost_after = false, has_rows = encoder->table.row_count > 0;

    for (size_t reason = 0; reason < LOSS_REASONS; reason++) {
        const struct loss_totals *totals = &input->losses[reason];
        uint64_t stated = larger(totals->reported, totals->before);

        lost_before |= totals->before > totals->reported;
        stated = larger(stated, output->loss_totals[reason]);
        lost_after |= totals->after > stated;
        output->loss_totals[reason] = larger(stated, totals->after);
    }
    if (lost_before || lost_after)
        output->info.flags |= BLOCK_LOSS;
    if (lost_after)
        after = larger(after, input->after_tick);

    uint64_t last = larger(after, input->seen_tick);
    if (lost_before && input->before_tick < first)
        first = input->before_tick;
    else if (!lost_before && !has_rows)
        first = lost_after ? after : last;
    output->info.first_ns = time_of(input, first);
    output->info.last_ns = time_of(input, last);
    return after;
}

/* Looks up the names that the block uses. Returns their bytes, or SIZE_MAX if one is not sound. */
static size_t gather_names(struct block_encoder *encoder, const struct block_input *input)
{
    struct table *table = &encoder->table;
    size_t size = 0;

    for (size_t i = 0; i < encoder->state.depth; i++)
        evlog_table_name(table, encoder->state.phases[i].name);
    for (size_t i = 0; i < table->name_count; i++) {
        struct block_name *name = &encoder->names[i];

        *name = (struct block_name){0};
        if (!input->find_name(input->context, table->names[i], name) ||
            name->text.size > MAX_NAME_SIZE || name->layout.size > MAX_LAYOUT_SIZE ||
            name->file.size > MAX_SOURCE_FILE_SIZE || name->level > MAX_LOG_LEVEL)
            return SIZE_MAX;
        size += name->text.size + name->layout.size + name->file.size;
    }
    return size <= MAX_NAME_BYTES ? size : SIZE_MAX;
}

static bool make_room(struct block_encoder *encoder, size_t body_bound)
{
    size_t needed = body_bound + BLOCK_HEADER_SIZE + BODY_BOUND(body_bound);

    if (needed > encoder->capacity) {
        evlog_pages_free(encoder->memory, encoder->capacity);
        encoder->memory = evlog_pages_new(needed + needed / 4);
        encoder->capacity = encoder->memory ? needed + needed / 4 : 0;
    }
    return encoder->memory != NULL;
}

static uint8_t *put_clock(uint8_t *to, const struct block_encoder *encoder,
                          const struct block_input *input)
{
    size_t first = evlog_anchor_find(input->anchors, input->anchor_count, encoder->first_tick);
    size_t last = evlog_anchor_find(input->anchors, input->anchor_count,
                                    larger(encoder->first_tick, encoder->last_tick));
    struct anchor before = {0};

    to = put_varint(to, encoder->state.tick);
    to = put_varint(to, encoder->table.unit);
    to = put_signed(to, input->start_date_ns);
    to = put_varint(to, last + 2 - first);
    for (size_t i = first; i < last + 2; before = input->anchors[i++]) {
        to = put_varint(to, input->anchors[i].tick - before.tick);
        to = put_varint(to, (uint64_t)(input->anchors[i].ns - before.ns));
    }
    return to;
}

static uint8_t *put_losses(uint8_t *to, const struct block_input *input, int64_t after_ns)
{
    uint8_t *count = to++;

    *count = 0;
    for (size_t reason = 0; reason < LOSS_REASONS; reason++) {
        const struct loss_totals *totals = &input->losses[reason];

        if (totals->reported || totals->before || totals->after) {
            ++*count;
            to = put_varint(put_varint(to, reason), totals->reported);
            to = put_varint(put_varint(to, totals->before), totals->after);
        }
    }
    return put_varint(to, *count ? (uint64_t)after_ns : 0);
}

static uint8_t *put_lists(uint8_t *to, struct block_encoder *encoder,
                          const struct block_input *input)
{
    struct table *table = &encoder->table;

    for (const struct block_name *name = encoder->names; name < encoder->names + table->name_count;
         name++) {
        to = put_string(put_string(put_string(to, name->text), name->layout), name->file);
        to = put_varint(put_varint(to, name->line), name->level);
    }
    for (size_t i = 0; i < encoder->state.depth; i++) {
        uint64_t tick = encoder->state.phases[i].tick;

        to = put_varint(to, evlog_table_name(table, encoder->state.phases[i].name));
        to = put_signed(to, tick == UNKNOWN_TICK ? -1 : time_of(input, tick));
    }
    for (const struct table_shape *shape = table->shapes;
         shape < table->shapes + table->shape_count; shape++) {
        to = put_varint(put_varint(to, head_kind(shape->tag)), shape->name);
        to = put_varint(put_varint(to, shape->form), shape->form == FORM_SIZED ? 0 : shape->size);
        to = put_varint(to, shape->count);
    }
    return to;
}

static void put_preamble(struct block_encoder *encoder, const struct block_input *input,
                         uint64_t after_tick)
{
    const struct table *table = &encoder->table;
    bool has_cpu = input->seen_tick && input->seen_cpu_ns >= 0 && input->seen_cpu_ns <= MAX_TIME_NS;
    uint8_t *to = encoder->memory + 4;

    to = put_varint(to, table->row_count);
    to = put_varint(to, input->rows.size - input->skip);
    to = put_varint(to, table->name_count);
    to = put_varint(to, encoder->state.depth);
    to = put_varint(to, table->shape_count);
    to = put_string(to, encoder->state.thread_name);
    to = put_signed(to, has_cpu ? input->seen_cpu_ns : -1);
    to = put_clock(to, encoder, input);
    to = put_losses(to, input, time_of(input, after_tick));
    to = put_lists(to, encoder, input);
    store32(encoder->memory, (uint32_t)(to - encoder->memory - 4));
    encoder->body.start = encoder->memory;
    encoder->body.at = to;
    encoder->body.cut_count = 0;
    evlog_body_cut(&encoder->body);
}

static int put_record(struct block_encoder *encoder, uint64_t trace_id, struct block_output *output)
{
    uint8_t *header = encoder->body.at, *frame = header + BLOCK_HEADER_SIZE;
    size_t size = evlog_body_compress(encoder->zstd, &encoder->body, frame);

    if (!size)
        return -ENOMEM;
    output->info.unpacked_size = (uint32_t)(encoder->body.at - encoder->body.start);

    struct record record = {.type = RECORD_BLOCK,
                            .trace_id = trace_id,
                            .body_size = (uint32_t)size,
                            .body_checksum = evlog_checksum(0, frame, size),
                            .block = output->info};
    output->record = (struct span){header, evlog_record_put(header, &record) + size};
    return 0;
}

int evlog_block_encode(struct block_encoder *encoder, const struct block_input *input,
                       struct block_output *output)
{
    struct table *table = &encoder->table;
    struct cursor rows = cursor_over(input->rows);

    *output = (struct block_output){.info = input->info};
    output->info.flags &= BLOCK_LAST;
    output->info.version = FORMAT_VERSION;
    output->info.member = 0;
    take_bytes(&rows, input->skip);
    if (!evlog_anchors_sound(input->anchors, input->anchor_count) ||
        !catch_up(&encoder->state, input) ||
        !evlog_table_fill(table, take_bytes(&rows, cursor_left(&rows)), input->grain))
        return -EBADMSG;
    output->events = table->event_count;

    size_t name_bytes = gather_names(encoder, input);
    if (name_bytes == SIZE_MAX)
        return -EBADMSG;
    size_t list_bytes =
        16 * ((size_t)table->name_count + table->shape_count + encoder->state.depth);
    if (!make_room(encoder, PREAMBLE_BOUND + name_bytes + list_bytes + COLUMNS_BOUND))
        return -ENOMEM;

    survey(encoder, output);
    evlog_columns_choose(table);
    put_preamble(encoder, input, place_in_time(encoder, input, output));
    if (table->row_count)
        evlog_columns_put(&encoder->body, table, &encoder->scratch);
    return put_record(encoder, input->trace_id, output);
}
