#include "reader/index/live_file.h"

#include "format/layout.h"
#include "format/live.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_CHUNKS (1 << 18)

/* Each block repeats the names that it uses, so the blocks may be larger than their live file. */
#define MAX_GROWTH (64 << 20)

#define STREAM_ENDED UINT64_MAX

/* These blocks are read at once, or sealed, where they are a small share of the file. */
#define LIVE_LEVEL 1

#define CHUNK_FIELD(bytes, field) ((bytes) + offsetof(struct chunk_header, field))
#define HEADER_FIELD(bytes, field) ((bytes) + offsetof(struct live_header, field))

struct chunk {
    uint64_t offset;
    uint64_t stream;
    uint64_t position;

    /* Its block, if it gave one. */
    struct region region;
    struct block_info info;
};

struct live {
    struct context *context;
    int fd;
    uint64_t trace_id;
    uint32_t pid;
    uint32_t version;
    bool in_use;
    bool damaged;
    bool partial; /* some of the writer's buffers are not in it */
    unsigned rounds;
    uint64_t size; /* of its chunks */

    struct buffer chunks; /* of rows, by stream and position */
    struct map present;   /* the streams of those chunks */
    struct map reached;   /* from a stream to the position that the trace gives, or STREAM_ENDED */

    struct buffer name_chunks; /* their offsets */
    struct map names_read;     /* from such an offset to how much of the chunk has been read */
    struct buffer name_bytes;
    struct map names; /* from an id to the place of its entry in `name_bytes` */

    struct file blocks; /* in memory */
};

/* What only a copy needs. */
struct copy {
    struct live *live;
    struct block_encoder *encoder;
    bool lacks_name;
    struct anchor anchors[MAX_ANCHORS];
    uint8_t chunk[CHUNK_LARGE];
    uint8_t names[CHUNK_LARGE];
};

static const char *check_header(int fd, uint64_t trace_id, uint32_t *pid, uint32_t *version)
{
    uint8_t header[sizeof(struct live_header)];

    if (fd < 0)
        return errno == ENOENT ? "no live file" : "its live file cannot be opened";
    if (evlog_read_at(fd, header, sizeof header, 0) < sizeof header ||
        memcmp(header, LIVE_MAGIC, LIVE_MAGIC_SIZE) != 0)
        return "its live file has no sound header";
    *version = load32(HEADER_FIELD(header, version));
    if (!*version || *version > FORMAT_VERSION)
        return "its live file is of another version of the format";
    if (load64(HEADER_FIELD(header, trace_id)) != trace_id)
        return "the live file that is there belongs to another trace";
    *pid = load32(HEADER_FIELD(header, pid));
    return NULL;
}

void evlog_live_open(struct context *context, struct trace *trace, const char *path)
{
    struct stat status;
    uint32_t pid = 0, version = 0;

    /* A trace names this path, so it must not get a device opened or a FIFO waited for. */
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return;

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    bool absent = fd < 0 && errno == ENOENT;
    const char *problem = check_header(fd, trace->id, &pid, &version);
    struct live *live = problem ? NULL : evlog_allocate(context, sizeof *live);

    if (!live) {
        if (!absent)
            trace->live_problem = problem;
        if (fd >= 0)
            close(fd);
        return;
    }
    *live = (struct live){
        .context = context, .fd = fd, .trace_id = trace->id, .pid = pid, .version = version};
    live->blocks = (struct file){
        .fd = memfd_create("evlog", MFD_CLOEXEC), .pipe = -1, .label = trace->process.path};
    if (live->blocks.fd < 0)
        evlog_fail_system(context, path, "copy it");
    trace->live = live;
}

void evlog_live_free(struct live *live)
{
    if (!live)
        return;
    close(live->fd);
    evlog_file_close(&live->blocks);
    evlog_release_buffer(live->context, &live->chunks);
    evlog_release_buffer(live->context, &live->name_chunks);
    evlog_release_buffer(live->context, &live->name_bytes);
    evlog_release_map(live->context, &live->present);
    evlog_release_map(live->context, &live->reached);
    evlog_release_map(live->context, &live->names_read);
    evlog_release_map(live->context, &live->names);
    evlog_release(live->context, live);
}

enum evlog_status evlog_live_status(const struct live *live)
{
    return live->damaged ? EVLOG_DAMAGED : live->partial ? EVLOG_TRUNCATED : EVLOG_RECOVERED;
}

