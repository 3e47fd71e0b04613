#include "writer/buffers/pool.h"

#include "base/pages.h"
#include "base/system.h"
#include "writer/emit/names.h"
#include "writer/process.h"

#include <linux/fs.h>
#include <sys/mman.h>

#define POPULATE_WRITE 23 /* MADV_POPULATE_WRITE, from Linux 5.14 */
#define SPARE_SMALL 2

static uint32_t class_size(enum chunk_class class)
{
    return class == LARGE ? CHUNK_LARGE : CHUNK_SMALL;
}

void evlog_pool_prefault(struct chunk_header *header, size_t from, size_t to)
{
    uint8_t *start = (uint8_t *)header + from;
    size_t before = (uintptr_t)start % LARGEST_PAGE;

    SYSTEM(madvise, start - before, to - from + before, POPULATE_WRITE);
}

/* Writing the zeros makes the file system find room now, and not at a store, with a SIGBUS. */
static bool extend_file(const struct pool *pool)
{
    static uint8_t zeros[SEGMENT_SIZE];

    /* The size first and in one step, so that a kill never leaves a part of a segment. */
    if (SYSTEM(ftruncate, pool->fd, pool->file_size + SEGMENT_SIZE))
        return false;
    for (size_t done = 0; done < SEGMENT_SIZE;) {
        long written =
            SYSTEM(pwrite64, pool->fd, zeros, SEGMENT_SIZE - done, pool->file_size + done);

        if (written > 0)
            done += (size_t)written;
        else if (written != -EINTR)
            return false;
    }
    return true;
}

/* Btrfs would need new room for a store to a page that it has written. The file must be empty. */
static void overwrite_in_place(int fd)
{
    int flags;

    if (SYSTEM(ioctl, fd, FS_IOC_GETFLAGS, &flags))
        return;
    flags = (flags & ~(FS_COMPR_FL | FS_NOCOMP_FL)) | FS_NOCOW_FL;
    SYSTEM(ioctl, fd, FS_IOC_SETFLAGS, &flags);
}

static void *map_from_file(struct pool *pool)
{
    void *segment = MAP_FAILED;

    if (extend_file(pool))
        segment = mmap(NULL, SEGMENT_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, pool->fd,
                       (off_t)pool->file_size);
    if (segment == MAP_FAILED) {
        SYSTEM(ftruncate, pool->fd, pool->file_size);
        return NULL;
    }
    pool->file_size += SEGMENT_SIZE;
    return segment;
}

static void *map_segment(struct pool *pool)
{
    void *segment = pool->fd < 0 ? NULL : map_from_file(pool);

    if (!segment && (segment = evlog_pages_new(SEGMENT_SIZE)) && pool->header)
        pool->header->flags |= LIVE_PARTIAL;
    if (segment)
        madvise(segment, SEGMENT_SIZE, MADV_DONTFORK);
    return segment;
}

/* Lists a segment's chunks, and frees all but the first `kept`. The first is handed out first. */
static void add_segment(struct pool *pool, uint8_t *segment, enum chunk_class class, size_t kept)
{
    struct chunk *chunks = pool->chunks + pool->chunk_count;
    uint32_t size = class_size(class);

    pool->chunk_count += SEGMENT_SIZE / size;
    pool->large_count += class == LARGE;
    for (size_t i = SEGMENT_SIZE / size; i--;) {
        chunks[i] = (struct chunk){
            .header = (void *)(segment + i * size), .size = size, .starts_segment = i == 0};
        if (i >= kept) {
            chunks[i].next = pool->free[class];
            pool->free[class] = &chunks[i];
            pool->free_count[class]++;
        }
    }
}

