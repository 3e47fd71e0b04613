/* Turns a stream's unclaimed rows, and all that the collector knows of them, into a block's input.
 */
#include "collector/job.h"
#include "collector/tally.h"

/* A smaller rise in a thread's wait for a core is not worth the bytes. */
#define RUN_DELAY_STEP_NS MILLISECOND

static bool find_unseen_name(void *why, uint32_t id, struct block_name *name)
{
    (void)id;
    *name = (struct block_name){.text = span_of(why)};
    return true;
}

static void describe_sound(struct piece *piece, struct block_input *input)
{
    const struct collected_chunk *chunk = piece->chunk;
    const uint8_t *bytes = (const uint8_t *)chunk->header;

    copy_thread_name(piece->thread_name, chunk->header->thread_name);
    piece->thread_name[MAX_THREAD_NAME_SIZE] = 0;
    input->tick = chunk->header->tick;
    input->open_phases =
        (struct span){bytes + CHUNK_HEADER_SIZE, chunk->rows_start - CHUNK_HEADER_SIZE};
    input->rows = (struct span){bytes + chunk->rows_start, piece->to - chunk->rows_start};
    input->skip = piece->from - chunk->rows_start;
    if (piece->is_last && !(piece->stream->thread_flags & (THREAD_EXITING | THREAD_GONE))) {
        input->seen_tick = SHARED_LOAD(chunk->header->seen_tick);
        input->seen_cpu_ns = SHARED_LOAD(chunk->header->seen_cpu_ns);
    }
}

/*
 * When someone empties the live file, a thread finds out in the middle of its next event, which it
 * finishes in a chunk that now holds only zeros. Returns the rows after those zeros, or none if
 * they are not whole. Their time is worked out backwards, from that of the last.
 */
static struct span salvage(const struct piece *piece, uint64_t *tick)
{
    const struct collected_chunk *chunk = piece->chunk;
    const uint8_t *bytes = (const uint8_t *)chunk->header;
    uint32_t first = piece->from;
    struct row_tally tally;

    while (first + ROW_HEAD_SIZE <= piece->to && !load64(bytes + first))
        first += ROW_HEAD_SIZE;

    struct span rows = {bytes + first, piece->to - first};
    if (chunk->header->type != CHUNK_FREE || chunk->header->tick ||
        !evlog_rows_tally(rows, 0, &tally))
        return (struct span){0};
    *tick -= tally.ticks;
    return rows;
}

static void describe_damaged(struct piece *piece, struct block_input *input)
{
    const struct collected_stream *stream = piece->stream;
    const struct collected_chunk *chunk = piece->chunk;
    const struct source *source = stream->source;
    uint64_t tick = chunk->next && has_own_header(stream, chunk->next)
                        ? chunk->next->header->tick
                        : source->access.exchange->wiped_tick;

    memset(piece->drops, 0, sizeof piece->drops);
    memcpy(piece->thread_name, stream->thread_name, sizeof piece->thread_name);
    piece->is_damaged = true;
    input->tick = tick;
    input->rows = tick ? salvage(piece, &input->tick) : (struct span){0};
    piece->is_void = !input->rows.size && !piece->is_last;
    if (input->rows.size || !piece->is_last)
        return;
    /* The number of rows that were lost here is not known, so the gap gets the size of one row. */
    input->tick = clock_tick(&source->collector->clock.view);
    input->info.end += ROW_HEAD_SIZE;
}

/* Ends the piece at a bend in its thread's CPU time, which becomes the block's last reading. */
static bool cut_at_bend(struct piece *piece, struct block_input *input)
{
    struct collected_stream *stream = piece->stream;
    uint64_t size = stream->bend_position - position_at(piece->chunk, piece->from);

    if (!stream->bend.tick || size > piece->to - piece->from)
        return false;
    piece->to = piece->from + (uint32_t)size;
    input->seen_tick = stream->bend.tick;
    input->seen_cpu_ns = stream->bend.cpu_ns;
    stream->bend.tick = 0;
    return true;
}

void evlog_piece_describe(struct job *job, size_t index)
{
    struct piece *piece = &job->pieces[index];
    struct block_input *input = &job->inputs[index];
    const struct collected_stream *stream = piece->stream;
    const struct collected_chunk *chunk = piece->chunk;
    const struct source *source = job->source;
    const struct trace_clock_state *clock = &source->collector->clock;
    bool has_ended = stream->thread_flags & (THREAD_EXITING | THREAD_GONE);

    /* Before the rows, so that a block that tells of a loss has every row that came before it. */
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        piece->drops[reason] = chunk->header->losses[reason].total;
    *input = (struct block_input){
        .trace_id = source->access.trace->id,
        .info = {.pid = source->access.trace->info.pid, .tid = stream->tid, .stream = stream->id},
        .anchors = job->anchors,
        .anchor_count = job->anchor_count,
        .start_date_ns = clock->start_date_ns + source->origin.ns,
        .grain = evlog_clock_grain(clock),
        .after_tick = chunk->header->loss_tick,
        .seen_cpu_ns = -1,
        .find_name = chunk->unseen ? find_unseen_name : source->access.find_name,
        .find_frame = chunk->unseen ? NULL : source->access.find_frame,
        .context = chunk->unseen ? (void *)chunk->unseen : source->access.context,
    };
    piece->to = published_end(chunk);
    piece->is_newest &= !cut_at_bend(piece, input);
    piece->is_last = piece->is_newest && stream->is_ending;
    piece->flushes = piece->is_newest && stream->is_flush_due;
    piece->asks_name = piece->is_newest && stream->tid && !has_ended && !source->is_gone &&
                       !(stream->thread_flags & THREAD_NAMED);
    input->info.end = position_at(chunk, piece->to);
    if (piece->is_last || stream->run_delay_ns - stream->written_run_delay_ns >= RUN_DELAY_STEP_NS)
        input->run_delay_ns = stream->run_delay_ns;
    /* A stream with no last block is one whose thread was cut off. */
    if (piece->is_last && (has_ended || !source->has_crashed))
        input->info.flags = BLOCK_LAST;

    if (has_own_header(stream, chunk) && !chunk->is_spoilt)
        describe_sound(piece, input);
    else
        describe_damaged(piece, input);
    evlog_piece_follow_earlier(job, index);
    /* Assume for now that the stream's earlier jobs, which are still running, will succeed. */
    if (stream->jobs_claimed != stream->jobs_settled && !piece->is_damaged)
        input->info.start = position_at(chunk, piece->from);
}

bool evlog_piece_follow_earlier(struct job *job, size_t index)
{
    const struct piece *piece = &job->pieces[index];
    const struct collected_stream *stream = piece->stream;
    struct block_input *input = &job->inputs[index];
    uint64_t first_row = input->info.end - (input->rows.size - input->skip);
    uint64_t start = stream->has_gap || piece->is_damaged ? first_row : stream->written;
    struct loss_totals losses[LOSS_REASONS] = {{0}};

    for (size_t reason = 0; reason < LOSS_REASONS; reason++) {
        losses[reason].reported = stream->reported[reason];
        losses[reason].after = piece->is_newest ? piece->drops[reason] : 0;
    }
    losses[LOSS_WRITE].before = stream->lost_writes;

    bool differs = input->info.start != start || memcmp(input->losses, losses, sizeof losses) != 0;
    input->info.start = start;
    input->before_tick = stream->write_loss_tick;
    memcpy(input->losses, losses, sizeof losses);
    return differs;
}
