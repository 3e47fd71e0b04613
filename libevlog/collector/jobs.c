/* Which rows are written next. */
#include "collector/job.h"

/* Room to keep on the disk for a stream's last block, should it hold nothing but losses. */
#define STREAM_RESERVE 512

/* Streams with no more rows than this share a record, and so its header, names and anchors. */
#define QUIET_BYTES (8 << 10)

void evlog_stream_enqueue(struct collected_stream *stream)
{
    struct collector *collector = stream->source->collector;

    if (stream->is_queued)
        return;
    stream->is_queued = true;
    stream->next_queued = NULL;
    stream->previous_queued = collector->queue_end;
    *(collector->queue_end ? &collector->queue_end->next_queued : &collector->queue) = stream;
    collector->queue_end = stream;
}

void evlog_stream_dequeue(struct collected_stream *stream)
{
    struct collector *collector = stream->source->collector;
    struct collected_stream *next = stream->next_queued, *previous = stream->previous_queued;

    if (!stream->is_queued)
        return;
    stream->is_queued = false;
    *(previous ? &previous->next_queued : &collector->queue) = next;
    *(next ? &next->previous_queued : &collector->queue_end) = previous;
}

static bool has_jobs_running(const struct collected_stream *stream)
{
    return stream->jobs_claimed != stream->jobs_settled;
}

/* A block states its stream's losses so far, which an earlier job may be about to change. */
static bool has_unreported_losses(const struct collected_stream *stream)
{
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        if (stream->unclaimed->header->losses[reason].total > stream->reported[reason])
            return true;
    return stream->has_gap;
}

/*
 * Releases what the stream has finished with, and returns whether it has a block to write now. If
 * it returns false, the stream may have been freed.
 */
static bool has_block(struct collected_stream *stream)
{
    while (stream->unclaimed->next && stream->unclaimed->claimed >= stream->unclaimed->rows_end)
        stream->unclaimed = stream->unclaimed->next;
    evlog_stream_release_settled(stream);
    if (stream->unclaimed->next)
        return !has_jobs_running(stream) || !has_unreported_losses(stream);
    if (has_jobs_running(stream))
        return false;

    bool is_dirty = evlog_stream_is_dirty(stream);
    if (!is_dirty)
        evlog_flush_note_done(stream);
    /* Stream 0 is in the trace only if it has had losses. */
    if (stream->is_ending && !stream->id && !is_dirty) {
        evlog_intake_forget(stream, true);
        return false;
    }
    /* Later rows have been written already, and came with a reading of their own. */
    if (stream->bend_position < position_at(stream->newest, stream->newest->claimed) ||
        stream->bend_position > published_position(stream))
        stream->bend.tick = 0;
    return stream->is_ending || stream->is_flush_due || stream->bend.tick;
}

static size_t claim_piece(struct job *job, struct collected_stream *stream)
{
    struct piece *piece = &job->pieces[job->count];

    *piece = (struct piece){
        .stream = stream,
        .chunk = stream->unclaimed,
        .from = stream->unclaimed->claimed,
        .is_newest = !stream->unclaimed->next,
    };
    evlog_piece_describe(job, job->count++);
    piece->turn = stream->jobs_claimed++;
    piece->chunk->claimed = piece->to;
    piece->chunk->jobs++;
    return piece->to - piece->from;
}

static bool is_quiet(const struct collected_stream *stream)
{
    const struct collected_chunk *chunk = stream->unclaimed;

    return !chunk->next && !chunk->unseen && published_end(chunk) - chunk->claimed <= QUIET_BYTES;
}

static void claim_quiet_ones(struct collector *collector, struct job *job, size_t bytes)
{
    struct collected_stream *stream;

    while ((stream = collector->queue) && stream->source == job->source && is_quiet(stream) &&
           job->count < MAX_PIECES && bytes + QUIET_BYTES <= BLOCK_MAX_ROW_BYTES) {
        evlog_stream_dequeue(stream);
        if (has_block(stream))
            bytes += claim_piece(job, stream);
    }
}

/* Small chunks that a burst has filled compress better together. Their stream has no other job. */
static void claim_full_ones(struct job *job, struct collected_stream *stream, size_t bytes)
{
    while (job->count < MAX_PIECES && has_block(stream) && stream->unclaimed->next &&
           !stream->unclaimed->unseen && bytes + stream->unclaimed->size <= BLOCK_MAX_ROW_BYTES)
        bytes += claim_piece(job, stream);
}

/* A last block with no rows may use the room that the others have left for it. */
static size_t reserve_for(const struct job *job)
{
    for (const struct piece *piece = job->pieces; piece < job->pieces + job->count; piece++)
        if (!piece->is_last || piece->to > piece->from)
            return OUTPUT_RESERVE + STREAM_RESERVE * (size_t)job->source->stream_count;
    return job->pieces[0].stream->id ? OUTPUT_RESERVE : 0;
}

bool evlog_job_claim(struct collector *collector, struct job *job)
{
    struct collected_stream *stream;

    do {
        if (!(stream = collector->queue))
            return false;
        evlog_stream_dequeue(stream);
    } while (!has_block(stream));

    struct source *source = stream->source;
    bool shares = is_quiet(stream);
    bool gathers = stream->unclaimed->next && stream->unclaimed->size == CHUNK_SMALL &&
                   !stream->unclaimed->unseen && !has_jobs_running(stream) &&
                   !has_unreported_losses(stream);

    job->source = source;
    job->is_for_close = source->is_closing;
    job->count = 0;
    job->level = evlog_job_choose_level(collector, stream);
    evlog_clock_update(&collector->clock, true);
    job->anchor_count = evlog_clock_anchors(&collector->clock, source->origin, job->anchors);

    size_t bytes = claim_piece(job, stream);
    if (gathers)
        claim_full_ones(job, stream, bytes);
    if (shares)
        claim_quiet_ones(collector, job, bytes);
    else if (stream->unclaimed->next && stream->unclaimed->next->next)
        evlog_stream_enqueue(stream);
    job->reserve = reserve_for(job);

    /* After the rows, since a process saves a name before the first row that uses it. */
    if (source->access.read_names) {
        evlog_intake(source);
        source->access.read_names(source->access.context);
    }
    return true;
}

bool evlog_jobs_need_help(const struct collector *collector)
{
    const struct collected_stream *stream = collector->queue;

    if (!stream || stream->next_queued || !has_jobs_running(stream))
        return stream != NULL;
    /*
     * A second worker on one stream may take the core that the traced thread needs. So it starts
     * only if the rows are due, or the thread's buffer is nearly full.
     */
    return stream->is_ending || stream->is_flush_due ||
           stream->backlog >= collector->setup.options->buffer / 4 * 3;
}
