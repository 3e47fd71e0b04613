/* The collector's side of the exchange: it reads the notices, and posts the returns. */
#include "collector/state.h"

#define MOST_CHUNK_BYTES ((uint64_t)MAX_SEGMENTS * SEGMENT_SIZE)

static struct collected_stream **bucket_of(struct source *source, uint64_t id)
{
    struct collected_stream **link = &source->buckets[id % STREAM_BUCKETS];

    while (*link && (*link)->id != id)
        link = &(*link)->next_in_bucket;
    return link;
}

static uint32_t size_of(const struct notice *notice)
{
    return notice->is_large ? CHUNK_LARGE : CHUNK_SMALL;
}

static struct collected_chunk *new_chunk(struct source *source, const struct notice *notice,
                                         struct chunk_header *header)
{
    struct collected_chunk *chunk = evlog_slab_take(&source->collector->chunk_records);

    if (!chunk)
        return NULL;
    chunk->header = header;
    chunk->number = notice->chunk;
    chunk->size = size_of(notice);
    chunk->position = notice->position;
    chunk->rows_start = chunk->claimed = chunk->settled = notice->rows_start;
    source->chunk_bytes += chunk->size;
    return chunk;
}

struct collected_stream *evlog_intake_stream(struct source *source, const struct notice *notice,
                                             struct chunk_header *header)
{
    struct collected_stream *stream = evlog_slab_take(&source->collector->stream_records);

    if (!stream)
        return NULL;
    if (!(stream->newest = new_chunk(source, notice, header))) {
        evlog_slab_give(&source->collector->stream_records, stream);
        return NULL;
    }
    stream->oldest = stream->unclaimed = stream->newest;
    stream->source = source;
    stream->id = notice->stream;
    stream->tid = notice->tid;
    stream->thread_flags = notice->thread_flags;
    stream->next_in_bucket = source->buckets[stream->id % STREAM_BUCKETS];
    source->buckets[stream->id % STREAM_BUCKETS] = stream;
    stream->previous = source->streams_end;
    *(stream->previous ? &stream->previous->next : &source->streams) = stream;
    source->streams_end = stream;
    source->stream_count++;
    if (!stream->id)
        source->strays = stream;
    evlog_sample_first(stream);
    return stream;
}

/* Stream 0 has no thread that remembers its totals, and its old chunk may have been emptied. */
static void carry_stray_losses(const struct collected_stream *strays,
                               const struct collected_chunk *old)
{
    struct chunk_header *header = strays->newest->header;

    if (has_own_header(strays, old) && !header->loss_tick)
        header->loss_tick = old->header->loss_tick;
    for (size_t reason = 0; reason < LOSS_REASONS; reason++) {
        uint64_t total = old->header->losses[reason].total, reported = strays->reported[reason];

        header->losses[reason].total +=
            has_own_header(strays, old) && total > reported ? total : reported;
    }
}

static int add_chunk(struct collected_stream *stream, const struct notice *notice,
                     struct chunk_header *header)
{
    struct collected_chunk *full = stream->newest;

    if (notice->position - full->position > full->size - full->rows_start || stream->is_ending)
        return -EBADMSG;
    if (!(full->next = new_chunk(stream->source, notice, header)))
        return -ENOMEM;
    full->rows_end = full->rows_start + (uint32_t)(notice->position - full->position);
    stream->newest = full->next;
    stream->backlog += full->size;
    stream->source->backlog += full->size;
    if (stream == stream->source->strays)
        carry_stray_losses(stream, full);
    evlog_stream_enqueue(stream);
    return 0;
}

static struct chunk_header *chunk_of(const struct source *source, const struct notice *notice)
{
    if (notice->chunk >= MAX_SEGMENTS * CHUNKS_IN_SEGMENT ||
        (notice->is_large && notice->chunk % CHUNKS_IN_SEGMENT) ||
        source->chunk_bytes + size_of(notice) > MOST_CHUNK_BYTES)
        return NULL;
    return source->access.chunk_at(source->access.context, notice->chunk);
}

static int follow_rows(struct source *source, struct collected_stream *stream,
                       const struct notice *notice)
{
    struct chunk_header *header = chunk_of(source, notice);

    if (!header || notice->position > INT64_MAX || notice->stream >> 40 ||
        !notice->stream != !notice->tid || notice->rows_start < CHUNK_HEADER_SIZE ||
        notice->rows_start > size_of(notice) || notice->rows_start % OPEN_PHASE_SIZE)
        return -EBADMSG;
    if (stream)
        return add_chunk(stream, notice, header);
    return evlog_intake_stream(source, notice, header) ? 0 : -ENOMEM;
}

static int follow_names(struct source *source, const struct notice *notice)
{
    struct chunk_header *header = chunk_of(source, notice);

    if (!header)
        return -EBADMSG;
    if (source->access.add_names) {
        source->chunk_bytes += size_of(notice);
        source->access.add_names(source->access.context, header);
    }
    return 0;
}

/* Returns 0, -ENOMEM, or -EBADMSG for a notice that the library would never post. */
static int follow(struct source *source, const struct notice *notice)
{
    struct collected_stream *stream = *bucket_of(source, notice->stream);

    if (notice->type == NOTICE_NAMES)
        return follow_names(source, notice);
    if (stream && !(stream->thread_flags & THREAD_GONE))
        stream->thread_flags = notice->thread_flags;
    if (notice->type == NOTICE_ROWS)
        return follow_rows(source, stream, notice);
    if (notice->type != NOTICE_THREAD || !stream || stream == source->strays)
        return -EBADMSG;
    if (stream->thread_flags & THREAD_GONE) {
        stream->is_ending = true;
        evlog_stream_enqueue(stream);
    }
    return 0;
}

