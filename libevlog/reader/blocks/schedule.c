#include "reader/blocks/schedule.h"

#include <errno.h>

#define MAX_QUEUED_BYTES (4 << 20)

/* How many pending blocks may pile up in a search for the next block of one stream. */
#define MAX_LOOK_AHEAD 65536

void evlog_schedule_init(struct schedule *schedule, struct block_pool *pool)
{
    *schedule = (struct schedule){.catalog = pool->catalog, .context = pool->context, .pool = pool};
    evlog_decoders_init(&schedule->decoders);
}

void evlog_schedule_add_cursors(struct schedule *schedule)
{
    for (size_t i = cursor_count(schedule); i < process_count(schedule->catalog); i++) {
        struct process_cursor *cursor = evlog_allocate(schedule->context, sizeof *cursor);
        struct process_cursor **place =
            cursor ? APPEND(schedule->context, &schedule->cursors, struct process_cursor *) : NULL;

        if (!place) {
            evlog_release(schedule->context, cursor);
            return;
        }
        cursor->process = *process_at(schedule->catalog, i);
        TAILQ_INIT(&cursor->streams);
        *place = cursor;
    }
}

void evlog_schedule_update_cursors(struct schedule *schedule)
{
    evlog_schedule_add_cursors(schedule);
    for (size_t i = 0; i < cursor_count(schedule); i++) {
        struct evlog_process *process = &cursor_at(schedule, i)->process;
        enum evlog_status found = process->status;

        *process = *process_at(schedule->catalog, i);
        if (!cursor_at(schedule, i)->trace)
            worsen(&process->status, found);
    }
    for (size_t i = 0; i < trace_count(schedule->catalog) && !schedule->context->failure; i++) {
        const struct trace *trace = trace_at(schedule->catalog, i);
        struct process_cursor *cursor = cursor_at(schedule, trace->process.index);

        cursor->trace = trace;
        if (cursor->flaws.bad_blocks || cursor->flaws.gaps)
            cursor->process.status = evlog_trace_status(trace, cursor->flaws);
    }
    schedule->context->overview.bytes_total = schedule->catalog->bytes_total;
}

void evlog_schedule_note_flaw(struct schedule *schedule, struct process_cursor *cursor,
                              bool bad_block)
{
    uint64_t *count = bad_block ? &cursor->flaws.bad_blocks : &cursor->flaws.gaps;

    if (!(*count)++)
        worsen(&cursor->process.status, evlog_trace_status(cursor->trace, cursor->flaws));
    worsen(&schedule->context->overview.status, cursor->process.status);
}

static const struct region *current_region(const struct process_cursor *cursor)
{
    const struct buffer *regions = &cursor->trace->regions;

    return cursor->region < BUFFER_COUNT(regions, struct region)
               ? BUFFER_ITEMS(regions, struct region) + cursor->region
               : NULL;
}

/* The earliest time that a block of the trace can have if it has not been found yet. */
static int64_t horizon(const struct process_cursor *cursor)
{
    const struct region *region = current_region(cursor);

    return cursor->process.offset_ns +
           earlier(region ? region->earliest_ns : NEVER, cursor->trace->last_ns);
}

static struct stream *find_stream(struct schedule *schedule, struct process_cursor *cursor,
                                  const struct block_info *info)
{
    struct context *context = schedule->context;
    struct map_entry *entry = map_find(&schedule->streams, cursor->trace->id, info->stream);

    if (entry)
        return entry->pointer;

    struct stream *stream = evlog_allocate(context, sizeof *stream);
    entry = stream ? evlog_put(context, &schedule->streams, cursor->trace->id, info->stream) : NULL;
    if (!entry) {
        evlog_release(context, stream);
        return NULL;
    }
    *stream = (struct stream){.cursor = cursor,
                              .id = info->stream,
                              .tid = info->tid,
                              .floor_ns = cursor->process.start_ns};
    TAILQ_INSERT_TAIL(&cursor->streams, stream, link);
    return entry->pointer = stream;
}

struct stream *evlog_schedule_stream(const struct process_cursor *cursor, uint64_t id)
{
    struct stream *stream = TAILQ_FIRST(&cursor->streams);

    while (stream && stream->id != id)
        stream = TAILQ_NEXT(stream, link);
    return stream;
}

static void end_stream(struct schedule *schedule, struct stream *stream)
{
    if (!stream->ended)
        evlog_map_remove(&schedule->streams,
                         map_find(&schedule->streams, stream->cursor->trace->id, stream->id));
    stream->ended = true;
}

