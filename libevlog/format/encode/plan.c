#include "format/encode/plan.h"

#include "base/hash.h"
#include "format/conversion.h"

/* A longer array, or a longer stretch of unknown bytes, is one string. */
#define MOST_ELEMENTS 16
#define MOST_GUESSED_SIZE 256

#define SAMPLES 16

static void add(struct plan *plan, enum column_type type, size_t width)
{
    if (plan->count < MAX_COLUMNS - 1)
        plan->columns[plan->count++] = (struct column){type, (uint32_t)width};
}

/* Covers `size` bytes with numbers that are as wide as possible. */
static void add_numbers(struct plan *plan, size_t size)
{
    for (enum column_type type = COLUMN_64_BITS; size; type--)
        for (size_t width = (size_t)1 << (type - COLUMN_8_BITS); size >= width; size -= width)
            add(plan, type, width);
}

static uint64_t with_column(uint64_t columns, bool is_string)
{
    return columns >> (MAX_COLUMNS - 1) ? columns : columns << 1 | is_string;
}

/* Returns the columns as struct known_format has them. */
static uint64_t parse_format(struct span text)
{
    struct cursor format = cursor_over(text);
    struct conversion conversion;
    struct span plain;
    uint64_t columns = 1;

    while (evlog_conversion_next(&format, &plain, &conversion)) {
        if (conversion.store == STORE_NOTHING)
            continue;
        if (conversion.store != STORE_FORMATTED && conversion.width == CONVERSION_STAR)
            columns = with_column(columns, false);
        if (conversion.store != STORE_FORMATTED && conversion.precision == CONVERSION_STAR)
            columns = with_column(columns, false);
        columns = with_column(columns, conversion.store == STORE_STRING ||
                                           conversion.store == STORE_FORMATTED);
    }
    return columns;
}

static void follow_format(struct plan *plan, struct planner *planner, uint32_t tag,
                          struct span text)
{
    uint64_t key = hash_pair((uintptr_t)text.data, (uint64_t)tag << 32 | text.size) | 1;
    struct known_format *known = &planner->formats[head_name(tag) % (1 << KNOWN_FORMAT_BITS)];

    if (known->key != key)
        *known = (struct known_format){key, parse_format(text)};
    for (int bit = 62 - __builtin_clzll(known->columns); bit >= 0; bit--) {
        bool is_string = known->columns >> bit & 1;

        add(plan, is_string ? COLUMN_COUNTED : COLUMN_64_BITS, is_string ? 4 : 8);
    }
}

static void add_unknown_bytes(struct plan *plan, size_t size)
{
    if (size > 8)
        add(plan, COLUMN_PADDED, size);
    else
        add_numbers(plan, size);
}

static void add_field(struct plan *plan, const struct layout_field *field)
{
    size_t elements = field->size / field->element_size;

    if (elements > MOST_ELEMENTS) {
        add(plan, COLUMN_PADDED, field->size);
        return;
    }
    for (size_t i = 0; i < elements; i++) {
        if (field->type == FIELD_CHARS || field->type == FIELD_BYTES)
            add_unknown_bytes(plan, field->element_size);
        else
            add_numbers(plan, field->element_size);
    }
}

/* Padding, bit-fields and unions lie between the fields that have their bytes to themselves. */
static void follow_layout(struct plan *plan, const struct layout *layout)
{
    size_t offset = 0;

    for (const struct layout_field *field = layout->fields;
         field < layout->fields + layout->field_count; field++) {
        if (!field->size || !field->element_size || field->overlaps || field->offset < offset)
            continue;
        add_unknown_bytes(plan, field->offset - offset);
        add_field(plan, field);
        offset = field->offset + field->size;
    }
    if (offset < layout->size)
        add_unknown_bytes(plan, layout->size - offset);
    for (size_t i = 0; i < layout->string_count; i++)
        add(plan, COLUMN_TERMINATED, 1);
}

static bool starts_with_text(struct span payload)
{
    for (size_t i = 0; i < 8; i++)
        if (i >= payload.size || payload.data[i] < ' ' || payload.data[i] > '~')
            return false;
    return true;
}

/*
 * Whether payloads of one size are better kept whole than cut into words. They are if they are text
 * or noise. They also are if they are drawn from a few values that differ in many bytes, since each
 * word would pay for the same choice again.
 */
