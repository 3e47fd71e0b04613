/* Reads a body's columns, and puts each shape's payloads together again. */
#include "format/decode/decoder.h"

/* One shape's columns, with its keys if it has any. */
struct fields {
    size_t count;
    size_t least_size; /* of a payload */
    bool has_strings;
    struct field {
        struct column column;
        const uint64_t *values;
    } list[MAX_COLUMNS + 1];
};

static void take_whole_plane(struct cursor *cursor, uint8_t *plane, size_t count)
{
    int constant = evlog_plane_take(cursor, plane, count);

    if (constant >= 0)
        memset(plane, constant, count);
}

static bool count_rows(struct block_decoder *decoder, const struct block *block)
{
    const uint16_t *row_shapes = block->row_shapes;
    const size_t count = block->row_count;
    uint16_t(*tallies)[TALLIES] = decoder->tallies;
    size_t i = 0, total = 0;

    /*
     * The loop does not check the indexes. One that is out of range is tallied too, but is left out
     * of the total below, which is how it gets noticed.
     */
    memset(tallies, 0, block->shape_count * sizeof *tallies);
    for (; i + TALLIES <= count; i += TALLIES)
#pragma GCC unroll 4
        for (size_t n = 0; n < TALLIES; n++)
            tallies[row_shapes[i + n]][n]++;
    for (; i < count; i++)
        tallies[row_shapes[i]][0]++;

    for (i = 0; i < block->shape_count; i++) {
        decoder->counts[i] = 0;
        for (size_t n = 0; n < TALLIES; n++)
            decoder->counts[i] += tallies[i][n];
        total += decoder->counts[i];
    }
    return total == count;
}

bool evlog_row_planes_take(struct cursor *planes, struct block_decoder *decoder,
                           const struct block *block, const struct arrays *arrays)
{
    const uint8_t *restrict low = decoder->clock.planes[0];
    const uint8_t *restrict high = decoder->clock.planes[1];
    uint16_t *restrict row_shapes = arrays->row_shapes;
    const size_t count = block->row_count;

    if (!count)
        return true;
    take_whole_plane(planes, decoder->clock.planes[0], count);
    take_whole_plane(planes, decoder->clock.planes[1], count);
    for (size_t i = 0; i < count; i++)
        row_shapes[i] = (uint16_t)(low[i] | high[i] << 8);
    for (size_t i = 0; i < DELTA_PLANES; i++)
        take_whole_plane(planes, decoder->clock.planes[i], count);
    return !planes->failed && count_rows(decoder, block);
}

static bool take_keys(struct block_decoder *decoder, const struct block *block)
{
    size_t count = 0;

    for (size_t i = 0; i < block->shape_count; i++) {
        bool is_keyed = decoder->forms[i] == FORM_KEYED;

        if (is_keyed && count + decoder->counts[i] > BLOCK_MAX_ROWS / 2)
            return false;
        decoder->key_places[i] = (struct key_place){is_keyed ? decoder->keys + count : NULL, 0};
        count += is_keyed ? decoder->counts[i] : 0;
    }
    return !count ||
           evlog_keys_take(&decoder->values, block->row_shapes, count, decoder->key_places);
}

static struct column take_column(struct cursor *heads)
{
    struct column column = {.type = (uint32_t)take_at_most(heads, COLUMN_REST)};

    if (column.type == COLUMN_PADDED && !(column.width = take_at_most(heads, ROW_MAX_PAYLOAD)))
        column.type = (uint32_t)cursor_fail(heads);
    else if (column.type == COLUMN_COUNTED)
        column.width = 4;
    else if (column.type == COLUMN_TERMINATED)
        column.width = 1;
    else if (column.type != COLUMN_NONE && column_is_number(column.type))
        column.width = 1U << (column.type - COLUMN_8_BITS);
    return column;
}

/* Reads the columns of `count` payloads that may take up to `room` bytes. */
static bool take_fields(struct block_decoder *decoder, struct fields *fields, size_t count,
                        size_t room)
{
    struct cursor *heads = &decoder->values.sections[SECTION_HEADS];
    uint64_t *values = decoder->columns;
    bool has_ended = false;

    for (size_t taken = 0;; taken++, values += count) {
        struct column column = take_column(heads);

        fields->least_size += column.width;
        if (heads->failed || fields->least_size * count > room)
            return false;
        if (column.type == COLUMN_NONE)
            return true;
        if (has_ended || taken == MAX_COLUMNS ||
            !(column_is_number(column.type)
                  ? evlog_numbers_take(&decoder->values, values, count, column.width)
                  : evlog_strings_take(&decoder->values, values, count)))
            return false;
        has_ended = column.type == COLUMN_REST;
        fields->has_strings |= !column_is_number(column.type);
        fields->list[fields->count++] = (struct field){column, values};
    }
}

/* Fills `sizes`. Returns false if a string is wider than its column. */
static bool measure(const struct fields *fields, uint32_t *restrict sizes, size_t count)
{
    bool fits = true;

    for (size_t i = 0; i < count; i++)
        sizes[i] = (uint32_t)fields->least_size;
    for (const struct field *field = fields->list; field < fields->list + fields->count; field++) {
        const uint64_t *strings = field->values;

        if (field->column.type == COLUMN_PADDED)
            for (size_t i = 0; i < count; i++)
                fits &= string_size(strings[i]) <= field->column.width;
        else if (!column_is_number(field->column.type))
            for (size_t i = 0; i < count; i++)
                sizes[i] += string_size(strings[i]);
    }
    return fits;
}

