#include "record/copier.h"

#include "record/protocol.h"

#include <errno.h>
#include <evlog/reader.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

static void append_header(struct buffer *buffer, const struct record *record)
{
    char *to = buffer_reserve(buffer, RECORD_MAX_HEADER);

    if (to)
        buffer->size += evlog_record_put((uint8_t *)to, record);
}

static void add_alias(struct copier *copier, const struct record *block, struct span from)
{
    int64_t start_date_ns = copier->block.start_date_ns;
    struct map_entry *entry = evlog_map_put(&copier->aliased, hash_bytes(from.data, from.size), 0);
    char places[MAX_NAME_SIZE + 1] = {0};
    struct buffer name = {0};

    if (!entry || entry->number++)
        return;
    memcpy(places, from.data, from.size < MAX_NAME_SIZE ? from.size : MAX_NAME_SIZE);
    if (symbols_name_lock(&copier->symbols, places,
                          start_date_ns < 0 ? -1 : start_date_ns + block->block.last_ns, &name) &&
        !name.failed)
        append_header(&copier->aliases,
                      &(struct record){.type = RECORD_ALIAS,
                                       .trace_id = block->trace_id,
                                       .alias = {from, {(const uint8_t *)name.data, name.size}}});
    evlog_buffer_free(&name);
}

static void alias_locks(struct copier *copier, const struct record *record, const uint8_t *body)
{
    if (evlog_block_decode_names(copier->decoder, record, body, &copier->block) < 0)
        return;
    for (uint32_t i = 0; i < copier->block.shape_count; i++) {
        const struct block_shape *shape = &copier->block.shapes[i];
        struct span name = copier->block.names[shape->name].text;

        if (shape->kind >= ROW_LOCK_WAIT && shape->kind <= ROW_LOCK_FAILED && name.size &&
            name.data[0] == PLACE_MARK)
            add_alias(copier, record, name);
    }
}

static struct span read_bytes(struct copier *copier, off_t offset, size_t size)
{
    char *to = buffer_reserve(&copier->bytes, size);
    ssize_t got = to ? pread(copier->source_fd, to, size, offset) : 0;

    return (struct span){(const uint8_t *)to, got > 0 ? (size_t)got : 0};
}

/*
 * A process that ends by _exit() or exec has not crashed, and has lost nothing, so its trace is
 * closed for it. In a closed trace, each stream has a block that says that it is the last.
 */
static void find_last_blocks(struct copier *copier, off_t end)
{
    struct record record;
    bool is_recovered = false;

    for (off_t offset = 0;
         offset < end &&
         evlog_record_parse(&record, read_bytes(copier, offset, RECORD_MAX_HEADER)) == 0;
         offset += (off_t)record.header_size + record.body_size) {
        struct map_entry *entry = record.type == RECORD_BLOCK
                                      ? evlog_map_put(&copier->last_blocks, record.block.stream, 0)
                                      : NULL;

        if (entry)
            entry->number = (uint64_t)offset;
        is_recovered = record.type == RECORD_END && record.trace.ending == ENDING_RECOVERED;
    }
    if (!is_recovered)
        evlog_map_free(&copier->last_blocks);
}

/* Returns whether it changed the record's header. */
static bool close_for_process(const struct copier *copier, struct record *record, off_t offset)
{
    const struct map_entry *last = record->type == RECORD_BLOCK
                                       ? map_find(&copier->last_blocks, record->block.stream, 0)
                                       : NULL;

    if (last && last->number == (uint64_t)offset)
        record->block.flags |= BLOCK_LAST;
    else if (record->type == RECORD_END && record->trace.ending == ENDING_RECOVERED)
        record->trace.ending = ENDING_CLOSED;
    else
        return false;
    return true;
}

/* Returns the size of the record that it copied, or 0 if there is none there. */
static size_t copy_record(struct copier *copier, const struct found_trace *trace, off_t offset,
                          struct buffer *to)
{
    struct record record;
    struct span bytes;

    if (evlog_record_parse(&record, read_bytes(copier, offset, RECORD_MAX_HEADER)) < 0)
        return 0;
    bytes = read_bytes(copier, offset, (size_t)record.header_size + record.body_size);
    if (!bytes.data || evlog_record_parse(&record, bytes) < 0 ||
        bytes.size != (size_t)record.header_size + record.body_size)
        return 0;
    if (record.type == RECORD_BLOCK) {
        copier->has_losses |= (record.block.flags & BLOCK_LOSS) != 0;
        alias_locks(copier, &record, bytes.data + record.header_size);
    }
    /* The aliases precede the end, after which nothing of a trace is looked for. */
    if (record.type == RECORD_END) {
        buffer_append(to, copier->aliases.data, copier->aliases.size);
        copier->aliases.size = 0;
    }
    if (trace->left_ns && close_for_process(copier, &record, offset))
        append_header(to, &record);
    else
        buffer_append(to, bytes.data, record.header_size);
    buffer_append(to, bytes.data + record.header_size, record.body_size);
    return bytes.size;
}

