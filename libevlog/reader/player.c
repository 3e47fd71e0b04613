#include "reader/player.h"

#include "reader/loss.h"
#include "reader/rows.h"

#include <errno.h>

/* How many of a stream's blocks are searched for its next CPU reading. */
#define MAX_CPU_SEARCH 4

#define MARK_FLAGS (EVLOG_IMPLIED | EVLOG_UNCLOSED | EVLOG_RESUMED | EVLOG_CLIPPED | EVLOG_CUT_OFF)

struct lane *evlog_player_load(struct lanes *lanes, struct feed *feed,
                               const struct arrival *arrival, bool sound)
{
    struct stream *stream = arrival->stream;
    const struct trace *trace = stream->trace;
    struct lane *lane =
        stream->lane ? stream->lane : evlog_lane_new(lanes, &trace->process, stream->tid);

    if (lane && !lane->player)
        lane->player = evlog_allocate(lanes->context, sizeof *lane->player);
    if (!sound || !lane || !lane->player ||
        !evlog_run_prepare(feed->runs, arrival->run, trace, arrival->turn.time_ns)) {
        evlog_run_retire(feed->runs, arrival->run);
        sound = false;
    }
    if (!lane || !lane->player)
        return NULL;

    struct player *player = lane->player;
    stream->lane = lane;
    player->stream = stream;
    player->stage = STAGE_START;
    player->place = arrival->place;
    player->run = sound ? arrival->run : NULL;
    player->first_ns = arrival->turn.time_ns;
    player->last_ns =
        later(trace->process.offset_ns + arrival->place.info.last_ns, player->first_ns);
    return lane;
}

static void report_rise(struct lanes *lanes, struct lane *lane, int64_t time_ns,
                        enum loss_reason reason, uint64_t total)
{
    uint64_t *highest = &lane->player->losses[reason];

    if (total <= *highest)
        return;
    evlog_lane_lose(lanes, lane, time_ns, span_of(loss_name(reason)),
                    (int64_t)smaller(total - *highest, INT64_MAX), 0);
    *highest = total;
}

static void report_missing(struct lanes *lanes, struct lane *lane, int64_t time_ns, const char *why)
{
    evlog_lane_lose(lanes, lane, time_ns, span_of(why), EVLOG_UNKNOWN, EVLOG_MISSING);
}

/* Takes the block's word for what is open. Phases that the lane did not see begin are resumed. */
static void adopt_phases(struct lanes *lanes, struct lane *lane, const struct run *run)
{
    const struct block *block = &run->block;
    int64_t time_ns = lane->player->first_ns;
    uint32_t same = 0;

    while (same < lane->depth && same < block->open_count &&
           lane->frames[same].name->index == run->names[block->open_phases[same].name]->index &&
           (block->open_phases[same].begin_ns >= 0 || lane->frames[same].begin_ns < 0))
        same++;
    evlog_lane_unwind(lanes, lane, time_ns, same);
    for (uint32_t i = same; i < block->open_count; i++)
        if (!evlog_lane_push(lanes, lane, run->names[block->open_phases[i].name], BEGIN_RESUMED))
            return;
    evlog_lane_resume(lanes, lane, time_ns, same);
}

/* The blocks that were passed over are sound for all that is known, so their phases go on. */
static void adopt_skipped_phases(struct lanes *lanes, struct lane *lane, const struct run *run)
{
    const struct trace *trace = lane->player->stream->trace;

    for (uint32_t i = 0; i < run->block.open_count; i++) {
        const struct block_phase *phase = &run->block.open_phases[i];
        int64_t begin_ns =
            earlier(trace->process.offset_ns + phase->begin_ns, lane->player->first_ns);
        bool known = phase->begin_ns >= 0 && begin_ns >= trace->process.start_ns;

        evlog_lane_push(lanes, lane, run->names[phase->name], known ? begin_ns : BEGIN_RESUMED);
    }
}

/* What the rows before a thread's first event say belongs to its start. */
static void read_opening_rows(struct lanes *lanes, struct lane *lane, const struct run *run)
{
    for (uint32_t at = 0; at < run->count; at++) {
        const struct shape *shape = &run->shapes[run->row_shapes[at]];

        if (row_is_event(shape->kind) || shape->kind == ROW_THREAD_NAME)
            break;
        if (shape->kind == ROW_THREAD_START)
            lane->start_cpu_ns = later((int64_t)load64(shape->payload), 0);
    }
    evlog_lane_review(lanes, lane, lane->player->first_ns);
}

