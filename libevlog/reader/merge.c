#include "reader/merge.h"

#include "reader/loss.h"

#include <errno.h>
#include <stdlib.h>

/* A batch also ends when it keeps this much from being freed. */
#define MAX_RETIRED_WEIGHT (1 << 20)
#define MAX_ENDED_LANES 256

/* Sources have this in place of a serial number, which tells them from lanes. */
#define SOURCE_SERIAL UINT64_MAX

struct source_turn {
    struct input *input;
    struct source_event event; /* the next, with the reader's time */
    bool ended;
};

bool evlog_merge_init(struct merge *merge, struct catalog *catalog, const struct filter *filter)
{
    struct lanes *lanes = &merge->lanes;

    *lanes = (struct lanes){.context = catalog->context, .names = catalog->names, .filter = filter};
    lanes->openers = (struct openers){.context = catalog->context, .first_free = NO_SLOT};
    TAILQ_INIT(&lanes->alive);
    TAILQ_INIT(&lanes->ended);
    merge->runs.catalog = catalog;
    evlog_feed_init(&merge->feed, &merge->runs);
    lanes->events = malloc(BATCH_CAPACITY * sizeof *lanes->events);
    return lanes->events != NULL;
}

void evlog_merge_free(struct merge *merge)
{
    struct lane *lane;

    TAILQ_FOREACH(lane, &merge->lanes.alive, link)
    if (lane->player)
        evlog_run_retire(&merge->runs, lane->player->run);
    evlog_feed_free(&merge->feed);
    evlog_lanes_free(&merge->lanes);
    evlog_runs_free(&merge->runs);
    for (size_t i = 0; i < BUFFER_COUNT(&merge->sources, struct source_turn *); i++)
        evlog_release(merge->lanes.context, BUFFER_ITEMS(&merge->sources, struct source_turn *)[i]);
    evlog_buffer_free(&merge->sources);
    evlog_buffer_free(&merge->turns.entries);
    evlog_buffer_free(&merge->payloads);
    evlog_map_free(&merge->source_lanes);
    free(merge->lanes.events);
}

static void add_traces(struct merge *merge)
{
    const struct catalog *catalog = merge->feed.catalog;

    for (size_t i = 0; i < trace_count(catalog); i++) {
        struct trace *trace = trace_at(catalog, i);

        if (!trace->fed && evlog_filter_wants_process(merge->lanes.filter, trace->process.pid))
            evlog_feed_add(&merge->feed, trace);
    }
}

void evlog_merge_add_traces(struct merge *merge)
{
    add_traces(merge);
    evlog_feed_fill(&merge->feed);
}

void evlog_merge_start(struct merge *merge, int64_t from_ns, int64_t to_ns, unsigned flags)
{
    merge->feed.from_ns = from_ns;
    merge->feed.to_ns = to_ns;
    merge->feed.follow = flags & EVLOG_READ_FOLLOW;
    merge->lanes.wants_cpu = flags & EVLOG_READ_CPU;
    merge->lanes.wants_unfinished = flags & EVLOG_READ_UNFINISHED;
    merge->loose = flags & EVLOG_READ_LOOSE_ORDER;
    add_traces(merge);
    evlog_feed_skip(&merge->feed);
    evlog_feed_fill(&merge->feed);
}

static void fetch(struct context *context, struct source_turn *turn)
{
    struct source *source = &turn->input->source;
    const struct evlog_process *process = &source->process;
    int64_t floor_ns = turn->event.time_ns;
    uint64_t bytes_read = source->bytes_read;

    turn->event = (struct source_event){0};

    int result = turn->input->type->next(source, &turn->event);
    if (result < 0)
        evlog_fail(context, result, "%s: %s", turn->input->label,
                   *source->message ? source->message : strerror(-result));
    context->overview.bytes_read += source->bytes_read - bytes_read;
    worsen(&context->overview.status, process->status);
    turn->ended = result <= 0;

    int64_t span_ns = process->end_ns - process->start_ns;
    int64_t time_ns = turn->ended ? span_ns : later(0, earlier(turn->event.time_ns, span_ns));
    turn->event.time_ns = later(process->start_ns + time_ns, floor_ns);
}

void evlog_merge_add_source(struct merge *merge, struct input *input)
{
    struct context *context = merge->lanes.context;
    struct source_turn **place = APPEND(context, &merge->sources, struct source_turn *);
    struct source_turn *turn = place ? evlog_allocate(context, sizeof *turn) : NULL;

    if (!turn)
        return;
    *place = turn;
    turn->input = input;
    fetch(context, turn);
    evlog_heap_push(context, &merge->turns,
                    (struct heap_entry){turn->event.time_ns, rank_of(&input->source.process, 0),
                                        SOURCE_SERIAL, turn});
    if (!buffer_reserve(&merge->payloads, 2 * (size_t)ROW_MAX_PAYLOAD))
        evlog_fail_memory(context);
}

