/* Writes a job's blocks in their streams' order, or counts their events as lost. */
#include "collector/job.h"
#include "collector/tally.h"

/* Far more than the clocks of a process and of its collector ever differ by. */
#define FUTURE_NS (10 * SECOND)

int evlog_source_ensure_begun(struct source *source)
{
    int error = source->has_begun
                    ? 0
                    : evlog_output_begin(source->collector->setup.output, source->access.trace);

    source->has_begun = !error;
    return error;
}

void evlog_source_note_failure(struct source *source, int error)
{
    struct exchange *exchange = source->access.exchange;

    if (!source->collector->outcome.first_error)
        source->collector->outcome.first_error = error;
    if (!exchange->first_error)
        exchange->first_error = error;
    exchange->latest_error = error;
    exchange->failed_writes++;
}

static int write_record(const struct job *job, const struct block_output *blocks)
{
    struct source *source = job->source;
    struct collector *collector = source->collector;

    evlog_mutex_lock(&collector->output_mutex);

    int error = evlog_source_ensure_begun(source);
    if (!error && source->access.before_write)
        source->access.before_write(source->access.context, collector->setup.output);
    if (!error)
        error = evlog_output_append(collector->setup.output, blocks->record, job->reserve);
    if (!error && source->access.after_write)
        source->access.after_write(source->access.context, &blocks->references);
    evlog_mutex_unlock(&collector->output_mutex);
    return error;
}

/* Whether the rows were still the thread's own when the encoder had finished reading them. */
static bool was_intact(const struct source_access *access, const struct piece *piece)
{
    return piece->is_damaged || piece->chunk->unseen ||
           ((!access->is_intact || access->is_intact(access->context, piece->chunk->number)) &&
            has_own_header(piece->stream, piece->chunk));
}

/* One process's made-up times would stretch the timeline of the whole recording. */
static bool lies_in_the_future(const struct source_access *access,
                               const struct block_output *output)
{
    return !access->is_own_process &&
           output->info.last_ns - FUTURE_NS >
               clock_ns(CLOCK_MONOTONIC) - access->trace->info.start_monotonic_ns;
}

/* As evlog_job_encode(). Rows that have been destroyed give -EBADMSG, as malformed ones do. */
static int encode(struct job *job, size_t first, size_t most)
{
    for (;;) {
        size_t count = 0;
        bool is_sound = true;

        while (count < most && !job->pieces[first + count].is_void)
            count++;

        int taken = count ? evlog_job_encode(job, first, count) : -EBADMSG;
        for (int i = 0; i < taken; i++) {
            struct piece *piece = &job->pieces[first + (size_t)i];

            piece->is_void =
                !was_intact(&job->source->access, piece) ||
                lies_in_the_future(&job->source->access, &job->outputs[first + (size_t)i]);
            is_sound &= !piece->is_void;
        }
        if (is_sound)
            return taken;
    }
}

static void encode_alone(struct job *job)
{
    int taken = encode(job, 0, 1);

    job->pieces->error = taken < 0 ? taken : 0;
}

/*
 * Its streams have no other jobs. One bad piece does not cost the others their blocks. A failed
 * write does, since a later block of the same stream would not report that loss.
 */
static void write_shared(struct job *job)
{
    int write_error = 0;

    for (size_t first = 0, end; first < job->count; first = end) {
        int taken = encode(job, first, job->count - first);

        if (taken >= 0 && !write_error)
            write_error = write_record(job, &job->outputs[first]);

        int error = taken < 0 ? taken : write_error;
        end = first + (taken < 0 ? 1 : (size_t)taken);
        for (size_t i = first; i < end; i++)
            job->pieces[i].error = error;
    }
}

/* It needs the lock, and lets go of it. */
static void write_in_turn(struct job *job)
{
    struct piece *piece = job->pieces;
    bool is_outdated = evlog_piece_follow_earlier(job, 0);

    evlog_mutex_unlock(&job->source->collector->mutex);

    int64_t turn_ns = clock_ns(CLOCK_MONOTONIC);
    if (is_outdated)
        encode_alone(job);
    if (!piece->error)
        piece->error = write_record(job, job->outputs);
    job->writing_ns = clock_ns(CLOCK_MONOTONIC) - turn_ns;
}

