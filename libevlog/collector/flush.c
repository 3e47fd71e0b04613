/*
 * A flush has the workers take the published rows of chunks that threads still hold, which needs
 * nothing of those threads. It is done when each stream's rows up to its start are settled.
 */
#include "collector/state.h"

bool evlog_stream_is_dirty(const struct collected_stream *stream)
{
    const struct collected_chunk *chunk = stream->newest;

    if (stream->unclaimed != chunk || published_end(chunk) > chunk->claimed ||
        stream->lost_writes > stream->reported[LOSS_WRITE])
        return true;
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        if (chunk->header->losses[reason].total > stream->reported[reason])
            return true;
    return false;
}

static void finish_flush(struct source *source)
{
    struct exchange *exchange = source->access.exchange;

    source->flushes_ended = source->flushes_begun;
    if (exchange->flushes_done != source->flush_asked) {
        exchange->flushes_done = source->flush_asked;
        evlog_bell_ring(&exchange->progress, PROGRESS_OF_ALL);
    }
}

void evlog_flush_begin(struct source *source, uint32_t asked)
{
    if (source->flush_streams || (!source->wants_flush && asked == source->flush_asked))
        return;
    source->wants_flush = false;
    source->flushes_begun++;
    source->flush_asked = asked;
    for (struct collected_stream *stream = source->streams; stream; stream = stream->next) {
        /* Its last block could not be written before. */
        if (stream->is_written_off) {
            stream->is_ending = true;
            evlog_stream_enqueue(stream);
        }
        if (stream->jobs_claimed == stream->jobs_settled && !evlog_stream_is_dirty(stream))
            continue;
        stream->is_flush_due = true;
        stream->flush_position = published_position(stream);
        source->flush_streams++;
        evlog_stream_enqueue(stream);
    }
    if (!source->flush_streams)
        finish_flush(source);
}

void evlog_flush_note_done(struct collected_stream *stream)
{
    if (!stream->is_flush_due)
        return;
    stream->is_flush_due = false;
    if (!--stream->source->flush_streams)
        finish_flush(stream->source);
}
