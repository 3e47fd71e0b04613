/*
 * The inner loops of the table's scan. Each takes rows for as long as they are of one easy sort,
 * and notes their shapes and their deltas in ticks.
 */
#ifndef EVLOG_FORMAT_HEADS_H
#define EVLOG_FORMAT_HEADS_H

#include "base/bytes.h"
#include "format/row.h"

/* A head's key is its low bits, which are the tag and the size. */
#define KEY_BITS 40

#define RECENT_BITS 10
#define GOLDEN 0x9e3779b1U

/* Vector code takes so many heads at a time. It writes whole groups of shapes and deltas. */
#define HEAD_GROUP ((size_t)8)
#define RECENT_GROUP_BITS 8

/* Rows are asked for this many bytes before they are read, since another core has written them. */
#define FETCH_DISTANCE 4096

/* Heads that came by lately, by their hashes. */
struct recent_heads {
    uint64_t entries[1 << RECENT_BITS]; /* a key, under its shape */

    /* Programs loop, so whole groups of rows with no payload come again. */
    bool has_groups; /* otherwise they are left over from an earlier record */
    struct recent_group {
        _Alignas(64) uint32_t tags[HEAD_GROUP];
        uint16_t shapes[HEAD_GROUP];
    } groups[1 << RECENT_GROUP_BITS];
};

void evlog_heads_forget(struct recent_heads *recent);

static inline uint32_t recent_slot(uint64_t head)
{
    return (uint32_t)head * GOLDEN >> (32 - RECENT_BITS);
}

static inline bool same_key(uint64_t a, uint64_t b)
{
    return !((a ^ b) << (64 - KEY_BITS));
}

static inline uint16_t shape_of_entry(uint64_t entry)
{
    return (uint16_t)(entry >> KEY_BITS);
}

/* Where the shape and the delta of the next row go. */
struct head_columns {
    uint16_t *shapes;
    uint32_t *deltas;
};

/*
 * Takes rows that have no payload and are in `recent`, and returns how many. It reads each head
 * once, so the rows may be changing.
 */
size_t evlog_heads_take_empty(struct head_columns to, struct span rows,
                              struct recent_heads *recent);

/*
 * Takes rows that have the key of `entry` and start within `rows`, and returns how many. It also
 * fetches the bytes at the same offsets from `coming`.
 */
size_t evlog_heads_take_run(struct head_columns to, struct span rows, uint64_t entry,
                            const uint8_t *coming);

#endif
