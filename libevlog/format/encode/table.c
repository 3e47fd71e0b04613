#include "format/encode/table.h"

#include "base/figures.h"
#include "format/encode/rounding.h"

#define KEY_MASK (((uint64_t)1 << KEY_BITS) - 1)
#define FIRST_SLOT_BITS 9

/* Rows are copied and scanned this much at a time, so that the scan finds them in the cache. */
#define TILE_BYTES 4096

/* One tile in so many is tried as runs, to see whether the rows are still a mixture. */
#define TILES_BETWEEN_TRIALS 16

_Static_assert(HEAD_GROUP <= PLANE_SLACK, "the shapes and the deltas have room for a whole group");

void evlog_table_take_arrays(struct table *table, struct arena *arena, size_t size)
{
    size_t rows = size / ROW_HEAD_SIZE, slots = 2 * rows + ((size_t)1 << FIRST_SLOT_BITS);

    table->rows = evlog_arena_take(arena, size);
    table->row_shapes = evlog_arena_take(arena, (rows + PLANE_SLACK) * sizeof *table->row_shapes);
    table->deltas = evlog_arena_take(arena, (rows + PLANE_SLACK) * sizeof *table->deltas);
    table->payloads = evlog_arena_take(arena, rows / 2 * sizeof *table->payloads);
    table->runs = evlog_arena_take(arena, (rows / 2 + 1) * sizeof *table->runs);
    table->shapes = evlog_arena_take(arena, rows * sizeof *table->shapes);
    table->slots = evlog_arena_take(arena, slots * sizeof *table->slots);
}

/* The slot of a shape, or the empty one where it belongs. */
static uint16_t *find_slot(const struct table *table, uint32_t tag, bool has_payload)
{
    const uint32_t mask = (1U << table->slot_bits) - 1;
    uint32_t i = tag * GOLDEN >> (32 - table->slot_bits);

    for (; table->slots[i]; i = (i + 1) & mask) {
        const struct table_shape *shape = &table->shapes[table->slots[i] - 1];

        if (shape->tag == tag && (shape->size != 0) == has_payload)
            break;
    }
    return &table->slots[i];
}

static void fill_slots(struct table *table, unsigned bits)
{
    table->slot_bits = bits;
    memset(table->slots, 0, sizeof *table->slots << bits);
    for (uint32_t i = 0; i < table->shape_count; i++)
        *find_slot(table, table->shapes[i].tag, table->shapes[i].size) = (uint16_t)(i + 1);
}

void evlog_table_start(struct table *table, uint32_t grain)
{
    table->size = table->row_count = table->shape_count = table->run_count = table->delta_bits = 0;
    table->unit = grain ? grain : 1;
    fill_slots(table, FIRST_SLOT_BITS);
    evlog_heads_forget(&table->recent);
}

/* Returns the head's entry for `recent`, or 0 if the head is malformed. */
static __attribute__((noinline)) uint64_t find_shape(struct table *table, uint64_t head)
{
    uint32_t size = head_size(head), tag = head_tag(head);

    if (!head_kind(head) || size > ROW_MAX_PAYLOAD || size < row_least_size(head_kind(head)))
        return 0;
    if (table->shape_count == 1U << (table->slot_bits - 1) && table->shape_count < BLOCK_MAX_ROWS)
        fill_slots(table, table->slot_bits + 1);

    uint16_t *slot = find_slot(table, tag, size);
    if (!*slot) {
        table->shapes[table->shape_count++] = (struct table_shape){.tag = tag, .size = size};
        *slot = (uint16_t)table->shape_count;
    }
    table->shapes[*slot - 1].sizes_vary |= table->shapes[*slot - 1].size != size;
    /* A reader would refuse the whole block for this. */
    if (head_kind(head) == ROW_ADVANCE && table->shapes[*slot - 1].sizes_vary)
        return 0;
    return table->recent.entries[recent_slot(head)] = (head & KEY_MASK) | (uint64_t)(*slot - 1)
                                                                              << KEY_BITS;
}

/* The head's entry in `recent`, or 0 if the head is malformed. */
static inline uint64_t entry_of(struct table *table, uint64_t head)
{
    uint64_t entry = table->recent.entries[recent_slot(head)];

    return __builtin_expect(same_key(entry, head), 1) ? entry : find_shape(table, head);
}

static struct head_columns next_columns(const struct table *table)
{
    return (struct head_columns){table->row_shapes + table->row_count,
                                 table->deltas + table->row_count};
}

static void take_empty_rows(struct table *table, struct span rows)
{
    size_t count = evlog_heads_take_empty(next_columns(table), rows, &table->recent);

    table->row_count += (uint32_t)count;
    table->size += count * ROW_HEAD_SIZE;
}

/*
 * The two scans fill the shapes, the runs and the deltas from the copy, up to the first row that
 * starts at or after `end`. Meanwhile they fetch as many bytes from `coming`. This one is the
 * faster while rows have no payloads or come in long runs.
 */