bool evlog_live_is_in_catalog(const struct catalog *catalog, int fd)
{
    uint8_t header[offsetof(struct live_header, anchors)];

    if (evlog_read_at(fd, header, sizeof header, 0) < sizeof header ||
        memcmp(header, LIVE_MAGIC, LIVE_MAGIC_SIZE) != 0)
        return false;

    const struct map_entry *entry =
        map_find(&catalog->by_id, load64(HEADER_FIELD(header, trace_id)), 0);
    return entry && ((const struct trace *)entry->pointer)->live;
}

/* While the writer is at work, what looks wrong was caught in the middle of a change. */
static void note_damage(struct live *live)
{
    live->damaged |= !live->in_use;
}

static void list_chunk(struct live *live, const uint8_t *header, uint64_t offset)
{
    uint32_t type = load32(CHUNK_FIELD(header, type));

    if (type == CHUNK_NAMES) {
        uint64_t *place = APPEND(live->context, &live->name_chunks, uint64_t);

        if (place)
            *place = offset;
    } else if (type == CHUNK_ROWS) {
        struct chunk *chunk = APPEND(live->context, &live->chunks, struct chunk);

        if (!chunk)
            return;
        chunk->offset = offset;
        chunk->stream = load64(CHUNK_FIELD(header, stream));
        chunk->position = load64(CHUNK_FIELD(header, position));
        evlog_put(live->context, &live->present, chunk->stream, 0);
    } else if (type != CHUNK_FREE) {
        note_damage(live);
    }
}

static int compare_chunks(const void *left, const void *right)
{
    const struct chunk *a = left;
    const struct chunk *b = right;

    return a->stream != b->stream ? compare_numbers(a->stream, b->stream)
                                  : compare_numbers(a->position, b->position);
}

static void list_chunks(struct live *live)
{
    uint8_t header[CHUNK_HEADER_SIZE];
    uint64_t offset = CHUNK_SMALL;
    struct stat status;

    live->chunks.size = live->name_chunks.size = 0;
    evlog_release_map(live->context, &live->present);
    for (size_t i = 0; i < MAX_CHUNKS && !live->context->failure; i++) {
        if (evlog_read_at(live->fd, header, sizeof header, offset) < sizeof header)
            break;

        uint32_t size = load32(CHUNK_FIELD(header, size));
        if (size && size != CHUNK_SMALL && size != CHUNK_LARGE)
            note_damage(live);
        else
            list_chunk(live, header, offset);
        offset += size == CHUNK_LARGE ? CHUNK_LARGE : CHUNK_SMALL;
    }
    live->size = offset;
    if (fstat(live->fd, &status) < 0 || (uint64_t)status.st_size != offset)
        note_damage(live);
    if (live->chunks.size)
        qsort(live->chunks.data, BUFFER_COUNT(&live->chunks, struct chunk), sizeof(struct chunk),
              compare_chunks);
}

/* A stream that has ended is remembered only while a chunk could pass for its start. */
static void forget_ended_streams(struct live *live)
{
    struct map kept = {0};

    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&live->reached, entry));) {
        if (entry->number == STREAM_ENDED && !map_find(&live->present, entry->key[0], 0))
            continue;

        struct map_entry *copy = evlog_put(live->context, &kept, entry->key[0], 0);
        if (copy)
            copy->number = entry->number;
    }
    evlog_release_map(live->context, &live->reached);
    live->reached = kept;
}

static void add_names(struct live *live, struct span entries)
{
    struct cursor cursor = cursor_over(entries);
    struct block_name name;
    uint32_t id;

    while (cursor_left(&cursor) && !live->context->failure) {
        const uint8_t *start = cursor.at;

        if (!evlog_name_entry_take(&cursor, live->version, &id, &name)) {
            note_damage(live);
            return;
        }
        if (!name.layout.size && map_find(&live->names, id, 0))
            continue;

        size_t place = live->name_bytes.size;
        size_t size = (size_t)(cursor.at - start);
        void *to = evlog_append(live->context, &live->name_bytes, size);
        struct map_entry *entry = to ? evlog_put(live->context, &live->names, id, 0) : NULL;

        if (entry) {
            memcpy(to, start, size);
            entry->number = place;
        }
    }
}