static struct lane *source_lane(struct merge *merge, const struct evlog_process *process,
                                uint32_t tid)
{
    struct map_entry *entry =
        evlog_put(merge->lanes.context, &merge->source_lanes, process->index, tid);

    if (entry && !entry->pointer)
        entry->pointer = evlog_lane_new(&merge->lanes, process, tid);
    return entry ? entry->pointer : NULL;
}

static void end_source_lane(struct merge *merge, struct lane *lane, int64_t time_ns, unsigned flags)
{
    evlog_map_remove(&merge->source_lanes,
                     map_find(&merge->source_lanes, lane->thread.process->index, lane->thread.tid));
    evlog_lane_end(&merge->lanes, lane, time_ns, flags);
}

static struct span keep_payload(struct merge *merge, struct span payload)
{
    struct span kept = {(uint8_t *)merge->payloads.data + merge->payloads.size,
                        smaller(payload.size, ROW_MAX_PAYLOAD)};

    buffer_append(&merge->payloads, payload.data, kept.size);
    merge->lanes.full |= merge->payloads.size >= ROW_MAX_PAYLOAD;
    return kept;
}

/* Returns false if the event has to wait for the next batch. */
static bool play_source_event(struct merge *merge, struct lane *lane,
                              const struct source_event *event)
{
    struct lanes *lanes = &merge->lanes;
    int64_t time_ns = event->time_ns;

    if (event->kind == SOURCE_THREAD_NAME && !evlog_lane_rename(lanes, lane, event->payload))
        return false;
    if (event->kind == SOURCE_THREAD_NAME || !lane->announced)
        evlog_lane_review(lanes, lane, time_ns);
    if (event->kind == EVLOG_THREAD_END) {
        end_source_lane(merge, lane, time_ns, event->flags & EVLOG_CUT_OFF);
    } else if (event->kind == EVLOG_CPU) {
        evlog_lane_cpu(lanes, lane, time_ns, event->value);
    } else if (event->kind == EVLOG_LOST) {
        evlog_lane_lose(lanes, lane, time_ns, event->name ? name_text(event->name) : span_of(""),
                        event->value, event->flags & EVLOG_MISSING);
        evlog_lane_unwind(lanes, lane, time_ns, 0);
        evlog_lane_resume(lanes, lane, time_ns, 0);
    } else if (kind_is_emitted(event->kind)) {
        evlog_lane_event(lanes, lane,
                         &(struct raw_event){time_ns, event->kind, event->name, event->value,
                                             keep_payload(merge, event->payload)});
    }
    return true;
}

/* Ends one of the source's threads, or returns false if there is none. */
static bool finish_source(struct merge *merge, const struct evlog_process *process)
{
    struct lane *lane;

    TAILQ_FOREACH(lane, &merge->lanes.alive, link)
    {
        if (lane->thread.process == process) {
            end_source_lane(merge, lane, process->end_ns,
                            process->status == EVLOG_COMPLETE ? 0 : EVLOG_CUT_OFF);
            return true;
        }
    }
    return false;
}

/* Takes one step, and returns the time of the next. */
static int64_t play_source(struct merge *merge, struct source_turn *turn)
{
    const struct evlog_process *process = &turn->input->source.process;

    if (turn->ended)
        return finish_source(merge, process) ? turn->event.time_ns : NEVER;

    struct lane *lane = source_lane(merge, process, turn->event.tid);
    if (lane && play_source_event(merge, lane, &turn->event))
        fetch(merge->lanes.context, turn);
    return turn->event.time_ns;
}

/* The latest time at which something of this rank still comes before `other`. */
static int64_t last_time_before(const struct heap_entry *other, uint64_t rank)
{
    return other->time_ns - (other->rank < rank);
}

static void take_turn(struct merge *merge, int64_t edge_ns)
{
    const struct heap_entry *turn = heap_peek(&merge->turns, 0);

    if (turn->serial == SOURCE_SERIAL) {
        evlog_heap_delay(&merge->turns, play_source(merge, turn->item));
        return;
    }

    int64_t shared_ns =
        earlier(earlier(last_time_before(heap_peek(&merge->turns, 1), turn->rank),
                        last_time_before(heap_peek(&merge->turns, 2), turn->rank)),
                earlier(last_time_before(feed_peek(&merge->feed), turn->rank), edge_ns));
    struct limits limits = {shared_ns, merge->loose ? edge_ns : shared_ns};

    evlog_heap_delay(&merge->turns,
                     evlog_player_play(&merge->lanes, &merge->feed, turn->item, limits));
}

