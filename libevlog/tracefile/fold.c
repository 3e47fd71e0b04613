#include "tracefile/fold.h"

#include "base/pages.h"
#include "base/system.h"
#include "tracefile/inspect.h"
#include "tracefile/live_blocks.h"
#include "tracefile/live_label.h"
#include "tracefile/output.h"

#include <fcntl.h>
#include <sys/param.h>

/* The blocks that overlap a live file are recent, so a long trace is not walked from its start. */
#define WALKED_TAIL ((uint64_t)64 << 20)

#define KEPT_ORPHANS 4
#define STREAM_ENDED UINT64_MAX

enum outcome {
    FOLDED, /* now or earlier: the live file holds nothing that the trace lacks */
    ORPHAN, /* the file does not hold the live file's trace */
    POSTPONED
};

struct fold {
    struct live_blocks live;
    struct page_array reached;   /* at the index of a stream's first chunk, its position */
    struct page_array chunkless; /* the streams that have blocks, but no last one and no chunk */
    const char *listed_name;     /* that the trace must give its live file, or NULL */
    int64_t last_ns;
    bool has_start;
    bool has_end;
    struct header start;
    struct record_walk walk;
    uint8_t end[RECORD_MAX_HEADER];
};

static void note_chunkless(struct fold *fold, const struct block_info *info)
{
    uint64_t *streams = fold->chunkless.data;
    size_t count = fold->chunkless.size / sizeof *streams, i = 0;

    while (i < count && streams[i] != info->stream)
        i++;
    if (i < count && info->flags & BLOCK_LAST) {
        streams[i] = streams[count - 1];
        fold->chunkless.size -= sizeof *streams;
    } else if (i == count && !(info->flags & BLOCK_LAST)) {
        if ((streams = evlog_page_array_add(&fold->chunkless, sizeof *streams)))
            *streams = info->stream;
    }
}

static void note_block(struct fold *fold, const struct block_info *info)
{
    size_t first = evlog_live_blocks_find(&fold->live, info->stream);
    uint64_t *reached = fold->reached.data;

    fold->last_ns = MAX(fold->last_ns, info->last_ns);
    if (first < live_chunk_count(&fold->live))
        reached[first] = info->flags & BLOCK_LAST ? STREAM_ENDED : MAX(reached[first], info->end);
    else if (info->stream)
        note_chunkless(fold, info);
}

static void walk_trace(struct fold *fold, int trace, uint64_t size)
{
    struct record_walk *walk = &fold->walk;

    evlog_inspect_start_walk(walk, trace, size, 0);
    for (const struct record *record; (record = evlog_inspect_next(walk));) {
        if (record->trace_id != fold->live.trace_id)
            continue;
        for (struct block_walk blocks = {0}; evlog_record_next_block(record, &blocks);)
            note_block(fold, &blocks.info);
        if (record->type == RECORD_START || record->type == RECORD_END)
            fold->last_ns = MAX(fold->last_ns, record->trace.end_ns);
        if (record->type == RECORD_END)
            fold->has_end = record->trace.ending != ENDING_CONTINUED;
        if (record->type != RECORD_START)
            continue;
        fold->has_start = !evlog_inspect_header(trace, walk->offset, &fold->start);
        if (!walk->offset && size - walk->end > WALKED_TAIL)
            evlog_inspect_start_walk(walk, trace, size, size - WALKED_TAIL);
    }
}

static bool write_whole(int fd, struct span bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        long written = evlog_output_write(fd, bytes.data + done, bytes.size - done);

        if (written > 0)
            done += (size_t)written;
        else if (written != -EINTR)
            return false;
    }
    return true;
}

static bool append_blocks(struct fold *fold, int trace)
{
    struct live_blocks *live = &fold->live;
    uint64_t *reached = fold->reached.data, written = 0;
    struct block_output output;

    for (size_t i = 0; i < live_chunk_count(live); i++) {
        size_t first = evlog_live_blocks_find(live, live_chunk_at(live, i)->stream);
        int result = evlog_live_blocks_encode(live, i, reached[first], &output);

        if (!result)
            continue;
        if (result < 0 || (written += output.record.size) > live->size + LIVE_MAX_GROWTH ||
            !write_whole(trace, output.record))
            return false;
        note_block(fold, &output.info);
    }
    return true;
}

static bool append_end(struct fold *fold, int trace)
{
    struct record end = {
        .type = RECORD_END, .trace_id = fold->live.trace_id, .trace = fold->start.record.trace};

    end.trace.ending = ENDING_RECOVERED;
    if (fold->chunkless.size || evlog_live_blocks_is_partial(&fold->live))
        end.trace.ending = ENDING_TRUNCATED;
    if (fold->live.damaged)
        end.trace.ending = ENDING_DAMAGED;
    end.trace.end_ns = fold->last_ns;
    end.trace.cpu_ns = -1;
    return write_whole(trace, (struct span){fold->end, evlog_record_put(fold->end, &end)});
}

