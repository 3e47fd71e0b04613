/*
 * Follows which Haskell thread runs on which capability, and gives threads their timelines.
 *
 * A timeline costs a block in a converted trace and a row in a summary, and a server makes millions
 * of threads. So the first threads get one each, as does any that has run for long. The others
 * borrow a shared one, from a user event until they stop with no phase open.
 */
#ifndef EVLOG_READER_GHC_SCHEDULER_H
#define EVLOG_READER_GHC_SCHEDULER_H

#include "reader/ghc/timeline.h"
#include "reader/ghc/types.h"

#define GHC_STOP_REASONS 22
#define GHC_RECENT_THREADS 4096

struct ghc_thread;

struct ghc_cap {
    uint16_t number; /* or GHC_GLOBAL */
    uint32_t tid;
    bool in_gap;
    int64_t gap_end_ns; /* of the last gap in its records, or 0 */

    bool running;
    uint32_t thread_id;
    int64_t run_ns;
    struct ghc_thread *thread; /* if the one running has a timeline */

    struct ghc_timeline user; /* for user events while no thread is known to run */
    bool user_named;
};

/* What is remembered of a thread with no timeline of its own, until another takes the slot. */
struct ghc_recent_thread {
    uint32_t id;
    bool finished;
    int64_t ran_ns;
};

/* Starts zeroed but for the first three members. */
struct ghc_scheduler {
    struct ghc_types *types;
    struct ghc_queue *queue;
    struct ghc_cap *caps[GHC_MAX_CAPS]; /* NULL for one with no block */

    struct map threads; /* by id: those that have a timeline now */
    struct map labels;  /* by id, from malloc: of those that have none of their own */
    struct ghc_recent_thread recent[GHC_RECENT_THREADS];
    uint64_t own_count;
    uint32_t shared_count;
    struct buffer spare; /* of pointers to shared timelines that no thread has */

    struct ghc_user_names user_names;
    const struct evlog_name *mutator;
    const struct evlog_name *borrower;
    const struct evlog_name *stops[GHC_STOP_REASONS][2];
};

/* Takes a record that runs, stops, migrates or labels a thread, or a GHC_GAP. */
void evlog_ghc_schedule(struct ghc_scheduler *scheduler, struct ghc_cap *cap,
                        const struct ghc_record *record);

/* Takes a GHC_USER_MESSAGE, GHC_USER_MARKER or GHC_USER_BINARY. */
void evlog_ghc_add_user_event(struct ghc_scheduler *scheduler, struct ghc_cap *cap,
                              const struct ghc_record *record);

/* Ends the timelines that are left at the end of the log, in order of tid. */
void evlog_ghc_scheduler_finish(struct ghc_scheduler *scheduler);
void evlog_ghc_scheduler_free(struct ghc_scheduler *scheduler);

#endif
