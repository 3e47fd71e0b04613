#include "writer/buffers/pool.h"

#include "base/pages.h"
#include "writer/process.h"

#include <sys/mman.h>

#define POPULATE_WRITE 23 /* MADV_POPULATE_WRITE, from Linux 5.14 */
#define GROUP_SIZE (SEGMENTS_IN_GROUP * sizeof(struct segment))

void evlog_prefault(void *bytes, size_t size)
{
    size_t before = (uintptr_t)bytes % (size_t)getpagesize();

    SYSTEM(madvise, (uint8_t *)bytes - before, size + before, POPULATE_WRITE);
}

long evlog_pool_next_number(struct pool *pool)
{
    uint32_t number = pool->unused_count ? 0 : pool->segment_count;

    while (number < pool->segment_count && pool_segment(pool, number)->address)
        number++;
    if (number == MAX_SEGMENTS)
        return -1;

    struct segment **group = &pool->groups[number / SEGMENTS_IN_GROUP];
    return *group || (*group = evlog_pages_new(GROUP_SIZE)) ? (long)number : -1;
}

static void list_as_free(struct pool *pool, struct chunk *chunk)
{
    enum chunk_class class = chunk->size == CHUNK_LARGE ? LARGE : SMALL;

    chunk->next = pool->free[class];
    pool->free[class] = chunk;
    pool->free_count[class]++;
    pool->wanted[class] = class == SMALL && pool->wanted[class] && pool->free_count[class] == 1;
}

static void end_shortage(struct pool *pool)
{
    pool->short_since = 0;
    wake(&evlog_process.changed);
}

void evlog_pool_add(struct pool *pool, uint32_t number, uint8_t *address, enum chunk_class class)
{
    struct segment *segment = pool_segment(pool, number);
    uint32_t size = class == LARGE ? CHUNK_LARGE : CHUNK_SMALL;

    if (number == pool->segment_count)
        pool->segment_count++;
    else
        pool->unused_count--;
    pool->large_count += class == LARGE;
    *segment = (struct segment){.address = address};
    for (uint32_t i = SEGMENT_SIZE / size; i--;) {
        segment->chunks[i] = (struct chunk){.header = (void *)(address + (size_t)i * size),
                                            .number = number * CHUNKS_IN_SEGMENT + i,
                                            .size = size};
        list_as_free(pool, &segment->chunks[i]);
    }
    end_shortage(pool);
}

void evlog_pool_refuse(struct pool *pool, enum chunk_class class)
{
    pool->wanted[class] = false;
    pool->failures++;
    end_shortage(pool);
}

struct chunk *evlog_pool_take(struct pool *pool, enum chunk_class class)
{
    struct chunk *chunk = pool->free[class];

    if (chunk) {
        pool->free[class] = chunk->next;
        pool->free_count[class]--;
        pool_segment(pool, chunk->number / CHUNKS_IN_SEGMENT)->taken++;
    }
    pool->wanted[class] = pool->free_count[class] < (class == SMALL ? SPARE_SMALL : 1);
    return chunk;
}

void evlog_pool_give(struct pool *pool, struct chunk *chunk)
{
    struct segment *segment = pool_segment(pool, chunk->number / CHUNKS_IN_SEGMENT);

    chunk->stream = NULL;
    segment->taken--;
    if (segment->is_retired)
        return;
    list_as_free(pool, chunk);
    /* The growth that a thread waits for may now never come. */
    if (pool->short_since)
        end_shortage(pool);
}

void evlog_pool_retire_all(struct pool *pool)
{
    for (uint32_t number = 0; number < pool->segment_count; number++)
        pool_segment(pool, number)->is_retired = true;
    memset(pool->free, 0, sizeof pool->free);
    memset(pool->free_count, 0, sizeof pool->free_count);
    pool->large_count = 0;
}

void evlog_pool_remove(struct pool *pool, struct segment *segment)
{
    evlog_pages_free(segment->address, SEGMENT_SIZE);
    segment->address = NULL;
    pool->unused_count++;
}

void evlog_pool_free(struct pool *pool)
{
    for (uint32_t number = 0; number < pool->segment_count; number++)
        evlog_pages_free(pool_segment(pool, number)->address, SEGMENT_SIZE);
    for (size_t group = 0; group < MAX_SEGMENTS / SEGMENTS_IN_GROUP; group++)
        evlog_pages_free(pool->groups[group], GROUP_SIZE);
}
