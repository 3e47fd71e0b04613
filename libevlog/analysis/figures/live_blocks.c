/*
 * Each 64 KiB of addresses belongs to one of many small hash tables. So an allocator's neighbouring
 * blocks are near each other in the cache, and growing never holds two copies of everything.
 *
 * A table is made of buckets. One word has a byte of the hash for each entry of a bucket, so a
 * search tests them all at once and seldom takes a branch that the processor did not foresee. An
 * entry that finds its bucket full goes to the next, and the word counts those, as in Folly's F14.
 */
#include "analysis/figures/live_blocks.h"

#include <stdlib.h>

#define SHARD_BITS 12
#define REGION_BITS 16
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* From the lowest bit, an entry's `packed` has the owner, the slop and the size. */
#define SLOP_BITS 12
#define SIZE_SHIFT (BLOCK_OWNER_BITS + SLOP_BITS)
#define LARGE ((1 << SLOP_BITS) - 1) /* in the place of the slop */

#define BUCKET_ENTRIES 7
#define LOW_BITS UINT64_C(0x0001010101010101) /* of each entry's byte */
#define HIGH_BITS (LOW_BITS << 7)
#define PASSED_ONE (UINT64_C(1) << 56)
#define PASSED_MANY (UINT64_C(0xff) << 56) /* the count stays here once it gets here */

struct block_entry {
    uint64_t address;
    uint64_t packed;
};

/* It grows by half when it is four fifths full. */
struct block_shard {
    uint64_t *tags; /* a word for each bucket; a used entry's byte has its high bit set */
    struct block_entry *entries;
    uint32_t bucket_count;
    uint32_t room; /* how many more entries it takes before it grows */
};

/* Where the search for an address starts, and the byte that it looks for. */
struct search {
    struct block_shard *shard;
    uint32_t home;
    uint64_t tag;
};

static inline struct search search_in(struct block_shard *shard, uint64_t address)
{
    uint64_t hash = hash_pair(address, 0);

    return (struct search){shard, (uint32_t)((hash >> 32) * shard->bucket_count >> 32),
                           (hash >> 24 & 0x7f) | 0x80};
}

/* The regions of one stretch of memory share no shard. */
static inline struct block_shard *shard_of(const struct live_blocks *blocks, uint64_t address)
{
    uint64_t region = address >> REGION_BITS;
    uint64_t rotation = (region >> SHARD_BITS) * GOLDEN_RATIO >> (64 - SHARD_BITS);

    return &blocks->shards[(region + rotation) % (1 << SHARD_BITS)];
}

static inline size_t next_bucket(const struct block_shard *shard, size_t bucket)
{
    return bucket + 1 == shard->bucket_count ? 0 : bucket + 1;
}

/* The first of a bucket's entries whose byte has its high bit set in `bits`. */
static inline size_t first_of(uint64_t bits)
{
    return (size_t)__builtin_ctzll(bits) / 8;
}

/* Removes the entry of an address, and returns its `packed`, or 0 if there is none. */
static inline uint64_t remove_entry(struct search search, uint64_t address)
{
    struct block_shard *shard = search.shard;
    size_t bucket = search.home;

    for (uint32_t left = shard->bucket_count; left; left--, bucket = next_bucket(shard, bucket)) {
        uint64_t tags = shard->tags[bucket], unlike = tags ^ search.tag * LOW_BITS;

        for (uint64_t alike = (unlike - LOW_BITS) & ~unlike & HIGH_BITS; alike;
             alike &= alike - 1) {
            const struct block_entry *entry =
                &shard->entries[bucket * BUCKET_ENTRIES + first_of(alike)];

            if (entry->address != address)
                continue;
            shard->tags[bucket] &= ~(UINT64_C(0xff) << 8 * first_of(alike));
            shard->room++;
            for (size_t passed = search.home; passed != bucket; passed = next_bucket(shard, passed))
                shard->tags[passed] -= shard->tags[passed] < PASSED_MANY ? PASSED_ONE : 0;
            return entry->packed;
        }
        if (tags < PASSED_ONE)
            break;
    }
    return 0;
}

/* The shard has room. */
static inline void insert_entry(struct search search, struct block_entry entry)
{
    struct block_shard *shard = search.shard;
    size_t bucket = search.home;

    for (; !(~shard->tags[bucket] & HIGH_BITS); bucket = next_bucket(shard, bucket))
        shard->tags[bucket] += shard->tags[bucket] < PASSED_MANY ? PASSED_ONE : 0;

    size_t place = first_of(~shard->tags[bucket] & HIGH_BITS);

    shard->tags[bucket] |= search.tag << 8 * place;
    shard->entries[bucket * BUCKET_ENTRIES + place] = entry;
    shard->room--;
}

