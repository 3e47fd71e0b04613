#include "reader/events/stream_reader.h"

#include "format/loss.h"
#include "reader/events/fast_path.h"

#include <errno.h>

/* How many of a stream's blocks are searched for its next CPU reading. */
#define MAX_CPU_SEARCH 4

#define MARK_FLAGS \
    (EVLOG_IMPLIED | EVLOG_UNCLOSED | EVLOG_RESUMED | EVLOG_CLIPPED | EVLOG_CUT_OFF | EVLOG_CROSSED)

struct traced_thread *evlog_stream_load(struct batch *batch, struct schedule *schedule,
                                        const struct pending_block *pending, bool sound)
{
    struct stream *stream = pending->stream;
    const struct trace *trace = stream->cursor->trace;
    struct traced_thread *thread =
        stream->thread ? stream->thread
                       : evlog_traced_new(batch, &stream->cursor->process, stream->tid);

    if (thread && !thread->reader)
        thread->reader = evlog_allocate(batch->context, sizeof *thread->reader);
    if (!sound || !thread || !thread->reader ||
        !evlog_decoded_prepare(schedule->pool, pending->decoded, trace, pending->turn.time_ns)) {
        evlog_decoded_retire(schedule->pool, pending->decoded);
        sound = false;
    }
    if (!thread || !thread->reader)
        return NULL;

    struct stream_reader *reader = thread->reader;
    stream->thread = thread;
    reader->stream = stream;
    reader->stage = STAGE_START;
    reader->place = pending->place;
    reader->decoded = sound ? pending->decoded : NULL;
    reader->first_ns = pending->turn.time_ns;
    reader->last_ns =
        later(trace->process.offset_ns + pending->place.info.last_ns, reader->first_ns);
    return thread;
}

static void report_rise(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                        enum loss_reason reason, uint64_t total)
{
    uint64_t *highest = &thread->reader->losses[reason];

    if (total <= *highest)
        return;
    evlog_traced_drop(batch, thread, time_ns, reason,
                      (int64_t)smaller(total - *highest, INT64_MAX));
    *highest = total;
}

static void report_missing(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                           const char *why)
{
    evlog_traced_lose(batch, thread, time_ns, span_of(why), EVLOG_UNKNOWN, EVLOG_MISSING);
}

/* Goes by the block's list of open phases. Those that were not seen to begin are resumed. */
static void adopt_phases(struct batch *batch, struct traced_thread *thread,
                         const struct decoded_block *decoded)
{
    const struct block *block = &decoded->block;
    int64_t time_ns = thread->reader->first_ns;
    uint32_t same = 0;

    while (same < thread->depth && same < block->open_count &&
           thread->frames[same].name->index ==
               decoded->names[block->open_phases[same].name]->index &&
           (block->open_phases[same].begin_ns >= 0 || thread->frames[same].begin_ns < 0))
        same++;
    evlog_traced_unwind(batch, thread, time_ns, same);
    for (uint32_t i = same; i < block->open_count; i++)
        if (!evlog_traced_push(batch, thread, decoded->names[block->open_phases[i].name],
                               BEGIN_RESUMED))
            return;
    evlog_traced_resume(batch, thread, time_ns, same);
}

/* Blocks before the window were skipped and not lost, so their phases keep their begins. */
static void adopt_skipped_phases(struct batch *batch, struct traced_thread *thread,
                                 const struct decoded_block *decoded)
{
    const struct trace *trace = thread->reader->stream->cursor->trace;

    for (uint32_t i = 0; i < decoded->block.open_count; i++) {
        const struct block_phase *phase = &decoded->block.open_phases[i];
        int64_t begin_ns =
            earlier(trace->process.offset_ns + phase->begin_ns, thread->reader->first_ns);
        bool known = phase->begin_ns >= 0 && begin_ns >= trace->process.start_ns;

        evlog_traced_push(batch, thread, decoded->names[phase->name],
                          known ? begin_ns : BEGIN_RESUMED);
    }
}

/*
 * Reads the rows that come before a thread's first event, since they describe the thread's start.
 */
static void read_opening_rows(struct batch *batch, struct traced_thread *thread,
                              const struct decoded_block *decoded)
{
    for (uint32_t at = 0; at < decoded->count; at++) {
        const struct shape *shape = &decoded->shapes[decoded->row_shapes[at]];

        if (row_is_event(shape->kind) || shape->kind == ROW_THREAD_NAME)
            break;
        if (shape->kind == ROW_THREAD_START)
            thread->start_cpu_ns = later((int64_t)load64(shape->payload), 0);
    }
    evlog_traced_review(batch, thread, thread->reader->first_ns);
}

