/*
 * The blocks of one allocator that are not yet freed, by address. A program can have tens of
 * millions, so this takes at most 32 bytes for each, where the general map takes up to 144.
 */
#ifndef EVLOG_ANALYSIS_FIGURES_LIVE_BLOCKS_H
#define EVLOG_ANALYSIS_FIGURES_LIVE_BLOCKS_H

#include "base/map.h"

#define BLOCK_OWNER_BITS 21

struct live_block {
    int64_t size;
    int64_t slop;
    uint32_t owner; /* the caller's number, from 1 and of BLOCK_OWNER_BITS; 0 for no block at all */
};

/* Starts zeroed. */
struct live_blocks {
    struct block_shard *shards;
    struct map large; /* the size and the slop of blocks whose entries have no room for them */
};

/*
 * Adds a block, and sets `replaced` to the one that had its address, if any. Returns false if there
 * is no memory.
 */
bool evlog_live_blocks_put(struct live_blocks *blocks, uint64_t address, struct live_block block,
                           struct live_block *replaced);

/* Removes and returns the block at an address, if there is one. */
struct live_block evlog_live_blocks_take(struct live_blocks *blocks, uint64_t address);

/* Calls `visit`, unless it is NULL, with each block, and leaves the set empty and usable. */
void evlog_live_blocks_clear(struct live_blocks *blocks,
                             void (*visit)(void *context, struct live_block block), void *context);

#endif