static void count_failure(const struct piece *piece, const struct block_input *input)
{
    struct collected_stream *stream = piece->stream;
    struct row_tally tally;

    evlog_rows_tally(input->rows, input->skip, &tally);
    if (tally.events && stream->lost_writes == stream->reported[LOSS_WRITE])
        stream->write_loss_tick = input->tick + tally.first_ticks;
    stream->lost_writes += tally.events;
    evlog_source_note_failure(stream->source, piece->error);
}

/* Puts what the stream has reported and lost where a reader would find it after a crash. */
static void note_losses(const struct collected_stream *stream, struct chunk_header *header)
{
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        SHARED_STORE(header->losses[reason].reported, stream->reported[reason]);
    header->write_loss_tick = stream->write_loss_tick;
    header->losses[LOSS_WRITE].total = stream->lost_writes;
}

void evlog_stream_release_settled(struct collected_stream *stream)
{
    struct source *source = stream->source;
    const struct options *options = source->collector->setup.options;
    uint64_t backlog = stream->backlog;

    for (struct collected_chunk *chunk;
         (chunk = stream->oldest)->next && !chunk->jobs && chunk->settled >= chunk->rows_end;) {
        if (stream->unclaimed == chunk)
            stream->unclaimed = chunk->next;
        stream->oldest = chunk->next;
        note_losses(stream, stream->oldest->header);
        stream->backlog -= chunk->size;
        source->backlog -= chunk->size;
        evlog_intake_return(source, chunk);
    }
    /* Waking a thread only once it can fill several chunks saves switches. */
    if (backlog != stream->backlog &&
        (!stream->backlog ||
         (stream->backlog <= options->buffer / 2 && source->backlog <= options->buffer)))
        evlog_bell_ring(&source->access.exchange->progress, progress_of_stream(stream->id));
}

static void leave_losses_to_strays(struct collected_stream *stream)
{
    struct collected_stream *strays = stream->source->strays;
    struct chunk_header *from = stream->newest->header, *to = strays->newest->header;

    if (!evlog_stream_is_dirty(strays))
        to->loss_tick = to->write_loss_tick = strays->write_loss_tick =
            clock_tick(&stream->source->collector->clock.view);
    for (size_t reason = 0; reason < LOSS_REASONS; reason++) {
        uint64_t total = from->losses[reason].total;

        to->losses[reason].total += total - stream->reported[reason];
        SHARED_STORE(from->losses[reason].reported, total);
    }
    strays->lost_writes += stream->lost_writes - stream->reported[LOSS_WRITE];
}

/* Not even a last block with no rows could be written. */
static void fail_to_end(struct collected_stream *stream)
{
    struct source *source = stream->source;
    bool has_live_file = source->access.trace->info.flags & TRACE_LIVE_FILE;

    if (!stream->written && stream->id && source->strays && !source->strays->is_ending &&
        !(source->is_closing && has_live_file)) {
        /* The trace has never heard of it, so nothing has to be kept for it. */
        leave_losses_to_strays(stream);
        evlog_intake_forget(stream, false);
    } else if (source->is_closing) {
        source->lacks_a_block = true;
        evlog_intake_forget(stream, true);
    } else {
        /* The next flush tries again. */
        stream->is_ending = false;
        evlog_flush_note_done(stream);
        evlog_intake_write_off(stream);
    }
}

static void note_outcome(struct job *job, size_t index)
{
    const struct piece *piece = &job->pieces[index];
    const struct block_output *output = &job->outputs[index];
    struct collected_stream *stream = piece->stream;
    struct collector *collector = job->source->collector;

    collector->outcome.has_losses |= piece->error || (output->info.flags & BLOCK_LOSS);
    if (!piece->error) {
        stream->written = job->inputs[index].info.end;
        collector->outcome.totals.events += output->events;
        collector->outcome.totals.bytes += output->record.size;
        for (size_t reason = 0; reason < LOSS_REASONS; reason++)
            collector->outcome.totals.lost +=
                output->loss_totals[reason] - stream->reported[reason];
        stream->has_gap = false;
        if (job->inputs[index].run_delay_ns)
            stream->written_run_delay_ns = job->inputs[index].run_delay_ns;
        memcpy(stream->reported, output->loss_totals, sizeof stream->reported);
        memcpy(stream->thread_name, piece->thread_name, sizeof stream->thread_name);
    } else if (piece->error == -EBADMSG) {
        stream->has_gap = true;
    } else {
        stream->has_gap |= piece->is_damaged;
        count_failure(piece, &job->inputs[index]);
    }
}