/* A recorder says what it could not see in a stream of one block that has no event. */
static bool holds_only_unseen(const struct block_info *info, const struct decoded_block *decoded)
{
    bool has_mark = false;

    if (info->start || !(info->flags & BLOCK_LAST))
        return false;
    for (uint32_t i = 0; i < decoded->shape_count; i++) {
        const struct shape *shape = &decoded->shapes[i];

        if (shape->kind == ROW_MARK && shape->size >= 8)
            has_mark |= shape->payload[0] & MARK_MISSING && shape->payload[0] & MARK_UNSEEN;
        else if (row_is_event(shape->kind))
            return false;
    }
    return has_mark;
}

static void start_stream(struct batch *batch, struct traced_thread *thread,
                         const struct decoded_block *decoded)
{
    struct stream_reader *reader = thread->reader;
    const struct stream *stream = reader->stream;

    if (stream->skipped || stream->cursor->trace->aged) {
        reader->position = reader->place.info.start;
        for (size_t reason = 0; reason < LOSS_REASONS; reason++)
            reader->losses[reason] = decoded->block.losses[reason].reported;
    }
    if (stream->skipped)
        adopt_skipped_phases(batch, thread, decoded);
    thread->info.is_stand_in = holds_only_unseen(&reader->place.info, decoded);
    read_opening_rows(batch, thread, decoded);
}

static void note_block_end(struct traced_thread *thread, const struct decoded_block *decoded)
{
    const struct block *block = &decoded->block;
    struct stream_reader *reader = thread->reader;
    int64_t offset_ns = reader->stream->cursor->process.offset_ns;
    int64_t rows_end_ns = decoded->count ? decoded->row_times[decoded->count - 1] : 0;
    int64_t losses_ns = later(offset_ns + block->after_ns, rows_end_ns);

    reader->row_count = block->row_count;
    reader->losses_ns = later(reader->first_ns, earlier(losses_ns, reader->last_ns));
    reader->seen_cpu_ns = block->seen_cpu_ns;
    reader->run_delay_ns = block->run_delay_ns;
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        reader->losses_after[reason] = block->losses[reason].after;
    if (known_date(block->start_date_ns) != EVLOG_UNKNOWN)
        thread->info.date_offset_ns = block->start_date_ns - offset_ns;
}

static void start_damaged_block(struct batch *batch, struct schedule *schedule,
                                struct traced_thread *thread)
{
    struct stream_reader *reader = thread->reader;

    evlog_schedule_note_flaw(schedule, reader->stream->cursor, true);
    evlog_traced_review(batch, thread, reader->first_ns);
    report_missing(batch, thread, reader->first_ns, LOSS_NAME_GAP);
    reader->position = larger(reader->position, reader->place.info.end);
    reader->started = true;
    reader->seen_cpu_ns = -1;
    reader->stage = STAGE_FINISH;
}

static void start_block(struct batch *batch, struct schedule *schedule,
                        struct traced_thread *thread)
{
    struct stream_reader *reader = thread->reader;
    const struct block_info *info = &reader->place.info;
    struct decoded_block *decoded = reader->decoded;
    const struct block *block = &decoded->block;
    uint64_t row_position = info->end - block->row_bytes;

    /* A block gives the state at its first row. A live file's may start at rows already read. */
    if (reader->position <= row_position && !evlog_traced_rename(batch, thread, block->thread_name))
        return;
    note_block_end(thread, decoded);
    if (reader->started)
        evlog_traced_review(batch, thread, reader->first_ns);
    else
        start_stream(batch, thread, decoded);
    reader->started = true;

    if (info->start > reader->position) {
        evlog_schedule_note_flaw(schedule, reader->stream->cursor, false);
        report_missing(batch, thread, reader->first_ns, LOSS_NAME_GAP);
    }
    if (row_position > reader->position)
        evlog_traced_stop(batch, thread, reader->first_ns);
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        report_rise(batch, thread, reader->first_ns, reason, block->losses[reason].before);

