#include "writer/session.h"

#include "base/pages.h"

struct stream *evlog_stream_new(struct session *session, uint32_t tid)
{
    struct stream *stream = evlog_pages_new(sizeof *stream);

    if (!stream)
        return NULL;
    stream->session = session;
    stream->id = session->stream_serial++;
    stream->tid = tid;
    stream->next = evlog_process.streams;
    if (stream->next)
        stream->next->previous = stream;
    evlog_process.streams = stream;
    session->users++;
    session->stream_count++;
    return stream;
}

void evlog_stream_free(struct stream *stream)
{
    struct session *session = stream->session;

    if (stream->next)
        stream->next->previous = stream->previous;
    *(stream->previous ? &stream->previous->next : &evlog_process.streams) = stream->next;
    if (stream->newest)
        stream->newest->held = false;
    evlog_pages_free(stream, sizeof *stream);
    evlog_session_release(session);
}

void evlog_stream_enqueue(struct stream *stream)
{
    struct session *session = stream->session;

    /* The worker that serves it looks again when it is done. */
    if (stream->queued || stream->served)
        return;
    stream->queued = true;
    stream->next_queued = NULL;
    *(session->queue ? &session->queue_end->next_queued : &session->queue) = stream;
    session->queue_end = stream;
}

void evlog_stream_end_soon(struct stream *stream)
{
    stream->session->gone_count += stream->gone && !stream->ending;
    stream->ending = true;
    evlog_stream_enqueue(stream);
}

struct chunk_header *evlog_stream_extend(struct stream *stream, struct chunk *chunk,
                                         uint32_t open_count)
{
    struct chunk_header *header = chunk->header;
    struct chunk *full = stream->newest;

    header->size = chunk->size;
    header->stream = stream->id;
    header->tid = stream->tid;
    header->open_count = open_count;
    header->settled = chunk_rows_offset(header);
    header->used = header->settled;
    header->position = full ? chunk_position(full->header, full->header->used) : 0;
    header->seen_tick = header->write_loss_tick = 0;
    header->loss_tick = full ? full->header->loss_tick : 0;
    for (size_t reason = 0; reason < LOSS_REASONS; reason++) {
        uint64_t total = full && reason != LOSS_WRITE ? full->header->losses[reason].total : 0;

        atomic_store_explicit(&header->losses[reason].total, total, memory_order_relaxed);
        header->losses[reason].reported = stream->reported[reason];
    }

    chunk->held = true;
    stream->newest = chunk;
    if (full) {
        full->held = false;
        full->next = chunk;
        stream->backlog += full->size;
        stream->session->backlog += full->size;
        evlog_stream_enqueue(stream);
    } else {
        stream->oldest = chunk;
    }
    return header;
}

bool evlog_stream_is_dirty(const struct stream *stream)
{
    const struct chunk_header *header = stream->newest->header;

    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        if (header->losses[reason].total > stream->reported[reason])
            return true;
    return stream->oldest != stream->newest || header->used > header->settled ||
           stream->lost_writes > stream->reported[LOSS_WRITE];
}

void evlog_stream_observe(struct stream *stream)
{
    struct session *session = stream->session;
    struct chunk_header *header = stream->newest->header;

    /* The main thread stays to be seen after it has ended. */
    if (!stream->tid || stream->exiting || stream->gone)
        return;
    header->seen_cpu_ns = session->options.cpu_time ? evlog_system_thread_cpu(stream->tid) : -1;
    header->seen_tick = clock_tick(&session->clock.view);
}

void evlog_stream_lose_strays(struct session *session, enum loss_reason reason, uint64_t count)
{
    struct stream *strays = session->strays;
    struct chunk_header *header = strays->newest->header;

    if (!evlog_stream_is_dirty(strays))
        header->loss_tick = header->write_loss_tick = strays->write_loss_tick =
            clock_tick(&session->clock.view);
    header->losses[reason].total += count;
    if (reason == LOSS_WRITE)
        strays->lost_writes += count;
}

void evlog_streams_reap(bool all)
{
    for (struct stream *stream = evlog_process.streams, *next; stream; stream = next) {
        next = stream->next;
        if (!stream->tid || stream->gone || !(all || stream->exiting) ||
            evlog_system_thread_exists(stream->tid))
            continue;
        stream->gone = true;
        if (stream->ended) {
            evlog_stream_free(stream);
        } else {
            stream->ending = true;
            stream->session->gone_count++;
            evlog_stream_enqueue(stream);
        }
    }
}

static void begin_flush(struct session *session)
{
    session->flushes_begun++;
    session->flush_wanted = false;
    for (struct stream *stream = evlog_process.streams; stream; stream = stream->next) {
        if (stream->session != session || stream->ended)
            continue;
        if (stream->gone)
            evlog_stream_end_soon(stream);
        if (!evlog_stream_is_dirty(stream))
            continue;
        stream->flush_due = true;
        stream->flush_position =
            chunk_position(stream->newest->header, stream->newest->header->used);
        session->flush_streams++;
        evlog_stream_enqueue(stream);
    }
    if (session->queue)
        evlog_workers_call(session);
}

uint64_t evlog_streams_flush(struct session *session)
{
    session->flush_wanted = true;
    if (session->flush_streams)
        return session->flushes_begun + 1;
    begin_flush(session);
    return session->flushes_begun;
}

void evlog_stream_flushed(struct stream *stream)
{
    struct session *session = stream->session;

    stream->flush_due = false;
    if (--session->flush_streams)
        return;
    if (session->flush_wanted)
        begin_flush(session);
    wake(&evlog_process.changed);
}