static bool ends_with(struct span path, const char *name)
{
    size_t size = strlen(name);

    return path.size >= size && !memcmp(path.data + path.size - size, name, size);
}

/*
 * Begins an empty trace with the start record in the live file's label, unless the live file is a
 * stranger's. Returns false if that write fails.
 */
static bool begin_if_empty(struct fold *fold, int trace)
{
    struct stat file, live;

    if (SYSTEM(fstat, trace, &file) || file.st_size || SYSTEM(fstat, fold->live.fd, &live) ||
        (live.st_uid != file.st_uid && live.st_uid != geteuid()) ||
        !evlog_live_label_read_start(fold->live.fd, &fold->start) ||
        write_whole(trace, header_bytes(&fold->start)))
        return true;
    SYSTEM(ftruncate, trace, 0L);
    return false;
}

static enum outcome fold_in_turn(struct fold *fold, int trace)
{
    if (!begin_if_empty(fold, trace))
        return POSTPONED;

    long size = SYSTEM(lseek, trace, 0L, SEEK_END);
    if (size < 0 || evlog_live_blocks_list(&fold->live, false) ||
        !evlog_page_array_add(&fold->reached, live_chunk_count(&fold->live) * sizeof(uint64_t)))
        return POSTPONED;
    walk_trace(fold, trace, (uint64_t)size);
    if (fold->has_end || !fold->has_start)
        return fold->has_end ? FOLDED : ORPHAN;
    if (fold->listed_name && !ends_with(fold->start.record.trace.live_path, fold->listed_name))
        return ORPHAN;

    /* The rows of a record that the death cut off are still in the live file. */
    int tail = evlog_inspect_header(trace, fold->walk.end, &fold->walk.header);
    if (!tail || tail == -EAGAIN)
        size = (long)fold->walk.end;
    /* This also gives back the room that the writer had taken ahead. */
    if (SYSTEM(ftruncate, trace, size) || SYSTEM(lseek, trace, size, SEEK_SET) < 0)
        return POSTPONED;
    if (append_blocks(fold, trace) && append_end(fold, trace))
        return FOLDED;
    SYSTEM(ftruncate, trace, size);
    return POSTPONED;
}

/* The live file is of this version. `listed_name` is its name if it is not beside the trace. */
static enum outcome fold_into(int trace, int live, const char *listed_name)
{
    struct fold *fold = evlog_pages_new(sizeof *fold);
    enum outcome outcome = POSTPONED;

    if (!fold)
        return POSTPONED;
    fold->listed_name = listed_name;
    if (!evlog_live_blocks_open(&fold->live, live) && evlog_folder_take_turn(trace, false)) {
        outcome = fold_in_turn(fold, trace);
        evlog_folder_end_turn(trace);
    }
    evlog_live_blocks_free(&fold->live);
    evlog_page_array_free(&fold->reached);
    evlog_page_array_free(&fold->chunkless);
    evlog_pages_free(fold, sizeof *fold);
    return outcome;
}

/*
 * Opens and locks the live file of a dead writer, or returns -1. A writer of version 1 takes no
 * lock on it, so those are left alone. One that was never given its header is removed.
 */
static int take_dead(int folder, const char *name, struct stat *status)
{
    struct live_blocks header;
    int live = evlog_folder_open(folder, name, O_RDWR, status);

    if (live < 0)
        return -1;
    if (!evlog_folder_is_locked_by_another(live) && evlog_folder_lock(live) &&
        evlog_folder_is_named(live, folder, name)) {
        int error = evlog_live_blocks_open(&header, live);

        if (!error && header.version == FORMAT_VERSION)
            return live;
        if (error == -EBADMSG)
            evlog_folder_remove_ours(folder, name);
    }
    evlog_system_close(&live);
    return -1;
}

/* The trace has been renamed or removed. */
static enum outcome fold_into_new(int folder, const char *name, int live, uid_t owner)
{
    struct header start;

    if (owner != geteuid() || !evlog_live_label_read_start(live, &start))
        return ORPHAN;

    int trace = evlog_folder_create(folder, name);
    enum outcome outcome = trace < 0 ? POSTPONED : fold_into(trace, live, NULL);
    evlog_system_close(&trace);
    return outcome;
}

