/*
 * Guesses the fields of a shape's payloads, from its format, its layout or its bytes. A wrong guess
 * only costs bytes, since each payload is checked against it.
 */
#ifndef EVLOG_FORMAT_PLAN_H
#define EVLOG_FORMAT_PLAN_H

#include "format/encode/table.h"
#include "format/layout.h"

struct plan {
    bool is_guess; /* its numbers are just words of the payload, and may each hold several fields */
    size_t count;
    struct column columns[MAX_COLUMNS];
};

#define KNOWN_FORMAT_BITS 10

struct planner {
    struct layout layout; /* room to work in */

    /* Formats that were parsed lately. One that has changed since just gives a wrong guess. */
    struct known_format {
        uint64_t key;     /* a hash of its id, address and size */
        uint64_t columns; /* a set bit, and under it one for each column: whether it is a string */
    } formats[1 << KNOWN_FORMAT_BITS];
};

/* Whether the first word is an address or an id, which rows of other shapes are likely to have. */
static inline bool shape_is_keyed(const struct table_shape *shape)
{
    unsigned value = kind_of(head_kind(shape->tag))->value;

    return value == VALUE_ADDRESS || value == VALUE_TASK_ID;
}

/* The plan covers each payload exactly, but for its key. */
void evlog_plan_make(struct plan *plan, const struct table *table, const struct table_shape *shape,
                     const struct block_name *name, struct planner *planner);

#endif