static bool grow(struct block_shard *shard)
{
    size_t count = (size_t)shard->bucket_count * 3 / 2 + 1;
    struct block_shard larger = {.bucket_count = (uint32_t)count,
                                 .room = (uint32_t)(count * BUCKET_ENTRIES * 4 / 5)};

    if (count > UINT32_MAX / BUCKET_ENTRIES ||
        !(larger.tags =
              malloc(count * (sizeof *larger.tags + BUCKET_ENTRIES * sizeof *larger.entries))))
        return false;
    memset(larger.tags, 0, count * sizeof *larger.tags);
    larger.entries = (struct block_entry *)(larger.tags + count);
    for (size_t bucket = 0; bucket < shard->bucket_count; bucket++) {
        for (uint64_t used = shard->tags[bucket] & HIGH_BITS; used; used &= used - 1) {
            struct block_entry entry = shard->entries[bucket * BUCKET_ENTRIES + first_of(used)];

            insert_entry(search_in(&larger, entry.address), entry);
        }
    }
    free(shard->tags);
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

static void put_large(struct live_blocks *blocks, uint64_t address, bool slop, int64_t figure)
{
    struct map_entry *entry = evlog_map_put(&blocks->large, address, slop);

    if (entry)
        entry->number = (uint64_t)figure;
    blocks->failed |= !entry;
}

/* Gives the block of an entry that has been removed. */
static inline struct live_block unpack(struct live_blocks *blocks, struct block_entry entry)
{
    struct live_block block = {
        .size = (int64_t)(entry.packed >> SIZE_SHIFT),
        .slop = entry.packed >> BLOCK_OWNER_BITS & LARGE,
        .owner = entry.packed & ((1 << BLOCK_OWNER_BITS) - 1),
    };

    if (__builtin_expect(block.slop == LARGE, 0)) {
        block.size = take_large(blocks, entry.address, false);
        block.slop = (uint64_t)take_large(blocks, entry.address, true);
    }
    return block;
}

struct live_block evlog_live_blocks_put(struct live_blocks *blocks, uint64_t address,
                                        struct live_block block)
{
    if (!blocks->shards)
        blocks->shards = calloc(1 << SHARD_BITS, sizeof *blocks->shards);

    struct block_shard *shard = blocks->shards ? shard_of(blocks, address) : NULL;

    if (!shard || (!shard->room && !grow(shard))) {
        blocks->failed = true;
        return (struct live_block){0};
    }

    struct search search = search_in(shard, address);
    bool is_large = block.slop >= LARGE || block.size >> (64 - SIZE_SHIFT);
    uint64_t packed = (uint64_t)block.size << SIZE_SHIFT |
                      (uint64_t)(is_large ? LARGE : block.slop) << BLOCK_OWNER_BITS | block.owner;
    struct live_block replaced =
        unpack(blocks, (struct block_entry){address, remove_entry(search, address)});

    insert_entry(search, (struct block_entry){address, packed});
    if (is_large) {
        put_large(blocks, address, false, block.size);
        put_large(blocks, address, true, (int64_t)block.slop);
    }
    return replaced;
}

struct live_block evlog_live_blocks_take(struct live_blocks *blocks, uint64_t address)
{
    uint64_t packed =
        blocks->shards ? remove_entry(search_in(shard_of(blocks, address), address), address) : 0;

    return unpack(blocks, (struct block_entry){address, packed});
}

void evlog_live_blocks_prefetch(const struct live_blocks *blocks, const struct evlog_event *events,
                                size_t count)
{
    for (size_t i = 0; blocks->shards && i < count; i++) {
        uint64_t address = (uint64_t)events[i].value;
        struct search search = search_in(shard_of(blocks, address), address);

        if (search.shard->tags) {
            const struct block_entry *entries =
                &search.shard->entries[(size_t)search.home * BUCKET_ENTRIES];

            __builtin_prefetch(&search.shard->tags[search.home]);
            __builtin_prefetch(entries);
            __builtin_prefetch(entries + BUCKET_ENTRIES / 2 + 1);
        }
    }
}

void evlog_live_blocks_clear(struct live_blocks *blocks,
                             void (*visit)(void *context, struct live_block block), void *context)
{
    for (size_t i = 0; blocks->shards && i < 1 << SHARD_BITS; i++) {
        const struct block_shard *shard = &blocks->shards[i];

        for (size_t bucket = 0; visit && bucket < shard->bucket_count; bucket++)
            for (uint64_t used = shard->tags[bucket] & HIGH_BITS; used; used &= used - 1)
                visit(context,
                      unpack(blocks, shard->entries[bucket * BUCKET_ENTRIES + first_of(used)]));
        free(shard->tags);
    }
    free(blocks->shards);
    blocks->shards = NULL;
    evlog_map_free(&blocks->large);
}
