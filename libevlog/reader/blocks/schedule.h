/*
 * Gives the blocks of all traces, decoded, in the order of their first times. It walks each trace's
 * headers only until the regions that are left cannot hold an earlier block.
 */
#ifndef EVLOG_READER_BLOCKS_SCHEDULE_H
#define EVLOG_READER_BLOCKS_SCHEDULE_H

#include "base/list.h"
#include "reader/blocks/decoded_block.h"
#include "reader/blocks/decoders.h"
#include "reader/blocks/heap.h"

/* How far one reader has come in one process, and what it has found there. */
struct process_cursor {
    struct evlog_process process;
    const struct trace *trace; /* NULL if the input has another format */
    struct block_flaws flaws;
    uint64_t walked; /* bytes of the region */
    uint32_t region;
    bool is_finished;
    TAILQ_HEAD(, stream) streams;
};

/* A block that has been found and not yet given, or with no stream, the end of a trace. */
struct pending_block {
    struct heap_entry turn; /* by the reader's time, and never before the block before it ends */
    struct block_place place;
    struct process_cursor *cursor;
    struct stream *stream;
    struct decoded_block *decoded;
    struct pending_block *next; /* of its stream */
};

struct stream {
    struct process_cursor *cursor;
    uint64_t id;
    uint32_t tid;
    bool ended;       /* its last block has been found */
    bool skipped;     /* blocks before the window were passed over */
    int64_t floor_ns; /* when the last block found ends */
    struct pending_block *first;
    struct pending_block *last;
    struct traced_thread *thread; /* NULL until its first block is read */
    TAILQ_ENTRY(stream) link;
};

struct schedule {
    const struct catalog *catalog;
    struct context *context;
    struct block_pool *pool;
    int64_t from_ns;
    int64_t to_ns;
    struct share share;
    bool follow;
    bool skipping;

    struct buffer cursors; /* of struct process_cursor *, by the index of the process */
    struct header_cache cache;
    struct heap traces; /* by the earliest time that their headers still to be walked can have */
    struct heap found;  /* those not yet being decoded */
    struct map streams; /* those that have not ended */
    uint64_t serial;

    struct decoders decoders;
    struct pending_block *queue[DECODER_JOBS]; /* beside the jobs */
    size_t queued_bytes;
};

/* The caller then sets `from_ns`, `to_ns` and `follow`. */
void evlog_schedule_init(struct schedule *schedule, struct block_pool *pool);
void evlog_schedule_free(struct schedule *schedule);

static inline size_t cursor_count(const struct schedule *schedule)
{
    return BUFFER_COUNT(&schedule->cursors, struct process_cursor *);
}

static inline struct process_cursor *cursor_at(const struct schedule *schedule, size_t index)
{
    return BUFFER_ITEMS(&schedule->cursors, struct process_cursor *)[index];
}

/* Gives a cursor to each process that the catalog has gained. */
void evlog_schedule_add_cursors(struct schedule *schedule);

/* Also brings the cursors' processes up to date with the catalog. */
void evlog_schedule_update_cursors(struct schedule *schedule);

/* Notes a block that does not decode, or else a gap in a stream, which the headers did not show. */
void evlog_schedule_note_flaw(struct schedule *schedule, struct process_cursor *cursor,
                              bool bad_block);

/* Starts on the regions that the cursor's trace has now. */
void evlog_schedule_add(struct schedule *schedule, struct process_cursor *cursor);

/* Of the blocks before the window, keeps only the last of each stream that goes on. */
void evlog_schedule_skip(struct schedule *schedule);

/* Finds the next blocks, and has them decoded. */
void evlog_schedule_fill(struct schedule *schedule);

/* The turn of the next pending block, whose time is NEVER if there is none. */
static inline const struct heap_entry *schedule_peek(const struct schedule *schedule)
{
    const struct decoders *decoders = &schedule->decoders;

    return decoders->oldest < decoders->end
               ? &schedule->queue[decoders->oldest % DECODER_JOBS]->turn
               : heap_peek(&schedule->found, 0);
}

/* Copies out the next block, whose rows are then the caller's. Returns the result of decoding. */
int evlog_schedule_take(struct schedule *schedule, struct pending_block *pending);

/* The stream's block after `after`, or with NULL its first. Returns NULL if none is near. */
const struct pending_block *evlog_schedule_look_ahead(struct schedule *schedule,
                                                      struct stream *stream,
                                                      const struct pending_block *after);

/* The stream of this id, unless it has ended or has not been found yet. */
struct stream *evlog_schedule_stream(const struct process_cursor *cursor, uint64_t id);

/* Frees a stream. None of its blocks may still be waiting to be given. */
void evlog_schedule_drop_stream(struct schedule *schedule, struct stream *stream);

#endif
