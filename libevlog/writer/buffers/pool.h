/*
 * The chunks of a session. A thread starts with a small chunk and gets large ones once it is busy,
 * so that idle threads cost little. The pool only keeps the lists: the session's keeper or its
 * membership in a recording maps the segments, ahead of need. The process's lock guards all of it.
 */
#ifndef EVLOG_WRITER_POOL_H
#define EVLOG_WRITER_POOL_H

#include "collector/exchange.h"

#define SEGMENTS_IN_GROUP 64

/* So many small chunks are kept ready for new threads. */
#define SPARE_SMALL 2

enum chunk_class {
    SMALL,
    LARGE,
    CHUNK_CLASSES
};

struct chunk {
    struct chunk_header *header;
    struct chunk *next;    /* in the free list */
    struct stream *stream; /* that it counts against, until the collector returns it */
    uint32_t number;
    uint32_t size;
};

struct segment {
    uint8_t *address; /* NULL if the number is not in use */
    unsigned taken;   /* how many of its chunks are not free */
    bool is_retired;  /* its chunks are not used again */
    struct chunk chunks[CHUNKS_IN_SEGMENT];
};

struct pool {
    struct chunk *free[CHUNK_CLASSES];
    unsigned free_count[CHUNK_CLASSES];
    unsigned large_count;
    bool wanted[CHUNK_CLASSES];
    uint64_t failures;   /* of growth */
    int64_t short_since; /* when a thread began to wait for growth, or 0 */

    uint32_t segment_count; /* numbers that have been used */
    uint32_t unused_count;  /* of those, how many are free again */
    struct segment *groups[MAX_SEGMENTS / SEGMENTS_IN_GROUP];
};

static inline struct segment *pool_segment(const struct pool *pool, uint32_t number)
{
    return &pool->groups[number / SEGMENTS_IN_GROUP][number % SEGMENTS_IN_GROUP];
}

static inline struct chunk *pool_chunk(const struct pool *pool, uint32_t number)
{
    return &pool_segment(pool, number / CHUNKS_IN_SEGMENT)->chunks[number % CHUNKS_IN_SEGMENT];
}

static inline bool pool_wants_growth(const struct pool *pool)
{
    return pool->wanted[SMALL] || pool->wanted[LARGE];
}

static inline bool pool_has_small_to_spare(const struct pool *pool)
{
    return pool->free_count[SMALL] > SPARE_SMALL;
}

static inline enum chunk_class pool_wanted_class(const struct pool *pool)
{
    return pool->wanted[SMALL] ? SMALL : LARGE;
}

/* The number that the next segment is to have, or -1 if there can be no more. */
long evlog_pool_next_number(struct pool *pool);

/* Adds a segment under that number. Its first chunk is handed out first. */
void evlog_pool_add(struct pool *pool, uint32_t number, uint8_t *address, enum chunk_class class);

/* Notes that the segment which was wanted cannot be had. */
void evlog_pool_refuse(struct pool *pool, enum chunk_class class);

/* Returns NULL if none is free. Either way it may want growth afterwards. */
struct chunk *evlog_pool_take(struct pool *pool, enum chunk_class class);
void evlog_pool_give(struct pool *pool, struct chunk *chunk);

/* Hands out no more chunks of the segments that it has now. */
void evlog_pool_retire_all(struct pool *pool);

/* Unmaps a segment, whose number may then be used again. */
void evlog_pool_remove(struct pool *pool, struct segment *segment);

/* Unmaps all that is left. */
void evlog_pool_free(struct pool *pool);

/* Takes the faults that the next stores to these bytes would. It needs no lock. */
void evlog_prefault(void *bytes, size_t size);

#endif