    /* When following, an alias may have come since the open phases began. */
    for (uint32_t i = 0; schedule->follow && i < thread->depth; i++) {
        struct frame *frame = &thread->frames[i];
        const struct evlog_name *shown =
            evlog_name_shown(schedule->pool, reader->stream->cursor->trace, frame->name);

        if (shown && i < block->open_count &&
            shown->index == decoded->names[block->open_phases[i].name]->index)
            frame->name = shown;
    }
    if (reader->position <= row_position)
        adopt_phases(batch, thread, decoded);
    else
        evlog_traced_resume(batch, thread, reader->first_ns, thread->depth);
    while (row_position < reader->position && decoded->at < decoded->count)
        row_position += row_length(decoded_take(decoded).size);
    reader->position = larger(reader->position, info->end);
    reader->stage = STAGE_ROWS;
}

static void read_missing_mark(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                              const struct evlog_name *why, bool is_unseen)
{
    evlog_traced_lose(batch, thread, time_ns, name_text(why), EVLOG_UNKNOWN,
                      EVLOG_MISSING | (is_unseen ? EVLOG_UNSEEN : 0));
    evlog_traced_resume(batch, thread, time_ns, thread->depth);
}

/* The payload is the scope's duration, the stream of its begin, and then what any end may have. */
static void read_late_end(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                          const struct evlog_name *name, struct span payload)
{
    const size_t head_size = kind_of(ROW_LATE_END)->least_size;
    int64_t duration_ns = (int64_t)load64(payload.data);
    const struct stream *own = thread->reader->stream;
    uint64_t id = load64(payload.data + 8);
    const struct stream *origin = id == own->id ? NULL : evlog_schedule_stream(own->cursor, id);

    if (origin && origin->thread && duration_ns >= 0)
        evlog_traced_set_aside(origin->thread, name, time_ns, duration_ns);
    evlog_traced_late_end(
        batch, thread,
        &(struct raw_event){time_ns,
                            EVLOG_END,
                            name,
                            duration_ns < 0 ? EVLOG_UNKNOWN : duration_ns,
                            {payload.data + head_size, payload.size - head_size}});
}

static void read_row(struct batch *batch, struct traced_thread *thread,
                     struct decoded_block *decoded, int64_t time_ns)
{
    const struct shape *shape = decoded_shape(decoded);
    struct span payload = shape_peek(shape);

    if (shape->kind == ROW_THREAD_NAME) {
        if (!evlog_traced_rename(batch, thread, payload))
            return;
        evlog_traced_review(batch, thread, time_ns);
    } else if (shape->kind == ROW_CPU) {
        evlog_traced_cpu(batch, thread, time_ns, (int64_t)load64(payload.data),
                         payload.size >= 16 ? (int64_t)load64(payload.data + 8) : 0);
    } else if (shape->kind == ROW_LOSS && load64(payload.data) < LOSS_REASONS) {
        report_rise(batch, thread, time_ns, load64(payload.data), load64(payload.data + 8));
        evlog_traced_resume(batch, thread, time_ns, thread->depth);
    } else if (shape->kind == ROW_MARK && payload.size >= 8 && payload.data[0] & MARK_MISSING) {
        read_missing_mark(batch, thread, time_ns, shape->name, payload.data[0] & MARK_UNSEEN);
    } else if (shape->kind == ROW_MARK && payload.size >= 8) {
        thread->next_flags = payload.data[0] & MARK_FLAGS;
    } else if (shape->kind == ROW_LATE_END) {
        read_late_end(batch, thread, time_ns, shape->name, payload);
    } else if (kind_is_emitted(shape->kind)) {
        bool has_value = kind_of(shape->kind)->least_size;

        evlog_traced_event(batch, thread,
                           &(struct raw_event){time_ns, (enum evlog_kind)shape->kind, shape->name,
                                               has_value ? (int64_t)load64(payload.data) : 0,
                                               payload});
    }
    decoded_take(decoded);
}

/* Goes on from the end of a slice, or of the block's rows. */
static void next_slice(struct schedule *schedule, struct stream_reader *reader)
{
    const struct trace *trace = reader->stream->cursor->trace;
    uint32_t row = reader->decoded->first_row + reader->decoded->count;

    evlog_decoded_retire(schedule->pool, reader->decoded);
    reader->decoded = row < reader->row_count ? evlog_decoded_new(schedule->pool) : NULL;
    if (!reader->decoded) {
        reader->stage = STAGE_LOSSES;
        return;
    }

    int result =
        evlog_unpack(&schedule->decoders.unpacker, &reader->place, &reader->decoded->block);
    reader->slices_used++;
    if (result == -ENOMEM)
        evlog_fail_memory(schedule->context);
    else if (result < 0 || reader->decoded->block.row_count != reader->row_count)
        evlog_fail(schedule->context, -ESTALE, "%s: changed while it was being read",
                   reader->place.file->label);
    else if (evlog_decoded_prepare(schedule->pool, reader->decoded, trace, reader->first_ns))
        while (reader->decoded->at < row)
            decoded_take(reader->decoded);
}

