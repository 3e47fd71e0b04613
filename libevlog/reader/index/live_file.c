#include "reader/index/live_file.h"

#include "tracefile/live_blocks.h"
#include "tracefile/live_label.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define STREAM_ENDED UINT64_MAX

/* The block of a chunk. */
struct copied_block {
    struct region region;
    struct block_info info;
};

struct live {
    struct context *context;
    struct live_blocks source; /* its descriptor is closed once a dead writer's has been copied */
    dev_t device;
    ino_t inode;
    bool says_partial;
    bool partial; /* some of the writer's buffers are not in it */
    unsigned rounds;
    struct map reached;   /* from a stream to the position that the trace gives, or STREAM_ENDED */
    struct buffer copied; /* in order of stream and position */
    struct buffer bytes;  /* of those blocks */
    struct file blocks;   /* the same, for the regions */
};

static const char *check_header(struct live_blocks *source, int fd, uint64_t trace_id)
{
    if (fd < 0)
        return errno == ENOENT ? "no live file" : "its live file cannot be opened";

    int error = evlog_live_blocks_open(source, fd);
    if (error)
        return error == -EBADMSG ? "its live file has no sound header"
                                 : "its live file is of another version of the format";
    return source->trace_id == trace_id ? NULL
                                        : "the live file that is there belongs to another trace";
}

static bool is_open_already(const struct live *live, const struct stat *status)
{
    return live && live->device == status->st_dev && live->inode == status->st_ino;
}

static void close_source(struct live *live)
{
    if (live->source.fd >= 0)
        close(live->source.fd);
    live->source.fd = -1;
}

static struct live *new_live(struct context *context, struct trace *trace)
{
    struct live *live = evlog_allocate(context, sizeof *live);

    if (!live)
        return NULL;
    *live = (struct live){.context = context, .source = {.fd = -1}};
    live->blocks =
        (struct file){.fd = -1, .bytes = &live->bytes, .pipe = -1, .label = trace->process.path};
    return live;
}

bool evlog_live_open(struct context *context, struct trace *trace, const char *path)
{
    struct live_blocks source;
    struct stat status = {0};

    /* A trace names this path, so it must not get a device opened or a FIFO waited for. */
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return false;
    if (is_open_already(trace->live, &status))
        return true;

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    bool absent = fd < 0 && errno == ENOENT;
    const char *problem = check_header(&source, fd, trace->id);

    if (!problem && !trace->live)
        trace->live = new_live(context, trace);
    if (problem || !trace->live) {
        if (!absent)
            trace->live_problem = problem;
        if (fd >= 0)
            close(fd);
        return false;
    }
    /* A writer replaces a live file that someone has damaged or taken away. */
    close_source(trace->live);
    evlog_live_blocks_free(&trace->live->source);
    trace->live->source = source;
    trace->live->device = status.st_dev;
    trace->live->inode = status.st_ino;
    return true;
}

int evlog_live_stand_in_for_empty(int fd, const char *path)
{
    char beside[PATH_MAX + sizeof LIVE_SUFFIX];
    struct header start;
    struct stat status;

    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size)
        return fd;
    snprintf(beside, sizeof beside, "%s" LIVE_SUFFIX, path);
    if (!evlog_live_label_find_start(AT_FDCWD, beside, &start))
        return fd;

    struct span record = header_bytes(&start);
    int stand_in = memfd_create("evlog", MFD_CLOEXEC);
    if (stand_in < 0)
        return fd;

    bool is_whole = evlog_write_all(stand_in, record.data, record.size);
    close(is_whole ? fd : stand_in);
    return is_whole ? stand_in : fd;
}

bool evlog_live_is_name(struct span path)
{
    size_t size = strlen(LIVE_SUFFIX);

    return path.size > size && !memchr(path.data, 0, path.size) &&
           memcmp(path.data + path.size - size, LIVE_SUFFIX, size) == 0;
}

void evlog_live_open_named(struct context *context, struct trace *trace, struct span path,
                           const struct file *file)
{
    char text[PATH_MAX + 1];

    if (trace->live || path.size >= sizeof text || !evlog_live_is_name(path))
        return;
    *put_bytes((uint8_t *)text, path.data, path.size) = 0;
    if (evlog_live_open(context, trace, text))
        evlog_live_copy(trace->live, evlog_file_is_locked(file));
}

void evlog_live_free(struct live *live)
{
    if (!live)
        return;
    close_source(live);
    evlog_live_blocks_free(&live->source);
    evlog_buffer_free(&live->bytes);
    evlog_release_buffer(live->context, &live->copied);
    evlog_release_map(live->context, &live->reached);
    evlog_release(live->context, live);
}

enum evlog_status evlog_live_status(const struct live *live)
{
    return live->source.damaged ? EVLOG_DAMAGED : live->partial ? EVLOG_TRUNCATED : EVLOG_RECOVERED;
}

bool evlog_live_is_in_catalog(const struct catalog *catalog, int fd)
{
    struct live_blocks source;

    if (evlog_live_blocks_open(&source, fd) == -EBADMSG)
        return false;

    const struct map_entry *entry = map_find(&catalog->by_id, source.trace_id, 0);
    return entry && ((const struct trace *)entry->pointer)->live;
}

