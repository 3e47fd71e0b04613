/* Deals the streams of a catalog out, so that several cursors each have about as much to read. */
#ifndef EVLOG_READER_INDEX_SHARES_H
#define EVLOG_READER_INDEX_SHARES_H

#include "format/record.h"
#include "reader/context.h"

#define MAX_SHARES 64

/* How many bytes of rows the streams have. Starts zeroed. */
struct stream_sizes {
    struct map busy; /* by trace and stream: the bytes in its large blocks */
    uint64_t rest;
};

/* The streams that one cursor reads. Starts zeroed, and then has them all. */
struct share {
    unsigned index;
    struct map dealt; /* by trace and stream: the share of each that is not in share 0 */
};

void evlog_stream_sizes_add(struct context *context, struct stream_sizes *sizes, uint64_t trace_id,
                            const struct block_info *block);

/* Every call with one count deals alike. Returns how many shares get any stream. */
unsigned evlog_share_deal(struct context *context, struct share *share,
                          const struct stream_sizes *sizes, unsigned index, unsigned count);

static inline bool share_has(const struct share *share, uint64_t trace_id, uint64_t stream)
{
    const struct map_entry *entry = map_find(&share->dealt, trace_id, stream);

    return (entry ? entry->number : 0) == share->index;
}

#endif