static void take_arrival(struct merge *merge)
{
    struct context *context = merge->lanes.context;
    struct arrival arrival;
    int result = evlog_feed_take(&merge->feed, &arrival);

    if (result == -ENOMEM)
        evlog_fail_memory(context);
    if (!arrival.stream) {
        merge->finishing = arrival.trace;
        return;
    }

    /* The stream of no thread shows only if it has something to report. */
    if (!arrival.stream->id && !arrival.stream->lane && result == 0 &&
        !(arrival.place.info.flags & BLOCK_LOSS)) {
        evlog_run_retire(&merge->runs, arrival.run);
        return;
    }
    arrival.turn.item = evlog_player_load(&merge->lanes, &merge->feed, &arrival, result == 0);
    if (arrival.turn.item)
        evlog_heap_push(context, &merge->turns, arrival.turn);
}

static void finish_a_stream(struct merge *merge)
{
    struct stream *stream = TAILQ_FIRST(&merge->finishing->streams);

    if (stream)
        evlog_player_finish(&merge->lanes, &merge->feed, stream);
    else
        merge->finishing = NULL;
}

static void show_a_lane(struct merge *merge)
{
    struct lane *lane = merge->next_to_show;

    if (!lane) {
        merge->window = WINDOW_OPEN;
        return;
    }
    merge->next_to_show = TAILQ_NEXT(lane, link);
    if (evlog_filter_wants_thread(merge->lanes.filter, lane->thread.tid, lane->name))
        lane->edge_cpu_ns = evlog_player_cpu_at(&merge->feed, lane, merge->feed.from_ns);
    evlog_lane_review(&merge->lanes, lane, merge->feed.from_ns);
}

static void close_a_lane(struct merge *merge)
{
    struct lanes *lanes = &merge->lanes;
    struct lane *lane = TAILQ_FIRST(&lanes->alive);
    int64_t time_ns = merge->feed.to_ns;

    if (!lane) {
        merge->window = WINDOW_CLOSED;
        return;
    }
    if (lane->visible && evlog_player_is_in_gap(&merge->feed, lane))
        evlog_lane_cut_off(lanes, lane, time_ns, LOSS_NAME_GAP, 0);
    else if (lane->visible)
        evlog_lane_cpu(lanes, lane, time_ns, evlog_player_cpu_at(&merge->feed, lane, time_ns));
    if (lane->player)
        evlog_run_retire(&merge->runs, lane->player->run);
    evlog_lane_end(lanes, lane, time_ns, EVLOG_CLIPPED);
}

/* The feed looks no further than the window's end, so headers still to be walked lie past it. */
static bool has_more(const struct merge *merge)
{
    return heap_count(&merge->turns) || feed_peek(&merge->feed)->time_ns != NEVER ||
           heap_count(&merge->feed.traces);
}

static bool step(struct merge *merge)
{
    const struct heap_entry *turn = heap_peek(&merge->turns, 0);
    const struct heap_entry *arrival = feed_peek(&merge->feed);
    int64_t edge_ns = merge->window == WINDOW_AHEAD ? merge->feed.from_ns - 1 : merge->feed.to_ns;

    if (merge->finishing) {
        finish_a_stream(merge);
    } else if (merge->window == WINDOW_OPENING) {
        show_a_lane(merge);
    } else if (merge->window == WINDOW_CLOSING) {
        close_a_lane(merge);
    } else if (merge->window == WINDOW_CLOSED || !has_more(merge)) {
        return false;
    } else if (earlier(turn->time_ns, arrival->time_ns) > edge_ns) {
        merge->window++;
        merge->lanes.window_open = true;
        merge->next_to_show = TAILQ_FIRST(&merge->lanes.alive);
    } else if (turn->time_ns <= last_time_before(arrival, turn->rank)) {
        take_turn(merge, edge_ns);
    } else {
        take_arrival(merge);
    }
    return true;
}

bool evlog_merge_fill(struct merge *merge)
{
    struct lanes *lanes = &merge->lanes;

    evlog_lanes_sweep(lanes);
    evlog_runs_recycle(&merge->runs);
    lanes->count = merge->payloads.size = 0;
    lanes->full = false;
    while (lanes->count < BATCH_SIZE && !lanes->full && !lanes->context->failure &&
           lanes->ended_count < MAX_ENDED_LANES && merge->runs.retired_weight < MAX_RETIRED_WEIGHT)
        if (!step(merge))
            return lanes->count != 0;
    return true;
}
