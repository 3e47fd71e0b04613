/*
 * The timeline of a Haskell thread: its user events, and a clock of its time on a capability.
 *
 * The clock is read at a run or a stop only when that adds something: when some time has passed
 * since the last reading, or so that no stretch between readings holds both a wait and the edge of
 * a phase. Each phase's figure is then exact, and a thread that switches often stays cheap to
 * store.
 */
#ifndef EVLOG_READER_GHC_TIMELINE_H
#define EVLOG_READER_GHC_TIMELINE_H

#include "reader/ghc/log.h"
#include "reader/ghc/queue.h"

/* Starts zeroed but for `tid`. */
struct ghc_timeline {
    uint32_t tid;
    struct buffer phases; /* the open ones, outermost first */

    bool clocked; /* it has had a reading */
    bool running;
    bool waited;        /* since the last reading */
    bool passed_phase;  /* a phase has begun or ended since the last reading */
    int64_t changed_ns; /* when it last ran or stopped */
    int64_t clock_ns;   /* at that time */
    int64_t read_ns;
};

/* What all timelines share: the names that user events get, and the open spans. Starts zeroed. */
struct ghc_user_names {
    const struct evlog_name *message;
    const struct evlog_name *marker;
    const struct evlog_name *binary;
    struct map phases; /* by the hash of the text */
    size_t phase_bytes;
    const struct evlog_name *span_notes[2]; /* of a tag and of an event */
    struct map spans;                       /* by serial, from malloc */
};

void evlog_ghc_user_names_free(struct ghc_user_names *names);

void evlog_ghc_timeline_run(struct ghc_timeline *timeline, struct ghc_queue *queue);
void evlog_ghc_timeline_stop(struct ghc_timeline *timeline, struct ghc_queue *queue);

/* Reads the clock now, if it has ever run. */
void evlog_ghc_timeline_read_clock(struct ghc_timeline *timeline, struct ghc_queue *queue);

/* Takes a GHC_USER_MESSAGE, GHC_USER_MARKER or GHC_USER_BINARY. */
void evlog_ghc_timeline_add(struct ghc_timeline *timeline, struct ghc_queue *queue,
                            struct ghc_user_names *names, const struct ghc_record *record);

/* Says that events are missing here, which stops the open phases. */
void evlog_ghc_timeline_lose(struct ghc_timeline *timeline, struct ghc_queue *queue,
                             const struct evlog_name *reason);

#endif
