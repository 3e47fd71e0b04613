#include "tracefile/snapshot.h"

#include "base/page_array.h"
#include "base/pages.h"
#include "base/system.h"
#include "tracefile/inspect.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define COPY_SIZE (256 << 10)

static int add_file(struct snapshot *snapshot, size_t place, long fd, uint64_t size)
{
    struct snapshot_file *file = &snapshot->files[place];

    if (fd < 0)
        return (int)fd;
    memmove(file + 1, file, (snapshot->file_count++ - place) * sizeof *file);
    *file = (struct snapshot_file){.fd = (int)fd, .size = size};
    evlog_inspect_read(file->fd, file->head, sizeof file->head, 0);
    return 0;
}

static int add_own_file(struct snapshot *snapshot, int fd, uint64_t size)
{
    return add_file(snapshot, snapshot->file_count, SYSTEM(fcntl, fd, F_DUPFD_CLOEXEC, 3L), size);
}

int evlog_snapshot_hold(struct snapshot *snapshot, const struct output *output)
{
    int error = output->place.is_stream ? -ESPIPE : 0;

    for (size_t i = 0; !error && i < output->part_count; i++)
        error = add_own_file(snapshot, output->parts[i].fd, output->parts[i].size);
    return error ? error : add_own_file(snapshot, output->place.fd, output->size);
}

static void note_highest(void *highest, uint64_t number)
{
    *(uint64_t *)highest = MAX(*(uint64_t *)highest, number);
}

/* Going back from the newest file, it meets the first part that has aged out last. */
int evlog_snapshot_hold_named(struct snapshot *snapshot, int folder, const char *name)
{
    char part_name[LONG_NAME_SIZE];
    struct header first;
    struct stat status = {0};
    uint64_t number = 0;
    int fd = evlog_folder_open(folder, name, O_RDONLY, &status);
    int error = add_file(snapshot, 0, fd, (uint64_t)status.st_size);

    if (error || evlog_inspect_header(fd, 0, &first))
        return error ? error : -ESTALE;

    uint64_t series_id = record_series_id(&first.record);
    uint32_t wanted = record_series_part(&first.record) - 1;
    evlog_system_list_numbered(folder, ".", evlog_folder_name(part_name, name, ".", 0),
                               note_highest, &number);
    for (int misses = 0; number && snapshot->file_count <= MAX_PARTS && misses < 1000; number--) {
        fd = evlog_folder_open(folder, evlog_folder_name(part_name, name, ".", number), O_RDONLY,
                               &status);
        if (fd >= 0 && !evlog_inspect_header(fd, 0, &first) &&
            record_series_id(&first.record) == series_id &&
            record_series_part(&first.record) == wanted) {
            add_file(snapshot, 0, fd, (uint64_t)status.st_size);
            wanted--;
        } else {
            evlog_system_close(&fd);
            misses++;
        }
    }
    return 0;
}

void evlog_snapshot_let_go(struct snapshot *snapshot)
{
    while (snapshot->file_count)
        evlog_system_close(&snapshot->files[--snapshot->file_count].fd);
}

/* One of the traces in the files. Its parts become one. */
struct copied_trace {
    uint64_t id;
    int fd; /* with the offset, where its first start record is */
    uint64_t offset;
    int64_t start_ns; /* of CLOCK_MONOTONIC */
    int64_t cut_ns;   /* the last time in its blocks that are left out, or -1 */
    uint32_t part;    /* 0 until its start has been written */
    bool ends_too_early;
    bool has_ended;
};

struct copy {
    const struct snapshot *snapshot;
    int fd;
    int error;
    struct page_array traces;
    uint64_t cut;      /* blocks before this position are left out */
    uint64_t position; /* of the record in `walk`, among the bytes of all files */
    struct record_walk walk;
    size_t used;
    uint8_t bytes[COPY_SIZE + RECORD_MAX_HEADER];
};

static struct copied_trace *find_trace(const struct copy *copy, uint64_t id)
{
    struct copied_trace *traces = copy->traces.data;

    for (size_t i = copy->traces.size / sizeof *traces; i--;)
        if (traces[i].id == id)
            return &traces[i];
    return NULL;
}

