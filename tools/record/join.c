#include "record/join.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Fewer traces than this are not worth disturbing the command for. */
#define LEAST_GATHERED 32

/* A larger one would keep signals waiting, and its live file is small beside it. */
#define LARGEST_GATHERED (4 << 20)

bool join_open(struct join *join, const struct folder *folder)
{
    *join = (struct join){.folder = folder, .gathered.fd = -1};
    if (copier_open(&join->copier, folder))
        join->gathered.fd = openat(folder->fd, GATHERED_NAME, O_CREAT | O_RDWR | O_CLOEXEC, 0600);
    if (join->gathered.fd < 0)
        report("cannot make a file in %s: %s", folder->path, strerror(errno));
    return join->gathered.fd >= 0;
}

void join_close(struct join *join)
{
    if (join->gathered.fd >= 0)
        close(join->gathered.fd);
    if (!join->gathered_size)
        unlinkat(join->folder->fd, GATHERED_NAME, 0);
    evlog_buffer_free(&join->gathered.buffer);
    evlog_map_free(&join->pids);
    copier_close(&join->copier);
}

static bool copy(struct join *join, const struct found_trace *trace, struct output *output)
{
    evlog_map_put(&join->pids, trace->pid, 0);
    return copier_copy(&join->copier, trace, output);
}

static void gather(struct join *join, const struct found_trace *trace)
{
    struct output *gathered = &join->gathered;

    if (copy(join, trace, gathered) && output_flush(gathered)) {
        join->gathered_size = lseek(gathered->fd, 0, SEEK_CUR);
        folder_remove_trace(join->folder, trace);
    } else {
        output_fail(gathered, ftruncate(gathered->fd, join->gathered_size) < 0 ? errno : EIO);
    }
}

void join_gather(struct join *join)
{
    struct buffer traces = {0};

    if (!join->gathered.error && folder_find_traces(join->folder, true, &traces)) {
        const struct found_trace *all = BUFFER_ITEMS(&traces, struct found_trace);
        size_t count = BUFFER_COUNT(&traces, struct found_trace);

        for (size_t i = 0; count >= LEAST_GATHERED && i < count && !join->gathered.error; i++)
            if (all[i].has_ended && !all[i].is_unfinished && all[i].size <= LARGEST_GATHERED)
                gather(join, &all[i]);
    }
    folder_free_traces(&traces);
}

static bool copy_gathered(const struct join *join, struct output *output)
{
    for (off_t offset = 0; offset < join->gathered_size && output_drain(output);) {
        off_t left = join->gathered_size - offset;
        size_t size = left < OUTPUT_BATCH ? (size_t)left : OUTPUT_BATCH;
        char *to = buffer_reserve(&output->buffer, size);
        ssize_t got = to ? pread(join->gathered.fd, to, size, offset) : -1;

        if (got <= 0) {
            report("cannot read back %s/" GATHERED_NAME, join->folder->path);
            return false;
        }
        output->buffer.size += (size_t)got;
        offset += got;
    }
    return !output->error;
}

static bool copy_found(struct join *join, const struct buffer *traces, struct output *output)
{
    const struct found_trace *all = BUFFER_ITEMS(traces, struct found_trace);
    size_t count = BUFFER_COUNT(traces, struct found_trace);

    for (size_t i = 0; i < count; i++)
        if (!copy(join, &all[i], output))
            return false;
    if (!output_flush(output))
        return false;
    for (size_t i = 0; i < count; i++)
        folder_remove_trace(join->folder, &all[i]);
    return true;
}

bool join_finish(struct join *join, const char *program, uint32_t pid, struct output *output)
{
    struct buffer traces = {0};
    bool is_done = folder_find_traces(join->folder, false, &traces);

    if (is_done && !traces.size && !join->gathered_size)
        write_empty_trace(&output->buffer, program, pid);
    is_done = is_done && copy_gathered(join, output) && copy_found(join, &traces, output);
    folder_free_traces(&traces);
    return is_done;
}