void evlog_schedule_drop_stream(struct schedule *schedule, struct stream *stream)
{
    struct context *context = schedule->context;

    end_stream(schedule, stream);
    for (struct pending_block *pending; (pending = stream->first);) {
        stream->first = pending->next;
        evlog_release(context, pending);
    }
    TAILQ_REMOVE(&stream->cursor->streams, stream, link);
    evlog_release(context, stream);
}

static struct pending_block *new_pending(struct schedule *schedule, struct process_cursor *cursor,
                                         int64_t time_ns, uint32_t tid)
{
    struct pending_block *pending = evlog_allocate(schedule->context, sizeof *pending);

    if (pending) {
        pending->turn = (struct heap_entry){time_ns, rank_of(&cursor->process, tid),
                                            schedule->serial++, pending};
        pending->cursor = cursor;
    }
    return pending;
}

static void count_body(struct schedule *schedule, const struct block_place *place)
{
    schedule->context->overview.bytes_read += place->info.member ? 0 : place->body_size;
}

static void pass_over(struct schedule *schedule, struct stream *stream)
{
    count_body(schedule, &stream->first->place);
    evlog_release(schedule->context, stream->first);
    stream->first = stream->last = NULL;
    stream->skipped = true;
}

static void add_block(struct schedule *schedule, struct process_cursor *cursor,
                      const struct block_place *place)
{
    const struct block_info *info = &place->info;
    struct stream *stream = share_has(&schedule->share, place->trace_id, info->stream)
                                ? find_stream(schedule, cursor, info)
                                : NULL;

    if (!stream) {
        count_body(schedule, place);
        return;
    }

    int64_t time_ns = later(cursor->process.offset_ns + block_time(info), stream->floor_ns);
    stream->floor_ns = later(cursor->process.offset_ns + info->last_ns, time_ns);

    bool too_early = schedule->skipping && stream->floor_ns < schedule->from_ns;
    if (too_early && stream->first)
        pass_over(schedule, stream);
    if (too_early && info->flags & BLOCK_LAST) {
        evlog_schedule_drop_stream(schedule, stream);
        return;
    }

    struct pending_block *pending = new_pending(schedule, cursor, time_ns, stream->tid);
    if (!pending)
        return;
    pending->place = *place;
    pending->stream = stream;
    *(stream->first ? &stream->last->next : &stream->first) = pending;
    stream->last = pending;
    if (info->flags & BLOCK_LAST)
        end_stream(schedule, stream);
    if (!too_early)
        evlog_heap_push(schedule->context, &schedule->found, pending->turn);
}

static void add_end(struct schedule *schedule, struct process_cursor *cursor)
{
    struct pending_block *pending =
        new_pending(schedule, cursor, cursor->process.end_ns, UINT32_MAX);

    cursor->is_finished = true;
    if (pending && !evlog_heap_push(schedule->context, &schedule->found, pending->turn))
        evlog_release(schedule->context, pending);
}

static void walk_record(struct schedule *schedule, struct process_cursor *cursor,
                        const struct region *region)
{
    uint64_t offset = region->start + cursor->walked;
    struct record record;

    if (evlog_file_header(&schedule->cache, region->file, offset, &record) < 0 ||
        record_size(&record) > region->end - offset ||
        (!cursor->walked && record.trace_id != cursor->trace->id)) {
        evlog_fail(schedule->context, -ESTALE, "%s: changed while it was being read",
                   region->file->label);
        return;
    }

    struct block_walk walk = {0};
    while (record.trace_id == cursor->trace->id && evlog_record_next_block(&record, &walk))
        add_block(schedule, cursor,
                  &(struct block_place){region->file, offset + record.header_size, record.trace_id,
                                        record.body_size, record.body_checksum, walk.info});
    /* A body counts as read when the first of its blocks is given. */
    schedule->context->overview.bytes_read +=
        walk.taken ? record.header_size : record_size(&record);
    cursor->walked += record_size(&record);
    if (cursor->walked == region->end - region->start) {
        cursor->region++;
        cursor->walked = 0;
    }
}

/* Takes one step in the trace whose horizon is the earliest. */
static void walk(struct schedule *schedule)
{
    struct process_cursor *cursor = heap_top(&schedule->traces);
    const struct region *region = current_region(cursor);

    if (region)
        walk_record(schedule, cursor, region);
    else if (!schedule->follow || cursor->trace->is_final)
        add_end(schedule, cursor);
    evlog_heap_delay(&schedule->traces, region ? horizon(cursor) : NEVER);
}

