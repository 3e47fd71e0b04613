#include "format/layout.h"

#include "format/row.h"

#include <stdarg.h>
#include <stdio.h>

static const struct {
    const char *word;
    uint32_t size;
} types[] = {
    [FIELD_U8] = {"u8", 1},      [FIELD_U16] = {"u16", 2},   [FIELD_U32] = {"u32", 4},
    [FIELD_U64] = {"u64", 8},    [FIELD_I8] = {"i8", 1},     [FIELD_I16] = {"i16", 2},
    [FIELD_I32] = {"i32", 4},    [FIELD_I64] = {"i64", 8},   [FIELD_F32] = {"f32", 4},
    [FIELD_F64] = {"f64", 8},    [FIELD_BOOL] = {"bool", 1}, [FIELD_PTR] = {"ptr", 8},
    [FIELD_CHARS] = {"char", 1}, [FIELD_BYTES] = {"u8", 1},  [FIELD_STRING] = {"str", 1},
};

uint32_t evlog_field_type_size(enum field_type type)
{
    return types[type].size;
}

/* Where fields lie when the spelling does not say. Reading and spelling both follow it. */
struct placement {
    bool packed;
    uint32_t next;    /* the end of the field before */
    uint32_t end;     /* the furthest end of any field */
    uint32_t largest; /* alignment */
};

static uint32_t round_up(uint32_t size, uint32_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static uint32_t alignment_of(const struct placement *placement, const struct layout_field *field)
{
    return placement->packed ? 1 : types[field->type].size;
}

static uint32_t usual_offset(const struct placement *placement, const struct layout_field *field)
{
    return round_up(placement->next, alignment_of(placement, field));
}

static void place(struct placement *placement, const struct layout_field *field)
{
    uint32_t alignment = alignment_of(placement, field);

    placement->next = field->offset + field->size;
    placement->end = placement->next > placement->end ? placement->next : placement->end;
    placement->largest = alignment > placement->largest ? alignment : placement->largest;
}

static bool take_text(struct cursor *cursor, const char *text)
{
    size_t size = strlen(text);

    if (cursor_left(cursor) < size || memcmp(cursor->at, text, size) != 0)
        return false;
    cursor->at += size;
    return true;
}

static void expect_text(struct cursor *cursor, const char *text)
{
    if (!take_text(cursor, text))
        cursor_fail(cursor);
}

static bool at_digit(const struct cursor *cursor)
{
    return cursor_left(cursor) && *cursor->at >= '0' && *cursor->at <= '9';
}

static uint64_t take_number(struct cursor *cursor, uint64_t least, uint64_t most)
{
    uint64_t value = 0;

    if (!at_digit(cursor))
        return cursor_fail(cursor);
    while (at_digit(cursor))
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *cursor->at++ - '0', &value))
            return cursor_fail(cursor);
    return value >= least && value <= most ? value : cursor_fail(cursor);
}

/* A word has any bytes but control characters, the space and the spelling's own punctuation. */
static struct span take_word(struct cursor *cursor)
{
    const uint8_t *start = cursor->at;

    while (cursor_left(cursor) && *cursor->at > ' ' && !strchr(",;:@=|[]{}\x7f", *cursor->at))
        cursor->at++;
    if (cursor->at == start)
        cursor_fail(cursor);
    return (struct span){start, (size_t)(cursor->at - start)};
}

/* An index that a dot follows, as in "points[0].x", is part of the name. */
static struct span take_name(struct cursor *cursor)
{
    const uint8_t *start = cursor->at;

    for (bool more = true; more;) {
        take_word(cursor);

        struct cursor ahead = *cursor;
        while (take_text(&ahead, "[")) {
            take_number(&ahead, 0, ROW_MAX_PAYLOAD);
            expect_text(&ahead, "]");
        }
        more = take_text(&ahead, ".");
        if (more)
            *cursor = ahead;
    }
    if (cursor->at - start > MAX_FIELD_NAME)
        cursor_fail(cursor);
    return (struct span){start, (size_t)(cursor->at - start)};
}