static void start_stream(struct lanes *lanes, struct lane *lane, const struct run *run)
{
    struct player *player = lane->player;
    const struct stream *stream = player->stream;

    if (stream->skipped || stream->trace->aged) {
        player->position = player->place.info.start;
        for (size_t reason = 0; reason < LOSS_REASONS; reason++)
            player->losses[reason] = run->block.losses[reason].reported;
    }
    if (stream->skipped)
        adopt_skipped_phases(lanes, lane, run);
    read_opening_rows(lanes, lane, run);
}

static void note_block_end(struct lane *lane, const struct run *run)
{
    const struct block *block = &run->block;
    struct player *player = lane->player;
    int64_t offset_ns = player->stream->trace->process.offset_ns;
    int64_t rows_end_ns = run->count ? run->row_times[run->count - 1] : 0;
    int64_t losses_ns = later(offset_ns + block->after_ns, rows_end_ns);

    player->row_count = block->row_count;
    player->losses_ns = later(player->first_ns, earlier(losses_ns, player->last_ns));
    player->seen_cpu_ns = block->seen_cpu_ns;
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        player->losses_after[reason] = block->losses[reason].after;
    if (known_date(block->start_date_ns) != EVLOG_UNKNOWN)
        lane->thread.date_offset_ns = block->start_date_ns - offset_ns;
}

static void start_damaged_block(struct lanes *lanes, struct lane *lane)
{
    struct player *player = lane->player;

    evlog_trace_note_loss(lanes->context, player->stream->trace, true);
    evlog_lane_review(lanes, lane, player->first_ns);
    report_missing(lanes, lane, player->first_ns, LOSS_NAME_GAP);
    player->position = larger(player->position, player->place.info.end);
    player->started = true;
    player->seen_cpu_ns = -1;
    player->stage = STAGE_FINISH;
}

static void start_block(struct lanes *lanes, struct lane *lane)
{
    struct player *player = lane->player;
    const struct block_info *info = &player->place.info;
    struct run *run = player->run;
    const struct block *block = &run->block;
    uint64_t row_position = info->end - block->row_bytes;

    /* The state that a block gives is that of its first row, which the lane may be past. */
    if (player->position <= row_position && !evlog_lane_rename(lanes, lane, block->thread_name))
        return;
    note_block_end(lane, run);
    if (player->started)
        evlog_lane_review(lanes, lane, player->first_ns);
    else
        start_stream(lanes, lane, run);
    player->started = true;

    if (info->start > player->position) {
        evlog_trace_note_loss(lanes->context, player->stream->trace, false);
        report_missing(lanes, lane, player->first_ns, LOSS_NAME_GAP);
    }
    if (row_position > player->position)
        evlog_lane_stop(lanes, lane, player->first_ns);
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        report_rise(lanes, lane, player->first_ns, reason, block->losses[reason].before);

    if (player->position <= row_position)
        adopt_phases(lanes, lane, run);
    else
        evlog_lane_resume(lanes, lane, player->first_ns, lane->depth);
    while (row_position < player->position && run->at < run->count)
        row_position += row_length(run_take(run).size);
    player->position = larger(player->position, info->end);
    player->stage = STAGE_ROWS;
}

static void play_row(struct lanes *lanes, struct lane *lane, struct run *run, int64_t time_ns)
{
    const struct shape *shape = run_shape(run);
    struct span payload = {shape->payload, shape->sizes ? *shape->sizes : shape->size};

    if (shape->kind == ROW_THREAD_NAME) {
        if (!evlog_lane_rename(lanes, lane, payload))
            return;
        evlog_lane_review(lanes, lane, time_ns);
    } else if (shape->kind == ROW_CPU) {
        evlog_lane_cpu(lanes, lane, time_ns, (int64_t)load64(payload.data));
    } else if (shape->kind == ROW_LOSS && load64(payload.data) < LOSS_REASONS) {
        report_rise(lanes, lane, time_ns, load64(payload.data), load64(payload.data + 8));
        evlog_lane_resume(lanes, lane, time_ns, lane->depth);
    } else if (shape->kind == ROW_MARK && payload.size >= 8 && payload.data[0] & EVLOG_MISSING) {
        report_missing(lanes, lane, time_ns, shape->name->text);
        evlog_lane_resume(lanes, lane, time_ns, lane->depth);
    } else if (shape->kind == ROW_MARK && payload.size >= 8) {
        lane->next_flags = payload.data[0] & MARK_FLAGS;
    } else if (kind_is_emitted(shape->kind)) {
        bool has_value = kind_of(shape->kind)->least_size;

        evlog_lane_event(lanes, lane,
                         &(struct raw_event){time_ns, (enum evlog_kind)shape->kind, shape->name,
                                             has_value ? (int64_t)load64(payload.data) : 0,
                                             payload});
    }
    run_take(run);
}

