#include "reader/feed.h"

#include <errno.h>

#define MAX_QUEUED_BYTES (4 << 20)

/* How many arrivals may pile up in a search for the next block of one stream. */
#define MAX_LOOK_AHEAD 65536

void evlog_feed_init(struct feed *feed, struct runs *runs)
{
    *feed = (struct feed){.catalog = runs->catalog, .runs = runs};
    evlog_ahead_init(&feed->ahead);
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

static struct stream *find_stream(struct feed *feed, struct trace *trace,
                                  const struct block_info *info)
{
    struct context *context = feed->catalog->context;
    struct map_entry *entry = map_find(&feed->streams, trace->id, info->stream);

    if (entry)
        return entry->pointer;

    struct stream *stream = evlog_allocate(context, sizeof *stream);
    entry = stream ? evlog_put(context, &feed->streams, trace->id, info->stream) : NULL;
    if (!entry) {
        evlog_release(context, stream);
        return NULL;
    }
    *stream = (struct stream){
        .trace = trace, .id = info->stream, .tid = info->tid, .floor_ns = trace->process.start_ns};
    TAILQ_INSERT_TAIL(&trace->streams, stream, link);
    return entry->pointer = stream;
}

static void end_stream(struct feed *feed, struct stream *stream)
{
    if (!stream->ended)
        evlog_map_remove(&feed->streams, map_find(&feed->streams, stream->trace->id, stream->id));
    stream->ended = true;
}

void evlog_feed_drop_stream(struct feed *feed, struct stream *stream)
{
    struct context *context = feed->catalog->context;

    end_stream(feed, stream);
    for (struct arrival *arrival; (arrival = stream->first);) {
        stream->first = arrival->next;
        evlog_release(context, arrival);
    }
    TAILQ_REMOVE(&stream->trace->streams, stream, link);
    evlog_release(context, stream);
}

static struct arrival *new_arrival(struct feed *feed, struct trace *trace, int64_t time_ns,
                                   uint32_t tid)
{
    struct arrival *arrival = evlog_allocate(feed->catalog->context, sizeof *arrival);

    if (arrival) {
        arrival->turn =
            (struct heap_entry){time_ns, rank_of(&trace->process, tid), feed->serial++, arrival};
        arrival->trace = trace;
    }
    return arrival;
}

static void pass_over(struct feed *feed, struct stream *stream)
{
    feed->catalog->context->overview.bytes_read += stream->first->place.body_size;
    evlog_release(feed->catalog->context, stream->first);
    stream->first = stream->last = NULL;
    stream->skipped = true;
}

static void add_block(struct feed *feed, struct trace *trace, const struct block_place *place)
{
    const struct block_info *info = &place->info;
    struct stream *stream = find_stream(feed, trace, info);

    if (!stream)
        return;

    int64_t time_ns = later(trace->process.offset_ns + block_time(info), stream->floor_ns);
    stream->floor_ns = later(trace->process.offset_ns + info->last_ns, time_ns);

    bool too_early = feed->skipping && stream->floor_ns < feed->from_ns;
    if (too_early && stream->first)
        pass_over(feed, stream);
    if (too_early && info->flags & BLOCK_LAST) {
        evlog_feed_drop_stream(feed, stream);
        return;
    }

    struct arrival *arrival = new_arrival(feed, trace, time_ns, stream->tid);
    if (!arrival)
        return;
    arrival->place = *place;
    arrival->stream = stream;
    *(stream->first ? &stream->last->next : &stream->first) = arrival;
    stream->last = arrival;
    if (info->flags & BLOCK_LAST)
        end_stream(feed, stream);
    if (!too_early)
        evlog_heap_push(feed->catalog->context, &feed->arrivals, arrival->turn);
}

static void add_end(struct feed *feed, struct trace *trace)
{
    struct arrival *arrival = new_arrival(feed, trace, trace->process.end_ns, UINT32_MAX);

    trace->fed = true;
    if (arrival && !evlog_heap_push(feed->catalog->context, &feed->arrivals, arrival->turn))
        evlog_release(feed->catalog->context, arrival);
}

static void walk_record(struct feed *feed, struct trace *trace, struct region *region)
{
    struct catalog *catalog = feed->catalog;
    struct record record;

    if (evlog_file_header(&catalog->cache, region->file, region->start, &record) < 0 ||
        record.trace_id != trace->id || record_size(&record) > region->end - region->start) {
        evlog_fail(catalog->context, -ESTALE, "%s: changed while it was being read",
                   region->file->label);
        return;
    }
    if (record.type == RECORD_BLOCK)
        add_block(feed, trace,
                  &(struct block_place){region->file, region->start + record.header_size, trace->id,
                                        record.body_size, record.body_checksum, record.block});
    catalog->context->overview.bytes_read += record.header_size;
    region->start += record_size(&record);
    trace->next_region += region->start == region->end;
}

/* Takes one step in the trace whose horizon is the earliest. */
static void walk(struct feed *feed)
{
    struct trace *trace = heap_top(&feed->traces);
    struct region *region = current_region(trace);

    if (region)
        walk_record(feed, trace, region);
    else if (!(feed->follow && trace->in_use && trace_is_open(trace)))
        add_end(feed, trace);
    evlog_heap_delay(&feed->traces, region ? horizon(trace) : NEVER);
}

void evlog_feed_add(struct feed *feed, struct trace *trace)
{
    feed->catalog->cache.size = 0;
    evlog_heap_push(feed->catalog->context, &feed->traces,
                    (struct heap_entry){horizon(trace), trace->process.index, 0, trace});
}

void evlog_feed_skip(struct feed *feed)
{
    struct catalog *catalog = feed->catalog;
    struct stream *stream;

    feed->skipping = true;
    while (heap_time(&feed->traces) < feed->from_ns && !catalog->context->failure)
        walk(feed);
    feed->skipping = false;
    for (size_t i = 0; i < trace_count(catalog); i++) {
        struct trace *trace = trace_at(catalog, i);

        TAILQ_FOREACH(stream, &trace->streams, link)
        {
            const struct arrival *first = stream->first;

            if (first && later(trace->process.offset_ns + first->place.info.last_ns,
                               first->turn.time_ns) < feed->from_ns)
                evlog_heap_push(catalog->context, &feed->arrivals, first->turn);
        }
    }
}

static void walk_until_known(struct feed *feed)
{
    while (heap_count(&feed->traces) && !feed->catalog->context->failure &&
           heap_time(&feed->traces) <= earlier(heap_time(&feed->arrivals), feed->to_ns))
        walk(feed);
}

void evlog_feed_fill(struct feed *feed)
{
    struct ahead *ahead = &feed->ahead;

    while (ahead->end - ahead->oldest < AHEAD_JOBS && feed->queued_bytes < MAX_QUEUED_BYTES) {
        walk_until_known(feed);
        if (heap_time(&feed->arrivals) > feed->to_ns || feed->catalog->context->failure)
            return;

        struct arrival *arrival = heap_top(&feed->arrivals);
        if (arrival->stream && !(arrival->run = evlog_run_new(feed->runs)))
            return;
        evlog_heap_delay(&feed->arrivals, NEVER);
        feed->queue[ahead->end % AHEAD_JOBS] = arrival;
        feed->queued_bytes += arrival->place.info.unpacked_size;
        evlog_ahead_add(ahead, &arrival->place, arrival->run ? &arrival->run->block : NULL);
    }
}

int evlog_feed_take(struct feed *feed, struct arrival *arrival)
{
    struct arrival *taken = feed->queue[feed->ahead.oldest % AHEAD_JOBS];
    int result = evlog_ahead_take(&feed->ahead);

    *arrival = *taken;
    if (taken->stream)
        taken->stream->first = taken->next;
    feed->queued_bytes -= taken->place.info.unpacked_size;
    feed->catalog->context->overview.bytes_read += taken->place.body_size;
    evlog_release(feed->catalog->context, taken);
    evlog_feed_fill(feed);
    return result;
}

const struct arrival *evlog_feed_look_ahead(struct feed *feed, struct stream *stream,
                                            const struct arrival *after)
{
    struct arrival *const *next = after ? &after->next : &stream->first;

    while (!*next && !stream->ended && current_region(stream->trace) && heap_count(&feed->traces) &&
           heap_count(&feed->arrivals) < MAX_LOOK_AHEAD && !feed->catalog->context->failure)
        walk(feed);
    return *next;
}

void evlog_feed_free(struct feed *feed)
{
    struct catalog *catalog = feed->catalog;

    evlog_ahead_free(&feed->ahead);
    for (size_t n = feed->ahead.oldest; n < feed->ahead.end; n++) {
        struct arrival *arrival = feed->queue[n % AHEAD_JOBS];

        evlog_run_retire(feed->runs, arrival->run);
        if (!arrival->stream)
            evlog_release(catalog->context, arrival);
    }
    for (size_t i = 0; i < heap_count(&feed->arrivals); i++) {
        struct arrival *arrival = heap_peek(&feed->arrivals, i)->item;

        if (!arrival->stream)
            evlog_release(catalog->context, arrival);
    }
    for (size_t i = 0; i < trace_count(catalog); i++)
        while (!TAILQ_EMPTY(&trace_at(catalog, i)->streams))
            evlog_feed_drop_stream(feed, TAILQ_FIRST(&trace_at(catalog, i)->streams));
    evlog_buffer_free(&feed->traces.entries);
    evlog_buffer_free(&feed->arrivals.entries);
    evlog_map_free(&feed->streams);
}
