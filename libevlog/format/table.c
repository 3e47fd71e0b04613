#include "format/table.h"

#include "format/hash.h"

#define KEY_BITS 40
#define KEY_MASK (((uint64_t)1 << KEY_BITS) - 1)
#define GOLDEN 0x9e3779b1U

/* A slot's key is a tag with one of these. */
enum slot_use {
    SLOT_EMPTY_SHAPE = 1 << 23,
    SLOT_FULL_SHAPE = 2 << 23,
    SLOT_NAME = 3 << 23
};

/* The index under `key`, which becomes `fresh` if the key is new. */
static uint32_t find_or_add(struct table *table, uint32_t key, uint32_t fresh)
{
    uint32_t i = key * GOLDEN >> (32 - TABLE_SLOT_BITS);

    for (; table->slots[i]; i = (i + 1) & ((1 << TABLE_SLOT_BITS) - 1))
        if (table->slots[i] >> 32 == key)
            return (uint32_t)table->slots[i];
    table->slots[i] = (uint64_t)key << 32 | fresh;
    table->used_slots[table->slot_count++] = i;
    return fresh;
}

uint32_t evlog_table_name(struct table *table, uint32_t id)
{
    uint32_t index = id ? find_or_add(table, SLOT_NAME | id, table->name_count + 1) : 0;

    if (index > table->name_count)
        table->names[table->name_count++] = id;
    return index;
}

static uint32_t recent_slot(uint64_t head)
{
    return (uint32_t)head * GOLDEN >> (32 - TABLE_RECENT_BITS);
}

/* Returns the head's entry for `recent`, or 0 if the head is malformed. */
static __attribute__((noinline)) uint64_t find_shape(struct table *table, uint64_t head)
{
    uint32_t size = head_size(head), tag = head_tag(head);

    if (!head_kind(head) || size > ROW_MAX_PAYLOAD || size < row_least_size(head_kind(head)))
        return 0;

    uint32_t index =
        find_or_add(table, tag | (size ? SLOT_FULL_SHAPE : SLOT_EMPTY_SHAPE), table->shape_count);
    if (index == table->shape_count)
        table->shapes[table->shape_count++] = (struct table_shape){
            .tag = tag, .name = evlog_table_name(table, head_name(head)), .size = size};
    else if (table->shapes[index].size != size)
        table->shapes[index].form = FORM_SIZED;
    return table->recent[recent_slot(head)] = (head & KEY_MASK) | (uint64_t)index << KEY_BITS;
}

/*
 * Fills the shapes, the runs, and the deltas in units of 2^shift ticks. The sum is what is rounded,
 * so the error never grows. The next row's place depends on a branch and not on a load, for speed.
 */
static bool scan(struct table *table, struct span rows, unsigned shift)
{
    uint64_t ticks = 0, units = 0;
    size_t count = 0, offset = 0;

    while (offset < rows.size) {
        uint64_t head = load64(rows.data + offset), entry = table->recent[recent_slot(head)];

        if (__builtin_expect(((entry ^ head) & KEY_MASK) != 0, 0) &&
            !(entry = find_shape(table, head)))
            return false;

        uint16_t shape = (uint16_t)(entry >> KEY_BITS);
        size_t first = count, start = offset, length = ROW_HEAD_SIZE;
        bool has_payload = __builtin_expect(head_size(head) != 0, 0);

        if (has_payload)
            length = row_length(head_size(head));
        do {
            ticks += head_delta(head);
            table->row_shapes[count] = shape;
            table->deltas[count++] = (uint32_t)((ticks >> shift) - units);
            units = ticks >> shift;
            offset += length;
        } while (has_payload && offset < rows.size &&
                 !(((head = load64(rows.data + offset)) ^ entry) & KEY_MASK));
        if (has_payload) {
            if (offset > rows.size)
                return false;
            table->runs[table->run_count++] =
                (struct table_run){shape, (uint16_t)(count - first), (uint32_t)start};
            table->shapes[shape].count += (uint32_t)(count - first);
        }
    }
    table->row_count = (uint32_t)count;
    table->unit = (uint64_t)1 << shift;
    table->units = units;
    return true;
}

static void list_payloads(struct table *table)
{
    uint32_t first = 0;

    table->event_count = table->row_count;
    for (struct table_shape *shape = table->shapes; shape < table->shapes + table->shape_count;
         shape++) {
        first += shape->count;
        shape->first = first;
        if (!row_is_event(head_kind(shape->tag)))
            table->event_count -= shape->count;
    }
    for (size_t i = table->run_count; i--;) {
        struct table_run run = table->runs[i];
        uint32_t length = (uint32_t)row_length(head_size(load64(table->rows + run.offset)));
        uint32_t *to = table->payloads + (table->shapes[run.shape].first -= run.count);

        for (uint32_t n = 0, offset = run.offset + ROW_HEAD_SIZE; n < run.count; offset += length)
            to[n++] = offset;
    }
}

static uint32_t common_divisor(uint32_t a, uint32_t b)
{
    while (b) {
        uint32_t rest = a % b;

        a = b;
        b = rest;
    }
    return a;
}

/* Some counters advance in steps of many ticks. The first rows show whether this one seems to. */
static uint32_t guess_step(struct span rows)
{
    uint32_t step = 0;

    for (size_t offset = 0, seen = 0; offset < rows.size && seen < 32 && step != 1; seen++) {
        uint64_t head = load64(rows.data + offset);

        step = common_divisor(head_delta(head), step);
        offset += row_length(head_size(head));
    }
    return step;
}

/* Divides the deltas by the step, or else by as much of it as they all share. */
static void divide_deltas(struct table *table, uint32_t step)
{
    /* Multiplying by this and shifting is an exact division for anything of 24 bits. */
    uint64_t inverse = ((uint64_t)1 << 48) / step + 1;

    for (size_t i = 0; i < table->row_count; i++) {
        uint32_t delta = table->deltas[i];

        if ((uint32_t)((uint128)delta * inverse >> 48) * step != delta) {
            step = common_divisor(delta, step);
            if (step == 1)
                return;
            inverse = ((uint64_t)1 << 48) / step + 1;
        }
    }
    for (size_t i = 0; i < table->row_count; i++)
        table->deltas[i] = (uint32_t)((uint128)table->deltas[i] * inverse >> 48);
    table->unit = step;
    table->units /= step;
}

bool evlog_table_fill(struct table *table, struct span rows, unsigned grain_bits)
{
    while (table->slot_count)
        table->slots[table->used_slots[--table->slot_count]] = 0;
    /* Each empty entry is a key that belongs in another slot, and so matches nothing. */
    memset(table->recent, 0, sizeof table->recent);
    table->recent[0] = 1;
    table->shape_count = table->name_count = table->run_count = 0;
    table->rows = rows.data;
    if (rows.size % 8 || rows.size > BLOCK_MAX_ROW_BYTES)
        return false;

    uint32_t step = guess_step(rows);
    bool stepped = step > 1U << grain_bits;
    if (!scan(table, rows, stepped ? 0 : grain_bits))
        return false;
    if (stepped)
        divide_deltas(table, step);
    list_payloads(table);
    return true;
}
