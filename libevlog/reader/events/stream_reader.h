/* Reads the blocks of a stream into its thread: gaps, losses, open phases, then rows. */
#ifndef EVLOG_READER_EVENTS_STREAM_READER_H
#define EVLOG_READER_EVENTS_STREAM_READER_H

#include "reader/blocks/schedule.h"
#include "reader/events/traced_thread.h"

/* The steps of a block, in order. */
enum stage {
    STAGE_START,
    STAGE_ROWS,
    STAGE_LOSSES,
    STAGE_FINISH,
    STAGE_IDLE
};

struct stream_reader {
    struct stream *stream;
    bool started;
    uint64_t position;
    uint64_t losses[LOSS_REASONS]; /* the highest totals so far */
    unsigned slices_used;

    /* The current block. Its times here are the reader's. */
    enum stage stage;
    struct block_place place;
    struct decoded_block *decoded; /* NULL if the block is damaged, or its rows are done */
    uint32_t row_count;
    int64_t first_ns;
    int64_t losses_ns;
    int64_t last_ns;
    int64_t seen_cpu_ns;
    int64_t run_delay_ns;
    uint64_t losses_after[LOSS_REASONS];
};

/* How far a thread may go before it is another's turn. */
struct limits {
    int64_t shared_ns; /* for events that can relate threads */
    int64_t own_ns;    /* for the rest */
};

/* Gives a block to its stream's thread, which is idle or new and takes over the rows. */
struct traced_thread *evlog_stream_load(struct batch *batch, struct schedule *schedule,
                                        const struct pending_block *pending, bool sound);

/*
 * Reads until a limit is reached or the batch is full. Returns the time of the thread's next step,
 * or NEVER once the block is done.
 */
int64_t evlog_stream_read(struct batch *batch, struct schedule *schedule,
                          struct traced_thread *thread, struct limits limits);

/* Ends a stream that is still open at the end of its trace. */
void evlog_stream_finish(struct batch *batch, struct schedule *schedule, struct stream *stream);

/* The thread's CPU clock at a time between two of its steps, or -1. */
int64_t evlog_stream_cpu_at(struct schedule *schedule, const struct traced_thread *thread,
                            int64_t time_ns);

/* Whether events are missing between the block that the thread has read and its next. */
bool evlog_stream_is_in_gap(struct schedule *schedule, const struct traced_thread *thread);

#endif
