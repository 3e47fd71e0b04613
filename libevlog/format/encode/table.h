/* The first step of encoding: one pass that sorts a record's rows into shapes. */
#ifndef EVLOG_FORMAT_TABLE_H
#define EVLOG_FORMAT_TABLE_H

#include "format/coding.h"
#include "format/encode/arena.h"
#include "format/encode/heads.h"
#include "format/plane.h"

/* Rows with no payload have a shape apart from those with one, and it does not list them. */
struct table_shape {
    uint32_t tag;
    uint32_t size;  /* of the first payload */
    uint32_t first; /* where its rows start in `payloads` */
    uint16_t count;
    bool sizes_vary;
};

/* Consecutive rows of one shape and one size. */
struct table_run {
    uint16_t shape;
    uint16_t count;
    uint32_t offset;
};

struct table {
    uint8_t *rows; /* a copy that nothing else can change; rows with no payload may be left out */
    size_t size;   /* of the rows that have been added */
    uint32_t row_count;
    uint32_t shape_count;
    uint32_t run_count;
    uint32_t unit;       /* ticks in each unit of the deltas */
    uint32_t delta_bits; /* those that are set in any of them */

    uint16_t *row_shapes;
    uint32_t *deltas;
    uint32_t *payloads; /* offsets into `rows`, by shape */
    struct table_run *runs;
    struct table_shape *shapes;

    /* A hash table of the shapes. Each slot is an index plus 1. */
    uint16_t *slots;
    unsigned slot_bits;

    struct recent_heads recent;
};

/* Takes the arrays for up to `size` bytes of rows, which is a power of two. */
void evlog_table_take_arrays(struct table *table, struct arena *arena, size_t size);

/* Empties the table. Deltas will be rounded to units of `grain` ticks. */
void evlog_table_start(struct table *table, uint32_t grain);

struct added_ticks {
    uint64_t before_first; /* which the table leaves out, since a header has that row's time */
    uint64_t after_first;  /* the sum of the other rows' deltas, as they were rounded */
};

/* Adds rows, which may be changing meanwhile. Returns false if they are malformed. */
bool evlog_table_add(struct table *table, struct span rows, struct added_ticks *ticks);

/* Fills `payloads`, once all rows have been added. */
void evlog_table_finish(struct table *table);

static inline size_t table_size_at(const struct table *table, uint32_t payload_offset)
{
    return head_size(load64(table->rows + payload_offset - ROW_HEAD_SIZE));
}

/* The payload of a shape's nth row. */
static inline struct span table_payload(const struct table *table, const struct table_shape *shape,
                                        size_t n)
{
    uint32_t offset = table->payloads[shape->first + n];

    return (struct span){table->rows + offset, table_size_at(table, offset)};
}

#endif
