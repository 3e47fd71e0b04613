#include "format/encode/table.h"

#include "base/cpu.h"

#define KEY_BITS 40
#define KEY_MASK (((uint64_t)1 << KEY_BITS) - 1)
#define GOLDEN 0x9e3779b1U
#define FIRST_SLOT_BITS 9

/* This many deltas, and less than a unit before them, add up to less than 2^31. */
#define ROUNDING_TILE 64

#define TRIAL_BYTES 1024
#define STRETCH_BYTES 32768

void evlog_table_take_arrays(struct table *table, struct arena *arena, size_t size)
{
    size_t rows = size / ROW_HEAD_SIZE, slots = 2 * rows + ((size_t)1 << FIRST_SLOT_BITS);

    table->rows = evlog_arena_take(arena, size);
    table->row_shapes = evlog_arena_take(arena, (rows + PLANE_SLACK) * sizeof *table->row_shapes);
    table->deltas = evlog_arena_take(arena, (rows + 1 + ROUNDING_TILE) * sizeof *table->deltas);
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
    /*
     * An empty entry must match no key. Key 0 belongs in slot 0, so zeros do for every other slot,
     * and slot 0 gets a key that belongs elsewhere.
     */
    memset(table->recent, 0, sizeof table->recent);
    table->recent[0] = 1;
}

static uint32_t recent_slot(uint64_t head)
{
    return (uint32_t)head * GOLDEN >> (32 - TABLE_RECENT_BITS);
}

static bool same_key(uint64_t a, uint64_t b)
{
    return !((a ^ b) << (64 - KEY_BITS));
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
    return table->recent[recent_slot(head)] = (head & KEY_MASK) | (uint64_t)(*slot - 1) << KEY_BITS;
}

/* The head's entry in `recent`, or 0 if the head is malformed. */
static inline uint64_t entry_of(struct table *table, uint64_t head)
{
    uint64_t entry = table->recent[recent_slot(head)];

    return __builtin_expect(same_key(entry, head), 1) ? entry : find_shape(table, head);
}

/* Takes rows for as long as they have no payloads and are in `recent`. Returns how many. */
static inline size_t scan_empty_rows(const struct table *table, const uint8_t *rows, size_t most,
                                     size_t first, uint32_t *tick_sum)
{
    uint16_t *row_shapes = table->row_shapes + first;
    uint32_t *sums = table->deltas + 1 + first, sum = *tick_sum;
    size_t i = 0;

#pragma GCC unroll 4
    for (; i < most; i++) {
        uint64_t head = load64(rows + i * ROW_HEAD_SIZE), entry = table->recent[recent_slot(head)];

        if (!same_key(entry, head) || head_size(head))
            break;
        row_shapes[i] = (uint16_t)(entry >> KEY_BITS);
        sums[i] = sum += head_delta(head);
    }
    *tick_sum = sum;
    return i;
}

/*
 * The two scans fill the shapes, the runs, and each delta's running sum in the place after it, up
 * to the first row that starts at or after `end`. In this one the next row's place depends on a
 * branch and not on a load, which is faster while rows have no payloads or come in long runs.
 */
static bool scan_runs(struct table *table, size_t end)
{
    const uint8_t *restrict rows = table->rows;
    uint16_t *row_shapes = table->row_shapes;
    uint32_t *sums = table->deltas + 1, sum = table->tick_sum;
    size_t count = table->row_count, offset = table->size;

    while (offset < end) {
        size_t empty =
            scan_empty_rows(table, rows + offset, (end - offset) / ROW_HEAD_SIZE, count, &sum);

        count += empty;
        offset += empty * ROW_HEAD_SIZE;
        if (offset == end)
            break;

        uint64_t head = load64(rows + offset), entry = entry_of(table, head);
        uint16_t shape = (uint16_t)(entry >> KEY_BITS);
        if (!entry)
            return false;
        if (!head_size(head))
            continue;

        size_t first = count, start = offset, length = row_length(head_size(head));
        do {
            row_shapes[count] = shape;
            sums[count++] = sum += head_delta(head);
            offset += length;
        } while (offset < end && same_key(head = load64(rows + offset), entry));
        table->runs[table->run_count++] =
            (struct table_run){shape, (uint16_t)(count - first), (uint32_t)start};
        table->shapes[shape].count += (uint16_t)(count - first);
    }
    table->row_count = (uint32_t)count;
    table->size = offset;
    table->tick_sum = sum;
    return true;
}