static void take_label(struct cursor *cursor, uint64_t *value, struct span *name)
{
    *value = take_text(cursor, "-") ? 0 - take_number(cursor, 1, (uint64_t)INT64_MAX + 1)
                                    : take_number(cursor, 0, UINT64_MAX);
    expect_text(cursor, "=");
    *name = take_word(cursor);
}

bool evlog_layout_take_label(struct span *labels, uint64_t *value, struct span *name)
{
    struct cursor cursor = cursor_over(*labels);

    take_label(&cursor, value, name);
    take_text(&cursor, "|");
    *labels = (struct span){cursor.at, cursor_left(&cursor)};
    return !cursor.failed;
}

/* Takes what follows a "{": labels, or the number of an earlier field that has the same. */
static struct span take_labels(struct cursor *cursor, const struct layout *layout)
{
    struct span labels = {cursor->at, 0}, name;
    uint64_t value;

    if (layout->field_count && take_text(cursor, "#")) {
        labels = layout->fields[take_number(cursor, 0, layout->field_count - 1)].labels;
    } else {
        do
            take_label(cursor, &value, &name);
        while (take_text(cursor, "|"));
        labels.size = (size_t)(cursor->at - labels.data);
    }
    expect_text(cursor, "}");
    return labels;
}

static enum field_type take_type(struct cursor *cursor)
{
    struct span word = take_word(cursor);

    expect_text(cursor, " ");
    for (enum field_type type = FIELD_U8; type <= FIELD_STRING; type++)
        if (word.size == strlen(types[type].word) &&
            !memcmp(word.data, types[type].word, word.size))
            return type;
    cursor_fail(cursor);
    return FIELD_U8;
}

/* Sets the field's shape and size from the lengths between its brackets. */
static bool shape(struct layout_field *field, const uint32_t *lengths, size_t count)
{
    if (field->type == FIELD_U8 && count && !field->labels.size)
        field->type = FIELD_BYTES;

    bool has_length = field->type == FIELD_CHARS || field->type == FIELD_BYTES;
    if (count < has_length || count - has_length > MAX_DIMENSIONS)
        return false;
    field->element_size = has_length ? lengths[--count] : types[field->type].size;
    field->dimension_count = (uint8_t)count;

    uint64_t size = field->element_size;
    while (count--) {
        field->dimensions[count] = lengths[count];
        size *= lengths[count];
        if (size > ROW_MAX_PAYLOAD)
            return false;
    }
    field->size = field->bit_count ? (field->bit_offset + field->bit_count + 7U) / 8 : size;
    return true;
}

static bool take_field(struct cursor *cursor, struct layout *layout, struct placement *placement)
{
    struct layout_field *field = &layout->fields[layout->field_count];
    uint32_t lengths[MAX_DIMENSIONS + 1];
    size_t count = 0;

    *field = (struct layout_field){.type = take_type(cursor)};
    field->name = take_name(cursor);
    if (field->type == FIELD_STRING) {
        field->offset = layout->string_count++;
        return !cursor->failed;
    }
    for (; count <= MAX_DIMENSIONS && take_text(cursor, "["); count++) {
        lengths[count] = count || at_digit(cursor) ? take_number(cursor, 1, ROW_MAX_PAYLOAD) : 0;
        expect_text(cursor, "]");
    }
    if (!count && (field->type <= FIELD_I64 || field->type == FIELD_BOOL) && take_text(cursor, ":"))
        field->bit_count = (uint8_t)take_number(cursor, 1, 8 * types[field->type].size);
    field->offset = take_text(cursor, "@") ? take_number(cursor, 0, ROW_MAX_PAYLOAD)
                                           : usual_offset(placement, field);
    if (field->bit_count && take_text(cursor, "."))
        field->bit_offset = (uint8_t)take_number(cursor, 0, 7);
    if (field->type <= FIELD_I64 && take_text(cursor, "{"))
        field->labels = take_labels(cursor, layout);
    if (cursor->failed || !shape(field, lengths, count))
        return false;

    layout->open_ended = !field->size;
    if (layout->open_ended && field->offset < placement->end)
        return false;
    place(placement, field);
    return placement->end <= ROW_MAX_PAYLOAD;
}

