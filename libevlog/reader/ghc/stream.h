/* One capability's records in time order, read through its blocks a little at a time. */
#ifndef EVLOG_READER_GHC_STREAM_H
#define EVLOG_READER_GHC_STREAM_H

#include "reader/ghc/log.h"

/*
 * How many places a record can move up to get into time order. The runtime writes a collection's
 * end two records late, with the time that its statistics use.
 */
#define GHC_REORDER 16

/* Starts zeroed but for the first three members. */
struct ghc_stream {
    const struct ghc_log *log;
    const struct ghc_block *block; /* that the next read is from */
    const struct ghc_block *blocks_end;
    uint32_t block_done; /* bytes of `block` that have been read */

    /* Records from `settled` on may yet be overtaken by ones that have not been read. */
    struct buffer records;
    size_t next;
    size_t settled;
    int64_t latest_ns;

    struct buffer bytes[2]; /* the payloads lie in the first; a refill swaps the two */
};

/* Returns 0 or an errno. Afterwards there is a record to peek at, unless the stream has ended. */
int evlog_ghc_stream_refill(struct ghc_stream *stream);
void evlog_ghc_stream_free(struct ghc_stream *stream);

/* Returns NULL if the stream needs a refill. The record and its payload last until that. */
static inline const struct ghc_record *ghc_stream_peek(const struct ghc_stream *stream)
{
    if (stream->next == stream->settled)
        return NULL;
    return BUFFER_ITEMS(&stream->records, struct ghc_record) + stream->next;
}

#endif
