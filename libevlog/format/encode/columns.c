#include "format/encode/columns.h"

/* The payloads of one shape, while they are taken apart from the front. */
struct payloads {
    const struct table *table;
    const uint32_t *starts;
    size_t count;
    const uint32_t *offsets; /* of each one's next field, less `skip` */
    size_t skip;             /* the sum of the widths of the fields before it */
};

void evlog_columns_take_arrays(struct column_writer *writer, struct arena *arena,
                               const struct section_sizes *sizes)
{
    size_t payloads = sizes->row_bytes / row_length(1);

    writer->offsets = evlog_arena_take(arena, payloads * sizeof *writer->offsets);
    writer->numbers = evlog_arena_take(arena, (payloads + PLANE_SLACK) * sizeof *writer->numbers);
    writer->strings = evlog_arena_take(arena, payloads * sizeof *writer->strings);
    writer->last_keys = evlog_arena_take(arena, sizes->shape_count * sizeof *writer->last_keys);
    evlog_numbers_take_arrays(&writer->number_writer, arena, sizes->row_bytes);
    evlog_sections_take_arrays(&writer->sections, arena, sizes);
}

static size_t end_of(const struct payloads *payloads, size_t i)
{
    return payloads->starts[i] + table_size_at(payloads->table, payloads->starts[i]);
}

static void put_number_column(struct column_writer *writer, const struct payloads *payloads,
                              size_t width, bool is_guess)
{
    const uint8_t *column = payloads->table->rows + payloads->skip;
    const uint32_t *offsets = payloads->offsets;
    const size_t count = payloads->count;
    const unsigned unused = 64 - 8 * (unsigned)width;
    uint64_t *restrict numbers = writer->numbers, first = load64(column + offsets[0]), varying = 0;

#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        varying |= (numbers[i] = load64(column + offsets[i])) ^ first;
    for (size_t i = 0; unused && i < count; i++)
        numbers[i] = (uint64_t)((int64_t)(numbers[i] << unused) >> unused);
    evlog_numbers_put(&writer->number_writer, &writer->sections,
                      (struct values){numbers, count, 8, numbers[0], varying << unused >> unused},
                      width, is_guess);
}

static size_t without_padding(const uint8_t *text, size_t size)
{
    while (size >= 8 && !load64(text + size - 8))
        size -= 8;
    while (size && !text[size - 1])
        size--;
    return size;
}

/* Fills `writer->strings`. Those that give their own sizes move the payloads' offsets. */
static void find_strings(struct column_writer *writer, struct payloads *payloads,
                         struct column column)
{
    const uint8_t *rows = payloads->table->rows;
    const uint32_t *offsets = payloads->offsets, skip = (uint32_t)payloads->skip;
    const size_t count = payloads->count;
    struct string *restrict strings = writer->strings;

    if (column.type == COLUMN_REST) {
        for (size_t i = 0; i < count; i++)
            strings[i] = (struct string){offsets[i] + skip,
                                         (uint32_t)end_of(payloads, i) - offsets[i] - skip};
    } else if (column.type == COLUMN_PADDED) {
        for (size_t i = 0; i < count; i++)
            strings[i] =
                (struct string){offsets[i] + skip,
                                (uint32_t)without_padding(rows + offsets[i] + skip, column.width)};
    } else {
        const uint32_t lead = column.type == COLUMN_COUNTED ? 4 : 0;

        for (size_t i = 0; i < count; i++) {
            const uint32_t offset = offsets[i];
            const uint8_t *field = rows + offset + skip;
            const uint32_t size = lead ? load32(field) : (uint32_t)strlen((const char *)field);

            strings[i] = (struct string){offset + skip + lead, size};
            writer->offsets[i] = offset + size;
        }
        payloads->offsets = writer->offsets;
    }
}

static void put_payloads(struct column_writer *writer, const struct table *table,
                         const struct table_shape *shape, const struct block_name *name)
{
    const uint32_t *starts = table->payloads + shape->first;
    struct payloads payloads = {table, starts, shape->count, starts, shape_is_keyed(shape) ? 8 : 0};
    uint8_t **head = &writer->sections.at[SECTION_HEADS];
    struct plan plan;

    evlog_plan_make(&plan, table, shape, name, &writer->planner);
    for (const struct column *column = plan.columns; column < plan.columns + plan.count; column++) {
        *(*head)++ = (uint8_t)column->type;
        if (column->type == COLUMN_PADDED)
            *head = put_varint(*head, column->width);
        if (column_is_number(column->type)) {
            put_number_column(writer, &payloads, column->width, plan.is_guess);
        } else {
            find_strings(writer, &payloads, *column);
            evlog_strings_put(&writer->string_writer, &writer->sections, writer->strings,
                              payloads.count);
        }
        payloads.skip += column->width;
    }
    *(*head)++ = COLUMN_NONE;
}

/* Addresses and ids, in the order of the rows. A new one follows the last of its own shape. */
static void put_keys(struct column_writer *writer, const struct table *table)
{
    uint64_t *keys = writer->numbers, *residuals = writer->number_writer.residuals, bits = 0;
    size_t count = 0;

    for (size_t i = 0; i < table->shape_count; i++) {
        writer->last_keys[i] = 0;
        count += shape_is_keyed(&table->shapes[i]);
    }
    if (!count)
        return;

    count = 0;
    for (const struct table_run *run = table->runs; run < table->runs + table->run_count; run++) {
        const uint8_t *row = table->rows + run->offset;
        size_t length = row_length(head_size(load64(row)));

        for (size_t n = shape_is_keyed(&table->shapes[run->shape]) ? run->count : 0; n; n--) {
            bits |= keys[count] = load64(row + ROW_HEAD_SIZE);
            residuals[count] = keys[count] - writer->last_keys[run->shape];
            writer->last_keys[run->shape] = keys[count++];
            row += length;
        }
    }

    unsigned shift = bits ? (unsigned)__builtin_ctzll(bits) : 0;
    for (size_t i = 0; i < count; i++)
        residuals[i] = zigzag((int64_t)residuals[i] >> shift);
    *writer->sections.at[SECTION_HEADS]++ = (uint8_t)shift;
    evlog_numbers_put_codes(&writer->number_writer, &writer->sections, keys, count);
}

void evlog_columns_put(struct column_writer *writer, const struct table *table,
                       const struct name_list *names, bool hurries)
{
    struct values shapes = {table->row_shapes, table->row_count, 2, 0, table->shape_count - 1};
    struct values deltas = {table->deltas, table->row_count, 4, 0, table->delta_bits};

    if (!table->row_count)
        return;
    shapes.varying |= shapes.varying >> 8;
    evlog_numbers_put_planes(&writer->number_writer, &writer->sections, shapes, SHAPE_PLANES,
                             STYLE_PATTERNS);
    evlog_numbers_put_planes(&writer->number_writer, &writer->sections, deltas, DELTA_PLANES,
                             STYLE_SKEWED);
    evlog_strings_start(&writer->string_writer, table->rows, hurries);
    put_keys(writer, table);
    for (size_t i = 0; i < table->shape_count; i++)
        if (table->shapes[i].size)
            put_payloads(writer, table, &table->shapes[i], &names->names[names->of_shapes[i]]);
}