/* This one makes each row a run of its own, and has no branch that depends on the rows. */
static bool scan_mixture(struct table *table, size_t end)
{
    const uint8_t *restrict rows = table->rows;
    uint16_t *row_shapes = table->row_shapes;
    uint32_t *sums = table->deltas + 1, sum = table->tick_sum;
    struct table_run *restrict runs = table->runs;
    size_t count = table->row_count, run_count = table->run_count, offset = table->size;

    while (offset < end) {
        uint64_t head = load64(rows + offset), entry = entry_of(table, head);
        uint16_t shape = (uint16_t)(entry >> KEY_BITS), has_payload = head_size(head) != 0;

        if (!entry)
            return false;
        row_shapes[count] = shape;
        sums[count++] = sum += head_delta(head);
        runs[run_count] = (struct table_run){shape, 1, (uint32_t)offset};
        run_count += has_payload;
        table->shapes[shape].count += has_payload;
        offset += row_length(head_size(head));
    }
    table->row_count = (uint32_t)count;
    table->run_count = (uint32_t)run_count;
    table->size = offset;
    table->tick_sum = sum;
    return true;
}

/* Tries a little of each stretch, to see which scan suits it. */
static bool scan(struct table *table, size_t end)
{
    while (table->size < end) {
        size_t rows = table->row_count, runs = table->run_count, start = table->size;

        if (!scan_runs(table, start + TRIAL_BYTES < end ? start + TRIAL_BYTES : end))
            return false;

        bool is_mixture = table->run_count - runs > (table->row_count - rows) / 8 + 1;
        size_t stretch_end = start + STRETCH_BYTES < end ? start + STRETCH_BYTES : end;
        if (!(is_mixture ? scan_mixture : scan_runs)(table, stretch_end))
            return false;
    }
    return table->size == end;
}

/*
 * Turns the running sums from `first` on into deltas in units, and returns the sum of those in
 * ticks. It is the running sum that is rounded down, so the error never grows. The inner loops are
 * simple enough for compilers to turn into vector code.
 */
static inline __attribute__((always_inline)) uint64_t round_tiles(struct table *table, size_t first)
{
    /* Multiplying by this and shifting is an exact division of anything below 2^31. */
    const unsigned shift = 31 + (unsigned)__builtin_ctzll(power_of_two_for(table->unit));
    const uint32_t inverse = (uint32_t)((((uint64_t)1 << shift) + table->unit - 1) / table->unit);
    const size_t count = table->row_count - first;
    const uint32_t unit = table->unit;
    uint32_t *const deltas = table->deltas + first, *const sums = deltas + 1, bits = 0;
    uint64_t units = 0;

    if (!count)
        return 0;
    for (size_t i = count; i % ROUNDING_TILE; i++)
        sums[i] = sums[count - 1];
    for (uint32_t *tile = sums; tile < sums + count; tile += ROUNDING_TILE) {
        const uint32_t before = (uint32_t)units, rounded = before * unit;

        units += (uint64_t)(tile[ROUNDING_TILE - 1] - rounded) * inverse >> shift;
        for (size_t i = 0; i < ROUNDING_TILE; i++)
            tile[i] = before + (uint32_t)((uint64_t)(tile[i] - rounded) * inverse >> shift);
    }
    deltas[0] = 0;
    for (uint32_t *tile = deltas; tile < deltas + count; tile += ROUNDING_TILE)
        for (size_t i = 0; i < ROUNDING_TILE; i++)
            bits |= tile[i] = tile[i + 1] - tile[i];
    table->delta_bits |= bits;
    return units * unit;
}

#ifdef VECTOR_CODE
VECTOR_CODE static uint64_t round_tiles_wide(struct table *table, size_t first)
{
    return round_tiles(table, first);
}
#endif

static uint64_t round_deltas(struct table *table, size_t first)
{
#ifdef VECTOR_CODE
    if (has_vector_code())
        return round_tiles_wide(table, first);
#endif
    return round_tiles(table, first);
}

bool evlog_table_add(struct table *table, size_t size, uint64_t *ticks)
{
    size_t first = table->row_count;

    table->tick_sum = 0;
    if (!scan(table, table->size + size))
        return false;
    *ticks = round_deltas(table, first);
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