static inline __attribute__((always_inline)) void
scatter(uint8_t *restrict to, const uint64_t *numbers, size_t count, size_t size, size_t width)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        put_fixed(to + i * size, numbers[i], width);
}

static void join_numbers(uint8_t *to, const struct fields *fields, size_t count)
{
    for (const struct field *field = fields->list; field < fields->list + fields->count; field++) {
        if (field->column.width == 8)
            scatter(to, field->values, count, fields->least_size, 8);
        else if (field->column.width == 4)
            scatter(to, field->values, count, fields->least_size, 4);
        else if (field->column.width == 2)
            scatter(to, field->values, count, fields->least_size, 2);
        else
            scatter(to, field->values, count, fields->least_size, 1);
        to += field->column.width;
    }
}

/* Each field may write past its end, so they go in order. */
static void join_any(uint8_t *to, const struct fields *fields, size_t count,
                     const uint8_t *unpacked)
{
    const struct field *const end = fields->list + fields->count;

    for (size_t i = 0; i < count; i++) {
        for (const struct field *field = fields->list; field < end; field++) {
            const struct column column = field->column;
            const uint64_t value = field->values[i];
            const uint32_t size = string_size(value);

            if (column_is_number(column.type)) {
                store64(to, value);
                to += column.width;
            } else if (column.type == COLUMN_COUNTED) {
                store32(to, size);
                to = put_in_steps(to + 4, unpacked + string_offset(value), size);
            } else if (column.type == COLUMN_PADDED) {
                to = put_in_steps(to, unpacked + string_offset(value), size);
                memset(to, 0, column.width - size);
                to += column.width - size;
            } else {
                to = put_in_steps(to, unpacked + string_offset(value), size);
                *to = '\0';
                to += column.width;
            }
        }
    }
}

/* `room` is what the rows' bytes have left for payloads with their padding. */
static bool take_payloads(struct block_decoder *decoder, size_t index, struct arrays *arrays,
                          size_t *room)
{
    struct block_shape *shape = &arrays->shapes[index];
    const size_t count = shape->count, needed = row_least_size(shape->kind);
    struct fields fields;

    fields.count = fields.least_size = 0;
    fields.has_strings = false;
    if (decoder->forms[index] == FORM_KEYED) {
        fields.list[fields.count++] =
            (struct field){{COLUMN_64_BITS, 8}, decoder->key_places[index].next - count};
        fields.least_size = 8;
    }
    if (!count || count > *room / 8 || !take_fields(decoder, &fields, count, *room) ||
        (fields.has_strings && !measure(&fields, arrays->sizes, count)))
        return false;

    size_t smallest = fields.least_size, largest = smallest, bytes = smallest * count;
    size_t padded = (row_length(smallest) - ROW_HEAD_SIZE) * count;
    if (fields.has_strings) {
        smallest = SIZE_MAX;
        bytes = padded = 0;
        for (size_t i = 0; i < count; i++) {
            size_t size = arrays->sizes[i];

            smallest = size < smallest ? size : smallest;
            largest = size > largest ? size : largest;
            bytes += size;
            padded += row_length(size) - ROW_HEAD_SIZE;
        }
    }
    if (!smallest || smallest < needed || largest > ROW_MAX_PAYLOAD || padded > *room ||
        (shape->kind == ROW_ADVANCE && smallest != largest))
        return false;

    if (fields.has_strings)
        join_any(arrays->payloads, &fields, count, decoder->unpacked);
    else
        join_numbers(arrays->payloads, &fields, count);
    shape->size = smallest == largest ? (uint32_t)smallest : 0;
    shape->sizes = smallest == largest ? NULL : arrays->sizes;
    arrays->sizes += shape->sizes ? count : 0;
    arrays->payloads += bytes;
    *room -= padded;
    return true;
}

bool evlog_columns_take(struct cursor *cursor, struct block_decoder *decoder,
                        const struct block *block, struct arrays *arrays)
{
    struct cursor *sections = decoder->values.sections;
    size_t room = block->row_bytes - (size_t)block->row_count * ROW_HEAD_SIZE;

    evlog_values_start(&decoder->values, decoder->unpacked,
                       (size_t)(cursor->end - decoder->unpacked));
    for (size_t section = 0; section < SECTIONS; section++)
        sections[section] = cursor_over(take_bytes(cursor, decoder->section_sizes[section]));
    if (cursor->failed ||
        !evlog_row_planes_take(&sections[SECTION_PLANES], decoder, block, arrays) ||
        !take_keys(decoder, block))
        return false;

    for (size_t i = 0; i < block->shape_count; i++) {
        arrays->shapes[i].count = decoder->counts[i];
        arrays->shapes[i].payloads = arrays->payloads;
        if (decoder->forms[i] == FORM_EMPTY ? row_least_size(arrays->shapes[i].kind)
                                            : !take_payloads(decoder, i, arrays, &room))
            return false;
    }
    store64(arrays->payloads, 0);
    return !room && !sections[SECTION_PLANES].failed && !sections[SECTION_HEADS].failed;
}