static bool is_better_whole(const struct table *table, const struct table_shape *shape)
{
    const struct span first = table_payload(table, shape, 0);
    size_t count = shape->count < SAMPLES ? shape->count : SAMPLES;
    size_t repeats = 0, most_changed = 0, all_changed = 0;
    uint64_t hashes[SAMPLES];

    if (first.size > MOST_GUESSED_SIZE || starts_with_text(first))
        return true;
    for (size_t i = 0; i < count && first.size > 8; i++) {
        const uint8_t *payload = table_payload(table, shape, i * (shape->count / count)).data;
        size_t earlier = 0, changed = 0;

        hashes[i] = hash_bytes(payload, first.size);
        while (hashes[earlier] != hashes[i])
            earlier++;
        repeats += earlier < i;
        for (size_t at = 0; earlier == i && at < first.size; at++)
            changed += payload[at] != first.data[at];
        most_changed = changed > most_changed ? changed : most_changed;
        all_changed += changed;
    }
    return (repeats > count / 4 && most_changed > 6) ||
           all_changed > (count - 1) * first.size * 15 / 16;
}

/* A plan, seen as the strings that give their own sizes, and the fixed bytes around them. */
struct outline {
    size_t count;
    struct {
        uint32_t offset; /* if all the strings before it were empty */
        bool is_counted;
    } strings[MAX_COLUMNS];
    size_t fixed_size;
};

/* The bytes that the plan leaves over of a payload, or a negative number if it does not fit. */
static inline int64_t rest_of(const struct outline *outline, struct span payload)
{
    int64_t rest = (int64_t)payload.size - (int64_t)outline->fixed_size;
    const uint8_t *start = payload.data;

    for (size_t i = 0; i < outline->count && rest >= 0; i++) {
        const uint8_t *string = start + outline->strings[i].offset;
        size_t size = outline->strings[i].is_counted
                          ? load32(string)
                          : strnlen((const char *)string, (size_t)rest + 1);

        rest -= (int64_t)size;
        start += rest >= 0 ? size : 0;
    }
    return rest;
}

/* Drops the columns unless all payloads fit them, and adds one for the rest if there is any. */
static void make_fit(struct plan *plan, const struct table *table, const struct table_shape *shape)
{
    struct outline outline;
    int64_t rests = shape->sizes_vary && !plan->count;

    outline.count = 0;
    outline.fixed_size = shape_is_keyed(shape) ? 8 : 0;
    for (const struct column *column = plan->columns; column < plan->columns + plan->count;
         outline.fixed_size += column++->width) {
        outline.strings[outline.count].offset = (uint32_t)outline.fixed_size;
        outline.strings[outline.count].is_counted = column->type == COLUMN_COUNTED;
        outline.count += column->type == COLUMN_COUNTED || column->type == COLUMN_TERMINATED;
    }

    size_t count = outline.count || (shape->sizes_vary && plan->count) ? shape->count : 1;
    for (size_t i = 0; i < count; i++)
        rests |= rest_of(&outline, table_payload(table, shape, i));
    if (rests < 0)
        plan->count = 0;
    if (rests)
        plan->columns[plan->count++] = (struct column){COLUMN_REST, 0};
}

void evlog_plan_make(struct plan *plan, const struct table *table, const struct table_shape *shape,
                     const struct block_name *name, struct planner *planner)
{
    const struct kind *kind = kind_of(head_kind(shape->tag));

    plan->is_guess = false;
    plan->count = 0;
    if (kind->group == GROUP_TEXT) {
        follow_format(plan, planner, shape->tag, name->text);
    } else if (shape_is_keyed(shape)) {
        /* An allocation's sizes go together, so they are left to be the rest, as one value. */
    } else if (kind->group == GROUP_CALL && name->layout.size &&
               evlog_layout_read(&planner->layout, name->layout)) {
        add_numbers(plan, row_fields_start(head_kind(shape->tag)));
        follow_layout(plan, &planner->layout);
    } else if (kind->least_size >= 8) {
        add_numbers(plan, shape->sizes_vary ? kind->least_size : shape->size);
    } else if (name->layout.size && evlog_layout_read(&planner->layout, name->layout)) {
        follow_layout(plan, &planner->layout);
    } else if (!shape->sizes_vary && !is_better_whole(table, shape)) {
        plan->is_guess = true;
        add_numbers(plan, shape->size);
    }
    make_fit(plan, table, shape);
}