static bool has_chunk(const struct live *live, uint64_t stream)
{
    return evlog_live_blocks_find(&live->source, stream) < live_chunk_count(&live->source);
}

/*
 * A stream that has ended is remembered while the live file still has a chunk of it, which would
 * otherwise be taken for the start of a new stream.
 */
static void forget_ended_streams(struct live *live)
{
    struct map kept = {0};

    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&live->reached, entry));) {
        if (entry->number == STREAM_ENDED && !has_chunk(live, entry->key[0]))
            continue;

        struct map_entry *copy = evlog_put(live->context, &kept, entry->key[0], 0);
        if (copy)
            copy->number = entry->number;
    }
    evlog_release_map(live->context, &live->reached);
    live->reached = kept;
}

static void store(struct live *live, const struct block_output *output)
{
    struct file *blocks = &live->blocks;
    uint64_t end = blocks->size + output->record.size;
    struct copied_block *copied;

    if (end > live->source.size + LIVE_MAX_GROWTH) {
        evlog_fail(live->context, -E2BIG,
                   "%s: the names in its live file take more than the limit of %d MiB to copy",
                   blocks->label, LIVE_MAX_GROWTH >> 20);
    } else if (!buffer_reserve(&live->bytes, output->record.size)) {
        evlog_fail_memory(live->context);
    } else if ((copied = APPEND(live->context, &live->copied, struct copied_block))) {
        *copied = (struct copied_block){{blocks, blocks->size, end, 0}, output->info};
        buffer_append(&live->bytes, output->record.data, output->record.size);
        blocks->size = end;
    }
}

/* While the writer runs, a chunk with nothing new is not worth a block in every round. */
static uint64_t least_end(const struct live *live, size_t index)
{
    const struct map_entry *reached =
        map_find(&live->reached, live_chunk_at(&live->source, index)->stream, 0);

    if (!reached || !live->source.in_use)
        return 0;
    return reached->number + (reached->number != STREAM_ENDED);
}

void evlog_live_copy(struct live *live, bool in_use)
{
    struct live_blocks *source = &live->source;
    struct block_output output;

    if (source->fd < 0)
        return;

    int result = evlog_live_blocks_list(source, in_use);
    live->rounds++;
    live->blocks.size = live->bytes.size = live->copied.size = 0;
    forget_ended_streams(live);
    for (size_t i = 0; i < live_chunk_count(source) && result >= 0 && !live->context->failure; i++)
        if ((result = evlog_live_blocks_encode(source, i, least_end(live, i), &output)) > 0)
            store(live, &output);
    if (result < 0)
        evlog_fail_memory(live->context);
    live->says_partial = evlog_live_blocks_is_partial(source);
    evlog_live_blocks_rest(source);
    if (!in_use)
        close_source(live);
}

void evlog_live_note(struct live *live, const struct block_info *info, bool fresh)
{
    struct map_entry *entry = evlog_put(live->context, &live->reached, info->stream, 0);

    if (!entry)
        return;
    if (!(info->flags & BLOCK_LAST))
        entry->number = larger(entry->number, info->end);
    else if (fresh || has_chunk(live, info->stream))
        entry->number = STREAM_ENDED;
    else
        evlog_map_remove(&live->reached, entry);
}

/* The blocks are those of one stream. */
static void add_stream(struct catalog *catalog, struct trace *trace,
                       const struct copied_block *blocks, size_t count)
{
    struct live *live = trace->live;
    bool may_start_late = trace->aged || trace->starts_after_cut;

    may_start_late &= live->rounds == 1 && !map_find(&live->reached, blocks->info.stream, 0);
    for (const struct copied_block *block = blocks; block < blocks + count; block++) {
        const struct block_info *info = &block->info;
        const struct map_entry *entry = map_find(&live->reached, info->stream, 0);
        uint64_t reached = entry ? entry->number : 0;

        if (reached == STREAM_ENDED || info->end < reached)
            continue;
        if (info->start > reached && !may_start_late && live->source.in_use)
            return;
        may_start_late = false;
        evlog_live_note(live, info, true);
        evlog_trace_add_live(catalog, trace, block->region, info);
    }
}

/* A stream holds a chunk until its last block is in the trace. */
static bool lacks_chunks(const struct live *live)
{
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&live->reached, entry));)
        if (entry->number != STREAM_ENDED && !has_chunk(live, entry->key[0]))
            return true;
    return live->says_partial;
}

void evlog_live_add_blocks(struct catalog *catalog, struct trace *trace)
{
    struct live *live = trace->live;
    const struct copied_block *blocks = BUFFER_ITEMS(&live->copied, struct copied_block);
    size_t count = BUFFER_COUNT(&live->copied, struct copied_block);

    live->partial = !live->source.in_use && lacks_chunks(live);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && blocks[end].info.stream == blocks[first].info.stream)
            end++;
        add_stream(catalog, trace, blocks + first, end - first);
    }
}