static bool is_ruled_out(struct text_search *search, const struct traced_thread *thread,
                         const struct shape *shape)
{
    if (thread->next_flags || (shape->action != ACTION_SKIP && shape->action != ACTION_SEARCH))
        return false;
    return shape->action == ACTION_SKIP ||
           !evlog_text_search_row(search, shape->name, shape_peek(shape));
}

/* Returns the time of a row that has to wait, or else NEVER. */
static int64_t read_rows(struct batch *batch, struct schedule *schedule,
                         struct traced_thread *thread, struct decoded_block *decoded,
                         struct limits limits)
{
    if (!thread->next_flags)
        evlog_read_common_rows(batch, thread, decoded, limits);
    if (decoded->at == decoded->count) {
        next_slice(schedule, thread->reader);
        return NEVER;
    }

    int64_t time_ns = decoded->row_times[decoded->at];
    if (time_ns >
        (kind_of(decoded_shape(decoded)->kind)->is_shared ? limits.shared_ns : limits.own_ns)) {
        thread->reader->decoded =
            evlog_decoded_shrink(schedule->pool, decoded, thread->reader->slices_used);
        return time_ns;
    }
    if (is_ruled_out(&schedule->pool->search, thread, decoded_shape(decoded)))
        decoded_take(decoded);
    else if (batch->count < BATCH_SIZE)
        read_row(batch, thread, decoded, time_ns);
    return NEVER;
}

static bool has_losses_after(const struct stream_reader *reader)
{
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        if (reader->losses_after[reason] > reader->losses[reason])
            return true;
    return false;
}

/* The phases stay stopped until the next block says which of them are still open. */
static int64_t read_losses(struct batch *batch, struct traced_thread *thread, struct limits limits)
{
    struct stream_reader *reader = thread->reader;

    if (has_losses_after(reader) && reader->losses_ns > limits.shared_ns)
        return reader->losses_ns;
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        report_rise(batch, thread, reader->losses_ns, reason, reader->losses_after[reason]);
    reader->stage = STAGE_FINISH;
    return NEVER;
}

static void end_stream(struct batch *batch, struct schedule *schedule, struct stream *stream,
                       int64_t time_ns, unsigned flags)
{
    if (stream->thread)
        evlog_traced_end(batch, stream->thread, time_ns, flags);
    evlog_schedule_drop_stream(schedule, stream);
}

/* Whether the stream's next block is known not to go on from the one that has been read. */
static bool gap_follows(struct schedule *schedule, const struct stream_reader *reader)
{
    const struct pending_block *next =
        reader->stream->cursor->process.status >= EVLOG_TRUNCATED
            ? evlog_schedule_look_ahead(schedule, reader->stream, NULL)
            : NULL;

    return next && next->place.info.start > reader->position;
}

static int64_t finish_block(struct batch *batch, struct schedule *schedule,
                            struct traced_thread *thread, struct limits limits)
{
    struct stream_reader *reader = thread->reader;

    /* Another thread may yet end a scope that this one would leave open. */
    bool cuts_phases = reader->place.info.flags & BLOCK_LAST && thread->depth;

    if (reader->last_ns > (cuts_phases ? limits.shared_ns : limits.own_ns))
        return reader->last_ns;
    evlog_traced_cpu(batch, thread, reader->last_ns, reader->seen_cpu_ns, reader->run_delay_ns);
    reader->stage = STAGE_IDLE;
    if (reader->place.info.flags & BLOCK_LAST)
        end_stream(batch, schedule, reader->stream, reader->last_ns,
                   thread->next_flags & EVLOG_CUT_OFF);
    else if (gap_follows(schedule, reader))
        evlog_traced_stop(batch, thread, reader->last_ns);
    return NEVER;
}

static int64_t next_time(const struct stream_reader *reader)
{
    const struct decoded_block *decoded = reader->decoded;

    if (reader->stage == STAGE_IDLE)
        return NEVER;
    if (reader->stage == STAGE_FINISH)
        return reader->last_ns;
    if (reader->stage == STAGE_START || (decoded && !decoded->count))
        return reader->first_ns;
    if (!decoded)
        return has_losses_after(reader) ? reader->losses_ns : reader->last_ns;
    return decoded->row_times[smaller(decoded->at, decoded->count - 1)];
}

