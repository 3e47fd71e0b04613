/* Reads the preamble of a body. */
#include "format/decode/decoder.h"
#include "format/layout.h"

int64_t evlog_figure_take(struct cursor *cursor)
{
    int64_t value = take_signed(cursor);

    return value >= -1 && value <= MAX_TIME_NS ? value : (int64_t)cursor_fail(cursor);
}

void evlog_anchors_take(struct cursor *cursor, struct block_decoder *decoder, struct block *block)
{
    struct anchor_list *anchors = &decoder->clock.anchors;
    struct anchor anchor = {0};

    decoder->clock.unit = take_varint(cursor);
    block->start_date_ns = take_signed(cursor);
    if (block->start_date_ns < 0 || block->start_date_ns > MAX_DATE_NS)
        block->start_date_ns = -1;
    anchors->count = take_at_most(cursor, MAX_ANCHORS);
    for (size_t i = 0; i < anchors->count; i++) {
        anchor.tick += take_varint(cursor);
        anchor.ns += (int64_t)take_at_most(cursor, (uint64_t)(MAX_TIME_NS - anchor.ns));
        anchors->items[i] = anchor;
    }
    if (!evlog_anchors_sound(anchors->items, anchors->count))
        cursor_fail(cursor);
}

size_t evlog_losses_take(struct cursor *cursor, struct decoded_member *member)
{
    size_t count = take_at_most(cursor, LOSS_REASONS);

    for (size_t i = 0; i < count; i++) {
        struct loss_totals *totals = &member->losses[take_at_most(cursor, LOSS_REASONS - 1)];

        totals->reported = take_varint(cursor);
        totals->before = take_varint(cursor);
        totals->after = take_varint(cursor);
    }
    return count;
}

void evlog_open_phases_take(struct cursor *cursor, const struct block *block,
                            const struct arrays *arrays)
{
    for (size_t i = 0; i < block->open_count; i++) {
        arrays->phases[i].name = (uint32_t)take_at_most(cursor, block->name_count - 1);
        arrays->phases[i].begin_ns = evlog_figure_take(cursor);
    }
}

/* Takes up to `limit` bytes and their NUL. */
static struct span take_text(struct cursor *cursor, size_t limit)
{
    size_t left = cursor_left(cursor);
    struct span text =
        take_bytes(cursor, strnlen((const char *)cursor->at, left < limit ? left : limit));

    if (take_fixed(cursor, 1))
        cursor_fail(cursor);
    return text;
}

static void take_members(struct cursor *cursor, struct block_decoder *decoder,
                         const struct block *block)
{
    struct decoded_member *member, *const first = decoder->members;
    struct decoded_member *const end = first + decoder->member_count;
    uint32_t rows = 0, phases = 0;

    for (member = first; member < end; member++)
        *member = (struct decoded_member){.tick = (uint64_t)take_signed(cursor)};
    for (member = first; member < end; member++) {
        member->first_row = rows;
        rows += member->row_count = (uint32_t)take_at_most(cursor, block->row_count);
    }
    for (member = first; member < end; member++) {
        member->first_phase = phases;
        phases += member->open_count = (uint32_t)take_at_most(cursor, block->open_count);
    }
    for (member = first; member < end; member++)
        if (evlog_losses_take(cursor, member))
            member->after_ns = (int64_t)take_at_most(cursor, MAX_TIME_NS);
    for (member = first; member < end; member++)
        member->seen_cpu_ns = (int64_t)take_at_most(cursor, MAX_TIME_NS + 1) - 1;
    for (member = first; member < end; member++)
        member->run_delay_ns = (int64_t)take_at_most(cursor, MAX_TIME_NS);
    for (member = first; member < end; member++)
        member->thread_name = take_text(cursor, MAX_THREAD_NAME_SIZE);
    if (rows != block->row_count || phases != block->open_count)
        cursor_fail(cursor);
}

static void take_shapes(struct cursor *cursor, struct block_decoder *decoder,
                        const struct block *block, struct block_shape *shapes)
{
    for (size_t i = 0; i < block->shape_count; i++)
        shapes[i] = (struct block_shape){.kind = (uint32_t)take_fixed(cursor, 1)};
    for (size_t i = 0; i < block->shape_count; i++)
        decoder->forms[i] = (uint8_t)take_at_most(cursor, FORM_KEYED);
    for (size_t i = 0, next = 1; i < block->shape_count; i++) {
        size_t back = take_at_most(cursor, next), name = back ? next + 1 - back : 0;

        shapes[i].name = name < block->name_count ? (uint32_t)name : (uint32_t)cursor_fail(cursor);
        next += name == next;
    }
}

static void take_names(struct cursor *cursor, struct block_name *names, size_t count)
{
    struct span traits = take_bytes(cursor, count - 1);

    for (size_t i = 1; i <= traits.size; i++) {
        names[i] = names[0];
        names[i].line = names[i - 1].line + (uint32_t)take_signed(cursor);
    }
    for (size_t i = 1; i <= traits.size; i++) {
        unsigned trait = traits.data[i - 1];

        names[i].level = trait & NAME_LEVEL_MASK;
        if (names[i].level > MAX_LOG_LEVEL)
            cursor_fail(cursor);
        names[i].file =
            trait & NAME_HAS_NEW_FILE ? take_text(cursor, MAX_SOURCE_FILE_SIZE) : names[i - 1].file;
        names[i].text = take_text(cursor, MAX_NAME_SIZE);
        if (trait & NAME_HAS_LAYOUT)
            names[i].layout = take_text(cursor, MAX_LAYOUT_SIZE);
    }
}

void evlog_preamble_take(struct cursor *cursor, struct block_decoder *decoder, struct block *block,
                         const struct arrays *arrays)
{
    for (size_t section = 0; section < SECTIONS; section++)
        decoder->section_sizes[section] = take_varint(cursor);
    evlog_anchors_take(cursor, decoder, block);
    take_members(cursor, decoder, block);
    evlog_open_phases_take(cursor, block, arrays);
    take_shapes(cursor, decoder, block, arrays->shapes);
    take_names(cursor, arrays->names, block->name_count);
    if (cursor_left(cursor))
        block->stack_table = take_string(cursor, BLOCK_MAX_UNPACKED);
}