static void settle(struct job *job, size_t index)
{
    const struct piece *piece = &job->pieces[index];
    struct collected_stream *stream = piece->stream;
    struct collected_chunk *chunk = piece->chunk;
    uint64_t reached = position_at(chunk, piece->to);

    note_outcome(job, index);
    note_losses(stream, chunk->header);
    /* After the losses: a crash in between counts rows that are still there, and hides none. */
    atomic_signal_fence(memory_order_seq_cst);
    chunk->header->settled = chunk->settled = piece->to;
    chunk->jobs--;
    stream->jobs_settled++;
    if (piece->asks_name && !(stream->thread_flags & THREAD_EXITING))
        copy_thread_name(chunk->header->thread_name, piece->thread_name);
    /* Whatever made this piece bad, a last block can still be written without its rows. */
    if (piece->error == -EBADMSG && !piece->is_damaged)
        chunk->is_spoilt = true;
    evlog_stream_release_settled(stream);

    /* A last block that fails is tried once more, with no rows and so with room kept for it. */
    bool was_bare = piece->to == piece->from && (piece->error != -EBADMSG || piece->is_damaged);
    /* The close makes an attempt of its own, since the disk may have recovered before it began. */
    bool is_overtaken = job->source->is_closing && !job->is_for_close;
    if (piece->is_last && !piece->error) {
        evlog_intake_forget(stream, false);
    } else if (piece->is_last && was_bare && !is_overtaken) {
        fail_to_end(stream);
    } else {
        if (piece->flushes || reached > stream->flush_position)
            evlog_flush_note_done(stream);
        evlog_stream_enqueue(stream);
    }
}

/* Settles a job that has been written, or has failed. It takes the lock. */
static void conclude(struct job *job)
{
    const struct source_access *access = &job->source->access;
    struct collector *collector = job->source->collector;

    for (const struct piece *piece = job->pieces; piece < job->pieces + job->count; piece++)
        if ((piece->is_damaged || piece->error == -EBADMSG) && access->on_damage)
            access->on_damage(access->context, piece->chunk->number);
    for (size_t i = 0; collector->setup.options->trigger_count && i < job->count; i++)
        if (!job->pieces[i].error)
            evlog_job_watch_phases(job, i);

    evlog_mutex_lock(&collector->mutex);
    collector->encoding_ns += job->encoding_ns;
    collector->writing_ns += job->writing_ns;
    for (size_t i = 0; i < job->count; i++)
        settle(job, i);
    evlog_condition_signal(&collector->settled, &collector->mutex);
}

/* Writes the parked jobs that have waited for this one. They borrow its encoder. */
static void write_followers(struct collector *collector, struct job *job)
{
    for (struct job *parked; (parked = evlog_job_unpark(collector));) {
        parked->encoder = job->encoder;
        write_in_turn(parked);
        conclude(parked);
        job->encoder = parked->encoder;
        evlog_job_retire(collector, parked);
    }
}

void evlog_job_perform(struct job *job)
{
    struct collector *collector = job->source->collector;

    evlog_mutex_unlock(&collector->mutex);
    /* Programs often name a thread after it has started. */
    for (struct piece *piece = job->pieces; piece < job->pieces + job->count; piece++)
        if (piece->asks_name)
            evlog_sample_name(job->source, piece->stream->tid, piece->thread_name);
    job->encoding_ns = job->writing_ns = 0;
    if (job->count > 1) {
        write_shared(job);
    } else {
        int64_t began_ns = clock_ns(CLOCK_MONOTONIC);

        encode_alone(job);
        job->encoding_ns = clock_ns(CLOCK_MONOTONIC) - began_ns;
        evlog_mutex_lock(&collector->mutex);
        if (!piece_has_its_turn(job->pieces) && !job->pieces->error && evlog_job_park(job))
            return;
        while (!piece_has_its_turn(job->pieces))
            evlog_condition_wait(&collector->settled, &collector->mutex);
        write_in_turn(job);
    }
    conclude(job);
    write_followers(collector, job);
}
