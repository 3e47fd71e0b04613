/* Plays the blocks of a stream into its lane: gaps, losses, open phases, then rows. */
#ifndef EVLOG_READER_PLAYER_H
#define EVLOG_READER_PLAYER_H

#include "reader/feed.h"
#include "reader/lane.h"

/* The steps of a block, in order. */
enum stage {
    STAGE_START,
    STAGE_ROWS,
    STAGE_LOSSES,
    STAGE_FINISH,
    STAGE_IDLE
};

struct player {
    struct stream *stream;
    bool started;
    uint64_t position;
    uint64_t losses[LOSS_REASONS]; /* the highest totals so far */
    unsigned slices_used;

    /* The current block. Its times here are the reader's. */
    enum stage stage;
    struct block_place place;
    struct run *run; /* NULL if the block is damaged, or its rows are done */
    uint32_t row_count;
    int64_t first_ns;
    int64_t losses_ns;
    int64_t last_ns;
    int64_t seen_cpu_ns;
    uint64_t losses_after[LOSS_REASONS];
};

/* How far a lane may go before it is another's turn. */
struct limits {
    int64_t shared_ns; /* for events that can relate threads */
    int64_t own_ns;    /* for the rest */
};

/* Gives a stream's next block to its lane, which is idle or new. Takes over the arrival's run. */
struct lane *evlog_player_load(struct lanes *lanes, struct feed *feed,
                               const struct arrival *arrival, bool sound);

/*
 * Plays until a limit is reached or the batch is full. Returns the time of the lane's next step,
 * or NEVER once the block is done.
 */
int64_t evlog_player_play(struct lanes *lanes, struct feed *feed, struct lane *lane,
                          struct limits limits);

/* Ends a stream that is still open at the end of its trace. */
void evlog_player_finish(struct lanes *lanes, struct feed *feed, struct stream *stream);

/* The lane's CPU clock at a time between two of its steps, or -1. */
int64_t evlog_player_cpu_at(struct feed *feed, const struct lane *lane, int64_t time_ns);

/* Whether events are missing between the block that the lane has played and its next. */
bool evlog_player_is_in_gap(struct feed *feed, const struct lane *lane);

#endif