/* A trace that is in use can be written only by those who use it. */
static enum outcome fold_into_named(int folder, const char *name, int live, uid_t owner,
                                    const char *listed_name)
{
    struct stat status;
    int trace = evlog_folder_open(folder, name, O_RDWR, &status);
    enum outcome outcome = trace == -ENOENT ? fold_into_new(folder, name, live, owner) : POSTPONED;

    if (trace >= 0 && status.st_uid == owner && !evlog_folder_is_locked_by_another(trace))
        outcome = fold_into(trace, live, listed_name);
    evlog_system_close(&trace);
    return outcome;
}

bool evlog_fold_beside(int folder, const char *name, int held)
{
    char live_name[LONG_NAME_SIZE], next[LONG_NAME_SIZE];
    struct stat status;
    int live = take_dead(folder, evlog_folder_name(live_name, name, LIVE_SUFFIX, 0), &status);

    if (live < 0)
        return true;

    enum outcome outcome = held >= 0 ? fold_into(held, live, NULL)
                                     : fold_into_named(folder, name, live, status.st_uid, NULL);
    if (outcome != POSTPONED) {
        evlog_folder_remove_ours(folder, evlog_folder_name(next, name, NEXT_SUFFIX, 0));
        SYSTEM(unlinkat, folder, live_name, 0);
    }
    evlog_system_close(&live);
    return outcome != POSTPONED;
}

struct buffer_dir {
    int folder;
    const struct place *place;
    bool may_write;
    size_t orphan_count;
    struct orphan {
        int64_t changed_ns;
        char name[32];
    } orphans[KEPT_ORPHANS + 1];
};

/* Its trace may only have been moved, and can then still be read with it. */
static void add_orphan(struct buffer_dir *dir, const char *name, const struct stat *status)
{
    struct orphan *added = &dir->orphans[dir->orphan_count++], *oldest = added;

    added->changed_ns = status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec;
    memcpy(added->name, name, strlen(name) + 1);
    if (dir->orphan_count <= KEPT_ORPHANS)
        return;
    for (struct orphan *orphan = dir->orphans; orphan < added; orphan++)
        if (orphan->changed_ns < oldest->changed_ns)
            oldest = orphan;
    SYSTEM(unlinkat, dir->folder, oldest->name, 0);
    *oldest = *added;
    dir->orphan_count--;
}

static bool is_live_name(const char *name)
{
    static const char prefix[] = "evlog-";
    const size_t digits = 16;

    return !strncmp(name, prefix, strlen(prefix)) &&
           strspn(name + strlen(prefix), "0123456789abcdef") == digits &&
           !strcmp(name + strlen(prefix) + digits, LIVE_SUFFIX);
}

/* Returns the file name of `path` if that file is in the place's folder, or else NULL. */
static const char *name_in_folder_of(const struct place *place, const char *path)
{
    size_t size = strlen(place->path) - strlen(place->name);

    return !strncmp(path, place->path, size) && !strchr(path + size, '/') ? path + size : NULL;
}

static void fold_if_dead(void *context, const char *name)
{
    struct buffer_dir *dir = context;
    char label[LIVE_LABEL_SIZE] = "";
    struct stat status;
    int live = is_live_name(name) ? take_dead(dir->folder, name, &status) : -1;
    enum outcome outcome = POSTPONED;

    if (live < 0)
        return;
    evlog_inspect_read(live, label, sizeof label - 1, LIVE_LABEL_OFFSET);

    /*
     * Anyone may write to a buffer-dir. Another user's file, which may be that of a worker that
     * has given up root, counts only for a trace in this writer's folder that names it.
     */
    const char *neighbour = name_in_folder_of(dir->place, label);
    bool is_mine = status.st_uid == geteuid();
    if (dir->may_write && !strcmp(label, dir->place->path))
        outcome = fold_into(dir->place->fd, live, name);
    else if (is_mine && label[0] != '/')
        outcome = ORPHAN;
    else if (is_mine)
        outcome = fold_into_named(AT_FDCWD, label, live, geteuid(), name);
    else if (neighbour)
        outcome = fold_into_named(dir->place->folder, neighbour, live, geteuid(), name);
    if (outcome == FOLDED)
        SYSTEM(unlinkat, dir->folder, name, 0);
    else if (outcome == ORPHAN)
        add_orphan(dir, name, &status);
    evlog_system_close(&live);
}

void evlog_fold_buffer_dir(const char *path, const struct place *place, bool may_write)
{
    struct buffer_dir dir = {.folder = evlog_system_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY),
                             .place = place,
                             .may_write = may_write};

    if (dir.folder >= 0)
        evlog_system_list(dir.folder, NULL, fold_if_dead, &dir);
    evlog_system_close(&dir.folder);
}
