#include "writer/session.h"

/*
 * Notices about chunks leave this many slots free for notices about threads, which cannot wait for
 * room.
 */
#define SLOTS_FOR_THREADS (NOTICE_SLOTS / 4)

struct stream *evlog_stream_new(struct session *session, uint32_t tid)
{
    struct stream *stream = evlog_slab_take(&session->stream_memory);

    if (!stream)
        return NULL;
    stream->session = session;
    stream->id = session->streams.serial++;
    stream->tid = tid;
    stream->next = evlog_process.streams;
    if (stream->next)
        stream->next->previous = stream;
    evlog_process.streams = stream;
    session->users++;
    session->streams.alive++;
    return stream;
}

void evlog_stream_free(struct stream *stream)
{
    struct session *session = stream->session;

    if (stream->next)
        stream->next->previous = stream->previous;
    *(stream->previous ? &stream->previous->next : &evlog_process.streams) = stream->next;
    session->streams.alive--;
    session->streams.gone -= (stream->thread_flags & THREAD_GONE) != 0;
    evlog_slab_give(&session->stream_memory, stream);
    evlog_session_release(session);
}

static uint32_t unread_notices(const struct session *session)
{
    return session->notices_posted - session->exchange->notices_taken;
}

bool evlog_notices_have_room(const struct session *session)
{
    return unread_notices(session) < NOTICE_SLOTS - SLOTS_FOR_THREADS;
}

void evlog_notice_post(struct session *session, struct notice notice)
{
    session->exchange->notices[session->notices_posted++ % NOTICE_SLOTS] = notice;
    session->exchange->notices_posted = session->notices_posted;
    if (unread_notices(session) == NOTICE_SLOTS / 4)
        evlog_bell_ring_lowest(session->workers_bell);
}

struct chunk_header *evlog_stream_extend(struct stream *stream, struct chunk *chunk, uint64_t used,
                                         uint32_t open_count)
{
    struct chunk_header *header = chunk->header;

    if (stream->held) {
        stream->position += used - stream->rows_start;
        stream->backlog += stream->held->size;
        stream->session->streams.backlog += stream->held->size;
    }
    stream->held = chunk;
    stream->rows_start = CHUNK_HEADER_SIZE + open_count * OPEN_PHASE_SIZE;
    stream->prefaulted_at = 0;
    chunk->stream = stream;

    header->size = chunk->size;
    header->stream = stream->id;
    header->position = stream->position;
    header->tid = stream->tid;
    header->open_count = open_count;
    header->settled = stream->rows_start;
    atomic_store_explicit(&header->used, stream->rows_start, memory_order_relaxed);
    atomic_store_explicit(&header->loss_tick, 0, memory_order_relaxed);
    header->seen_tick = header->write_loss_tick = 0;
    for (size_t reason = 0; reason < LOSS_REASONS; reason++) {
        atomic_store_explicit(&header->losses[reason].total, 0, memory_order_relaxed);
        header->losses[reason].reported = 0;
    }
    return header;
}

void evlog_stream_publish(struct stream *stream)
{
    stream->held->header->type = CHUNK_ROWS;
    evlog_notice_post(stream->session, (struct notice){
                                           .type = NOTICE_ROWS,
                                           .stream = stream->id,
                                           .tid = stream->tid,
                                           .thread_flags = (uint8_t)stream->thread_flags,
                                           .chunk = stream->held->number,
                                           .is_large = stream->held->size == CHUNK_LARGE,
                                           .position = stream->position,
                                           .rows_start = stream->rows_start,
                                       });
}

bool evlog_stream_set_flags(struct stream *stream, unsigned thread_flags)
{
    if (unread_notices(stream->session) >= NOTICE_SLOTS)
        return false;
    stream->thread_flags = thread_flags;
    evlog_notice_post(stream->session, (struct notice){.type = NOTICE_THREAD,
                                                       .stream = stream->id,
                                                       .thread_flags = (uint8_t)thread_flags});
    return true;
}

void evlog_streams_reap(bool all)
{
    for (struct stream *stream = evlog_process.streams, *next; stream; stream = next) {
        struct session *session = stream->session;
        bool is_gone = stream->thread_flags & THREAD_GONE;

        next = stream->next;
        if (!stream->tid || !(all || (stream->thread_flags & THREAD_EXITING)) ||
            (!is_gone && evlog_system_thread_exists(stream->tid)))
            continue;
        if (session->is_finished)
            evlog_stream_free(stream);
        else if (!is_gone && !session->is_closing)
            session->streams.gone +=
                evlog_stream_set_flags(stream, stream->thread_flags | THREAD_GONE);
    }
}

static void take_back(struct session *session, uint32_t returned)
{
    struct chunk *chunk = pool_chunk(&session->pool, returned & ~RETURN_KEPT);
    struct stream *stream = chunk->stream;

    chunk->stream = NULL;
    if (!(returned & RETURN_KEPT))
        evlog_pool_give(&session->pool, chunk);
    if (stream && chunk == stream->held) {
        evlog_stream_free(stream);
    } else if (stream) {
        stream->backlog -= chunk->size;
        session->streams.backlog -= chunk->size;
    }
}

void evlog_streams_reclaim(struct session *session)
{
    struct exchange *exchange = session->exchange;
    uint32_t taken = exchange->returns_taken, posted = exchange->returns_posted;

    /*
     * Once the session is finished, nothing is taken back here: each stream is freed when its
     * thread ends.
     */
    if (taken == posted || session->is_finished)
        return;
    while (taken != posted)
        take_back(session, exchange->returns[taken++ % RETURN_SLOTS]);
    exchange->returns_taken = taken;
}

void evlog_strays_hold(struct stream *strays, struct chunk *chunk)
{
    struct clock_view clock = evlog_session_clock(strays->session);

    evlog_stream_extend(strays, chunk, strays->rows_start, 0)->tick = clock_tick(&clock);
    memset(chunk->header->thread_name, 0, sizeof chunk->header->thread_name);
    evlog_stream_publish(strays);
}

void evlog_strays_lose(struct session *session, enum loss_reason reason, uint64_t count)
{
    struct chunk_header *header = session->strays->held->header;

    if (header->losses[reason].total == SHARED_LOAD(header->losses[reason].reported)) {
        struct clock_view clock = evlog_session_clock(session);

        header->loss_tick = clock_tick(&clock);
    }
    header->losses[reason].total += count;
}
