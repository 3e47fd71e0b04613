/*
 * One trace of this process, from its open to its close. The process's lock guards it.
 *
 * A session is the process's side of an exchange with a collector (collector/exchange.h). In a
 * linked program, a keeper runs that collector on threads of this process (local/). In a recorded
 * program the collector is evlog-record's, and the process has no thread of evlog's (recorded/).
 */
#ifndef EVLOG_WRITER_SESSION_H
#define EVLOG_WRITER_SESSION_H

#include "base/slab.h"
#include "tracefile/output.h"
#include "writer/buffers/saved_names.h"
#include "writer/buffers/stream.h"
#include "writer/early_threads.h"
#include "writer/process.h"
#include "writer/sampling/timers.h"

/* A thread without a first chunk has nowhere to count its losses, so it waits longer. */
#define NEXT_CHUNK_PATIENCE (100 * MILLISECOND)
#define FIRST_CHUNK_PATIENCE (2 * SECOND)

/* What differs between the two places that a collector can be in. All are called with the lock. */
struct session_kind {
    /* Sets the session's links to the collector, and gives its pool a first segment. */
    int (*start)(struct session *session, struct guard *guard, struct failure *failure);

    /* Gets the pool the segment that it wants, now or soon. */
    void (*grow)(struct session *session);

    /* Called when a wait for the collector has timed out. It may close the session. */
    void (*check_collector)(struct session *session);

    /* Called once the session is closing. Returns false if it gave up on the trace's end. */
    bool (*finish)(struct session *session, struct guard *guard, struct failure *failure);

    /* Frees what `start` made, once nothing uses the session any more. */
    void (*free)(struct session *session);
};

struct session {
    /* These do not change once it is open. */
    const struct session_kind *kind;
    struct keeper *keeper;  /* NULL in a recorded process */
    uint32_t number;        /* among the traces of this process and its ancestors */
    uint32_t parent_number; /* of the trace whose phases the thread that forked has open, or 0 */
    uint64_t generation;
    enum claim_mode mode;
    int64_t start_ns;
    int64_t monotonic_skew_ns; /* this process's CLOCK_MONOTONIC less the collector's */
    uint64_t most_backlog;     /* of all streams: more than keeps every worker busy is no use */
    struct exchange *exchange;
    struct bell *workers_bell;
    const struct bulletin *bulletin;

    unsigned users; /* streams, and calls in progress; the last one frees it */
    bool is_closing;
    bool is_exiting;  /* exit() has closed it, and nothing will take it apart */
    bool is_finished; /* the collector has let go of it */
    uint32_t notices_posted;
    uint32_t failed_writes_told; /* by an evlog_flush() that has returned */
    _Atomic uint32_t wipes;      /* how often the chunks that threads held were found emptied */

    struct stream *strays; /* stream 0 */
    struct stream_counts streams;
    struct slab stream_memory;
    struct saved_names names;
    struct pool pool;
    struct timers timers;
    struct options options;
    char path[PATH_MAX];
    struct early_threads early;
};

/* Whether threads may still add to the session. Any wait can change the answer. */
static inline bool session_is_open(const struct session *session)
{
    return session->number ==
           (uint32_t)atomic_load_explicit(&evlog_process.epoch, memory_order_relaxed);
}

/* False in a child that a signal handler forked during a wait: no collector will ever answer. */
static inline bool session_is_ours(const struct session *session)
{
    return session->generation == evlog_heritage.generation;
}

/* These need the lock, and let go of it while they wait. */

/* Starts the process's trace from the path and options given. The state is idle or pending. */
int evlog_session_open(struct guard *guard, const char *path, const struct options *options,
                       enum claim_mode mode, struct failure *failure);

/* Finishes the open trace, or waits for the close that another thread has begun. */
int evlog_session_close(struct guard *guard, bool at_exit, struct failure *failure);

int evlog_session_flush(struct guard *guard, struct failure *failure);

/* Stops the threads' events, and tells the collector that there will be no more. */
void evlog_session_begin_close(struct session *session);

void evlog_session_release(struct session *session);

/* Gives stream 0 a chunk, and saves the names so far. Returns false if the pool has to grow. */
bool evlog_session_furnish(struct session *session);

/*
 * Waits until the collector has done enough, or has finished. `bits` are those of its progress that
 * can change the answer.
 */
void evlog_session_await_collector(struct session *session, struct guard *guard, uint32_t bits,
                                   bool (*must_wait)(const void *context), const void *context);

/*
 * Waits for the pool to grow, or for room to post a notice. Returns false if it will not come. With
 * on-full=drop that is also once the pool has been short for `patience_ns`.
 */
bool evlog_session_await_growth(struct session *session, struct guard *guard, int64_t patience_ns);

/* Waits until the open trace, if there is one, can save a name and layout of this size. */
bool evlog_session_name_room(struct guard *guard, size_t size);

/* The collector's view of the clock, brought up to now. It needs no lock. */
struct clock_view evlog_session_clock(const struct session *session);

#endif
