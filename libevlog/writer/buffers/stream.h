/*
 * A stream is the rows of one thread. This is the process's side of it: which chunk the thread
 * holds, how much it has waiting for the collector, and whether the thread is still there. The
 * process's lock guards all of it, and every call here needs that lock.
 */
#ifndef EVLOG_WRITER_STREAM_H
#define EVLOG_WRITER_STREAM_H

#include "writer/buffers/activities.h"
#include "writer/buffers/pool.h"

struct session;

struct stream {
    struct stream *next; /* of all sessions */
    struct stream *previous;
    struct session *session;
    uint64_t id;
    uint32_t tid;
    unsigned thread_flags; /* of enum thread_flag */

    struct chunk *held;
    uint64_t position;      /* of that chunk's first row */
    uint32_t rows_start;    /* the offset of that row */
    uint32_t prefaulted_at; /* that chunk's `used` when it was last prefaulted */
    _Atomic uint64_t
        backlog; /* bytes of its full chunks; its thread also reads this with no lock */
    unsigned small_fills;

    const struct thread *thread;  /* which may have gone, so only local/draining.c reads it */
    struct activities activities; /* its thread's, which needs no lock for it */
};

/* The streams of one session. */
struct stream_counts {
    uint64_t serial;
    unsigned alive;        /* that have not been freed */
    unsigned gone;         /* of those, how many have no thread and wait for the collector */
    unsigned exits;        /* since the last look for threads that have ended */
    unsigned full_look_at; /* the `alive` at which that look takes in every thread */
    uint64_t backlog;
};

/* Returns a stream with no chunk, or NULL. */
struct stream *evlog_stream_new(struct session *session, uint32_t tid);
void evlog_stream_free(struct stream *stream);

/*
 * Makes a chunk the one that the stream holds, in place of one whose rows end at `used`. The caller
 * then fills in the rest of the header, and calls evlog_stream_publish().
 */
struct chunk_header *evlog_stream_extend(struct stream *stream, struct chunk *chunk, uint64_t used,
                                         uint32_t open_count);
void evlog_stream_publish(struct stream *stream);

/* Tells the collector of new flags. Returns false, having changed nothing, if there is no room. */
bool evlog_stream_set_flags(struct stream *stream, unsigned thread_flags);

/* Ends or frees the streams of threads that are gone. It looks at those exiting, or at `all`. */
void evlog_streams_reap(bool all);

/* Takes back the chunks that the collector has returned. */
void evlog_streams_reclaim(struct session *session);

/* Whether the notice of one more chunk can be posted. */
bool evlog_notices_have_room(const struct session *session);

/* Posts a notice, for which there must be room. */
void evlog_notice_post(struct session *session, struct notice notice);

/* Gives stream 0 a chunk, as its first or in place of one that was emptied. */
void evlog_strays_hold(struct stream *strays, struct chunk *chunk);

/* Counts events that belong to no stream. */
void evlog_strays_lose(struct session *session, enum loss_reason reason, uint64_t count);

#endif
