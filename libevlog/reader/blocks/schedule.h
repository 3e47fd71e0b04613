/*
 * Gives the blocks of all traces, decoded, in the order of their first times. It walks each trace's
 * headers only until the regions that are left cannot hold an earlier block.
 */
#ifndef EVLOG_READER_BLOCKS_SCHEDULE_H
#define EVLOG_READER_BLOCKS_SCHEDULE_H

#include "reader/blocks/decoded_block.h"
#include "reader/blocks/decoders.h"
#include "reader/blocks/heap.h"

/* A block that has been found and not yet given, or with no stream, the end of a trace. */
struct pending_block {
    struct heap_entry
        turn; /* its time is the reader's, and no earlier than the block before ends */
    struct block_place place;
    struct trace *trace;
    struct stream *stream;
    struct decoded_block *decoded;
    struct pending_block *next; /* of its stream */
};

struct stream {
    struct trace *trace;
    uint64_t id;
    uint32_t tid;
    bool ended;       /* its last block has been found */
    bool skipped;     /* blocks before the window were passed over */
    int64_t floor_ns; /* when the last block found ends */
    struct pending_block *first;
    struct pending_block *last;
    struct traced_thread *thread; /* the merge's */
    TAILQ_ENTRY(stream) link;
};

struct schedule {
    struct catalog *catalog;
    struct block_pool *pool;
    int64_t from_ns;
    int64_t to_ns;
    bool follow;
    bool skipping;

    struct heap traces; /* by the earliest time that their headers still to be walked can have */
    struct heap found;  /* those not yet being decoded */
    struct map streams; /* those that have not ended */
    uint64_t serial;

    struct decoders decoders;
    struct pending_block *queue[DECODER_JOBS]; /* beside the jobs */
    size_t queued_bytes;
};

/* Then set the window and `follow`. */
void evlog_schedule_init(struct schedule *schedule, struct block_pool *pool);
void evlog_schedule_free(struct schedule *schedule);

/* Starts on the regions that the trace has now. */
void evlog_schedule_add(struct schedule *schedule, struct trace *trace);

/* Of the blocks before the window, keeps only the last of each stream that goes on. */
void evlog_schedule_skip(struct schedule *schedule);

/* Makes the next pending block known. */
void evlog_schedule_fill(struct schedule *schedule);

/* The turn of the next pending block, whose time is NEVER if there is none. */
static inline const struct heap_entry *schedule_peek(const struct schedule *schedule)
{
    const struct decoders *decoders = &schedule->decoders;

    return decoders->oldest < decoders->end
               ? &schedule->queue[decoders->oldest % DECODER_JOBS]->turn
               : heap_peek(&schedule->found, 0);
}

/* Copies out the next pending block, whose decoded block is then the caller's. Returns the result
 * of decoding. */
int evlog_schedule_take(struct schedule *schedule, struct pending_block *pending);

/* The stream's pending block after `after`, or with NULL its first; NULL if none is within reach.
 */
const struct pending_block *evlog_schedule_look_ahead(struct schedule *schedule,
                                                      struct stream *stream,
                                                      const struct pending_block *after);

/* For a stream none of whose pending blocks is still to be given. */
void evlog_schedule_drop_stream(struct schedule *schedule, struct stream *stream);

#endif
