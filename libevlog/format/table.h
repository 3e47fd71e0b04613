/* The first step of encoding: one pass that sorts a block's rows into shapes. */
#ifndef EVLOG_FORMAT_TABLE_H
#define EVLOG_FORMAT_TABLE_H

#include "format/block.h"
#include "format/plane.h"

#define TABLE_MAX_NAMES (BLOCK_MAX_ROWS + MAX_DEPTH)
#define TABLE_SLOT_BITS 17
#define TABLE_RECENT_BITS 9

/* How a shape's payloads are stored. */
enum shape_form {
    FORM_WHOLE,  /* of one size, one after another */
    FORM_PLANES, /* of one size, as a plane for each byte */
    FORM_SIZED   /* a column of sizes, then one after another */
};

/* Rows with no payload have a shape apart from those with one, and it does not list them. */
struct table_shape {
    uint32_t tag;
    uint32_t name; /* an index into the table's names, from 1 */
    uint32_t size; /* of the first payload */
    uint32_t count;
    uint32_t first; /* where its rows start in `payloads` */
    enum shape_form form;
};

/* Consecutive rows of one shape and one size. */
struct table_run {
    uint16_t shape;
    uint16_t count;
    uint32_t offset;
};

struct table {
    const uint8_t *rows;
    uint32_t row_count;
    uint32_t event_count;
    uint32_t shape_count;
    uint32_t name_count;
    uint32_t run_count;
    uint32_t slot_count;

    uint64_t unit;       /* ticks in each unit of the deltas */
    uint64_t units;      /* the sum of the deltas */
    uint32_t delta_bits; /* those that are set in any of them */

    /* The low 40 bits of a head that came by lately, under its shape. */
    uint64_t recent[1 << TABLE_RECENT_BITS];

    uint16_t row_shapes[BLOCK_MAX_ROWS + PLANE_SLACK];
    uint32_t deltas[BLOCK_MAX_ROWS + PLANE_SLACK];
    uint32_t payloads[BLOCK_MAX_ROWS / 2]; /* offsets into `rows`, by shape */
    struct table_run runs[BLOCK_MAX_ROWS / 2];
    struct table_shape shapes[BLOCK_MAX_ROWS];
    uint32_t names[TABLE_MAX_NAMES]; /* ids */

    /* Finds shapes and names: each slot is a key over an index. */
    uint64_t slots[1 << TABLE_SLOT_BITS];
    uint32_t used_slots[BLOCK_MAX_ROWS + TABLE_MAX_NAMES];
};

/* `table` is zeroed or has been filled before. Returns false if the rows are malformed. */
bool evlog_table_fill(struct table *table, struct span rows, uint32_t grain);

/* The index of a name's id, from 1, which is added if it is new. Id 0 gives 0. */
uint32_t evlog_table_name(struct table *table, uint32_t id);

/* The payload of a shape's nth row. */
static inline struct span table_payload(const struct table *table, const struct table_shape *shape,
                                        size_t n)
{
    const uint8_t *payload = table->rows + table->payloads[shape->first + n];

    return (struct span){payload, head_size(load64(payload - ROW_HEAD_SIZE))};
}

#endif