static int follow_notices(struct source *source)
{
    struct exchange *exchange = source->access.exchange;
    uint32_t posted = exchange->notices_posted, taken = source->notices_taken;
    int error = posted - taken > NOTICE_SLOTS ? -EBADMSG : 0;

    while (!error && source->notices_taken != posted) {
        /* A volatile copy, so that what is checked is what is used. */
        struct notice notice =
            *(volatile struct notice *)&exchange->notices[source->notices_taken % NOTICE_SLOTS];

        error = follow(source, &notice);
        source->notices_taken += !error;
    }
    if (source->notices_taken != taken) {
        exchange->notices_taken = source->notices_taken;
        if (posted - taken >= NOTICE_SLOTS / 2)
            evlog_bell_ring(&exchange->progress, PROGRESS_OF_ALL);
    }
    return error;
}

static bool post_return(struct source *source, uint32_t number)
{
    struct exchange *exchange = source->access.exchange;

    if (source->returns_posted - exchange->returns_taken >= RETURN_SLOTS)
        return false;
    exchange->returns[source->returns_posted++ % RETURN_SLOTS] = number;
    exchange->returns_posted = source->returns_posted;
    return true;
}

/* In the order in which they were to be posted, since one chunk may be there twice. */
static void post_returns(struct source *source)
{
    for (struct collected_chunk *chunk;
         (chunk = source->unreturned) && post_return(source, chunk->number);) {
        source->unreturned = chunk->next;
        source->chunk_bytes -= chunk->size;
        evlog_slab_give(&source->collector->chunk_records, chunk);
    }
}

static void queue_return(struct source *source, struct collected_chunk *chunk)
{
    chunk->next = NULL;
    *(source->unreturned ? &source->unreturned_end->next : &source->unreturned) = chunk;
    source->unreturned_end = chunk;
    post_returns(source);
}

void evlog_intake_return(struct source *source, struct collected_chunk *chunk)
{
    /* Sequentially consistent, so that a reader sees this before any store of the next owner. */
    chunk->header->type = CHUNK_FREE;
    queue_return(source, chunk);
}

void evlog_intake_write_off(struct collected_stream *stream)
{
    struct source *source = stream->source;
    struct collected_chunk *note = stream->is_written_off || stream->newest->unseen
                                       ? NULL
                                       : evlog_slab_take(&source->collector->chunk_records);

    stream->is_written_off = true;
    if (note) {
        note->number = stream->newest->number | RETURN_KEPT;
        queue_return(source, note);
        evlog_bell_ring(&source->access.exchange->progress, PROGRESS_OF_ALL);
    }
}

/* Stream 0 ends last, since the others may leave their losses to it. */
static void end_strays_if_alone(struct source *source)
{
    if (source->is_closing && source->stream_count == 1 && source->strays) {
        source->strays->is_ending = true;
        evlog_stream_enqueue(source->strays);
    }
}

void evlog_intake_forget(struct collected_stream *stream, bool keeps_chunk)
{
    struct source *source = stream->source;
    struct collected_chunk *chunk = stream->newest;

    evlog_flush_note_done(stream);
    evlog_stream_dequeue(stream);
    if (!chunk->unseen && !keeps_chunk && (stream->thread_flags & THREAD_GONE)) {
        evlog_intake_return(source, chunk);
        evlog_bell_ring(&source->access.exchange->progress, PROGRESS_OF_ALL);
    } else {
        if (chunk->unseen)
            evlog_unseen_free(chunk);
        evlog_slab_give(&source->collector->chunk_records, chunk);
    }
    *bucket_of(source, stream->id) = stream->next_in_bucket;
    *(stream->next ? &stream->next->previous : &source->streams_end) = stream->previous;
    *(stream->previous ? &stream->previous->next : &source->streams) = stream->next;
    if (stream == source->strays)
        source->strays = NULL;
    source->stream_count--;
    evlog_slab_give(&source->collector->stream_records, stream);
    end_strays_if_alone(source);
}

void evlog_intake_close(struct source *source, bool still_runs)
{
    source->is_closing = true;
    evlog_clock_update(&source->collector->clock, true);
    for (struct collected_stream *stream = source->streams; stream; stream = stream->next) {
        if (stream == source->strays)
            continue;
        if (still_runs)
            evlog_stream_observe(stream);
        stream->is_ending = true;
        evlog_stream_enqueue(stream);
    }
    end_strays_if_alone(source);
}

void evlog_intake(struct source *source)
{
    struct exchange *exchange = source->access.exchange;

    if (source->is_closing)
        return;

    /* These first, so that every notice which the process posted before them is followed. */
    bool is_closing = exchange->is_closing;
    uint32_t flushes_asked = exchange->flushes_asked;
    int error = follow_notices(source);

    evlog_switch_take(source);
    if (source->unreturned) {
        post_returns(source);
        evlog_bell_ring(&exchange->progress, EVERY_LISTENER);
    }
    if (source->access.untold && *source->access.untold)
        evlog_unseen_add(source, atomic_exchange(source->access.untold, NULL));
    if (error == -EBADMSG)
        evlog_unseen_add(source, "the rest of a process that overwrote evlog's memory");
    if (error == -ENOMEM && is_closing)
        source->lacks_a_block = true;
    if (is_closing || error == -EBADMSG)
        evlog_intake_close(source, !exchange->is_leaving);
    else
        evlog_flush_begin(source, flushes_asked);
}