/* Calls `visit` for each record, until that returns false. */
static void visit_records(struct copy *copy, bool (*visit)(struct copy *, struct record *))
{
    uint64_t before = 0;

    for (size_t i = 0; i < copy->snapshot->file_count; i++) {
        const struct snapshot_file *file = &copy->snapshot->files[i];

        evlog_inspect_start_walk(&copy->walk, file->fd, file->size, 0);
        while (!copy->error && evlog_inspect_next(&copy->walk)) {
            copy->position = before + copy->walk.offset;
            if (!visit(copy, &copy->walk.header.record))
                return;
        }
        before += file->size;
    }
}

static bool is_final_end(const struct record *record)
{
    return record->type == RECORD_END && record->trace.ending != ENDING_CONTINUED;
}

static struct copied_trace *note_trace(struct copy *copy, const struct record *record)
{
    struct copied_trace *trace = find_trace(copy, record->trace_id);

    if (trace || record->type != RECORD_START)
        return trace;
    if ((trace = evlog_page_array_add(&copy->traces, sizeof *trace)))
        *trace = (struct copied_trace){record->trace_id, copy->walk.fd, copy->walk.offset,
                                       record->trace.start_monotonic_ns, .cut_ns = -1};
    else
        copy->error = -ENOMEM;
    return trace;
}

/* The cut is one place in the files, as a flight recorder's is, so no stream gets a gap. */
static bool move_cut(struct copy *copy, struct record *record)
{
    struct copied_trace *trace = note_trace(copy, record);
    int64_t last_ns = -1;

    for (struct block_walk blocks = {0}; evlog_record_next_block(record, &blocks);)
        last_ns = MAX(last_ns, blocks.info.last_ns);
    if (!trace)
        return true;
    if (last_ns >= 0 && copy->position >= copy->cut &&
        last_ns >= copy->snapshot->from_ns - trace->start_ns)
        return false;
    copy->cut = MAX(copy->cut, copy->position + 1);
    trace->cut_ns = MAX(trace->cut_ns, last_ns);
    trace->ends_too_early = is_final_end(record);
    return true;
}

static void drain(struct copy *copy)
{
    for (size_t done = 0; done < copy->used && !copy->error;) {
        long written = SYSTEM(write, copy->fd, copy->bytes + done, copy->used - done);

        if (written > 0)
            done += (size_t)written;
        else if (written != -EINTR)
            copy->error = written ? (int)written : -EIO;
    }
    copy->used = 0;
}

static void count_added(struct copy *copy, size_t size)
{
    copy->used += size;
    if (copy->used >= COPY_SIZE)
        drain(copy);
}

static void put_start_or_end(struct copy *copy, struct copied_trace *trace, struct record *record)
{
    struct trace_info *info = &record->trace;

    if (!trace->part && trace->cut_ns >= 0) {
        info->part++;
        info->flags = (info->flags | TRACE_PARTS) & ~TRACE_AFTER_CUT;
        info->end_ns = trace->cut_ns;
    }
    info->part = trace->part = trace->part ? trace->part : info->part;
    info->flags &= ~TRACE_LIVE_FILE;
    info->live_path.size = 0;
    trace->has_ended = record->type == RECORD_END;
    count_added(copy, evlog_record_put(copy->bytes + copy->used, record));
}

static void copy_bytes(struct copy *copy)
{
    for (uint64_t at = copy->walk.offset; at < copy->walk.end && !copy->error;) {
        size_t size = MIN(copy->walk.end - at, COPY_SIZE - copy->used);

        if (evlog_inspect_read(copy->walk.fd, copy->bytes + copy->used, size, at) < size)
            copy->error = -ESTALE;
        count_added(copy, size);
        at += size;
    }
}

static bool copy_record(struct copy *copy, struct record *record)
{
    struct copied_trace *trace = note_trace(copy, record);
    bool has_blocks = record->type == RECORD_BLOCK || record->type == RECORD_SHARED;

    if (record->type == RECORD_SYMBOLS)
        copy_bytes(copy);
    if (record->type == RECORD_SYMBOLS || !trace || trace->ends_too_early ||
        (has_blocks && copy->position < copy->cut))
        return true;
    if (record->type == RECORD_START ? !trace->part : is_final_end(record))
        put_start_or_end(copy, trace, record);
    else if (record->type != RECORD_START && record->type != RECORD_END)
        copy_bytes(copy);
    return true;
}

