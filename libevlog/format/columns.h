/* The second step of encoding: a table's shapes, deltas and payloads as planes. */
#ifndef EVLOG_FORMAT_COLUMNS_H
#define EVLOG_FORMAT_COLUMNS_H

#include "format/body.h"
#include "format/table.h"

#define DELTA_PLANES 3
#define SIZE_PLANES 3

/* More than all the columns of any table take. */
#define COLUMNS_BOUND (4 * (size_t)BLOCK_MAX_ROW_BYTES)

struct column_scratch {
    uint8_t plane[BLOCK_MAX_ROWS + PLANE_SLACK];
    uint8_t packing[2 * PLANE_BOUND(BLOCK_MAX_ROWS)];
    uint64_t words[BLOCK_MAX_ROW_BYTES / 8 + PLANE_SLACK];
};

/* Sets the form of each shape whose payloads are better stored as planes. */
void evlog_columns_choose(struct table *table);

void evlog_columns_put(struct body *body, const struct table *table,
                       struct column_scratch *scratch);

#endif