static bool scan_runs(struct table *table, size_t end, const uint8_t *coming)
{
    for (size_t start = table->size; table->size < end;) {
        struct span rest = {table->rows + table->size, end - table->size};
        uint64_t entry = entry_of(table, load64(rest.data));

        if (!entry)
            return false;
        if (!head_size(entry)) {
            take_empty_rows(table, rest);
            continue;
        }

        uint16_t count = (uint16_t)evlog_heads_take_run(next_columns(table), rest, entry,
                                                        coming + (table->size - start));
        table->runs[table->run_count++] =
            (struct table_run){shape_of_entry(entry), count, (uint32_t)table->size};
        table->shapes[shape_of_entry(entry)].count += count;
        table->row_count += count;
        table->size += count * row_length(head_size(entry));
    }
    return true;
}

/* This one makes each row a run of its own, and has no branch that depends on the rows. */
static bool scan_mixture(struct table *table, size_t end, const uint8_t *coming)
{
    const uint8_t *restrict rows = table->rows;
    uint16_t *row_shapes = table->row_shapes;
    uint32_t *deltas = table->deltas;
    struct table_run *restrict runs = table->runs;
    size_t count = table->row_count, run_count = table->run_count, offset = table->size;

    for (const size_t start = offset; offset < end;) {
        uint64_t head = load64(rows + offset), entry = entry_of(table, head);
        uint16_t shape = shape_of_entry(entry), has_payload = head_size(head) != 0;

        if (!entry)
            return false;
        __builtin_prefetch(coming + (offset - start));
        __builtin_prefetch(coming + (offset - start) + 64);
        row_shapes[count] = shape;
        deltas[count++] = head_delta(head);
        runs[run_count] = (struct table_run){shape, 1, (uint32_t)offset};
        run_count += has_payload;
        table->shapes[shape].count += has_payload;
        offset += row_length(head_size(head));
    }
    table->row_count = (uint32_t)count;
    table->run_count = (uint32_t)run_count;
    table->size = offset;
    return true;
}

/* Rows on their way into the table. The offsets are those of the table's rows. */
struct arrivals {
    const uint8_t *rows;
    size_t start;
    size_t end;
    size_t copied; /* no byte before this is copied again, since it may have changed */
};

static const uint8_t *arrival_at(const struct arrivals *arrivals, size_t offset)
{
    return arrivals->rows + (offset - arrivals->start);
}

static void copy_until(struct table *table, struct arrivals *arrivals, size_t end)
{
    if (end <= arrivals->copied)
        return;
    memcpy(table->rows + arrivals->copied, arrival_at(arrivals, arrivals->copied),
           end - arrivals->copied);
    arrivals->copied = end;
}

static bool scan(struct table *table, struct arrivals *arrivals)
{
    for (size_t tiles_until_trial = 0;;) {
        /* Rows with no payload need no copy. */
        if (!tiles_until_trial) {
            take_empty_rows(table, (struct span){arrival_at(arrivals, table->size),
                                                 arrivals->end - table->size});
            arrivals->copied = table->size;
        }
        if (table->size == arrivals->end)
            return true;

        const size_t rows = table->row_count, runs = table->run_count;
        const size_t end = (size_t)smaller(table->size + TILE_BYTES, arrivals->end);
        const uint8_t *coming = arrival_at(arrivals, table->size) + FETCH_DISTANCE;

        copy_until(table, arrivals, end);
        if (!(tiles_until_trial ? scan_mixture : scan_runs)(table, end, coming) ||
            table->size > arrivals->end)
            return false;
        copy_until(table, arrivals, table->size);
        if (tiles_until_trial)
            tiles_until_trial--;
        else if (table->run_count - runs > (table->row_count - rows) / 8 + 2)
            tiles_until_trial = TILES_BETWEEN_TRIALS;
    }
}

/* Returns the ticks by which the row comes after the one before it, and makes that 0. */
static uint64_t take_gap(struct table *table, size_t row, size_t offset)
{
    uint64_t ticks = table->deltas[row];

    table->deltas[row] = 0;
    if (head_kind(table->shapes[table->row_shapes[row]].tag) == ROW_ADVANCE) {
        ticks += load64(table->rows + offset + ROW_HEAD_SIZE);
        store64(table->rows + offset + ROW_HEAD_SIZE, 0);
    }
    return ticks;
}

bool evlog_table_add(struct table *table, struct span rows, struct added_ticks *ticks)
{
    const size_t first = table->row_count;
    struct arrivals arrivals = {rows.data, table->size, table->size + rows.size, table->size};
    struct rounding rounding = {.unit = table->unit};

    *ticks = (struct added_ticks){0};
    if (!rows.size)
        return true;
    if (!scan(table, &arrivals))
        return false;
    ticks->before_first = take_gap(table, first, arrivals.start);
    evlog_round_deltas(&rounding, table->deltas + first, table->row_count - first);
    ticks->after_first = rounding.units * rounding.unit;
    table->delta_bits |= rounding.bits;
    return true;
}

void evlog_table_finish(struct table *table)
{
    uint32_t first = 0;

    for (size_t i = 0; i < table->shape_count; i++)
        table->shapes[i].first = first += table->shapes[i].count;
    for (size_t i = table->run_count; i--;) {
        struct table_run run = table->runs[i];
        uint32_t *to = table->payloads + (table->shapes[run.shape].first -= run.count);

        to[0] = run.offset + ROW_HEAD_SIZE;
        if (run.count == 1)
            continue;

        uint32_t length = (uint32_t)row_length(table_size_at(table, to[0]));
        for (uint32_t n = 1, offset = to[0]; n < run.count; n++)
            to[n] = offset += length;
    }
}