static void seal(struct copy *copy, struct copied_trace *trace)
{
    struct record *record = &copy->walk.header.record;

    if (evlog_inspect_header(trace->fd, trace->offset, &copy->walk.header)) {
        copy->error = -ESTALE;
        return;
    }
    record->type = RECORD_END;
    record->trace.ending = ENDING_LIVE;
    record->trace.end_ns = MAX(copy->snapshot->now_ns - trace->start_ns, 0);
    record->trace.cpu_ns = -1;
    put_start_or_end(copy, trace, record);
}

static bool has_changed(const struct snapshot_file *file)
{
    uint8_t head[sizeof file->head] = {0};

    evlog_inspect_read(file->fd, head, sizeof head, 0);
    return memcmp(head, file->head, sizeof head) != 0;
}

int evlog_snapshot_write(const struct snapshot *snapshot, int fd)
{
    struct copy *copy = evlog_pages_new(sizeof *copy);
    uint64_t total = 0;

    if (!copy)
        return -ENOMEM;
    copy->snapshot = snapshot;
    copy->fd = fd;
    for (size_t i = 0; i < snapshot->file_count; i++)
        total += snapshot->files[i].size;
    if (snapshot->most_bytes && total > snapshot->most_bytes)
        copy->cut = total - snapshot->most_bytes;
    visit_records(copy, move_cut);
    visit_records(copy, copy_record);

    struct copied_trace *traces = copy->traces.data;
    for (size_t i = 0; i < copy->traces.size / sizeof *traces; i++)
        if (traces[i].part && !traces[i].has_ended)
            seal(copy, &traces[i]);
    drain(copy);

    int error = copy->error;
    for (size_t i = 0; !error && i < snapshot->file_count; i++)
        error = has_changed(&snapshot->files[i]) ? -ESTALE : 0;
    evlog_page_array_free(&copy->traces);
    evlog_pages_free(copy, sizeof *copy);
    return error;
}

static int check_replaceable(const struct snapshot *snapshot, int folder, const char *name)
{
    struct stat status;
    int fd = evlog_folder_open(folder, name, O_RDONLY, &status), error = 0;

    if (fd < 0)
        return fd == -ENOENT ? 0 : fd == -EINVAL ? -EEXIST : fd;
    if (status.st_size && !evlog_inspect_starts_as_trace(fd))
        error = -EEXIST;
    if (evlog_folder_is_locked_by_another(fd))
        error = -EBUSY;
    for (size_t i = 0; i < snapshot->file_count; i++)
        if (evlog_folder_is_named(snapshot->files[i].fd, folder, name))
            error = -EBUSY;
    evlog_system_close(&fd);
    return error;
}

int evlog_snapshot_save(const struct snapshot *snapshot, int folder, const char *name)
{
    char draft[40];
    int error = check_replaceable(snapshot, folder, name);

    if (error)
        return error;
    snprintf(draft, sizeof draft, ".evlog-snapshot-%016" PRIx64, evlog_output_new_id());

    int fd = evlog_system_open(folder, draft, O_WRONLY | O_CREAT | O_EXCL);
    if (fd < 0)
        return fd;
    error = evlog_snapshot_write(snapshot, fd);
    evlog_system_close(&fd);
    if (error || (error = (int)SYSTEM(renameat2, folder, draft, folder, name, 0)))
        SYSTEM(unlinkat, folder, draft, 0);
    return error;
}

int evlog_snapshot_save_as(const struct snapshot *snapshot, const char *pattern)
{
    char path[PATH_MAX];
    struct place place = {.fd = -1, .folder = -1, .live_fd = -1};
    int error = evlog_claim_expand_time(path, pattern);

    if (!error)
        error = evlog_claim_locate(&place, path);
    if (!error && place.is_stream) {
        /* A FIFO that nobody reads is refused, and not waited for. */
        place.fd = evlog_system_open(AT_FDCWD, place.path, O_WRONLY | O_NONBLOCK);
        SYSTEM(fcntl, place.fd, F_SETFL, 0L);
        error = place.fd < 0 ? place.fd : evlog_snapshot_write(snapshot, place.fd);
    } else if (!error) {
        error = evlog_snapshot_save(snapshot, place.folder, place.name);
    }
    evlog_claim_release(&place);
    return error;
}
