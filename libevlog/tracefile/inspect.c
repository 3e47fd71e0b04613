#include "tracefile/inspect.h"

#include "base/system.h"

#include <sys/param.h>

/* Enough for most headers. */
#define FIRST_READ 512

#define MARKER_END (RECORD_MARKER_OFFSET + RECORD_MARKER_SIZE)

size_t evlog_inspect_read(int fd, void *to, size_t size, uint64_t offset)
{
    size_t done = 0;

    while (done < size) {
        long count = SYSTEM(pread64, fd, (char *)to + done, size - done, offset + done);

        if (count > 0)
            done += (size_t)count;
        else if (count != -EINTR)
            break;
    }
    return done;
}

static struct span read_into(struct header *header, int fd, size_t size, uint64_t offset)
{
    return (struct span){header->bytes, evlog_inspect_read(fd, header->bytes, size, offset)};
}

int evlog_inspect_header(int fd, uint64_t offset, struct header *header)
{
    int result = evlog_record_parse(&header->record, read_into(header, fd, FIRST_READ, offset));

    if (result != -EAGAIN)
        return result;
    return evlog_record_parse(&header->record, read_into(header, fd, RECORD_MAX_HEADER, offset));
}

bool evlog_inspect_starts_as_trace(int fd)
{
    uint8_t head[MARKER_END];

    return evlog_inspect_read(fd, head, sizeof head, 0) == sizeof head &&
           !memcmp(head + RECORD_MARKER_OFFSET, RECORD_MARKER, RECORD_MARKER_SIZE);
}

bool evlog_inspect_last(int fd, uint64_t size, struct header *header)
{
    struct span tail =
        read_into(header, fd, RECORD_MAX_HEADER, size - MIN(size, RECORD_MAX_HEADER));

    for (size_t length = RECORD_MIN_HEADER; length <= tail.size; length++) {
        struct span bytes = {tail.data + tail.size - length, length};

        if (!memcmp(bytes.data + RECORD_MARKER_OFFSET, RECORD_MARKER, RECORD_MARKER_SIZE))
            return !evlog_record_parse(&header->record, bytes) &&
                   header->record.header_size == length;
    }
    return false;
}

bool evlog_inspect_ends_closed(int fd, uint64_t size)
{
    struct header last;

    return evlog_inspect_last(fd, size, &last) &&
           (last.record.type == RECORD_ALIAS || last.record.type == RECORD_SYMBOLS ||
            (last.record.type == RECORD_END && last.record.trace.ending == ENDING_CLOSED &&
             !(last.record.trace.flags & TRACE_AFTER_CRASH)));
}

bool evlog_inspect_is_part(int fd, uint64_t size, uint64_t number)
{
    struct header last;
    const struct trace_info *end = &last.record.trace;

    return evlog_inspect_last(fd, size, &last) && last.record.type == RECORD_END &&
           end->ending == ENDING_CONTINUED && (!end->series_id || end->series_part == number);
}

void evlog_inspect_start_walk(struct record_walk *walk, int fd, uint64_t size, uint64_t offset)
{
    walk->fd = fd;
    walk->size = size;
    walk->offset = walk->end = walk->unsearched = offset;
}

/* Returns the next offset that has a marker in a header's place, or the file's size. */
static uint64_t search(struct record_walk *walk)
{
    for (;;) {
        struct span bytes = read_into(&walk->header, walk->fd, RECORD_MAX_HEADER,
                                      walk->unsearched + RECORD_MARKER_OFFSET);
        const uint8_t *marker = evlog_marker_find(bytes);

        if (marker) {
            walk->unsearched += (size_t)(marker - bytes.data);
            return walk->unsearched++;
        }
        if (bytes.size < RECORD_MAX_HEADER)
            return walk->size;
        walk->unsearched += bytes.size - RECORD_MARKER_SIZE;
    }
}

const struct record *evlog_inspect_next(struct record_walk *walk)
{
    const struct record *record = &walk->header.record;

    for (uint64_t at = walk->end; at < walk->size; at = search(walk)) {
        if (evlog_inspect_header(walk->fd, at, &walk->header) ||
            at + record_size(record) > walk->size)
            continue;
        walk->offset = at;
        walk->end = at + record_size(record);
        /* A record that was cut off claims a body that runs into the next one. */
        walk->unsearched = at + record->header_size;
        return record;
    }
    return NULL;
}
