#include "base/pages.h"
#include "writer/local/bus_guard.h"
#include "writer/local/keeper_state.h"

#include <linux/fs.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define CANARY_WORD 0x7972616e61632021U

#define PREFAULT_CHUNKS 64
#define PREFAULT_SPARES 4

/* It is safe in a signal handler. */
static void note_damage(void *context)
{
    struct live_memory *memory = context;
    struct keeper *keeper = memory->keeper;
    struct clock_view clock = evlog_clock_view_copy(&keeper->bulletin.clock);

    keeper->exchange.wiped_tick = clock_tick(&clock);
    keeper->session->wipes++;
    evlog_process_call_threads_in();
    memory->is_damaged = true;
    evlog_bell_ring(&keeper->bell, EVERY_LISTENER);
}

/* Writing the zeros makes the file system find room now, and not at a store. */
static bool extend_file(const struct live_memory *memory)
{
    static uint8_t zeros[CHUNK_SMALL];
    struct iovec pieces[CHUNKS_IN_SEGMENT];

    for (size_t i = 0; i < CHUNKS_IN_SEGMENT; i++)
        pieces[i] = (struct iovec){zeros, sizeof zeros};
    /* The size first and in one step, so that a kill never leaves a part of a segment. */
    return !SYSTEM(ftruncate, memory->file.fd, memory->file_size + SEGMENT_SIZE) &&
           SYSTEM(pwritev, memory->file.fd, pieces, (long)CHUNKS_IN_SEGMENT, memory->file_size,
                  0L) == SEGMENT_SIZE;
}

