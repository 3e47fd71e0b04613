#include "record/join.h"

#include "format/block.h"
#include "record/protocol.h"
#include "record/symbols.h"

#include <errno.h>
#include <evlog/reader.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

struct join {
    struct output *output;
    struct join_totals *totals;
    int sealed_fd; /* holds one trace at a time */

    struct buffer bytes; /* of one record */
    struct block_decoder *decoder;
    struct block block;
    struct symbols symbols;
    struct map aliased; /* by hashes of the names of this trace that have their alias */
    struct buffer aliases;
    struct map last_blocks; /* by stream: the offset of each block that is to be marked the last */
};

static void append_header(struct buffer *buffer, const struct record *record)
{
    char *to = buffer_reserve(buffer, RECORD_MAX_HEADER);

    if (to)
        buffer->size += evlog_record_put((uint8_t *)to, record);
}

static void add_alias(struct join *join, const struct record *block, struct span from)
{
    int64_t start_date_ns = join->block.start_date_ns;
    struct map_entry *entry = evlog_map_put(&join->aliased, hash_bytes(from.data, from.size), 0);
    char places[MAX_NAME_SIZE + 1] = {0};
    struct buffer name = {0};

    if (!entry || entry->number++)
        return;
    memcpy(places, from.data, from.size < MAX_NAME_SIZE ? from.size : MAX_NAME_SIZE);
    if (symbols_name_lock(&join->symbols, places,
                          start_date_ns < 0 ? -1 : start_date_ns + block->block.last_ns, &name) &&
        !name.failed)
        append_header(&join->aliases,
                      &(struct record){.type = RECORD_ALIAS,
                                       .trace_id = block->trace_id,
                                       .alias = {from, {(const uint8_t *)name.data, name.size}}});
    evlog_buffer_free(&name);
}

static void alias_locks(struct join *join, const struct record *record, const uint8_t *body)
{
    if (evlog_block_decode(join->decoder, record, body, &join->block) < 0)
        return;
    for (uint32_t i = 0; i < join->block.shape_count; i++) {
        const struct block_shape *shape = &join->block.shapes[i];
        struct span name = join->block.names[shape->name].text;

        if (shape->kind >= ROW_LOCK_WAIT && shape->kind <= ROW_LOCK_FAILED && name.size &&
            name.data[0] == PLACE_MARK)
            add_alias(join, record, name);
    }
}

static struct span read_bytes(struct join *join, off_t offset, size_t size)
{
    char *to = buffer_reserve(&join->bytes, size);
    ssize_t got = to ? pread(join->sealed_fd, to, size, offset) : 0;

    return (struct span){(const uint8_t *)to, got > 0 ? (size_t)got : 0};
}

/*
 * A process that ends by _exit() or exec has not crashed, and has lost nothing, so its trace is
 * closed for it. In a closed trace, each stream has a block that says that it is the last.
 */
static void find_last_blocks(struct join *join, off_t end)
{
    struct record record;
    bool is_recovered = false;

    for (off_t offset = 0;
         offset < end &&
         evlog_record_parse(&record, read_bytes(join, offset, RECORD_MAX_HEADER)) == 0;
         offset += (off_t)record.header_size + record.body_size) {
        struct map_entry *entry = record.type == RECORD_BLOCK
                                      ? evlog_map_put(&join->last_blocks, record.block.stream, 0)
                                      : NULL;

        if (entry)
            entry->number = (uint64_t)offset;
        is_recovered = record.type == RECORD_END && record.trace.ending == ENDING_RECOVERED;
    }
    if (!is_recovered)
        evlog_map_free(&join->last_blocks);
}

/* Returns whether it changed the record's header. */
static bool close_for_process(const struct join *join, struct record *record, off_t offset)
{
    const struct map_entry *last =
        record->type == RECORD_BLOCK ? map_find(&join->last_blocks, record->block.stream, 0) : NULL;

    if (last && last->number == (uint64_t)offset)
        record->block.flags |= BLOCK_LAST;
    else if (record->type == RECORD_END && record->trace.ending == ENDING_RECOVERED)
        record->trace.ending = ENDING_CLOSED;
    else
        return false;
    return true;
}