/* Goes on from the end of a slice, or of the block's rows. */
static void next_run(struct feed *feed, struct player *player)
{
    const struct trace *trace = player->stream->trace;
    uint32_t row = player->run->first_row + player->run->count;

    evlog_run_retire(feed->runs, player->run);
    player->run = row < player->row_count ? evlog_run_new(feed->runs) : NULL;
    if (!player->run) {
        player->stage = STAGE_LOSSES;
        return;
    }

    int result = evlog_unpack(&feed->ahead.unpacker, &player->place, &player->run->block);
    player->slices_used++;
    if (result == -ENOMEM)
        evlog_fail_memory(feed->catalog->context);
    else if (result < 0 || player->run->block.row_count != player->row_count)
        evlog_fail(feed->catalog->context, -ESTALE, "%s: changed while it was being read",
                   player->place.file->label);
    else if (evlog_run_prepare(feed->runs, player->run, trace, player->first_ns))
        while (player->run->at < row)
            run_take(player->run);
}

/* Returns the time of a row that has to wait, or else NEVER. */
static int64_t play_rows(struct lanes *lanes, struct feed *feed, struct lane *lane, struct run *run,
                         struct limits limits)
{
    if (!lane->next_flags)
        evlog_play_rows(lanes, lane, run, limits);
    if (run->at == run->count) {
        next_run(feed, lane->player);
        return NEVER;
    }

    int64_t time_ns = run->row_times[run->at];
    if (time_ns > (kind_of(run_shape(run)->kind)->is_shared ? limits.shared_ns : limits.own_ns)) {
        lane->player->run = evlog_run_shrink(feed->runs, run, lane->player->slices_used);
        return time_ns;
    }
    if (lanes->count < BATCH_SIZE)
        play_row(lanes, lane, run, time_ns);
    return NEVER;
}

static bool has_losses_after(const struct player *player)
{
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        if (player->losses_after[reason] > player->losses[reason])
            return true;
    return false;
}

/* The phases stay stopped until the next block says which of them are still open. */
static int64_t play_losses(struct lanes *lanes, struct lane *lane, struct limits limits)
{
    struct player *player = lane->player;

    if (has_losses_after(player) && player->losses_ns > limits.shared_ns)
        return player->losses_ns;
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        report_rise(lanes, lane, player->losses_ns, reason, player->losses_after[reason]);
    player->stage = STAGE_FINISH;
    return NEVER;
}

static void end_stream(struct lanes *lanes, struct feed *feed, struct stream *stream,
                       int64_t time_ns, unsigned flags)
{
    if (stream->lane)
        evlog_lane_end(lanes, stream->lane, time_ns, flags);
    evlog_feed_drop_stream(feed, stream);
}

/* Whether the stream's next block is known not to go on from the one that has been played. */
static bool gap_follows(struct feed *feed, const struct player *player)
{
    const struct arrival *next = player->stream->trace->process.status >= EVLOG_TRUNCATED
                                     ? evlog_feed_look_ahead(feed, player->stream, NULL)
                                     : NULL;

    return next && next->place.info.start > player->position;
}

static int64_t finish_block(struct lanes *lanes, struct feed *feed, struct lane *lane,
                            struct limits limits)
{
    struct player *player = lane->player;

    if (player->last_ns > limits.own_ns)
        return player->last_ns;
    evlog_lane_cpu(lanes, lane, player->last_ns, player->seen_cpu_ns);
    player->stage = STAGE_IDLE;
    if (player->place.info.flags & BLOCK_LAST)
        end_stream(lanes, feed, player->stream, player->last_ns, lane->next_flags & EVLOG_CUT_OFF);
    else if (gap_follows(feed, player))
        evlog_lane_stop(lanes, lane, player->last_ns);
    return NEVER;
}

static int64_t next_time(const struct player *player)
{
    const struct run *run = player->run;

    if (player->stage == STAGE_IDLE)
        return NEVER;
    if (player->stage == STAGE_FINISH)
        return player->last_ns;
    if (player->stage == STAGE_START || (run && !run->count))
        return player->first_ns;
    if (!run)
        return has_losses_after(player) ? player->losses_ns : player->last_ns;
    return run->row_times[smaller(run->at, run->count - 1)];
}