/* Chunks of names only grow, so each byte is read once. */
static void read_names(struct copy *copy)
{
    struct live *live = copy->live;

    for (size_t i = 0; i < BUFFER_COUNT(&live->name_chunks, uint64_t); i++) {
        uint64_t offset = BUFFER_ITEMS(&live->name_chunks, uint64_t)[i];
        struct map_entry *read = evlog_put(live->context, &live->names_read, offset, 0);
        uint8_t header[CHUNK_HEADER_SIZE];

        if (!read || evlog_read_at(live->fd, header, sizeof header, offset) < sizeof header)
            return;

        uint64_t from = larger(read->number, CHUNK_HEADER_SIZE);
        uint64_t used = smaller(load32(CHUNK_FIELD(header, used)), CHUNK_LARGE);

        if (used <= from)
            continue;
        read->number = used;
        add_names(live, (struct span){copy->names, evlog_read_at(live->fd, copy->names, used - from,
                                                                 offset + from)});
    }
}

static bool find_name(void *context, uint32_t id, struct block_name *name)
{
    struct copy *copy = context;
    const struct buffer *bytes = &copy->live->name_bytes;
    const struct map_entry *entry = map_find(&copy->live->names, id, 0);

    if (!entry) {
        copy->lacks_name = true;
        return false;
    }

    struct cursor cursor = cursor_over(
        (struct span){(const uint8_t *)bytes->data + entry->number, bytes->size - entry->number});
    return evlog_name_entry_take(&cursor, copy->live->version, &id, name);
}

/* The count is read on both sides of the ring, to leave out what the writer overwrote meanwhile. */
static bool read_anchors(struct copy *copy, struct block_input *input)
{
    uint8_t header[sizeof(struct live_header)];
    uint8_t counts[2][8];
    int fd = copy->live->fd;
    size_t count = 0;

    if (!evlog_read_at(fd, counts[0], 8, offsetof(struct live_header, anchor_count)) ||
        evlog_read_at(fd, header, sizeof header, 0) < sizeof header ||
        !evlog_read_at(fd, counts[1], 8, offsetof(struct live_header, anchor_count)))
        return false;

    uint64_t oldest = load64(counts[1]) - smaller(load64(counts[1]), MAX_ANCHORS - 1);
    for (uint64_t n = oldest; n < load64(counts[0]) && count < MAX_ANCHORS; n++, count++) {
        const uint8_t *at = HEADER_FIELD(header, anchors) + n % MAX_ANCHORS * sizeof(struct anchor);

        copy->anchors[count] = (struct anchor){load64(at), (int64_t)load64(at + 8)};
    }
    input->anchors = copy->anchors;
    input->anchor_count = count;
    input->start_date_ns = (int64_t)load64(HEADER_FIELD(header, start_date_ns));
    return true;
}

static bool read_chunk_header(const struct live *live, const struct chunk *chunk, uint8_t *header)
{
    return evlog_read_at(live->fd, header, CHUNK_HEADER_SIZE, chunk->offset) == CHUNK_HEADER_SIZE &&
           load32(CHUNK_FIELD(header, type)) == CHUNK_ROWS &&
           load64(CHUNK_FIELD(header, stream)) == chunk->stream &&
           load64(CHUNK_FIELD(header, position)) == chunk->position;
}

static bool copy_rows(struct copy *copy, const struct chunk *chunk, size_t used)
{
    uint8_t header[CHUNK_HEADER_SIZE];
    size_t size = used - CHUNK_HEADER_SIZE;

    return evlog_read_at(copy->live->fd, copy->chunk + CHUNK_HEADER_SIZE, size,
                         chunk->offset + CHUNK_HEADER_SIZE) == size &&
           read_chunk_header(copy->live, chunk, header);
}

static int encode(struct copy *copy, struct block_input *input, struct block_output *output)
{
    input->trace_id = copy->live->trace_id;
    input->info.pid = copy->live->pid;
    input->find_name = find_name;
    input->context = copy;
    copy->lacks_name = false;
    if (!read_anchors(copy, input))
        return -EBADMSG;

    int result = evlog_block_encode(copy->encoder, input, output);
    if (copy->lacks_name && copy->live->in_use) {
        read_names(copy);
        copy->lacks_name = false;
        result = evlog_block_encode(copy->encoder, input, output);
    }
    return copy->lacks_name ? -EBADMSG : result;
}

static void store(struct live *live, struct chunk *chunk, const struct block_output *output)
{
    struct file *blocks = &live->blocks;
    struct record record;

    if (evlog_record_parse(&record, output->record) < 0) {
        note_damage(live);
    } else if (blocks->size + output->record.size > live->size + MAX_GROWTH) {
        evlog_fail(live->context, -E2BIG,
                   "%s: the names in its live file take more than the limit of %d MiB to copy",
                   blocks->label, MAX_GROWTH >> 20);
    } else if (evlog_write_all(blocks->fd, output->record.data, output->record.size)) {
        chunk->info = record.block;
        chunk->region =
            (struct region){blocks, blocks->size, blocks->size + output->record.size, 0};
        blocks->size = chunk->region.end;
    } else {
        evlog_fail_system(live->context, blocks->label, "copy its live file");
    }
}