void evlog_schedule_add(struct schedule *schedule, struct process_cursor *cursor)
{
    schedule->cache.size = 0;
    cursor->walked = cursor->region = 0;
    evlog_heap_push(schedule->context, &schedule->traces,
                    (struct heap_entry){horizon(cursor), cursor->process.index, 0, cursor});
}

void evlog_schedule_skip(struct schedule *schedule)
{
    schedule->skipping = true;
    while (heap_time(&schedule->traces) < schedule->from_ns && !schedule->context->failure)
        walk(schedule);
    schedule->skipping = false;
    for (size_t i = 0; i < cursor_count(schedule); i++) {
        const struct process_cursor *cursor = cursor_at(schedule, i);

        for (const struct stream *stream = TAILQ_FIRST(&cursor->streams); stream;
             stream = TAILQ_NEXT(stream, link)) {
            const struct pending_block *first = stream->first;

            if (first && later(cursor->process.offset_ns + first->place.info.last_ns,
                               first->turn.time_ns) < schedule->from_ns)
                evlog_heap_push(schedule->context, &schedule->found, first->turn);
        }
    }
}

static void walk_until_known(struct schedule *schedule)
{
    while (heap_count(&schedule->traces) && !schedule->context->failure &&
           heap_time(&schedule->traces) <= earlier(heap_time(&schedule->found), schedule->to_ns))
        walk(schedule);
}

void evlog_schedule_fill(struct schedule *schedule)
{
    struct decoders *decoders = &schedule->decoders;

    while (decoders_want_job(decoders) && schedule->queued_bytes < MAX_QUEUED_BYTES) {
        walk_until_known(schedule);
        if (heap_time(&schedule->found) > schedule->to_ns || schedule->context->failure)
            return;

        struct pending_block *pending = heap_top(&schedule->found);
        if (pending->stream && !(pending->decoded = evlog_decoded_new(schedule->pool)))
            return;
        evlog_heap_delay(&schedule->found, NEVER);
        schedule->queue[decoders->end % DECODER_JOBS] = pending;
        schedule->queued_bytes += pending->place.info.unpacked_size;
        evlog_decoders_add(decoders, &pending->place,
                           pending->decoded ? &pending->decoded->block : NULL);
    }
}

int evlog_schedule_take(struct schedule *schedule, struct pending_block *pending)
{
    struct pending_block *taken = schedule->queue[schedule->decoders.oldest % DECODER_JOBS];
    int result = evlog_decoders_take(&schedule->decoders);

    *pending = *taken;
    if (taken->stream)
        taken->stream->first = taken->next;
    schedule->queued_bytes -= taken->place.info.unpacked_size;
    count_body(schedule, &taken->place);
    evlog_release(schedule->context, taken);
    evlog_schedule_fill(schedule);
    return result;
}

const struct pending_block *evlog_schedule_look_ahead(struct schedule *schedule,
                                                      struct stream *stream,
                                                      const struct pending_block *after)
{
    struct pending_block *const *next = after ? &after->next : &stream->first;

    while (!*next && !stream->ended && current_region(stream->cursor) &&
           heap_count(&schedule->traces) && heap_count(&schedule->found) < MAX_LOOK_AHEAD &&
           !schedule->context->failure)
        walk(schedule);
    return *next;
}

void evlog_schedule_free(struct schedule *schedule)
{
    evlog_decoders_free(&schedule->decoders);
    for (size_t n = schedule->decoders.oldest; n < schedule->decoders.end; n++) {
        struct pending_block *pending = schedule->queue[n % DECODER_JOBS];

        evlog_decoded_retire(schedule->pool, pending->decoded);
        if (!pending->stream)
            evlog_release(schedule->context, pending);
    }
    for (size_t i = 0; i < heap_count(&schedule->found); i++) {
        struct pending_block *pending = heap_peek(&schedule->found, i)->item;

        if (!pending->stream)
            evlog_release(schedule->context, pending);
    }
    for (size_t i = 0; i < cursor_count(schedule); i++) {
        struct process_cursor *cursor = cursor_at(schedule, i);

        while (!TAILQ_EMPTY(&cursor->streams))
            evlog_schedule_drop_stream(schedule, TAILQ_FIRST(&cursor->streams));
        evlog_release(schedule->context, cursor);
    }
    evlog_buffer_free(&schedule->cursors);
    evlog_buffer_free(&schedule->traces.entries);
    evlog_buffer_free(&schedule->found.entries);
    evlog_map_free(&schedule->streams);
    evlog_map_free(&schedule->share.dealt);
}