int64_t evlog_player_play(struct lanes *lanes, struct feed *feed, struct lane *lane,
                          struct limits limits)
{
    struct player *player = lane->player;
    int64_t wait_ns = NEVER;

    while (wait_ns == NEVER && player->stage != STAGE_IDLE) {
        if (lanes->context->failure)
            return NEVER;
        if (lanes->count >= BATCH_SIZE || lanes->full)
            return next_time(player);
        if (player->stage == STAGE_ROWS && player->run)
            wait_ns = play_rows(lanes, feed, lane, player->run, limits);
        else if (player->stage == STAGE_LOSSES)
            wait_ns = play_losses(lanes, lane, limits);
        else if (player->stage == STAGE_FINISH)
            wait_ns = finish_block(lanes, feed, lane, limits);
        else if (player->run)
            start_block(lanes, lane);
        else
            start_damaged_block(lanes, lane);
    }
    return wait_ns;
}

void evlog_player_finish(struct lanes *lanes, struct feed *feed, struct stream *stream)
{
    struct trace *trace = stream->trace;
    int64_t time_ns = trace->process.end_ns;
    bool closed = trace->ending == ENDING_CLOSED;
    bool lacks_rows = stream->lane && stream->id && evlog_trace_lacks_last_rows(trace);

    if (lacks_rows && closed)
        evlog_trace_note_loss(lanes->context, trace, false);
    if (lacks_rows)
        evlog_lane_cut_off(lanes, stream->lane, time_ns, closed ? LOSS_NAME_GAP : LOSS_NAME_CUT,
                           closed ? 0 : EVLOG_CUT_OFF);
    end_stream(lanes, feed, stream, time_ns, closed ? 0 : EVLOG_CUT_OFF);
}

struct reading {
    int64_t time_ns;
    int64_t cpu_ns; /* -1 if there is none */
};

/* The block's first reading at or after a time. Times are the trace's. */
static struct reading find_reading(struct feed *feed, const struct block_place *place,
                                   int64_t time_ns)
{
    struct block block = {0};
    struct reading reading = {place->info.last_ns, -1};
    size_t before = 0;

    if (evlog_unpack(&feed->ahead.unpacker, place, &block) < 0)
        block.row_count = 0;
    else if (reading.time_ns >= time_ns)
        reading.cpu_ns = block.seen_cpu_ns;
    for (uint32_t at = 0; at < block.row_count; at++) {
        const struct block_shape *shape = &block.shapes[block.row_shapes[at]];

        if (shape->kind != ROW_CPU || shape->sizes || before >= shape->count)
            continue;
        if (block.row_times[at] >= time_ns) {
            reading.time_ns = block.row_times[at];
            reading.cpu_ns = (int64_t)load64(shape->payloads + before * shape->size);
            break;
        }
        before++;
    }
    evlog_block_release(&block);
    return reading;
}

int64_t evlog_player_cpu_at(struct feed *feed, const struct lane *lane, int64_t time_ns)
{
    const struct player *player = lane->player;
    const struct arrival *arrival = NULL;
    struct reading next = {0, -1};

    if (!player || !lane->thread.tid || lane->cpu_ns < 0)
        return -1;

    int64_t offset_ns = player->stream->trace->process.offset_ns;
    if (player->stage != STAGE_IDLE)
        next = find_reading(feed, &player->place, time_ns - offset_ns);
    for (int i = 0; next.cpu_ns < 0 && i < MAX_CPU_SEARCH; i++) {
        if (!(arrival = evlog_feed_look_ahead(feed, player->stream, arrival)))
            break;
        next = find_reading(feed, &arrival->place, time_ns - offset_ns);
    }
    if (next.cpu_ns <= lane->cpu_ns || time_ns <= lane->cpu_time_ns)
        return next.cpu_ns < 0 ? -1 : lane->cpu_ns;
    return lane->cpu_ns + (int64_t)((uint128)(next.cpu_ns - lane->cpu_ns) *
                                    (uint64_t)(time_ns - lane->cpu_time_ns) /
                                    (uint64_t)(next.time_ns + offset_ns - lane->cpu_time_ns));
}

bool evlog_player_is_in_gap(struct feed *feed, const struct lane *lane)
{
    const struct player *player = lane->player;

    if (!player || player->stage != STAGE_IDLE || !player->stream->id ||
        player->stream->trace->process.status < EVLOG_TRUNCATED)
        return false;

    const struct arrival *next = evlog_feed_look_ahead(feed, player->stream, NULL);
    return next ? next->place.info.start > player->position
                : evlog_trace_lacks_last_rows(player->stream->trace);
}
