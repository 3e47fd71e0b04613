/* Takes a stream's oldest unsettled rows to the trace, or counts them as lost. */
#include "writer/emit/names.h"
#include "writer/session.h"

#include <stdio.h>

/* Room to keep on the disk for a stream's last block, should it hold nothing but losses. */
#define STREAM_RESERVE 512

struct job {
    struct chunk *chunk;
    uint32_t used;
    bool newest;  /* the chunk is the one that the thread holds */
    bool flushes; /* a flush was due before the job began */
    bool has_rows;
    bool asks_name;
    size_t reserve;
    char thread_name[MAX_THREAD_NAME_SIZE + 1];
    struct anchor anchors[MAX_ANCHORS];
    struct block_input input;
    struct block_output output;
};

/* What a thread had dropped at one moment. */
struct drops {
    uint64_t totals[LOSS_REASONS];
    uint64_t tick;
};

static struct drops read_drops(const struct chunk_header *header)
{
    struct drops drops;

    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        drops.totals[reason] = header->losses[reason].total;
    drops.tick = header->loss_tick;
    return drops;
}

static void prepare_losses(struct block_input *input, const struct stream *stream,
                           const struct drops *drops, bool newest)
{
    for (size_t reason = 0; reason < LOSS_REASONS; reason++) {
        input->losses[reason].reported = stream->reported[reason];
        input->losses[reason].after = newest ? drops->totals[reason] : 0;
    }
    input->losses[LOSS_WRITE].before = stream->lost_writes;
    input->before_tick = stream->write_loss_tick;
    input->after_tick = drops->tick;
}

static void prepare(struct job *job, struct stream *stream)
{
    struct session *session = stream->session;
    const struct chunk_header *header = stream->oldest->header;
    const uint8_t *bytes = (const uint8_t *)header;
    uint32_t rows = chunk_rows_offset(header);
    /* Before `used`, so that a block that tells of a loss has every row that came before it. */
    struct drops drops = read_drops(header);

    job->chunk = stream->oldest;
    job->newest = stream->oldest == stream->newest;
    job->flushes = stream->flush_due;
    /* Pairs with the store in row_publish(). */
    job->used = atomic_load_explicit(&header->used, memory_order_acquire);
    job->has_rows = job->used > header->settled;
    job->asks_name = job->newest && stream->tid && !stream->named && !stream->exiting;
    memcpy(job->thread_name, header->thread_name, sizeof job->thread_name);

    bool last = job->newest && stream->ending;
    job->reserve = OUTPUT_RESERVE + STREAM_RESERVE * (size_t)session->stream_count;
    if (last && !job->has_rows)
        job->reserve = stream == session->strays ? 0 : OUTPUT_RESERVE;

    evlog_clock_update(&session->clock, evlog_clock_read(session->clock.view.counter));
    job->input = (struct block_input){
        .trace_id = session->trace.id,
        .info = {.pid = session->pool.header->pid,
                 .tid = stream->tid,
                 .stream = stream->id,
                 .start = stream->written,
                 .end = chunk_position(header, job->used),
                 .flags = last ? BLOCK_LAST : 0},
        .tick = header->tick,
        .open_phases = {bytes + CHUNK_HEADER_SIZE, rows - CHUNK_HEADER_SIZE},
        .rows = {bytes + rows, job->used - rows},
        .skip = header->settled - rows,
        .anchors = job->anchors,
        .anchor_count = evlog_clock_anchors(&session->clock, job->anchors),
        .start_date_ns = session->pool.header->start_date_ns,
        .grain = evlog_clock_grain(&session->clock),
        .seen_tick = last ? header->seen_tick : 0,
        .seen_cpu_ns = header->seen_cpu_ns,
        .find_name = evlog_names_for_block,
    };
    prepare_losses(&job->input, stream, &drops, job->newest);
}

/* Programs often name a thread after it has started. */
static void ask_name(struct job *job)
{
    char path[48], name[sizeof job->thread_name] = "";

    snprintf(path, sizeof path, "/proc/self/task/%u/comm", job->input.info.tid);
    if (evlog_system_read_text(path, name, sizeof name))
        memcpy(job->thread_name, name, sizeof name);
}

static int perform(struct job *job, struct session *session, struct block_encoder **encoder)
{
    if (job->asks_name)
        ask_name(job);
    job->input.thread_name = span_of(job->thread_name);
    if (!*encoder && !(*encoder = evlog_encoder_new(session->options.level)))
        return -ENOMEM;

    int error = evlog_block_encode(*encoder, &job->input, &job->output);
    if (error)
        return error;
    evlog_mutex_lock(&session->output_mutex);
    error = evlog_output_append(&session->output, job->output.record, job->reserve);
    evlog_mutex_unlock(&session->output_mutex);
    return error;
}

