/*
 * Each 64 KiB of addresses belongs to one of many small hash tables. So an allocator's neighbouring
 * blocks are near each other in the cache, and growing never holds two copies of everything.
 */
#include "analysis/figures/live_blocks.h"

#include <stdlib.h>

#define SHARD_BITS 10
#define REGION_BITS 16
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* From the lowest bit, an entry's `packed` has the owner, the slop and the size. */
#define SLOP_BITS 12
#define SIZE_SHIFT (BLOCK_OWNER_BITS + SLOP_BITS)
#define LARGE ((1 << SLOP_BITS) - 1) /* in the place of the slop */

struct block_entry {
    uint64_t address;
    uint64_t packed; /* 0 in a free entry */
};

/* It probes linearly. It grows by half when it is three quarters full. */
struct block_shard {
    struct block_entry *entries;
    uint32_t capacity;
    uint32_t count;
};

static struct block_shard *shard_of(const struct live_blocks *blocks, uint64_t address)
{
    return &blocks->shards[(address >> REGION_BITS) * GOLDEN_RATIO >> (64 - SHARD_BITS)];
}

static uint32_t home_of(const struct block_shard *shard, uint64_t address)
{
    return (uint32_t)((hash_pair(address, 0) >> 32) * shard->capacity >> 32);
}

static uint32_t next_index(const struct block_shard *shard, uint32_t index)
{
    return index + 1 == shard->capacity ? 0 : index + 1;
}

/* The entry of that address, or else the free one where it would go. */
static struct block_entry *probe(const struct block_shard *shard, uint64_t address)
{
    uint32_t index = home_of(shard, address);

    while (shard->entries[index].packed && shard->entries[index].address != address)
        index = next_index(shard, index);
    return &shard->entries[index];
}

static bool grow(struct block_shard *shard)
{
    struct block_shard larger = {.capacity = shard->capacity + shard->capacity / 2 + 8,
                                 .count = shard->count};

    if (larger.capacity < shard->capacity ||
        !(larger.entries = calloc(larger.capacity, sizeof *larger.entries)))
        return false;
    for (uint32_t i = 0; i < shard->capacity; i++)
        if (shard->entries[i].packed)
            *probe(&larger, shard->entries[i].address) = shard->entries[i];
    free(shard->entries);
    *shard = larger;
    return true;
}

static int64_t take_large(struct live_blocks *blocks, uint64_t address, bool slop)
{
    struct map_entry *entry = map_find(&blocks->large, address, slop);
    int64_t figure = entry ? (int64_t)entry->number : 0;

    if (entry)
        evlog_map_remove(&blocks->large, entry);
    return figure;
}

static bool put_large(struct live_blocks *blocks, uint64_t address, bool slop, int64_t figure)
{
    struct map_entry *entry = evlog_map_put(&blocks->large, address, slop);

    if (entry)
        entry->number = (uint64_t)figure;
    return entry;
}

/* Gives the block of an entry that is about to go. */
static inline struct live_block unpack(struct live_blocks *blocks, const struct block_entry *entry)
{
    struct live_block block = {
        .size = (int64_t)(entry->packed >> SIZE_SHIFT),
        .slop = (int64_t)(entry->packed >> BLOCK_OWNER_BITS & LARGE),
        .owner = entry->packed & ((1 << BLOCK_OWNER_BITS) - 1),
    };

    if (block.slop == LARGE) {
        block.size = take_large(blocks, entry->address, false);
        block.slop = take_large(blocks, entry->address, true);
    }
    return block;
}

bool evlog_live_blocks_put(struct live_blocks *blocks, uint64_t address, struct live_block block,
                           struct live_block *replaced)
{
    if (!blocks->shards && !(blocks->shards = calloc(1 << SHARD_BITS, sizeof *blocks->shards)))
        return false;

    struct block_shard *shard = shard_of(blocks, address);

    if (shard->count >= shard->capacity / 4 * 3 && !grow(shard))
        return false;

    struct block_entry *entry = probe(shard, address);
    bool is_large = block.slop >= LARGE || block.size >> (64 - SIZE_SHIFT);

    *replaced = unpack(blocks, entry);
    shard->count += !entry->packed;
    entry->address = address;
    entry->packed = (uint64_t)block.size << SIZE_SHIFT |
                    (uint64_t)(is_large ? LARGE : block.slop) << BLOCK_OWNER_BITS | block.owner;
    return !is_large || (put_large(blocks, address, false, block.size) &&
                         put_large(blocks, address, true, block.slop));
}

struct live_block evlog_live_blocks_take(struct live_blocks *blocks, uint64_t address)
{
    struct block_shard *shard = blocks->shards ? shard_of(blocks, address) : NULL;
    struct block_entry *entry = shard && shard->count ? probe(shard, address) : NULL;

    if (!entry || !entry->packed)
        return (struct live_block){0};

    struct live_block block = unpack(blocks, entry);
    uint32_t hole = (uint32_t)(entry - shard->entries);

    /* Later entries of the run move back, unless that would put them before their homes. */
    for (uint32_t i = next_index(shard, hole); shard->entries[i].packed; i = next_index(shard, i)) {
        if (i - home_of(shard, shard->entries[i].address) >= i - hole) {
            shard->entries[hole] = shard->entries[i];
            hole = i;
        }
    }
    shard->entries[hole].packed = 0;
    shard->count--;
    return block;
}

void evlog_live_blocks_clear(struct live_blocks *blocks,
                             void (*visit)(void *context, struct live_block block), void *context)
{
    for (size_t i = 0; blocks->shards && i < 1 << SHARD_BITS; i++) {
        const struct block_shard *shard = &blocks->shards[i];

        for (uint32_t j = 0; visit && j < shard->capacity; j++)
            if (shard->entries[j].packed)
                visit(context, unpack(blocks, &shard->entries[j]));
        free(shard->entries);
    }
    free(blocks->shards);
    blocks->shards = NULL;
    evlog_map_free(&blocks->large);
}
