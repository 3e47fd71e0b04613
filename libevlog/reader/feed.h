/*
 * Gives the blocks of all traces, decoded, in the order of their first times. It walks each trace's
 * headers only until the regions that are left cannot hold an earlier block.
 */
#ifndef EVLOG_READER_FEED_H
#define EVLOG_READER_FEED_H

#include "reader/ahead.h"
#include "reader/heap.h"
#include "reader/run.h"

/* A block that has been found and not yet given, or with no stream, the end of a trace. */
struct arrival {
    struct heap_entry
        turn; /* its time is the reader's, and no earlier than the block before ends */
    struct block_place place;
    struct trace *trace;
    struct stream *stream;
    struct run *run;
    struct arrival *next; /* of its stream */
};

struct stream {
    struct trace *trace;
    uint64_t id;
    uint32_t tid;
    bool ended;       /* its last block has been found */
    bool skipped;     /* blocks before the window were passed over */
    int64_t floor_ns; /* when the last block found ends */
    struct arrival *first;
    struct arrival *last;
    struct lane *lane; /* the merge's */
    TAILQ_ENTRY(stream) link;
};

struct feed {
    struct catalog *catalog;
    struct runs *runs;
    int64_t from_ns;
    int64_t to_ns;
    bool follow;
    bool skipping;

    struct heap traces;   /* by the earliest time that their headers still to be walked can have */
    struct heap arrivals; /* those not yet being decoded */
    struct map streams;   /* those that have not ended */
    uint64_t serial;

    struct ahead ahead;
    struct arrival *queue[AHEAD_JOBS]; /* beside the jobs */
    size_t queued_bytes;
};

/* Then set the window and `follow`. */
void evlog_feed_init(struct feed *feed, struct runs *runs);
void evlog_feed_free(struct feed *feed);

/* Starts on the regions that the trace has now. */
void evlog_feed_add(struct feed *feed, struct trace *trace);

/* Of the blocks before the window, keeps only the last of each stream that goes on. */
void evlog_feed_skip(struct feed *feed);

/* Makes the next arrival known. */
void evlog_feed_fill(struct feed *feed);

/* The turn of the next arrival, whose time is NEVER if there is none. */
static inline const struct heap_entry *feed_peek(const struct feed *feed)
{
    const struct ahead *ahead = &feed->ahead;

    return ahead->oldest < ahead->end ? &feed->queue[ahead->oldest % AHEAD_JOBS]->turn
                                      : heap_peek(&feed->arrivals, 0);
}

/* Copies out the next arrival, whose run is then the caller's. Returns the result of decoding. */
int evlog_feed_take(struct feed *feed, struct arrival *arrival);

/* The stream's arrival after `after`, or with NULL its first; NULL if none is within reach. */
const struct arrival *evlog_feed_look_ahead(struct feed *feed, struct stream *stream,
                                            const struct arrival *after);

/* For a stream none of whose arrivals is still to be given. */
void evlog_feed_drop_stream(struct feed *feed, struct stream *stream);

#endif
