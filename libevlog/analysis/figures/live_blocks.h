/*
 * The blocks of one allocator that are not yet freed, by address. A program can have tens of
 * millions, so this takes at most 33 bytes for each, where the general map takes up to 144.
 */
#ifndef EVLOG_ANALYSIS_FIGURES_LIVE_BLOCKS_H
#define EVLOG_ANALYSIS_FIGURES_LIVE_BLOCKS_H

#include "base/map.h"

#include <evlog/reader.h>

#define BLOCK_OWNER_BITS 21

/* It fits two registers. */
struct live_block {
    int64_t size;
    uint64_t slop : 64 - BLOCK_OWNER_BITS;
    uint64_t owner : BLOCK_OWNER_BITS; /* the caller's number, from 1; 0 for no block at all */
};

/* Starts zeroed. */
struct live_blocks {
    struct block_shard *shards;
    struct map large; /* the size and the slop of blocks whose entries have no room for them */
    bool failed;      /* for lack of memory */
};

/* Adds a block, and returns the one that had its address, if any. */
struct live_block evlog_live_blocks_put(struct live_blocks *blocks, uint64_t address,
                                        struct live_block block);

/* Removes and returns the block at an address, if there is one. */
struct live_block evlog_live_blocks_take(struct live_blocks *blocks, uint64_t address);

/* Starts to load the places of the events' addresses, which are about to be put or taken. */
void evlog_live_blocks_prefetch(const struct live_blocks *blocks, const struct evlog_event *events,
                                size_t count);

/* Calls `visit`, unless it is NULL, with each block, and leaves the set empty and usable. */
void evlog_live_blocks_clear(struct live_blocks *blocks,
                             void (*visit)(void *context, struct live_block block), void *context);

#endif
