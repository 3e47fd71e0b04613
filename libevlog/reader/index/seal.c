#include "reader/index/seal.h"

#include <errno.h>

#define WRITE_SIZE (256 << 10)

static void flush(struct context *context, struct buffer *bytes, int fd)
{
    if (bytes->failed)
        evlog_fail_memory(context);
    if (!context->failure && !evlog_write_all(fd, bytes->data, bytes->size))
        evlog_fail(context, -errno, "cannot write the output: %s", strerror(errno));
    bytes->size = 0;
}

static void append_header(struct buffer *bytes, const struct record *record)
{
    uint8_t header[RECORD_MAX_HEADER];

    buffer_append(bytes, header, evlog_record_put(header, record));
}

/* Returns the record's size, or 0 having failed. */
static size_t copy_record(struct catalog *catalog, struct trace *trace, const struct file *file,
                          uint64_t offset, struct buffer *bytes)
{
    struct record record;
    bool sound = evlog_file_header(&catalog->cache, file, offset, &record) == 0;
    size_t size = sound ? record_size(&record) : 0;

    if (sound && record.trace_id != trace->id)
        return size;

    char *to = buffer_reserve(bytes, size);
    if (!to)
        evlog_fail_memory(catalog->context);
    if (!to || !sound || evlog_file_read(file, to, size, offset) < size) {
        evlog_fail(catalog->context, -ESTALE, "%s: changed while it was being read", file->label);
        return 0;
    }
    if (record.type == RECORD_START || record.type == RECORD_END)
        trace->info.part = record.trace.part;
    if (!record.body_size ||
        evlog_checksum(0, to + record.header_size, record.body_size) == record.body_checksum) {
        bytes->size += size;
    } else if (record.type == RECORD_BLOCK || record.type == RECORD_SHARED) {
        /* The header alone still says when the loss began, and leaves a valid zstd stream. */
        record.body_size = record.body_checksum = 0;
        append_header(bytes, &record);
    }
    return size;
}

int evlog_seal_records(struct catalog *catalog, int fd)
{
    struct context *context = catalog->context;
    struct buffer bytes = {0};

    catalog->cache.size = 0;
    for (size_t i = 0; i < trace_count(catalog); i++) {
        struct trace *trace = trace_at(catalog, i);

        for (size_t n = 0; n < BUFFER_COUNT(&trace->regions, struct region); n++) {
            const struct region *region = &BUFFER_ITEMS(&trace->regions, struct region)[n];

            for (uint64_t offset = region->start; offset < region->end && !context->failure;) {
                offset += copy_record(catalog, trace, region->file, offset, &bytes);
                if (bytes.size >= WRITE_SIZE)
                    flush(context, &bytes, fd);
            }
        }
    }
    flush(context, &bytes, fd);
    evlog_buffer_free(&bytes);
    return context->failure;
}

int evlog_seal_symbols(struct catalog *catalog, int fd)
{
    struct context *context = catalog->context;
    struct buffer *records = &catalog->code->records;

    if (!evlog_code_symbols(catalog->code))
        evlog_fail_memory(context);
    if (records->size && context->overview.status == EVLOG_COMPLETE)
        evlog_symbols_put_end(records);
    flush(context, records, fd);
    return context->failure;
}

static void append_end(struct buffer *bytes, const struct trace *trace, enum trace_ending ending)
{
    const struct evlog_process *process = &trace->process;
    struct record record = {.type = RECORD_END, .trace_id = trace->id, .trace = trace->info};

    if (!trace->described)
        record.trace = (struct trace_info){
            .pid = process->pid, .part = 1, .start_monotonic_ns = -1, .start_date_ns = -1};
    record.trace.ending = (uint8_t)ending;
    record.trace.end_ns = trace->last_ns;
    record.trace.cpu_ns = later(process->cpu_ns, -1);
    append_header(bytes, &record);
}

int evlog_seal_ends(struct catalog *catalog, const struct evlog_reader *reader, int fd)
{
    struct buffer bytes = {0};

    for (size_t i = 0; i < trace_count(catalog); i++) {
        const struct trace *trace = trace_at(catalog, i);
        enum evlog_status status = evlog_reader_process(reader, trace->process.index)->status;
        enum trace_ending ending = ENDING_LIVE + status - EVLOG_LIVE;

        if (status != EVLOG_COMPLETE && trace->ending != ending)
            append_end(&bytes, trace, ending);
    }
    flush(catalog->context, &bytes, fd);
    evlog_buffer_free(&bytes);
    return catalog->context->failure;
}
