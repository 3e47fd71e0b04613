#include "format/encode/preamble.h"

#include "format/encode/plan.h"

/* More than each of these takes. */
#define COUNTS_BOUND 256
#define ANCHOR_BOUND 20
#define MEMBER_BOUND 384
#define ITEM_BOUND 16 /* a shape, an open phase, or a name without its texts */

size_t evlog_preamble_bound(const struct record_contents *contents)
{
    return COUNTS_BOUND + ANCHOR_BOUND * contents->kept_anchors->count +
           MEMBER_BOUND * contents->member_count + contents->names->bytes +
           contents->stack_table->size +
           ITEM_BOUND *
               (contents->names->count + contents->table->shape_count + contents->phase_count);
}

static uint8_t *put_clock(uint8_t *to, const struct record_contents *contents)
{
    const struct anchor_list *anchors = contents->kept_anchors;
    struct anchor before = {0};

    to = put_varint(to, contents->table->unit);
    to = put_signed(to, contents->inputs->start_date_ns);
    to = put_varint(to, anchors->count);
    for (size_t i = 0; i < anchors->count; before = anchors->items[i++]) {
        to = put_varint(to, anchors->items[i].tick - before.tick);
        to = put_varint(to, (uint64_t)(anchors->items[i].ns - before.ns));
    }
    for (size_t i = 0; i < contents->member_count; i++)
        to = put_signed(to, contents->members[i].tick_offset);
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
    return *count ? put_varint(to, (uint64_t)after_ns) : to;
}

static int64_t figure_or(int64_t ns, int64_t unknown)
{
    return ns >= 0 && ns <= MAX_TIME_NS ? ns : unknown;
}

static uint8_t *put_members(uint8_t *to, const struct record_contents *contents)
{
    const struct member *members = contents->members;
    const struct block_input *inputs = contents->inputs;

    for (size_t i = 0; i < contents->member_count; i++)
        to = put_varint(to, members[i].row_count);
    for (size_t i = 0; i < contents->member_count; i++)
        to = put_varint(to, members[i].depth);
    for (size_t i = 0; i < contents->member_count; i++)
        to = put_losses(to, &inputs[i], members[i].after_ns);
    for (size_t i = 0; i < contents->member_count; i++)
        to = put_varint(to, inputs[i].seen_tick ? figure_or(inputs[i].seen_cpu_ns, -1) + 1 : 0);
    for (size_t i = 0; i < contents->member_count; i++)
        to = put_varint(to, figure_or(inputs[i].run_delay_ns, 0));
    for (size_t i = 0; i < contents->member_count; i++)
        to = put_bytes(to, members[i].thread_name, strlen(members[i].thread_name) + 1);
    return to;
}

/* A name that no earlier shape has is the next one, and so always takes the same byte. */
static uint8_t *put_shapes(uint8_t *to, const struct table *table, const struct name_list *names)
{
    for (size_t i = 0; i < table->shape_count; i++)
        *to++ = (uint8_t)head_kind(table->shapes[i].tag);
    for (size_t i = 0; i < table->shape_count; i++)
        *to++ = !table->shapes[i].size              ? FORM_EMPTY
                : shape_is_keyed(&table->shapes[i]) ? FORM_KEYED
                                                    : FORM_FIELDS;
    for (size_t i = 0, next = 1; i < table->shape_count; i++) {
        size_t name = names->of_shapes[i];

        to = put_varint(to, name ? next - name + 1 : 0);
        next += name == next;
    }
    return to;
}

static uint8_t *put_open_phases(uint8_t *to, const struct record_contents *contents)
{
    const struct anchor_list *anchors = contents->anchors;

    for (size_t i = 0; i < contents->phase_count; i++) {
        uint64_t tick = contents->members->phases[i].tick;

        to = put_varint(to, contents->names->of_phases[i]);
        to = put_signed(to, tick == UNKNOWN_TICK
                                ? -1
                                : evlog_anchor_time(anchors->items, anchors->count, tick));
    }
    return to;
}

/* The copy is what gets checked, since the name itself may be changing. */
static uint8_t *put_text(uint8_t *to, struct span text, bool *is_sound)
{
    *put_bytes(to, text.data, text.size) = '\0';
    *is_sound &= strlen((const char *)to) == text.size;
    return to + text.size + 1;
}

static uint8_t *put_names(uint8_t *to, const struct name_list *list, bool *is_sound)
{
    const struct block_name *name, *const first = list->names + 1, *const end = first + list->count;
    uint8_t *const traits = to;

    for (name = first; name < end; name++)
        *to++ = (uint8_t)(name->level | (name->layout.size ? NAME_HAS_LAYOUT : 0) |
                          (span_equal(name->file, name[-1].file) ? 0 : NAME_HAS_NEW_FILE));
    for (name = first; name < end; name++)
        to = put_signed(to, (int64_t)name->line - name[-1].line);
    for (name = first; name < end; name++) {
        if (traits[name - first] & NAME_HAS_NEW_FILE)
            to = put_text(to, name->file, is_sound);
        to = put_text(to, name->text, is_sound);
        if (name->layout.size)
            to = put_text(to, name->layout, is_sound);
    }
    return to;
}

size_t evlog_preamble_put(uint8_t *to, const struct record_contents *contents)
{
    const struct table *table = contents->table;
    uint8_t *at = to + 4;
    bool is_sound = true;

    at = put_varint(at, table->row_count);
    at = put_varint(at, table->size);
    at = put_varint(at, contents->names->count);
    at = put_varint(at, contents->phase_count);
    at = put_varint(at, table->shape_count);
    at = put_varint(at, contents->member_count);
    for (size_t section = 0; section < SECTIONS; section++)
        at = put_varint(at, section_size(contents->sections, section));
    at = put_clock(at, contents);
    at = put_members(at, contents);
    at = put_open_phases(at, contents);
    at = put_shapes(at, table, contents->names);
    at = put_names(at, contents->names, &is_sound);
    if (contents->stack_table->size)
        at = put_string(at, *contents->stack_table);
    store32(to, (uint32_t)(at - to - 4));
    return is_sound ? (size_t)(at - to) : 0;
}
