/*
 * One trace, from its open to its close, and the streams of its threads. Unless a field says
 * otherwise, the process's lock guards it.
 *
 * Rows go one way. A thread appends them to its chunk and publishes `used`. When the chunk is full
 * it takes another, and the full one waits in its stream's list. A worker takes a stream from the
 * queue, turns its oldest unsettled rows into a block and writes it; one worker at a time serves a
 * stream, so its blocks are in order. A flush has workers take the published rows of chunks that
 * threads still hold, which needs nothing of those threads.
 */
#ifndef EVLOG_WRITER_SESSION_H
#define EVLOG_WRITER_SESSION_H

#include "tracefile/live_file.h"
#include "writer/buffers/pool.h"
#include "writer/clock.h"
#include "writer/process.h"

#include <pthread.h>

#define MAX_WORKERS 64
#define MAX_EARLY_THREADS 4096

/* A thread without a first chunk has nowhere to count its losses, so it waits longer. */
#define NEXT_CHUNK_PATIENCE (100 * MILLISECOND)
#define FIRST_CHUNK_PATIENCE (2 * SECOND)

struct stream {
    struct stream *next;
    struct stream *previous;
    struct stream *next_queued;
    struct session *session;
    uint64_t id;
    uint32_t tid;

    struct chunk *oldest;
    struct chunk *newest;     /* the one that its thread holds */
    _Atomic uint64_t backlog; /* bytes of the others; its thread also reads this without the lock */
    struct condition drained;
    unsigned small_fills;

    bool named;   /* by evlog_thread_name() */
    bool exiting; /* its thread has begun to end */
    bool gone;    /* its thread has ended */
    bool ending;  /* its last block is due */
    bool ended;   /* workers have finished with it */
    bool queued;
    bool served;

    bool flush_due;
    uint64_t flush_position;

    uint64_t written; /* the position that its blocks in the trace have reached */
    uint64_t reported[LOSS_REASONS];
    uint64_t lost_writes;
    uint64_t write_loss_tick;
};

struct worker {
    struct session *session;
    pthread_t thread;
    bool idle;
    struct condition called;
};

struct session {
    /* These do not change once it is open. */
    uint64_t epoch;
    uint64_t parent_epoch; /* of the trace whose phases the thread that forked has open, or 0 */
    uint64_t generation;
    enum claim_mode mode;
    struct options options;
    char path[PATH_MAX];
    unsigned worker_limit; /* of those that compress; one more only grows the pool */

    unsigned users; /* streams, and calls in progress; the last one frees it */
    bool started;   /* the first worker has made the files, or set `failure` */
    bool closing;
    bool exiting;                 /* exit() has closed it, and nothing will take it apart */
    bool untold;                  /* the trace lacks a stream's last block, and so gets no end */
    bool finished;                /* the files are closed */
    struct failure failure;       /* of the start, or of the first write that failed */
    struct failure flush_failure; /* of the latest write that failed */
    uint64_t failed_writes;
    uint64_t failed_writes_told; /* by an evlog_flush() that has returned */

    uint32_t names_saved;  /* in the live file, while it opens */
    struct stream *strays; /* stream 0 */
    uint64_t stream_serial;
    unsigned stream_count; /* that have not ended */
    unsigned gone_count;   /* of those, how many have no thread and are ending */
    unsigned exits;        /* since the last look for threads that have ended */
    unsigned full_look_at; /* the `stream_count` at which that look takes in every thread */
    uint64_t backlog;
    struct stream *queue;
    struct stream *queue_end;

    uint64_t flushes_begun;
    bool flush_wanted;      /* another, once the one in progress is done */
    unsigned flush_streams; /* that the one in progress still waits for */

    uint64_t resident_asked; /* requests for a reading of the RSS */
    uint64_t resident_answered;
    size_t resident_bytes;

    void (*call)(struct output *, void *);
    void *call_argument;
    int64_t tended_ns;

    bool has_ticker;
    pthread_t ticker;
    struct condition tick;
    unsigned worker_count;
    unsigned workers_running; /* or about to be started */
    unsigned workers_seen;    /* whose threads have come to exist */
    struct worker workers[MAX_WORKERS + 1];

