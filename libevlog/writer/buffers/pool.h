/*
 * The chunks of a session, and the live file that they are mapped from. A thread starts with a
 * small chunk and gets large ones once it is busy, so that idle threads cost little.
 *
 * The lock guards the lists. Only workers have the file's descriptor, so they grow the pool, ahead
 * of need, a segment at a time: one large chunk or eight small ones.
 */
#ifndef EVLOG_WRITER_POOL_H
#define EVLOG_WRITER_POOL_H

#include "format/live.h"

#define SEGMENT_SIZE CHUNK_LARGE
#define MAX_CHUNKS (1 << 17)

enum chunk_class {
    SMALL,
    LARGE,
    CHUNK_CLASSES
};

struct chunk {
    struct chunk_header *header; /* NULL once it is unmapped */
    struct chunk *next;          /* in the free list, or among its stream's */
    uint32_t size;
    bool starts_segment;
    bool held; /* a thread may still write to it */
};

struct pool {
    int fd; /* of the live file, or -1 */
    uint64_t file_size;
    struct live_header *header;

    struct chunk *free[CHUNK_CLASSES];
    unsigned free_count[CHUNK_CLASSES];
    unsigned large_count;
    bool wanted[CHUNK_CLASSES];
    bool growing;
    uint64_t failures;   /* of growth */
    int64_t short_since; /* when a thread began to wait for growth, or 0 */

    struct chunk *names; /* where the next name goes */
    size_t chunk_count;
    struct chunk chunks[MAX_CHUNKS];
};

/* Maps the first segment. `fd` is the empty live file or -1, and becomes -1 if it has no room. */
bool evlog_pool_start(struct pool *pool, int fd, uint64_t trace_id);

/* Returns NULL if none is free. Either way it may ask for growth. */
struct chunk *evlog_pool_take(struct pool *pool, enum chunk_class class);
void evlog_pool_give(struct pool *pool, struct chunk *chunk);

static inline bool pool_wants_growth(const struct pool *pool)
{
    return (pool->wanted[SMALL] || pool->wanted[LARGE]) && !pool->growing;
}

/* For a worker. It lets go of the lock while it works. */
void evlog_pool_grow(struct pool *pool);

/* Whether the live file can take a name and layout of this size now. If not, it asks for growth. */
bool evlog_pool_name_room(struct pool *pool, size_t size);
void evlog_pool_save_name(struct pool *pool, uint32_t id);

/* Takes the faults that the next stores to these bytes of a chunk would. It needs no lock. */
void evlog_pool_prefault(struct chunk_header *header, size_t from, size_t to);

/* Lets go of the file. Held chunks become private memory, since a late store may yet land there. */
void evlog_pool_unmap(struct pool *pool, bool held_too);

#endif
