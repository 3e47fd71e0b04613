/* What thread.c and chunks.c share. These work on the calling thread, and need the lock. */
#ifndef EVLOG_WRITER_CHUNKS_H
#define EVLOG_WRITER_CHUNKS_H

#include "writer/buffers/thread.h"

/* Returns NULL if none will come, or if the trace has closed. It lets go of the lock to wait. */
struct chunk *evlog_thread_take_chunk(struct session *session, struct guard *guard,
                                      enum chunk_class class, bool needs_large);

/* Makes it the chunk that the thread appends to. */
void evlog_thread_hold_chunk(struct chunk *chunk);

/* Takes the thread's name from the OS, unless the program has given it one. */
void evlog_thread_ask_name(void);

/* Whether a chunk was refused because it did not come in time, and not for lack of memory. */
static inline bool session_is_short(const struct session *session)
{
    return session_is_ours(session) &&
           (session->pool.short_since || !evlog_notices_have_room(session));
}

#endif