/* Returns the size of the record that it copied, or 0 if there is none there. */
static size_t copy_record(struct join *join, const struct found_trace *trace, off_t offset)
{
    struct buffer *to = &join->output->buffer;
    struct record record;
    struct span bytes;

    if (evlog_record_parse(&record, read_bytes(join, offset, RECORD_MAX_HEADER)) < 0)
        return 0;
    bytes = read_bytes(join, offset, (size_t)record.header_size + record.body_size);
    if (evlog_record_parse(&record, bytes) < 0 ||
        bytes.size != (size_t)record.header_size + record.body_size)
        return 0;
    if (record.type == RECORD_BLOCK) {
        join->totals->has_losses |= (record.block.flags & BLOCK_LOSS) != 0;
        alias_locks(join, &record, bytes.data + record.header_size);
    }
    /* The aliases precede the end, after which nothing of a trace is looked for. */
    if (record.type == RECORD_END) {
        buffer_append(to, join->aliases.data, join->aliases.size);
        join->aliases.size = 0;
    }
    if (trace->has_left && close_for_process(join, &record, offset))
        append_header(to, &record);
    else
        buffer_append(to, bytes.data, record.header_size);
    buffer_append(to, bytes.data + record.header_size, record.body_size);
    return bytes.size;
}

static bool drain(struct join *join)
{
    if (join->output->buffer.size < OUTPUT_BATCH)
        return !join->output->error;
    join->totals->bytes += join->output->buffer.size;
    return output_flush(join->output);
}

static bool copy_sealed(struct join *join, const struct found_trace *trace)
{
    off_t end = lseek(join->sealed_fd, 0, SEEK_CUR);

    evlog_map_free(&join->aliased);
    evlog_map_free(&join->last_blocks);
    if (trace->has_left)
        find_last_blocks(join, end);
    for (off_t offset = 0; offset < end;) {
        size_t size = copy_record(join, trace, offset);

        if (!size) {
            report("cannot read back the sealed copy of %s", trace->path);
            return false;
        }
        if (!drain(join))
            return false;
        offset += (off_t)size;
    }
    return lseek(join->sealed_fd, 0, SEEK_SET) == 0 && ftruncate(join->sealed_fd, 0) == 0;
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

static void write_empty_trace(struct buffer *to, const char *program, uint32_t pid)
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

static bool join_found(struct join *join, const struct buffer *traces)
{
    const struct found_trace *all = BUFFER_ITEMS(traces, struct found_trace);
    size_t count = BUFFER_COUNT(traces, struct found_trace);
    struct map pids = {0};
    bool is_done = true;

    for (size_t i = 0; is_done && i < count; i++) {
        is_done = seal(&all[i], join->sealed_fd) && copy_sealed(join, &all[i]);
        evlog_map_put(&pids, all[i].pid, 0);
    }
    join->totals->processes = pids.count;
    join->totals->bytes += join->output->buffer.size;
    is_done = is_done && output_flush(join->output);
    for (size_t i = 0; is_done && i < count; i++)
        if (all[i].live_path)
            unlink(all[i].live_path);
    evlog_map_free(&pids);
    return is_done;
}

bool join_traces(const struct folder *folder, const char *program, uint32_t pid,
                 struct output *output, struct join_totals *totals)
{
    struct join join = {.output = output, .totals = totals, .decoder = evlog_decoder_new()};
    struct buffer traces = {0};
    bool is_done = false;

    *totals = (struct join_totals){0};
    join.sealed_fd = openat(folder->fd, "sealed", O_CREAT | O_RDWR | O_CLOEXEC, 0600);
    if (join.sealed_fd < 0 || !join.decoder) {
        report("cannot join the recording in %s: %s", folder->path, strerror(errno));
    } else if (folder_find_traces(folder, &traces)) {
        if (!traces.size)
            write_empty_trace(&output->buffer, program, pid);
        is_done = join_found(&join, &traces);
    }
    if (join.sealed_fd >= 0)
        close(join.sealed_fd);
    folder_free_traces(&traces);
    evlog_decoder_free(join.decoder);
    evlog_block_release(&join.block);
    symbols_free(&join.symbols);
    evlog_map_free(&join.aliased);
    evlog_map_free(&join.last_blocks);
    evlog_buffer_free(&join.aliases);
    evlog_buffer_free(&join.bytes);
    return is_done;
}
