#include "reader/seal.h"

#include <errno.h>

#define WRITE_SIZE (256 << 10)

struct seal {
    struct catalog *catalog;
    int fd;
    struct buffer bytes;
    struct map reached; /* from a stream of the current trace to its position */
    uint32_t part;
};

static void flush(struct seal *seal)
{
    if (!evlog_write_all(seal->fd, seal->bytes.data, seal->bytes.size))
        evlog_fail(seal->catalog->context, -errno, "cannot write the output: %s", strerror(errno));
    seal->bytes.size = 0;
}

/* Finds the gaps that reading the events would, so the status is the same either way. */
static void follow_stream(struct seal *seal, struct trace *trace, const struct block_info *info)
{
    struct context *context = seal->catalog->context;
    bool known = map_find(&seal->reached, info->stream, 0) != NULL;
    struct map_entry *entry = evlog_map_put(&seal->reached, info->stream, 0);

    if (!entry || (!known && !evlog_charge(context, MAP_ENTRY_COST))) {
        evlog_fail_memory(context);
        return;
    }
    if (info->start > entry->number && (known || !trace->aged))
        evlog_trace_note_loss(context, trace, false);
    entry->number = larger(entry->number, info->end);
    if (info->flags & BLOCK_LAST) {
        evlog_map_remove(&seal->reached, entry);
        context->memory -= MAP_ENTRY_COST;
    }
}

/* Returns the record's size, or 0 having failed. */
static size_t copy_record(struct seal *seal, struct trace *trace, const struct file *file,
                          uint64_t offset)
{
    struct context *context = seal->catalog->context;
    struct record record;
    bool sound = evlog_file_header(&seal->catalog->cache, file, offset, &record) == 0;
    size_t size = sound ? record_size(&record) : 0;
    char *to = buffer_reserve(&seal->bytes, size);

    if (!to)
        evlog_fail_memory(context);
    if (!to || !sound || evlog_read_at(file->fd, to, size, offset) < size) {
        evlog_fail(context, -ESTALE, "%s: changed while it was being read", file->label);
        return 0;
    }
    if (record.type == RECORD_START || record.type == RECORD_END)
        seal->part = record.trace.part;
    if (record.type == RECORD_BLOCK && record.block.stream)
        follow_stream(seal, trace, &record.block);
    if (!record.body_size ||
        evlog_checksum(0, to + record.header_size, record.body_size) == record.body_checksum)
        seal->bytes.size += size;
    else
        evlog_trace_note_loss(context, trace, true);
    context->overview.bytes_read += size;
    return size;
}

static void add_end(struct seal *seal, const struct trace *trace)
{
    const struct evlog_process *process = &trace->process;
    struct record record = {
        .version = FORMAT_VERSION, .type = RECORD_END, .trace_id = trace->id, .trace = trace->info};
    uint8_t header[RECORD_MAX_HEADER];

    if (!trace->described)
        record.trace =
            (struct trace_info){.pid = process->pid, .start_monotonic_ns = -1, .start_date_ns = -1};
    record.trace.part = seal->part;
    record.trace.ending = (uint8_t)(ENDING_LIVE + (process->status - EVLOG_LIVE));
    record.trace.end_ns = trace->last_ns;
    record.trace.cpu_ns = later(process->cpu_ns, -1);
    buffer_append(&seal->bytes, header, evlog_record_put(header, &record));
}

static void copy_trace(struct seal *seal, struct trace *trace)
{
    struct context *context = seal->catalog->context;

    seal->part = 1;
    for (size_t i = 0; i < BUFFER_COUNT(&trace->regions, struct region); i++) {
        const struct region *region = &BUFFER_ITEMS(&trace->regions, struct region)[i];

        for (uint64_t offset = region->start; offset < region->end && !context->failure;) {
            offset += copy_record(seal, trace, region->file, offset);
            if (seal->bytes.size >= WRITE_SIZE)
                flush(seal);
        }
    }
    if (seal->reached.count && trace->ending == ENDING_CLOSED)
        evlog_trace_note_loss(context, trace, false);
    if (trace->process.status != EVLOG_COMPLETE)
        add_end(seal, trace);
    context->memory -= seal->reached.count * MAP_ENTRY_COST;
    evlog_map_free(&seal->reached);
}

int evlog_seal(struct catalog *catalog, int fd)
{
    struct seal seal = {.catalog = catalog, .fd = fd};

    catalog->cache.size = 0;
    for (size_t i = 0; i < trace_count(catalog) && !catalog->context->failure; i++)
        copy_trace(&seal, trace_at(catalog, i));
    if (seal.bytes.failed)
        evlog_fail_memory(catalog->context);
    if (!catalog->context->failure)
        flush(&seal);
    evlog_buffer_free(&seal.bytes);
    return catalog->context->failure;
}