/* Compares the field that is being added with the others. Returns false if its name is taken. */
static bool relate(struct layout *layout)
{
    struct layout_field *added = &layout->fields[layout->field_count];

    added->overlaps = added->bit_count;
    for (struct layout_field *other = layout->fields; other < added; other++) {
        if (other->name.size == added->name.size &&
            !memcmp(other->name.data, added->name.data, added->name.size))
            return false;
        if (other->size && added->size && other->offset < added->offset + added->size &&
            added->offset < other->offset + other->size)
            other->overlaps = added->overlaps = true;
    }
    return true;
}

bool evlog_layout_read(struct layout *layout, struct span text)
{
    struct cursor cursor = cursor_over(text);
    struct placement placement = {.packed = take_text(&cursor, "packed "), .largest = 1};

    memset(layout, 0, offsetof(struct layout, fields));
    do {
        if (layout->field_count == MAX_FIELDS || layout->open_ended ||
            !take_field(&cursor, layout, &placement) || !relate(layout))
            return false;
        layout->field_count++;
    } while (take_text(&cursor, ", ") || take_text(&cursor, ","));
    if (layout->open_ended && layout->string_count)
        return false;

    layout->packed = placement.packed;
    layout->open_ended |= layout->string_count > 0;
    layout->size = placement.end;
    layout->padded_size = take_text(&cursor, ";")
                              ? take_number(&cursor, placement.end, ROW_MAX_PAYLOAD)
                              : round_up(placement.end, placement.largest);
    return !cursor.failed && !cursor_left(&cursor);
}

struct spelling {
    char *text;
    size_t size; /* MAX_LAYOUT_SIZE or more once it has run out of room */
};

__attribute__((format(printf, 2, 3))) static void add(struct spelling *to, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (to->size < MAX_LAYOUT_SIZE)
        to->size +=
            (size_t)vsnprintf(to->text + to->size, MAX_LAYOUT_SIZE - to->size, format, arguments);
    va_end(arguments);
}

static void spell_labels(struct spelling *to, const struct layout *layout, size_t index)
{
    struct span labels = layout->fields[index].labels;
    size_t first = 0;

    while (layout->fields[first].labels.data != labels.data)
        first++;
    if (first < index)
        add(to, "{#%zu}", first);
    else
        add(to, "{%.*s}", (int)labels.size, (const char *)labels.data);
}

size_t evlog_layout_spell(const struct layout *layout, char to[MAX_LAYOUT_SIZE])
{
    struct placement placement = {.packed = layout->packed, .largest = 1};
    struct spelling spelling = {to, 0};

    add(&spelling, "%s", layout->packed ? "packed " : "");
    for (size_t i = 0; i < layout->field_count; i++) {
        const struct layout_field *field = &layout->fields[i];

        add(&spelling, "%s%s %.*s", i ? "," : "", types[field->type].word, (int)field->name.size,
            (const char *)field->name.data);
        if (field->type == FIELD_STRING)
            continue;
        /* A precision of 0 prints nothing for the number 0. */
        for (size_t d = 0; d < field->dimension_count; d++)
            add(&spelling, "[%.0u]", field->dimensions[d]);
        if (field->type == FIELD_CHARS || field->type == FIELD_BYTES)
            add(&spelling, "[%.0u]", field->element_size);
        if (field->bit_count)
            add(&spelling, ":%u@%u.%u", field->bit_count, field->offset, field->bit_offset);
        else if (field->offset != usual_offset(&placement, field))
            add(&spelling, "@%u", field->offset);
        if (field->labels.size)
            spell_labels(&spelling, layout, i);
        place(&placement, field);
    }
    if (!layout->open_ended && layout->padded_size != round_up(placement.end, placement.largest))
        add(&spelling, ";%u", layout->padded_size);
    return spelling.size < MAX_LAYOUT_SIZE ? spelling.size : 0;
}
