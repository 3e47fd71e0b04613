#include "tracefile/compact.h"

#include "base/page_array.h"
#include "base/pages.h"
#include "base/system.h"
#include "tracefile/append.h"
#include "tracefile/inspect.h"

#include <fcntl.h>
#include <sys/param.h>

/* A trace that starts among the records to be dropped, and does not end there. */
struct open_trace {
    uint64_t id;
    uint64_t start_offset;
    int64_t last_ns; /* of what is dropped */
    bool goes_on;
};

struct compaction {
    struct page_array traces; /* in the order of their starts */
    struct record_walk walk;
    uint8_t bytes[64 << 10];
};

static struct open_trace *end_of(const struct page_array *traces)
{
    return (struct open_trace *)traces->data + traces->size / sizeof(struct open_trace);
}

static struct open_trace *find(const struct page_array *traces, uint64_t id)
{
    for (struct open_trace *trace = traces->data; traces->size && trace < end_of(traces); trace++)
        if (trace->id == id)
            return trace;
    return NULL;
}

static bool note_dropped(struct page_array *traces, const struct record *record, uint64_t offset)
{
    struct open_trace *trace = find(traces, record->trace_id);

    for (struct block_walk blocks = {0}; trace && evlog_record_next_block(record, &blocks);)
        trace->last_ns = MAX(trace->last_ns, blocks.info.last_ns);
    if (trace && (record->type == RECORD_START || record->type == RECORD_END)) {
        memmove(trace, trace + 1, (size_t)(end_of(traces) - trace - 1) * sizeof *trace);
        traces->size -= sizeof *trace;
    }
    if (record->type != RECORD_START)
        return true;
    if (!(trace = evlog_page_array_add(traces, sizeof *trace)))
        return false;
    /* The start of a process that is only quiet must stay too. */
    *trace = (struct open_trace){record->trace_id, offset, record->trace.end_ns,
                                 SYSTEM(kill, record->trace.pid, 0) != -ESRCH};
    return true;
}

/* Returns the offset of the first record to keep, or 0 if there is no memory. */
static uint64_t choose_cut(struct compaction *compaction, const struct output *output,
                           uint64_t kept)
{
    struct record_walk *walk = &compaction->walk;
    uint64_t cut = 0;

    evlog_inspect_start_walk(walk, output->place.fd, output->size, 0);
    for (const struct record *record; (record = evlog_inspect_next(walk));) {
        struct open_trace *trace = find(&compaction->traces, record->trace_id);

        if (output->size - walk->offset > kept) {
            if (!note_dropped(&compaction->traces, record, walk->offset))
                return 0;
            cut = walk->end;
        } else if (trace) {
            trace->goes_on = true;
        }
    }
    return cut;
}

static bool write_at(int fd, const uint8_t *bytes, size_t size, uint64_t *offset)
{
    long written = SYSTEM(pwrite64, fd, bytes, size, *offset);

    *offset += size;
    return written == (long)size;
}

/* Each start is written no later in the file than it was, so none overwrites one to come. */
static bool write_starts(struct compaction *compaction, struct output *output, uint64_t *offset)
{
    struct header *header = &compaction->walk.header;
    struct trace_info *start = &header->record.trace;
    const struct page_array *traces = &compaction->traces;

    for (struct open_trace *trace = traces->data; traces->size && trace < end_of(traces); trace++) {
        if (!trace->goes_on || evlog_inspect_header(output->place.fd, trace->start_offset, header))
            continue;
        start->part++;
        start->flags &= ~TRACE_AFTER_CUT;
        start->end_ns = trace->last_ns;
        for (struct output_trace *own = output->traces; own; own = own->next)
            if (own->id == trace->id)
                own->info.part = start->part;
        if (!write_at(output->place.fd, compaction->bytes,
                      evlog_record_put(compaction->bytes, &header->record), offset))
            return false;
    }
    return true;
}

static bool move_records(struct compaction *compaction, struct output *output, uint64_t from,
                         uint64_t *to)
{
    while (from < output->size) {
        size_t size = MIN(output->size - from, sizeof compaction->bytes);

        if (evlog_inspect_read(output->place.fd, compaction->bytes, size, from) < size ||
            !write_at(output->place.fd, compaction->bytes, size, to))
            return false;
        from += size;
        output->progress++;
    }
    return true;
}

void evlog_compact(struct output *output, uint64_t kept)
{
    struct compaction *compaction = evlog_pages_new(sizeof *compaction);
    uint64_t cut = compaction ? choose_cut(compaction, output, kept) : 0, size = 0;

    /* While O_APPEND is set, pwrite() appends too. */
    if (cut && !SYSTEM(fcntl, output->place.fd, F_SETFL, 0L)) {
        if (write_starts(compaction, output, &size) && move_records(compaction, output, cut, &size))
            evlog_append_cut(output, size);
        evlog_append_adopt(output, output->size);
        evlog_append_repeated(output);
    }
    if (compaction)
        evlog_page_array_free(&compaction->traces);
    evlog_pages_free(compaction, sizeof *compaction);
}