static void copy_chunk(struct copy *copy, struct chunk *chunk, bool newest)
{
    struct live *live = copy->live;
    const struct map_entry *reached = map_find(&live->reached, chunk->stream, 0);
    struct block_input input = {0};
    struct block_output output;

    if (!read_chunk_header(live, chunk, copy->chunk))
        return;

    size_t used = load32(CHUNK_FIELD(copy->chunk, used));
    if (used < CHUNK_HEADER_SIZE || used > CHUNK_LARGE ||
        !evlog_chunk_describe((struct span){copy->chunk, used}, newest, &input)) {
        note_damage(live);
        return;
    }
    if ((!newest && input.skip == input.rows.size) ||
        (live->in_use && reached && reached->number >= input.info.end))
        return;

    int result = copy_rows(copy, chunk, used) ? encode(copy, &input, &output) : -EBADMSG;
    if (result == 0)
        store(live, chunk, &output);
    else if (result == -ENOMEM)
        evlog_fail_memory(live->context);
    else
        note_damage(live);
}

void evlog_live_copy(struct live *live, bool in_use)
{
    struct copy *copy = malloc(sizeof *copy);
    struct block_encoder *encoder = evlog_encoder_new(LIVE_LEVEL);

    live->in_use = in_use;
    live->rounds++;
    live->blocks.size = 0;
    lseek(live->blocks.fd, 0, SEEK_SET);
    list_chunks(live);
    forget_ended_streams(live);
    if (copy && encoder) {
        struct chunk *chunks = BUFFER_ITEMS(&live->chunks, struct chunk);
        size_t count = BUFFER_COUNT(&live->chunks, struct chunk);

        copy->live = live;
        copy->encoder = encoder;
        read_names(copy);
        for (size_t i = 0; i < count && !live->context->failure; i++)
            copy_chunk(copy, &chunks[i],
                       i + 1 == count || chunks[i + 1].stream != chunks[i].stream);
    } else {
        evlog_fail_memory(live->context);
    }
    if (encoder)
        evlog_encoder_free(encoder);
    free(copy);
}

void evlog_live_note(struct live *live, const struct block_info *info, bool fresh)
{
    struct map_entry *entry = evlog_put(live->context, &live->reached, info->stream, 0);

    if (!entry)
        return;
    if (!(info->flags & BLOCK_LAST))
        entry->number = larger(entry->number, info->end);
    else if (fresh || map_find(&live->present, info->stream, 0))
        entry->number = STREAM_ENDED;
    else
        evlog_map_remove(&live->reached, entry);
}

/* The chunks are those of one stream. */
static void add_stream(struct catalog *catalog, struct trace *trace, struct chunk *chunks,
                       size_t count)
{
    struct live *live = trace->live;
    bool may_start_late =
        trace->aged && live->rounds == 1 && !map_find(&live->reached, chunks->stream, 0);

    for (struct chunk *chunk = chunks; chunk < chunks + count; chunk++) {
        const struct block_info *info = &chunk->info;
        const struct map_entry *entry = map_find(&live->reached, chunk->stream, 0);
        uint64_t reached = entry ? entry->number : 0;

        if (!chunk->region.file || reached == STREAM_ENDED || info->end < reached)
            continue;
        if (info->start > reached && !may_start_late && live->in_use)
            return;
        may_start_late = false;
        evlog_live_note(live, info, true);
        evlog_trace_add_live(catalog, trace, chunk->region, info);
    }
}

/* A stream holds a chunk until its last block is in the trace. */
static bool lacks_chunks(const struct live *live)
{
    uint8_t flags[4] = {0};

    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&live->reached, entry));)
        if (entry->number != STREAM_ENDED && !map_find(&live->present, entry->key[0], 0))
            return true;
    evlog_read_at(live->fd, flags, sizeof flags, offsetof(struct live_header, flags));
    return load32(flags) & LIVE_PARTIAL;
}

void evlog_live_add_blocks(struct catalog *catalog, struct trace *trace)
{
    struct chunk *chunks = BUFFER_ITEMS(&trace->live->chunks, struct chunk);
    size_t count = BUFFER_COUNT(&trace->live->chunks, struct chunk);

    trace->live->partial = !trace->live->in_use && lacks_chunks(trace->live);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && chunks[end].stream == chunks[first].stream)
            end++;
        add_stream(catalog, trace, chunks + first, end - first);
    }
}