static bool copy_records(struct copier *copier, const struct found_trace *trace, off_t end,
                         struct output *output)
{
    copier->aliases.size = 0;
    evlog_map_free(&copier->aliased);
    evlog_map_free(&copier->last_blocks);
    if (trace->left_ns)
        find_last_blocks(copier, end);
    for (off_t offset = 0; offset < end;) {
        size_t size = copy_record(copier, trace, offset, &output->buffer);

        if (!size) {
            report("cannot read back %s", trace->path);
            return false;
        }
        if (!output_drain(output))
            return false;
        offset += (off_t)size;
    }
    return true;
}

static bool seal(const struct found_trace *trace, int fd)
{
    struct evlog_reader *reader = evlog_reader_new();
    bool is_done = reader && evlog_reader_add_path(reader, trace->path) == 0 &&
                   evlog_reader_start(reader, 0) == 0 && evlog_reader_seal(reader, fd) == 0;

    if (!is_done)
        report("%s", reader ? evlog_reader_error(reader) : strerror(ENOMEM));
    evlog_reader_free(reader);
    return is_done;
}

bool copier_open(struct copier *copier, const struct folder *folder)
{
    *copier = (struct copier){
        .decoder = evlog_decoder_new(),
        .sealed_fd = openat(folder->fd, "sealed", O_CREAT | O_RDWR | O_CLOEXEC, 0600),
    };
    return copier->decoder && copier->sealed_fd >= 0;
}

/* Whether the source is one closed trace in one part, and so needs no sealing, which is slow. */
static bool is_whole(struct copier *copier, off_t end)
{
    struct record record = {0};
    off_t offset = 0;

    while (offset < end &&
           evlog_record_parse(&record, read_bytes(copier, offset, RECORD_MAX_HEADER)) == 0)
        offset += (off_t)record.header_size + record.body_size;
    return offset == end && record.type == RECORD_END && record.trace.ending == ENDING_CLOSED &&
           record.trace.part == 1;
}

bool copier_copy(struct copier *copier, const struct found_trace *trace, struct output *output)
{
    int fd = trace->has_ended ? open(trace->path, O_RDONLY | O_CLOEXEC) : -1;
    bool is_done;

    copier->source_fd = fd;
    if (fd >= 0 && is_whole(copier, trace->size)) {
        is_done = copy_records(copier, trace, trace->size, output);
    } else {
        /* What an earlier trace left past this one's end is never read. */
        copier->source_fd = copier->sealed_fd;
        is_done = lseek(copier->sealed_fd, 0, SEEK_SET) == 0 && seal(trace, copier->sealed_fd) &&
                  copy_records(copier, trace, lseek(copier->sealed_fd, 0, SEEK_CUR), output);
    }
    if (fd >= 0)
        close(fd);
    return is_done;
}

void copier_close(struct copier *copier)
{
    if (copier->sealed_fd >= 0)
        close(copier->sealed_fd);
    evlog_decoder_free(copier->decoder);
    evlog_block_release(&copier->block);
    symbols_free(&copier->symbols);
    evlog_map_free(&copier->aliased);
    evlog_map_free(&copier->last_blocks);
    evlog_buffer_free(&copier->aliases);
    evlog_buffer_free(&copier->bytes);
}

void write_empty_trace(struct buffer *to, const char *program, uint32_t pid)
{
    struct record record = {.type = RECORD_START};
    struct timespec date;

    clock_gettime(CLOCK_REALTIME, &date);
    record.trace_id = hash_pair(pid, (uint64_t)date.tv_sec << 32 | (uint64_t)date.tv_nsec);
    record.trace = (struct trace_info){
        .pid = pid,
        .part = 1,
        .clock = TRACE_CLOCK_MONOTONIC,
        .start_monotonic_ns = -1,
        .start_date_ns = date.tv_sec * INT64_C(1000000000) + date.tv_nsec,
        .cpu_ns = -1,
        .program = {(const uint8_t *)program, strnlen(program, UINT8_MAX)},
    };
    append_header(to, &record);
    record.type = RECORD_END;
    record.trace.ending = ENDING_CLOSED;
    append_header(to, &record);
}
