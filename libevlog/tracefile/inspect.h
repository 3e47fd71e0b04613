/* Reads the headers of a trace file, with no allocator: what the writer needs to know of a file. */
#ifndef EVLOG_TRACEFILE_INSPECT_H
#define EVLOG_TRACEFILE_INSPECT_H

#include "format/record.h"

/* A parsed header, and the bytes that its spans point into. */
struct header {
    struct record record;
    uint8_t bytes[RECORD_MAX_HEADER];
};

static inline struct span header_bytes(const struct header *header)
{
    return (struct span){header->bytes, header->record.header_size};
}

/* Returns how many bytes it could read. */
size_t evlog_inspect_read(int fd, void *to, size_t size, uint64_t offset);

/* Returns what evlog_record_parse() does. */
int evlog_inspect_header(int fd, uint64_t offset, struct header *header);

/* Whether the file begins as a trace does, though its first header may be damaged. */
bool evlog_inspect_starts_as_trace(int fd);

/* Finds the header that the file ends with, if its last record has no body. */
bool evlog_inspect_last(int fd, uint64_t size, struct header *header);

/* Whether the last thing in the file is the end of a trace that was closed. */
bool evlog_inspect_ends_closed(int fd, uint64_t size);

/*
 * Whether a flight recorder finished this file and gave it `number` for its name. A file that
 * logrotate has copied or renamed to such a name is not one.
 */
bool evlog_inspect_is_part(int fd, uint64_t size, uint64_t number);

/* A walk over the whole records of a file, which passes over anything else. */
struct record_walk {
    int fd;
    uint64_t size;
    uint64_t offset; /* of the record in `header` */
    uint64_t end;    /* of the latest record, or where the walk began */
    uint64_t unsearched;
    struct header header;
};

/* The walk starts at the first record from `offset` on. */
void evlog_inspect_start_walk(struct record_walk *walk, int fd, uint64_t size, uint64_t offset);

/* Returns NULL after the last. */
const struct record *evlog_inspect_next(struct record_walk *walk);

#endif