int64_t evlog_stream_read(struct batch *batch, struct schedule *schedule,
                          struct traced_thread *thread, struct limits limits)
{
    struct stream_reader *reader = thread->reader;
    int64_t wait_ns = NEVER;

    while (wait_ns == NEVER && reader->stage != STAGE_IDLE) {
        if (batch->context->failure)
            return NEVER;
        if (batch->count >= BATCH_SIZE || batch->full)
            return next_time(reader);
        if (reader->stage == STAGE_ROWS && reader->decoded)
            wait_ns = read_rows(batch, schedule, thread, reader->decoded, limits);
        else if (reader->stage == STAGE_LOSSES)
            wait_ns = read_losses(batch, thread, limits);
        else if (reader->stage == STAGE_FINISH)
            wait_ns = finish_block(batch, schedule, thread, limits);
        else if (reader->decoded)
            start_block(batch, schedule, thread);
        else
            start_damaged_block(batch, schedule, thread);
    }
    return wait_ns;
}

void evlog_stream_finish(struct batch *batch, struct schedule *schedule, struct stream *stream)
{
    const struct trace *trace = stream->cursor->trace;
    int64_t time_ns = trace->process.end_ns;
    bool closed = trace->ending == ENDING_CLOSED;
    bool lacks_rows = stream->thread && stream->id && evlog_trace_lacks_last_rows(trace);

    if (lacks_rows && closed)
        evlog_schedule_note_flaw(schedule, stream->cursor, false);
    if (lacks_rows)
        evlog_traced_cut_off(batch, stream->thread, time_ns, closed ? LOSS_NAME_GAP : LOSS_NAME_CUT,
                             closed ? 0 : EVLOG_CUT_OFF);
    end_stream(batch, schedule, stream, time_ns, closed ? 0 : EVLOG_CUT_OFF);
}

struct reading {
    int64_t time_ns;
    int64_t cpu_ns; /* -1 if there is none */
};

/* The block's first reading at or after a time. Times are the trace's. */
static struct reading find_reading(struct schedule *schedule, const struct block_place *place,
                                   int64_t time_ns)
{
    struct block block = {0};
    struct reading reading = {place->info.last_ns, -1};
    size_t before = 0;

    if (evlog_unpack(&schedule->decoders.unpacker, place, &block) < 0)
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

int64_t evlog_stream_cpu_at(struct schedule *schedule, const struct traced_thread *thread,
                            int64_t time_ns)
{
    const struct stream_reader *reader = thread->reader;
    const struct pending_block *pending = NULL;
    struct reading next = {0, -1};

    if (!reader || !thread->info.tid || thread->cpu_ns < 0)
        return -1;

    int64_t offset_ns = reader->stream->cursor->process.offset_ns;
    if (reader->stage != STAGE_IDLE)
        next = find_reading(schedule, &reader->place, time_ns - offset_ns);
    for (int i = 0; next.cpu_ns < 0 && i < MAX_CPU_SEARCH; i++) {
        if (!(pending = evlog_schedule_look_ahead(schedule, reader->stream, pending)))
            break;
        next = find_reading(schedule, &pending->place, time_ns - offset_ns);
    }
    if (next.cpu_ns <= thread->cpu_ns || time_ns <= thread->cpu_time_ns)
        return next.cpu_ns < 0 ? -1 : thread->cpu_ns;
    return thread->cpu_ns + (int64_t)((uint128)(next.cpu_ns - thread->cpu_ns) *
                                      (uint64_t)(time_ns - thread->cpu_time_ns) /
                                      (uint64_t)(next.time_ns + offset_ns - thread->cpu_time_ns));
}

bool evlog_stream_is_in_gap(struct schedule *schedule, const struct traced_thread *thread)
{
    const struct stream_reader *reader = thread->reader;

    if (!reader || reader->stage != STAGE_IDLE || !reader->stream->id ||
        reader->stream->cursor->process.status < EVLOG_TRUNCATED)
        return false;

    const struct pending_block *next = evlog_schedule_look_ahead(schedule, reader->stream, NULL);
    return next ? next->place.info.start > reader->position
                : evlog_trace_lacks_last_rows(reader->stream->cursor->trace);
}
