/* The last step of decoding: from a block's deltas and anchors to its rows' times. */
#ifndef EVLOG_FORMAT_TIMES_H
#define EVLOG_FORMAT_TIMES_H

#include "format/coding.h"
#include "format/plane.h"

struct row_clock {
    /* As the record gives them. */
    uint64_t unit;
    struct anchor_list anchors;
    uint8_t planes[DELTA_PLANES][BLOCK_MAX_ROWS + PLANE_SLACK];

    uint32_t deltas[BLOCK_MAX_ROWS + PLANE_SLACK];
    uint16_t advances[BLOCK_MAX_ROWS]; /* how many rows of each such shape have been passed */
};

/*
 * The block's shapes have been checked. Its rows are the record's from `first_row` on, and their
 * deltas count from `tick`. The times do not fall, and lie within the header's.
 */
void evlog_times_place(struct row_clock *clock, size_t first_row, uint64_t tick,
                       const struct block *block, int64_t *times, const struct block_info *info);

#endif
