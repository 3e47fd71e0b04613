/* How a thread gets its next chunk, and when it has to wait or to drop instead. */
#include "writer/buffers/chunks.h"

/* A thread gets large chunks once it has filled a small one; if many have, it must fill more. */
#define MANY_LARGE_CHUNKS 128
#define FILLS_WHEN_MANY 8

void evlog_thread_hold_chunk(struct chunk *chunk)
{
    struct thread *self = &evlog_self;
    struct stream *stream = self->stream;
    struct chunk_header *header =
        evlog_stream_extend(stream, chunk, self->used, (uint32_t)thread_depth());

    evlog_phases_put((uint8_t *)header + CHUNK_HEADER_SIZE, self->clock.offset, self->has_dropped);
    header->tick = self->last + self->clock.offset;
    memcpy(header->thread_name, self->name, sizeof self->name);
    atomic_store_explicit(&header->loss_tick, self->losses.began_tick, memory_order_relaxed);
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        atomic_store_explicit(&header->losses[reason].total, self->losses.totals[reason],
                              memory_order_relaxed);
    stream->thread_flags =
        (stream->thread_flags & ~THREAD_NAMED) | (self->named ? THREAD_NAMED : 0);
    evlog_stream_publish(stream);

    self->chunk = header;
    self->used = stream->rows_start;
    self->capacity = self->chunk_size = chunk->size;
    self->limit = self->edge_limit = 0;
}

static enum chunk_class class_for(const struct stream *stream, bool needs_large)
{
    const struct session *session = stream->session;
    unsigned fills = session->pool.large_count < MANY_LARGE_CHUNKS ? 1 : FILLS_WHEN_MANY;

    if (needs_large)
        return LARGE;
    return stream->small_fills >= fills && session->options.buffer >= 2 * (uint64_t)CHUNK_LARGE
               ? LARGE
               : SMALL;
}

/* A thread may always have two chunks, so that one can be written while it fills the other. */
static bool has_budget(const struct stream *stream)
{
    uint64_t backlog = atomic_load_explicit(&stream->backlog, memory_order_relaxed);

    return !backlog || backlog + 2 * evlog_self.chunk_size <= stream->session->options.buffer;
}

static bool must_wait(const void *context)
{
    const struct stream *stream = context;
    const struct session *session = stream->session;

    return session_is_open(session) &&
           (!has_budget(stream) || (!session->options.drop && stream->backlog &&
                                    session->streams.backlog >= session->most_backlog));
}

static struct chunk *take_if_free(struct session *session, enum chunk_class class, bool needs_large)
{
    evlog_streams_reclaim(session);
    /* A new live file gets the names first, since a crash would leave its rows unreadable. */
    if (!evlog_notices_have_room(session) ||
        (!session->names.is_up_to_date && !evlog_saved_names_catch_up(session)))
        return NULL;

    struct chunk *chunk = evlog_pool_take(&session->pool, class);
    /*
     * If a busy thread takes the last small ones, the pool only ever grows by small ones. So it
     * waits for a large one instead, unless it must not wait.
     */
    if (!chunk && class == LARGE && !needs_large &&
        (session->options.drop || pool_has_small_to_spare(&session->pool)))
        chunk = evlog_pool_take(&session->pool, SMALL);
    if (chunk && pool_wants_growth(&session->pool))
        session->kind->grow(session);
    return chunk;
}

struct chunk *evlog_thread_take_chunk(struct session *session, struct guard *guard,
                                      enum chunk_class class, bool needs_large)
{
    int64_t patience = evlog_self.stream ? NEXT_CHUNK_PATIENCE : FIRST_CHUNK_PATIENCE;
    struct chunk *chunk;

    while (!(chunk = take_if_free(session, class, needs_large)) &&
           evlog_session_await_growth(session, guard, patience) && session_is_open(session))
        ;
    if (!chunk && class == LARGE && !needs_large && session_is_open(session))
        chunk = take_if_free(session, SMALL, false);
    return chunk;
}

static enum extension extend(struct guard *guard, size_t need)
{
    struct stream *stream = evlog_self.stream;
    struct session *session = stream->session;
    const struct options *options = &session->options;
    bool needs_large = need + thread_depth() * OPEN_PHASE_SIZE > CHUNK_SMALL / 2;

    if (!session_is_open(session))
        return TRACE_CLOSED;
    evlog_streams_reclaim(session);
    if (options->drop && must_wait(stream)) {
        evlog_bell_ring_lowest(session->workers_bell);
        return NO_ROOM;
    }
    evlog_session_await_collector(session, guard, progress_of_stream(stream->id), must_wait,
                                  stream);
    if (!session_is_open(session))
        return TRACE_CLOSED;

    stream->small_fills += stream->small_fills < FILLS_WHEN_MANY;
    struct chunk *chunk =
        evlog_thread_take_chunk(session, guard, class_for(stream, needs_large), needs_large);
    if (!chunk)
        return !session_is_open(session)   ? TRACE_CLOSED
               : session_is_short(session) ? NO_ROOM
                                           : NO_MEMORY;
    evlog_thread_follow_clock();
    evlog_thread_hold_chunk(chunk);
    return EXTENDED;
}

/* A wake costs as much as a thousand events, so it waits for a few chunks where it safely can. */
static bool is_worth_a_wake(const struct stream *stream)
{
    const struct session *session = stream->session;

    return session->options.drop || stream->backlog >= session->options.buffer / 2 ||
           session->streams.backlog >= session->options.buffer;
}

static void call_worker(const struct session *session)
{
    /* On some machines this is a system call, which a recorded process may not be allowed. */
    if (session->keeper)
        session->exchange->caller_cpu = current_cpu();
    evlog_bell_ring(session->workers_bell, FIRST_WORKER);
}

/* Whether the collector has returned chunks that no thread has taken back yet. It needs no lock. */
static bool has_returns(const struct session *session)
{
    return session->exchange->returns_posted != session->exchange->returns_taken;
}

bool evlog_thread_try_room(size_t need)
{
    struct guard guard;

    if (evlog_self.used + need <= evlog_self.capacity)
        return true;
    evlog_lock(&guard);
    if (session_is_open(evlog_self.stream->session))
        evlog_streams_reclaim(evlog_self.stream->session);

    bool is_full = must_wait(evlog_self.stream);
    evlog_unlock(&guard);
    return !is_full && evlog_thread_extend(need) == EXTENDED;
}

enum extension evlog_thread_extend(size_t need)
{
    const struct stream *stream = evlog_self.stream;
    struct guard guard;

    /* Dropping must stay cheap, so only the first of a run of drops takes the lock. */
    if (!evlog_self.capacity && stream->session->options.drop && !has_budget(stream) &&
        session_is_open(stream->session) && !has_returns(stream->session))
        return NO_ROOM;
    evlog_lock(&guard);
    evlog_thread_ask_name();

    enum extension result = extend(&guard, need);
    bool has_work = result == EXTENDED && is_worth_a_wake(stream);
    evlog_unlock(NULL);
    if (has_work)
        call_worker(stream->session);
    evlog_guard_restore(&guard);
    return result;
}