static bool has_its_size(const struct live_memory *memory)
{
    struct stat status;

    return SYSTEM(fstat, memory->file.fd, &status) || (uint64_t)status.st_size >= memory->file_size;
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

/* Not through libc, where a sanitizer would take the descriptor for the host's of that number. */
static bool map_file_over(const struct live_memory *memory, void *pages, size_t size, long flags,
                          uint64_t offset)
{
    return SYSTEM(mmap, pages, size, (long)(PROT_READ | PROT_WRITE), flags | MAP_FIXED,
                  (long)memory->file.fd, offset) >= 0;
}

static void *map_from_file(struct live_memory *memory)
{
    /* Growing it would hide that it has been cut. */
    if (!has_its_size(memory)) {
        note_damage(memory);
        return NULL;
    }

    void *segment = extend_file(memory) ? evlog_pages_new(SEGMENT_SIZE) : NULL;
    if (!segment || !map_file_over(memory, segment, SEGMENT_SIZE, MAP_SHARED, memory->file_size)) {
        evlog_pages_free(segment, SEGMENT_SIZE);
        SYSTEM(ftruncate, memory->file.fd, memory->file_size);
        return NULL;
    }
    memory->file_size += SEGMENT_SIZE;
    return segment;
}

static struct live_header *header_of(const struct live_memory *memory)
{
    return memory->header_chunk ? (struct live_header *)memory->header_chunk->header : NULL;
}

static void *map_segment(struct live_memory *memory, uint32_t number)
{
    void *segment = memory->file.fd < 0 ? NULL : map_from_file(memory);

    evlog_bus_guard_watch(number, segment);
    if (!segment && (segment = evlog_pages_new(SEGMENT_SIZE)) && header_of(memory))
        header_of(memory)->flags = LIVE_PARTIAL;
    if (segment)
        madvise(segment, SEGMENT_SIZE, MADV_DONTFORK);
    if (segment && number)
        evlog_pages_unlock(segment, SEGMENT_SIZE);
    return segment;
}

/* Gives a segment to the pool, or tells it that there is none. It needs the lock. */
static bool hand_over(struct pool *pool, long number, void *segment, enum chunk_class class)
{
    if (segment)
        evlog_pool_add(pool, (uint32_t)number, segment, class);
    else
        evlog_pool_refuse(pool, class);
    return segment != NULL;
}

/* It needs the lock, and lets go of it meanwhile. */
static void add_segment(struct live_memory *memory, enum chunk_class class)
{
    struct pool *pool = &memory->keeper->session->pool;
    long number = evlog_pool_next_number(pool);

    evlog_unlock(NULL);

    struct chunk_header *segment = number < 0 ? NULL : map_segment(memory, (uint32_t)number);
    if (segment) {
        evlog_prefault(segment, SEGMENT_SIZE);
        segment->size = class == LARGE ? CHUNK_LARGE : CHUNK_SMALL;
    }
    evlog_lock(NULL);
    hand_over(pool, number, segment, class);
}

/* The page keeps its address from one file to the next, since a worker may be reading it. */
static void set_canary(struct live_memory *memory)
{
    if (!memory->canary)
        memory->canary = evlog_pages_new((size_t)getpagesize());

    uint64_t *page = memory->canary;
    if (!page || !map_file_over(memory, page, (size_t)getpagesize(), MAP_PRIVATE, 0))
        return;
    evlog_bus_guard_watch(GUARDED_PAGE, page);
    madvise(page, (size_t)getpagesize(), MADV_DONTFORK);
    SHARED_STORE(*page, CANARY_WORD);
    memory->canary_changes++;
}

static bool canary_lives(const struct live_memory *memory)
{
    unsigned changes = memory->canary_changes;

    return changes % 2 == 0 || __atomic_load_n(memory->canary, __ATOMIC_ACQUIRE) == CANARY_WORD ||
           changes != memory->canary_changes;
}

static void write_header(struct live_memory *memory, struct live_header *header)
{
    struct keeper *keeper = memory->keeper;

    header->version = FORMAT_VERSION;
    header->pid = keeper->trace.info.pid;
    header->trace_id = keeper->trace.id;
    memcpy(header->magic, LIVE_MAGIC, LIVE_MAGIC_SIZE);
    evlog_collector_use_live_header(keeper->collector, header);
    if (!memory->file_size) {
        evlog_live_file_remove(&memory->file);
        return;
    }
    evlog_live_file_write_label(&memory->file);
    set_canary(memory);
}

/*
 * Gives an empty file its first segment. The header is whole before a thread can take a chunk,
 * since a row is of no use after a crash without it. It needs the lock, and lets go of it
 * meanwhile.
 */
static bool start_file(struct live_memory *memory)
{
    struct session *session = memory->keeper->session;
    long number = evlog_pool_next_number(&session->pool);

    evlog_unlock(NULL);
    memory->file_size = 0;

    struct live_header *header = number < 0 ? NULL : map_segment(memory, (uint32_t)number);
    if (header)
        write_header(memory, header);
    evlog_lock(NULL);
    if (!hand_over(&session->pool, number, header, SMALL))
        return false;
    memory->header_chunk = evlog_pool_take(&session->pool, SMALL);
    session->names.is_needed = memory->file_size > 0;
    return true;
}

bool evlog_live_memory_start(struct live_memory *memory, struct keeper *keeper)
{
    memory->keeper = keeper;
    memory->is_guarded = evlog_live_file_create(&memory->file, &keeper->output, &keeper->trace,
                                                &keeper->session->options);
    if (memory->is_guarded) {
        overwrite_in_place(memory->file.fd);
        evlog_bus_guard_start(note_damage, memory);
        evlog_bus_guard_protect_thread();
    }
    evlog_lock(NULL);

    bool has_started = start_file(memory);
    evlog_unlock(NULL);
    return has_started;
}

void evlog_live_memory_grow(struct live_memory *memory)
{
    if (memory->header_chunk)
        add_segment(memory, pool_wanted_class(&memory->keeper->session->pool));
    else if (!start_file(memory))
        evlog_pool_refuse(&memory->keeper->session->pool, LARGE);
}

void evlog_live_memory_check(struct live_memory *memory)
{
    const struct live_header *header = header_of(memory);

    if (memory->file.fd < 0 || !header)
        return;
    evlog_bus_guard_renew();
    if (!memory->is_damaged &&
        (!canary_lives(memory) || header->trace_id != memory->keeper->trace.id))
        note_damage(memory);
}

bool evlog_live_memory_is_intact(struct live_memory *memory, uint32_t chunk)
{
    /* If the canary is that of a new file, the chunk was detached before, and lost its header. */
    return canary_lives(memory) || !evlog_bus_guard_is_mapped(chunk / CHUNKS_IN_SEGMENT);
}

void evlog_live_memory_note_bad_chunk(struct live_memory *memory, uint32_t chunk)
{
    if (evlog_bus_guard_is_mapped(chunk / CHUNKS_IN_SEGMENT) && !memory->is_damaged)
        note_damage(memory);
}

void evlog_live_memory_replace(struct live_memory *memory)
{
    struct keeper *keeper = memory->keeper;
    struct session *session = keeper->session;
    bool is_damaged = memory->is_damaged;

    /* Again, since a thread may have taken another chunk of the old file meanwhile. */
    session->wipes++;
    evlog_process_call_threads_in();
    evlog_pool_retire_all(&session->pool);
    evlog_saved_names_discard(session);
    if (memory->header_chunk)
        evlog_pool_give(&session->pool, memory->header_chunk);
    memory->header_chunk = NULL;
    for (uint32_t number = 0; is_damaged && number < session->pool.segment_count; number++)
        evlog_bus_guard_detach(number);
    memory->canary_changes += memory->canary_changes % 2;
    memory->is_damaged = memory->has_lost_its_name = false;
    evlog_unlock(NULL);

    evlog_collector_use_live_header(keeper->collector, NULL);
    if (memory->file.fd >= 0 && evlog_live_file_replace(&memory->file))
        overwrite_in_place(memory->file.fd);

    evlog_lock(NULL);
    start_file(memory);
    evlog_unlock(NULL);
    /* Only now, since the zeros of the first segment would have wiped a reply. */
    evlog_control_use_file(&keeper->control, memory->file.fd);
    evlog_lock(NULL);
}

static void remove_segment(struct pool *pool, uint32_t number)
{
    evlog_bus_guard_watch(number, NULL);
    evlog_pool_remove(pool, pool_segment(pool, number));
}

struct prefaults {
    size_t count;
    struct iovec ranges[PREFAULT_CHUNKS];
};

static void add_prefault(struct prefaults *prefaults, const struct chunk *chunk, size_t from)
{
    if (prefaults->count < PREFAULT_CHUNKS && from < chunk->size)
        prefaults->ranges[prefaults->count++] =
            (struct iovec){(uint8_t *)chunk->header + from, chunk->size - from};
}

/* Write-back protects each page that it cleans. The keeper takes the fault before a thread does. */
static void list_prefaults(const struct session *session, struct prefaults *prefaults)
{
    for (struct stream *stream = evlog_process.streams; stream; stream = stream->next) {
        if (stream->session != session || !stream->tid || (stream->thread_flags & THREAD_GONE))
            continue;

        uint32_t used = stream->held->header->used;
        if (used != stream->prefaulted_at)
            add_prefault(prefaults, stream->held, stream->prefaulted_at = used);
    }
    for (size_t class = 0; prefaults->count && class < CHUNK_CLASSES; class ++) {
        const struct chunk *spare = session->pool.free[class];

        for (size_t n = 0; spare && n < PREFAULT_SPARES; n++, spare = spare->next)
            add_prefault(prefaults, spare, 0);
    }
}

void evlog_live_memory_look_after(struct live_memory *memory)
{
    struct session *session = memory->keeper->session;
    struct prefaults prefaults = {0};

    for (uint32_t number = 0; number < session->pool.segment_count; number++) {
        const struct segment *segment = pool_segment(&session->pool, number);

        if (segment->address && segment->is_retired && !segment->taken)
            remove_segment(&session->pool, number);
    }
    if (memory->file.fd < 0)
        return;
    list_prefaults(session, &prefaults);
    evlog_unlock(NULL);
    for (size_t i = 0; i < prefaults.count; i++)
        evlog_prefault(prefaults.ranges[i].iov_base, prefaults.ranges[i].iov_len);
    if (!has_its_size(memory))
        note_damage(memory);
    memory->has_lost_its_name = !evlog_live_file_is_named(&memory->file);
    evlog_lock(NULL);
}

void evlog_live_memory_let_go(struct live_memory *memory)
{
    if (!memory->keeper)
        return;

    struct pool *pool = &memory->keeper->session->pool;
    for (uint32_t number = 0; number < pool->segment_count; number++)
        pool_segment(pool, number)->taken = 0;
    for (const struct stream *stream = evlog_process.streams; stream; stream = stream->next)
        if (stream->session == memory->keeper->session && stream->tid)
            pool_segment(pool, stream->held->number / CHUNKS_IN_SEGMENT)->taken++;
    for (uint32_t number = 0; number < pool->segment_count; number++) {
        if (pool_segment(pool, number)->taken)
            evlog_bus_guard_detach(number);
        else if (pool_segment(pool, number)->address)
            remove_segment(pool, number);
        evlog_bus_guard_watch(number, NULL);
    }
    evlog_bus_guard_watch(GUARDED_PAGE, NULL);
    evlog_pages_free(memory->canary, (size_t)getpagesize());
    if (memory->is_guarded)
        evlog_bus_guard_stop();
}
