#include "format/table.h"

#include "base/hash.h"

#define KEY_BITS 40
#define KEY_MASK (((uint64_t)1 << KEY_BITS) - 1)
#define GOLDEN 0x9e3779b1U

/* The rows are in another core's cache, and the CPU's own read-ahead stops at each page. */
#define READ_AHEAD 4096
#define CACHE_LINE 64
#define MOST_READ_AHEAD 512 /* of one row */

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
 * Fills the shapes, the runs, and the deltas in ticks. Among rows of one size, the next row's place
 * depends on a branch and not on a load, for speed.
 */
static bool scan(struct table *restrict table, struct span rows)
{
    size_t count = 0, offset = 0;

    while (offset < rows.size) {
        uint64_t head = load64(rows.data + offset), entry = table->recent[recent_slot(head)];

        if (__builtin_expect(!same_key(entry, head), 0) && !(entry = find_shape(table, head)))
            return false;

        uint16_t shape = (uint16_t)(entry >> KEY_BITS);
        __builtin_prefetch(rows.data + offset + READ_AHEAD);
        if (__builtin_expect(!head_size(head), 1)) {
            table->row_shapes[count] = shape;
            table->deltas[count++] = head_delta(head);
            offset += ROW_HEAD_SIZE;
            continue;
        }

        size_t first = count, start = offset, length = row_length(head_size(head));
        do {
            table->row_shapes[count] = shape;
            table->deltas[count++] = head_delta(head);
            offset += length;
            for (size_t line = 0; line < length && line < MOST_READ_AHEAD; line += CACHE_LINE)
                __builtin_prefetch(rows.data + offset + READ_AHEAD - line);
        } while (offset < rows.size && same_key(head = load64(rows.data + offset), entry));
        table->runs[table->run_count++] =
            (struct table_run){shape, (uint16_t)(count - first), (uint32_t)start};
        table->shapes[shape].count += (uint32_t)(count - first);
    }
    table->row_count = (uint32_t)count;
    return offset == rows.size;
}

/* It is the running sum that is rounded down, so the error never grows. */
static void round_deltas(struct table *table, uint32_t unit)
{
    /* Multiplying by this is an exact division, for any sum that a block can reach. */
    const uint64_t inverse = ((uint64_t)1 << 63) / unit + 1;
    const size_t count = table->row_count;
    uint64_t ticks = 0, units = 0;
    uint32_t bits = 0;

#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint64_t before = units;

        ticks += 2 * (uint64_t)table->deltas[i];
        units = (uint64_t)((uint128)ticks * inverse >> 64);
        bits |= table->deltas[i] = (uint32_t)(units - before);
    }
    table->unit = unit;
    table->units = units;
    table->delta_bits = bits;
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

bool evlog_table_fill(struct table *table, struct span rows, uint32_t grain)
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

    if (!scan(table, rows))
        return false;
    round_deltas(table, grain ? grain : 1);
    list_payloads(table);
    return true;
}
