#include "format/live.h"

#define FIELD(name) (chunk.data + offsetof(struct chunk_header, name))

static struct span take_text_of_size(struct cursor *cursor, size_t size, size_t limit)
{
    struct span text = take_bytes(cursor, size);

    if (size > limit || (text.size && memchr(text.data, 0, text.size)))
        cursor_fail(cursor);
    return text;
}

uint8_t *evlog_name_entry_put(uint8_t *to, uint32_t id, const struct block_name *name)
{
    to = put_fixed(to, id, 4);
    to = put_fixed(to, name->text.size, 2);
    to = put_fixed(to, name->layout.size, 2);
    to = put_fixed(to, name->file.size, 2);
    to = put_fixed(to, name->level, 2);
    to = put_fixed(to, name->line, 4);
    to = put_bytes(to, name->text.data, name->text.size);
    to = put_bytes(to, name->layout.data, name->layout.size);
    return put_bytes(to, name->file.data, name->file.size);
}

bool evlog_name_entry_take(struct cursor *cursor, unsigned version, uint32_t *id,
                           struct block_name *name)
{
    *id = (uint32_t)take_fixed(cursor, 4);

    uint64_t text_size = take_fixed(cursor, 2);
    uint64_t layout_size = take_fixed(cursor, 2);
    uint64_t file_size = version > 1 ? take_fixed(cursor, 2) : 0;
    uint64_t level = version > 1 ? take_fixed(cursor, 2) : 0;

    name->level = (uint8_t)level;
    name->line = version > 1 ? (uint32_t)take_fixed(cursor, 4) : 0;
    name->text = take_text_of_size(cursor, text_size, MAX_NAME_SIZE);
    name->layout = take_text_of_size(cursor, layout_size, MAX_LAYOUT_SIZE);
    name->file = take_text_of_size(cursor, file_size, MAX_SOURCE_FILE_SIZE);
    return !cursor->failed && *id && *id <= MAX_NAME_ID && level <= MAX_LOG_LEVEL;
}

uint8_t *evlog_frame_entry_put(uint8_t *to, uint32_t id, const struct frame_entry *frame)
{
    to = put_fixed(to, id | FRAME_ENTRY_BIT, 4);
    to = put_fixed(to, frame->caller, 4);
    to = put_fixed(to, frame->module, 4);
    return put_fixed(to, frame->address, 8);
}

bool evlog_frame_entry_take(struct cursor *cursor, uint32_t *id, struct frame_entry *frame)
{
    struct cursor after = *cursor;

    *id = (uint32_t)take_fixed(&after, 4) ^ FRAME_ENTRY_BIT;
    frame->caller = (uint32_t)take_fixed(&after, 4);
    frame->module = (uint32_t)take_fixed(&after, 4);
    frame->address = take_fixed(&after, 8);
    if (after.failed || *id < FIRST_FRAME || *id > MAX_PROCESS_FRAME_ID || frame->caller >= *id)
        return false;
    *cursor = after;
    return true;
}

bool evlog_frame_entry_resolve(struct frame_entry entry,
                               bool (*find_name)(void *, uint32_t, struct block_name *),
                               void *context, struct block_frame *frame)
{
    struct block_name module = {0};
    bool is_found = !entry.module || find_name(context, entry.module, &module);

    *frame = (struct block_frame){entry.caller, entry.address, module.text};
    return is_found;
}

static void describe_losses(struct span chunk, bool newest, struct block_input *input)
{
    for (size_t reason = 0; reason < LOSS_REASONS; reason++) {
        const uint8_t *losses = FIELD(losses) + reason * sizeof(struct chunk_losses);
        struct loss_totals *totals = &input->losses[reason];
        uint64_t total = load64(losses + offsetof(struct chunk_losses, total));

        totals->reported = load64(losses + offsetof(struct chunk_losses, reported));
        totals->before = reason == LOSS_WRITE ? total : 0;
        totals->after = newest ? total : 0;
    }
    input->before_tick = load64(FIELD(write_loss_tick));
    input->after_tick = load64(FIELD(loss_tick));
    if (input->losses[LOSS_WRITE].before > input->losses[LOSS_WRITE].reported)
        input->info.start = 0;
}

bool evlog_chunk_describe(struct span chunk, bool newest, struct block_input *input)
{
    if (chunk.size < CHUNK_HEADER_SIZE)
        return false;

    size_t used = load32(FIELD(used)), settled = load32(FIELD(settled));
    size_t rows = CHUNK_HEADER_SIZE + (size_t)load32(FIELD(open_count)) * OPEN_PHASE_SIZE;
    uint64_t position = load64(FIELD(position));

    /*
     * The header was copied while it changed, so `settled` may be newer, and larger, than `used`.
     */
    settled = settled < used ? settled : used;
    if (used > chunk.size || used > CHUNK_LARGE || rows > settled || position > INT64_MAX)
        return false;

    input->info.tid = load32(FIELD(tid));
    input->info.stream = load64(FIELD(stream));
    input->info.start = position + settled - rows;
    input->info.end = position + used - rows;
    input->tick = load64(FIELD(tick));
    input->thread_name = (struct span){
        FIELD(thread_name), strnlen((const char *)FIELD(thread_name), MAX_THREAD_NAME_SIZE)};
    input->open_phases = (struct span){chunk.data + CHUNK_HEADER_SIZE, rows - CHUNK_HEADER_SIZE};
    input->rows = (struct span){chunk.data + rows, used - rows};
    input->skip = settled - rows;
    input->seen_tick = newest ? load64(FIELD(seen_tick)) : 0;
    input->seen_cpu_ns = (int64_t)load64(FIELD(seen_cpu_ns));
    describe_losses(chunk, newest, input);
    return true;
}