bool evlog_pool_start(struct pool *pool, int fd, uint64_t trace_id)
{
    pool->fd = fd;
    overwrite_in_place(fd);

    struct live_header *header = map_segment(pool);
    if (!pool->file_size)
        pool->fd = -1;
    if (!header)
        return false;
    header->version = FORMAT_VERSION;
    header->pid = (uint32_t)getpid();
    header->trace_id = trace_id;
    memcpy(header->magic, LIVE_MAGIC, LIVE_MAGIC_SIZE);
    pool->header = header;
    add_segment(pool, (uint8_t *)header, SMALL, 1);
    return true;
}

struct chunk *evlog_pool_take(struct pool *pool, enum chunk_class class)
{
    struct chunk *chunk = pool->free[class];

    if (chunk) {
        pool->free[class] = chunk->next;
        pool->free_count[class]--;
        chunk->next = NULL;
    }
    pool->wanted[class] = pool->free_count[class] < (class == SMALL ? SPARE_SMALL : 1);
    return chunk;
}

void evlog_pool_give(struct pool *pool, struct chunk *chunk)
{
    enum chunk_class class = chunk->size == CHUNK_LARGE ? LARGE : SMALL;

    /* Sequentially consistent, so that a reader sees this before any store of the next owner. */
    chunk->header->type = CHUNK_FREE;
    chunk->held = false;
    chunk->next = pool->free[class];
    pool->free[class] = chunk;
    pool->free_count[class]++;
    pool->wanted[class] = class == SMALL && pool->wanted[class] && pool->free_count[class] == 1;
    /* The growth that a thread waits for may now never come. */
    if (pool->short_since) {
        pool->short_since = 0;
        wake(&evlog_process.changed);
    }
}

void evlog_pool_grow(struct pool *pool)
{
    enum chunk_class class = pool->wanted[SMALL] ? SMALL : LARGE;
    bool has_room = pool->chunk_count + SEGMENT_SIZE / CHUNK_SMALL <= MAX_CHUNKS;

    pool->growing = true;
    evlog_unlock(NULL);

    struct chunk_header *segment = has_room ? map_segment(pool) : NULL;
    if (segment) {
        evlog_pool_prefault(segment, 0, SEGMENT_SIZE);
        segment->size = class_size(class);
    }

    evlog_lock(NULL);
    pool->growing = pool->wanted[class] = false;
    pool->short_since = 0;
    if (segment)
        add_segment(pool, (uint8_t *)segment, class, 0);
    else
        pool->failures++;
    wake(&evlog_process.changed);
}

bool evlog_pool_name_room(struct pool *pool, size_t size)
{
    if (pool->fd < 0 ||
        (pool->names && pool->names->header->used + NAME_ENTRY_HEAD_SIZE + size <= CHUNK_SMALL))
        return true;

    struct chunk *chunk = evlog_pool_take(pool, SMALL);
    if (!chunk)
        return false;
    chunk->header->size = CHUNK_SMALL;
    chunk->header->used = CHUNK_HEADER_SIZE;
    chunk->header->type = CHUNK_NAMES;
    pool->names = chunk;
    return true;
}

void evlog_pool_save_name(struct pool *pool, uint32_t id)
{
    struct block_name name = {0};

    if (pool->fd < 0)
        return;
    evlog_names_for_block(NULL, id, &name);

    uint8_t *start = (uint8_t *)pool->names->header, *at = start + pool->names->header->used;
    at = evlog_name_entry_put(at, id, &name);
    pool->names->header->used = (uint32_t)(at - start);
}

void evlog_pool_unmap(struct pool *pool, bool held_too)
{
    for (size_t first = 0, end; first < pool->chunk_count; first = end) {
        struct chunk *segment = &pool->chunks[first];
        bool held = segment->held;

        for (end = first + 1; end < pool->chunk_count && !pool->chunks[end].starts_segment; end++)
            held |= pool->chunks[end].held;
        if (segment->header && held && !held_too) {
            SYSTEM(mmap, segment->header, (size_t)SEGMENT_SIZE, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0L);
        } else if (segment->header) {
            munmap(segment->header, SEGMENT_SIZE);
            segment->header = NULL;
        }
    }
}