/* Counts the job's events as lost. The encoder may not have got as far as counting them. */
static void count_failure(const struct job *job, struct stream *stream, int error)
{
    struct session *session = stream->session;
    const struct block_input *input = &job->input;
    bool is_first = stream->lost_writes == stream->reported[LOSS_WRITE];
    uint64_t tick = input->tick;

    for (size_t at = 0; at < input->rows.size;) {
        uint64_t head = load64(input->rows.data + at);

        tick += head_delta(head);
        if (head_kind(head) == ROW_ADVANCE)
            tick += load64(input->rows.data + at + ROW_HEAD_SIZE);
        if (at == input->skip && is_first)
            stream->write_loss_tick = tick;
        stream->lost_writes += at >= input->skip && row_is_event(head_kind(head));
        at += row_length(head_size(head));
    }
    session->failed_writes++;
    evlog_fail_on(&session->flush_failure, error, "write to", session->output.place.path);
    if (!session->failure.error)
        session->failure = session->flush_failure;
}

/* Puts what the stream has reported and lost where a reader would find it after a crash. */
static void note_losses(const struct stream *stream, struct chunk_header *header)
{
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        header->losses[reason].reported = stream->reported[reason];
    header->write_loss_tick = stream->write_loss_tick;
    header->losses[LOSS_WRITE].total = stream->lost_writes;
}

static void release_oldest(struct stream *stream)
{
    struct session *session = stream->session;
    struct chunk *chunk = stream->oldest;

    stream->oldest = chunk->next;
    note_losses(stream, stream->oldest->header);
    stream->backlog -= chunk->size;
    session->backlog -= chunk->size;
    evlog_pool_give(&session->pool, chunk);
    /* Waking a thread only once it can fill several chunks saves switches. */
    if (!stream->backlog || (stream->backlog <= session->options.buffer / 2 &&
                             session->backlog <= session_most_backlog(session) / 2))
        wake(&stream->drained);
}

static void end_stream(struct stream *stream, bool keeps_chunk)
{
    struct session *session = stream->session;

    stream->ended = true;
    session->stream_count--;
    if (!stream->gone)
        return;
    if (!keeps_chunk)
        evlog_pool_give(&session->pool, stream->newest);
    session->gone_count--;
    wake(&evlog_process.changed);
}

static void leave_losses_to_strays(struct stream *stream)
{
    struct chunk_header *header = stream->newest->header;

    for (size_t reason = 0; reason < LOSS_REASONS; reason++) {
        evlog_stream_lose_strays(stream->session, reason,
                                 header->losses[reason].total - stream->reported[reason]);
        header->losses[reason].reported = header->losses[reason].total;
    }
}

/* Not even a last block with no rows could be written. */
static void fail_to_end(struct stream *stream)
{
    struct session *session = stream->session;

    if (!stream->written && stream != session->strays &&
        !(session->closing && session->pool.fd >= 0)) {
        /* The trace has never heard of it, so nothing has to be kept for it. */
        leave_losses_to_strays(stream);
        end_stream(stream, false);
    } else if (session->closing) {
        session->untold = true;
        end_stream(stream, true);
    } else {
        /* The next flush tries again. */
        stream->ending = false;
        session->gone_count--;
        wake(&evlog_process.changed);
    }
}

static void settle(const struct job *job, struct stream *stream, int error)
{
    struct chunk_header *header = job->chunk->header;

    if (error) {
        count_failure(job, stream, error);
    } else {
        stream->written = job->input.info.end;
        memcpy(stream->reported, job->output.loss_totals, sizeof stream->reported);
    }
    note_losses(stream, header);
    /* After the losses: a crash in between counts rows that are still there, and hides none. */
    atomic_signal_fence(memory_order_seq_cst);
    header->settled = job->used;
    if (job->asks_name && !stream->exiting)
        memcpy(header->thread_name, job->thread_name, sizeof job->thread_name);

    /* A last block that fails is tried once more, with no rows and so with room kept for it. */
    bool last = job->input.info.flags & BLOCK_LAST;
    if (last && !error)
        end_stream(stream, false);
    else if (last && !job->has_rows)
        fail_to_end(stream);
    else if (stream->oldest != stream->newest && header->used == job->used)
        release_oldest(stream);
}

static bool needs_a_block(const struct stream *stream)
{
    const struct chunk_header *header = stream->oldest->header;

    if (stream->oldest != stream->newest)
        return header->used > header->settled;
    /* Stream 0 is in the trace only if it has had losses. */
    return evlog_stream_is_dirty(stream) || (stream->ending && stream->tid);
}

void evlog_deliver(struct stream *stream, struct block_encoder **encoder)
{
    struct session *session = stream->session;
    bool flushed = stream->oldest == stream->newest;
    struct job job;

    stream->served = true;
    if (flushed && !stream->flush_due && !stream->ending) {
        /* The rows that it was queued for went out with a flush. */
    } else if (needs_a_block(stream)) {
        prepare(&job, stream);
        evlog_unlock(NULL);

        int error = perform(&job, session, encoder);

        evlog_lock(NULL);
        settle(&job, stream, error);
        flushed = (job.newest && job.flushes) || job.input.info.end > stream->flush_position;
    } else if (!flushed) {
        release_oldest(stream);
    } else if (stream->ending) {
        end_stream(stream, false);
    }
    if (stream->flush_due && (flushed || stream->ended))
        evlog_stream_flushed(stream);
    stream->served = false;

    if (stream->ended && stream->gone)
        evlog_stream_free(stream);
    else if (!stream->ended &&
             (stream->oldest != stream->newest || stream->flush_due || stream->ending))
        evlog_stream_enqueue(stream);
}
