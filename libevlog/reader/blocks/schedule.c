#include "reader/blocks/schedule.h"

#include <errno.h>

#define MAX_QUEUED_BYTES (4 << 20)

/* How many pending blocks may pile up in a search for the next block of one stream. */
#define MAX_LOOK_AHEAD 65536

void evlog_schedule_init(struct schedule *schedule, struct block_pool *pool)
{
    *schedule = (struct schedule){.catalog = pool->catalog, .pool = pool};
    evlog_decoders_init(&schedule->decoders);
}

static struct region *current_region(const struct trace *trace)
{
    return trace->next_region < BUFFER_COUNT(&trace->regions, struct region)
               ? BUFFER_ITEMS(&trace->regions, struct region) + trace->next_region
               : NULL;
}

static int64_t horizon(const struct trace *trace)
{
    const struct region *region = current_region(trace);

    return trace->process.offset_ns +
           (region ? earlier(region->earliest_ns, trace->last_ns) : trace->last_ns);
}

static struct stream *find_stream(struct schedule *schedule, struct trace *trace,
                                  const struct block_info *info)
{
    struct context *context = schedule->catalog->context;
    struct map_entry *entry = map_find(&schedule->streams, trace->id, info->stream);

    if (entry)
        return entry->pointer;

    struct stream *stream = evlog_allocate(context, sizeof *stream);
    entry = stream ? evlog_put(context, &schedule->streams, trace->id, info->stream) : NULL;
    if (!entry) {
        evlog_release(context, stream);
        return NULL;
    }
    *stream = (struct stream){
        .trace = trace, .id = info->stream, .tid = info->tid, .floor_ns = trace->process.start_ns};
    TAILQ_INSERT_TAIL(&trace->streams, stream, link);
    return entry->pointer = stream;
}

static void end_stream(struct schedule *schedule, struct stream *stream)
{
    if (!stream->ended)
        evlog_map_remove(&schedule->streams,
                         map_find(&schedule->streams, stream->trace->id, stream->id));
    stream->ended = true;
}

void evlog_schedule_drop_stream(struct schedule *schedule, struct stream *stream)
{
    struct context *context = schedule->catalog->context;

    end_stream(schedule, stream);
    for (struct pending_block *pending; (pending = stream->first);) {
        stream->first = pending->next;
        evlog_release(context, pending);
    }
    TAILQ_REMOVE(&stream->trace->streams, stream, link);
    evlog_release(context, stream);
}

static struct pending_block *new_pending(struct schedule *schedule, struct trace *trace,
                                         int64_t time_ns, uint32_t tid)
{
    struct pending_block *pending = evlog_allocate(schedule->catalog->context, sizeof *pending);

    if (pending) {
        pending->turn = (struct heap_entry){time_ns, rank_of(&trace->process, tid),
                                            schedule->serial++, pending};
        pending->trace = trace;
    }
    return pending;
}

static void pass_over(struct schedule *schedule, struct stream *stream)
{
    schedule->catalog->context->overview.bytes_read += stream->first->place.body_size;
    evlog_release(schedule->catalog->context, stream->first);
    stream->first = stream->last = NULL;
    stream->skipped = true;
}

static void add_block(struct schedule *schedule, struct trace *trace,
                      const struct block_place *place)
{
    const struct block_info *info = &place->info;
    struct stream *stream = find_stream(schedule, trace, info);

    if (!stream)
        return;

    int64_t time_ns = later(trace->process.offset_ns + block_time(info), stream->floor_ns);
    stream->floor_ns = later(trace->process.offset_ns + info->last_ns, time_ns);

    bool too_early = schedule->skipping && stream->floor_ns < schedule->from_ns;
    if (too_early && stream->first)
        pass_over(schedule, stream);
    if (too_early && info->flags & BLOCK_LAST) {
        evlog_schedule_drop_stream(schedule, stream);
        return;
    }

    struct pending_block *pending = new_pending(schedule, trace, time_ns, stream->tid);
    if (!pending)
        return;
    pending->place = *place;
    pending->stream = stream;
    *(stream->first ? &stream->last->next : &stream->first) = pending;
    stream->last = pending;
    if (info->flags & BLOCK_LAST)
        end_stream(schedule, stream);
    if (!too_early)
        evlog_heap_push(schedule->catalog->context, &schedule->found, pending->turn);
}

static void add_end(struct schedule *schedule, struct trace *trace)
{
    struct pending_block *pending = new_pending(schedule, trace, trace->process.end_ns, UINT32_MAX);

    trace->fed = true;
    if (pending && !evlog_heap_push(schedule->catalog->context, &schedule->found, pending->turn))
        evlog_release(schedule->catalog->context, pending);
}