    struct trace_clock_state clock;
    struct mutex output_mutex; /* never held with the process's lock */
    struct output output;
    struct output_trace trace;
    struct live_file live;

    /* The CPU clocks of threads that were there at the start; -1 threads if they are not known. */
    long early_count;
    struct {
        uint32_t tid;
        int64_t cpu_ns;
    } early[MAX_EARLY_THREADS];

    struct pool pool;
};

/* Whether threads may still add to the session. Any wait can change the answer. */
static inline bool session_is_open(const struct session *session)
{
    return session->epoch == atomic_load_explicit(&evlog_process.epoch, memory_order_relaxed);
}

/* More than keeps every worker busy would only take memory. */
static inline uint64_t session_most_backlog(const struct session *session)
{
    return session->options.buffer * session->worker_limit;
}

/* session.c. These need the lock, and let go of it while they wait. */

/* Starts the process's trace from the path and options given. The state is idle or pending. */
int evlog_session_open(struct guard *guard, const char *path, const struct options *options,
                       enum claim_mode mode, struct failure *failure);

/* Finishes the open trace, or waits for the close that another thread has begun. */
int evlog_session_close(struct guard *guard, bool at_exit, struct failure *failure);

int evlog_session_flush(struct guard *guard, struct failure *failure);

/* Has the thread that holds the open trace's descriptors call a function, and waits for that. */
void evlog_session_call(struct guard *guard, void (*function)(struct output *, void *),
                        void *argument);

void evlog_session_release(struct session *session);

/*
 * Waits for the pool to grow. Returns false if it will not. With on-full=drop that is also once it
 * has been short for `patience_ns`.
 */
bool evlog_session_await_growth(struct session *session, struct guard *guard, int64_t patience_ns);

/* Waits until the open trace, if there is one, can save a name and layout of this size. */
bool evlog_session_name_room(struct guard *guard, size_t size);

/* stream.c. These need the lock. */

/* Returns a stream with no chunk, or NULL. */
struct stream *evlog_stream_new(struct session *session, uint32_t tid);
void evlog_stream_free(struct stream *stream);

/* Makes a chunk the stream's newest. The caller fills in the state, and then publishes it. */
struct chunk_header *evlog_stream_extend(struct stream *stream, struct chunk *chunk,
                                         uint32_t open_count);
void evlog_stream_enqueue(struct stream *stream);

/* Makes its last block due. */
void evlog_stream_end_soon(struct stream *stream);

/* Whether it has rows or losses that are not in the trace. */
bool evlog_stream_is_dirty(const struct stream *stream);

/* Notes in its chunk that the thread is still there, and how much CPU time it has used. */
void evlog_stream_observe(struct stream *stream);

/* Counts events that belong to no stream. */
void evlog_stream_lose_strays(struct session *session, enum loss_reason reason, uint64_t count);

/* Ends or frees the streams of threads that are gone. It looks at those exiting, or at `all`. */
void evlog_streams_reap(bool all);

/* Begins a flush, now or after the one in progress. Returns its number. */
uint64_t evlog_streams_flush(struct session *session);
void evlog_stream_flushed(struct stream *stream);

static inline uint32_t chunk_rows_offset(const struct chunk_header *header)
{
    return CHUNK_HEADER_SIZE + header->open_count * OPEN_PHASE_SIZE;
}

static inline uint64_t chunk_position(const struct chunk_header *header, uint32_t offset)
{
    return header->position + offset - chunk_rows_offset(header);
}

/* worker.c */

/* Starts a thread that takes no signal. Call it without the lock. Returns 0 or a negative errno. */
int evlog_spawn(pthread_t *thread, void *(*run)(void *), void *argument);

/* Lets go of the lock for the last time, on such a thread. */
void evlog_retire(const struct session *session);

void *evlog_worker_run(void *worker);

/* Wakes an idle worker, if there is one. It needs the lock. */
void evlog_workers_call(struct session *session);

/* delivery.c: writes the next block of a stream. It needs the lock, and lets go of it meanwhile. */
void evlog_deliver(struct stream *stream, struct block_encoder **encoder);

/* readings.c: for a worker. It needs the lock, and lets go of it meanwhile. */
void evlog_session_read_resident(struct session *session);

/* ticker.c */
void *evlog_ticker_run(void *session);

#endif