static void walk_record(struct schedule *schedule, struct trace *trace, struct region *region)
{
    struct catalog *catalog = schedule->catalog;
    struct record record;

    if (evlog_file_header(&catalog->cache, region->file, region->start, &record) < 0 ||
        record.trace_id != trace->id || record_size(&record) > region->end - region->start) {
        evlog_fail(catalog->context, -ESTALE, "%s: changed while it was being read",
                   region->file->label);
        return;
    }
    if (record.type == RECORD_BLOCK)
        add_block(schedule, trace,
                  &(struct block_place){region->file, region->start + record.header_size, trace->id,
                                        record.body_size, record.body_checksum, record.block});
    catalog->context->overview.bytes_read += record.header_size;
    region->start += record_size(&record);
    trace->next_region += region->start == region->end;
}

/* Takes one step in the trace whose horizon is the earliest. */
static void walk(struct schedule *schedule)
{
    struct trace *trace = heap_top(&schedule->traces);
    struct region *region = current_region(trace);

    if (region)
        walk_record(schedule, trace, region);
    else if (!(schedule->follow && trace->in_use && trace_is_open(trace)))
        add_end(schedule, trace);
    evlog_heap_delay(&schedule->traces, region ? horizon(trace) : NEVER);
}

void evlog_schedule_add(struct schedule *schedule, struct trace *trace)
{
    schedule->catalog->cache.size = 0;
    evlog_heap_push(schedule->catalog->context, &schedule->traces,
                    (struct heap_entry){horizon(trace), trace->process.index, 0, trace});
}

void evlog_schedule_skip(struct schedule *schedule)
{
    struct catalog *catalog = schedule->catalog;
    struct stream *stream;

    schedule->skipping = true;
    while (heap_time(&schedule->traces) < schedule->from_ns && !catalog->context->failure)
        walk(schedule);
    schedule->skipping = false;
    for (size_t i = 0; i < trace_count(catalog); i++) {
        struct trace *trace = trace_at(catalog, i);

        TAILQ_FOREACH(stream, &trace->streams, link)
        {
            const struct pending_block *first = stream->first;

            if (first && later(trace->process.offset_ns + first->place.info.last_ns,
                               first->turn.time_ns) < schedule->from_ns)
                evlog_heap_push(catalog->context, &schedule->found, first->turn);
        }
    }
}

static void walk_until_known(struct schedule *schedule)
{
    while (heap_count(&schedule->traces) && !schedule->catalog->context->failure &&
           heap_time(&schedule->traces) <= earlier(heap_time(&schedule->found), schedule->to_ns))
        walk(schedule);
}

void evlog_schedule_fill(struct schedule *schedule)
{
    struct decoders *decoders = &schedule->decoders;

    while (decoders->end - decoders->oldest < DECODER_JOBS &&
           schedule->queued_bytes < MAX_QUEUED_BYTES) {
        walk_until_known(schedule);
        if (heap_time(&schedule->found) > schedule->to_ns || schedule->catalog->context->failure)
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
    schedule->catalog->context->overview.bytes_read += taken->place.body_size;
    evlog_release(schedule->catalog->context, taken);
    evlog_schedule_fill(schedule);
    return result;
}

const struct pending_block *evlog_schedule_look_ahead(struct schedule *schedule,
                                                      struct stream *stream,
                                                      const struct pending_block *after)
{
    struct pending_block *const *next = after ? &after->next : &stream->first;

    while (!*next && !stream->ended && current_region(stream->trace) &&
           heap_count(&schedule->traces) && heap_count(&schedule->found) < MAX_LOOK_AHEAD &&
           !schedule->catalog->context->failure)
        walk(schedule);
    return *next;
}

void evlog_schedule_free(struct schedule *schedule)
{
    struct catalog *catalog = schedule->catalog;

    evlog_decoders_free(&schedule->decoders);
    for (size_t n = schedule->decoders.oldest; n < schedule->decoders.end; n++) {
        struct pending_block *pending = schedule->queue[n % DECODER_JOBS];

        evlog_decoded_retire(schedule->pool, pending->decoded);
        if (!pending->stream)
            evlog_release(catalog->context, pending);
    }
    for (size_t i = 0; i < heap_count(&schedule->found); i++) {
        struct pending_block *pending = heap_peek(&schedule->found, i)->item;

        if (!pending->stream)
            evlog_release(catalog->context, pending);
    }
    for (size_t i = 0; i < trace_count(catalog); i++)
        while (!TAILQ_EMPTY(&trace_at(catalog, i)->streams))
            evlog_schedule_drop_stream(schedule, TAILQ_FIRST(&trace_at(catalog, i)->streams));
    evlog_buffer_free(&schedule->traces.entries);
    evlog_buffer_free(&schedule->found.entries);
    evlog_map_free(&schedule->streams);
}
