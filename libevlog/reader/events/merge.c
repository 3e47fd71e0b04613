#include "reader/events/merge.h"

#include "format/loss.h"

#include <errno.h>
#include <stdlib.h>

/* A batch also ends when it keeps this much from being freed. */
#define MAX_RETIRED_WEIGHT (1 << 20)
#define MAX_ENDED_THREADS 256

/* Sources have this in place of a serial number, which tells them from threads. */
#define SOURCE_SERIAL UINT64_MAX

struct source_turn {
    const struct input *input;
    struct source *source;
    struct source own; /* unless it reads the input's */
    struct evlog_process *process;
    struct source_event event; /* the next, with the reader's time */
    bool ended;
};

static size_t source_count(const struct merge *merge)
{
    return BUFFER_COUNT(&merge->sources, struct source_turn *);
}

static struct source_turn *source_at(const struct merge *merge, size_t index)
{
    return BUFFER_ITEMS(&merge->sources, struct source_turn *)[index];
}

bool evlog_merge_init(struct merge *merge, const struct catalog *catalog, struct names *names,
                      const struct filter *filter)
{
    struct batch *batch = &merge->batch;

    *batch = (struct batch){.context = names->context, .names = names, .filter = filter};
    batch->openers = (struct openers){.context = names->context, .first_free = NO_SLOT};
    TAILQ_INIT(&batch->alive);
    TAILQ_INIT(&batch->ended);
    merge->pool =
        (struct block_pool){.catalog = catalog, .context = names->context, .names = names};
    evlog_schedule_init(&merge->schedule, &merge->pool);
    batch->events = malloc(BATCH_CAPACITY * sizeof *batch->events);
    return batch->events != NULL;
}

void evlog_merge_free(struct merge *merge)
{
    struct traced_thread *thread;

    TAILQ_FOREACH(thread, &merge->batch.alive, link)
    if (thread->reader)
        evlog_decoded_retire(&merge->pool, thread->reader->decoded);
    evlog_schedule_free(&merge->schedule);
    evlog_batch_free(&merge->batch);
    evlog_block_pool_free(&merge->pool);
    for (size_t i = 0; i < source_count(merge); i++) {
        struct source_turn *turn = source_at(merge, i);

        if (turn->source == &turn->own)
            turn->input->type->close(turn->source);
        evlog_release(merge->batch.context, turn);
    }
    evlog_buffer_free(&merge->sources);
    evlog_buffer_free(&merge->turns.entries);
    evlog_buffer_free(&merge->payloads);
    evlog_map_free(&merge->source_threads);
    free(merge->batch.events);
}

static void add_traces(struct merge *merge)
{
    for (size_t i = 0; i < cursor_count(&merge->schedule); i++) {
        struct process_cursor *cursor = cursor_at(&merge->schedule, i);

        if (cursor->trace && !cursor->is_finished &&
            evlog_filter_wants_process(merge->batch.filter, cursor->process.pid))
            evlog_schedule_add(&merge->schedule, cursor);
    }
}

void evlog_merge_add_traces(struct merge *merge)
{
    add_traces(merge);
    evlog_schedule_fill(&merge->schedule);
}

void evlog_merge_start(struct merge *merge, int64_t from_ns, int64_t to_ns, unsigned flags)
{
    merge->schedule.from_ns = merge->batch.from_ns = from_ns;
    merge->schedule.to_ns = to_ns;
    merge->schedule.follow = flags & EVLOG_READ_FOLLOW;
    merge->batch.wants_cpu = flags & EVLOG_READ_CPU;
    merge->batch.wants_unfinished = flags & EVLOG_READ_UNFINISHED;
    evlog_text_search_init(&merge->pool.search, merge->batch.filter);
    merge->loose = flags & EVLOG_READ_LOOSE_ORDER;
    add_traces(merge);
    evlog_schedule_skip(&merge->schedule);
    evlog_schedule_fill(&merge->schedule);
}

static void fetch(struct context *context, struct source_turn *turn)
{
    struct source *source = turn->source;
    struct evlog_process *process = turn->process;
    int64_t floor_ns = turn->event.time_ns;
    uint64_t bytes_read = source->bytes_read;

    turn->event = (struct source_event){0};

    int result = turn->input->type->next(source, &turn->event);
    if (result < 0)
        evlog_fail(context, result, "%s: %s", turn->input->label,
                   *source->message ? source->message : strerror(-result));
    context->overview.bytes_read += source->bytes_read - bytes_read;
    worsen(&process->status, source->process.status);
    worsen(&context->overview.status, process->status);
    turn->ended = result <= 0;

    int64_t span_ns = process->end_ns - process->start_ns;
    int64_t time_ns = turn->ended ? span_ns : later(0, earlier(turn->event.time_ns, span_ns));
    turn->event.time_ns = later(process->start_ns + time_ns, floor_ns);
}

void evlog_merge_add_source(struct merge *merge, const struct input *input, struct source *source)
{
    struct context *context = merge->batch.context;
    struct source_turn *turn = evlog_allocate(context, sizeof *turn);
    struct source_turn **place =
        turn ? APPEND(context, &merge->sources, struct source_turn *) : NULL;

    if (!place) {
        evlog_release(context, turn);
        return;
    }
    *place = turn;
    turn->input = input;
    turn->source = source ? source : &turn->own;
    turn->process = &cursor_at(&merge->schedule, input->process.index)->process;
    if (!source && evlog_input_open_source(input, merge->batch.names, merge->pool.catalog->code,
                                           &turn->own) < 0)
        return;
    fetch(context, turn);
    evlog_heap_push(
        context, &merge->turns,
        (struct heap_entry){turn->event.time_ns, rank_of(turn->process, 0), SOURCE_SERIAL, turn});
    if (!buffer_reserve(&merge->payloads, 2 * (size_t)ROW_MAX_PAYLOAD))
        evlog_fail_memory(context);
}

void evlog_merge_remark(const struct merge *merge)
{
    struct context *context = merge->batch.context;

    for (size_t i = 0; i < cursor_count(&merge->schedule); i++) {
        const struct process_cursor *cursor = cursor_at(&merge->schedule, i);

        if (cursor->trace)
            evlog_trace_remark(context, cursor->trace, cursor->flaws);
    }
    for (size_t i = 0; i < source_count(merge); i++) {
        const struct source_turn *turn = source_at(merge, i);
        const char *message = turn->source->message;

        if (turn->process->status != EVLOG_COMPLETE)
            evlog_remark(context, "%s: %s", turn->input->label,
                         *message ? message : evlog_status_name(turn->process->status));
    }
    evlog_batch_remark(&merge->batch);
}

static struct traced_thread *source_thread(struct merge *merge, const struct evlog_process *process,
                                           uint32_t tid)
{
    struct map_entry *entry =
        evlog_put(merge->batch.context, &merge->source_threads, process->index, tid);

    if (entry && !entry->pointer)
        entry->pointer = evlog_traced_new(&merge->batch, process, tid);
    return entry ? entry->pointer : NULL;
}

static void end_source_thread(struct merge *merge, struct traced_thread *thread, int64_t time_ns,
                              unsigned flags)
{
    evlog_map_remove(
        &merge->source_threads,
        map_find(&merge->source_threads, thread->info.process->index, thread->info.tid));
    evlog_traced_end(&merge->batch, thread, time_ns, flags);
}

static struct span keep_payload(struct merge *merge, struct span payload)
{
    struct span kept = {(uint8_t *)merge->payloads.data + merge->payloads.size,
                        smaller(payload.size, ROW_MAX_PAYLOAD)};

    buffer_append(&merge->payloads, payload.data, kept.size);
    merge->batch.full |= merge->payloads.size >= ROW_MAX_PAYLOAD;
    return kept;
}

/* Returns false if the event has to wait for the next batch. */
static bool read_source_event(struct merge *merge, struct traced_thread *thread,
                              const struct source_event *event)
{
    struct batch *batch = &merge->batch;
    int64_t time_ns = event->time_ns;

    if (event->kind == SOURCE_THREAD_NAME && !evlog_traced_rename(batch, thread, event->payload))
        return false;
    if (event->kind == SOURCE_THREAD_NAME || !thread->announced)
        evlog_traced_review(batch, thread, time_ns);
    if (event->kind == EVLOG_THREAD_END) {
        end_source_thread(merge, thread, time_ns, event->flags & EVLOG_CUT_OFF);
    } else if (event->kind == EVLOG_CPU) {
        evlog_traced_cpu(batch, thread, time_ns, event->value, 0);
    } else if (event->kind == EVLOG_LOST) {
        evlog_traced_lose(batch, thread, time_ns,
                          event->name ? name_text(event->name) : span_of(""), event->value,
                          event->flags & EVLOG_MISSING);
        evlog_traced_unwind(batch, thread, time_ns, 0);
        evlog_traced_resume(batch, thread, time_ns, 0);
    } else if (event->kind == SOURCE_LATE_END) {
        const struct map_entry *origin = map_find(
            &merge->source_threads, thread->info.process->index, load32(event->payload.data));

        if (origin && origin->pointer && origin->pointer != thread)
            evlog_traced_set_aside(origin->pointer, event->name, time_ns, event->value);
        evlog_traced_late_end(
            batch, thread, &(struct raw_event){time_ns, EVLOG_END, event->name, event->value, {0}});
    } else if (kind_is_emitted(event->kind)) {
        thread->next_flags = event->kind == EVLOG_END ? event->flags : 0;
        evlog_traced_event(batch, thread,
                           &(struct raw_event){time_ns, event->kind, event->name, event->value,
                                               keep_payload(merge, event->payload)});
    }
    return true;
}

/* Ends one of the source's threads, or returns false if there is none. */
static bool finish_source(struct merge *merge, const struct evlog_process *process)
{
    struct traced_thread *thread;

    TAILQ_FOREACH(thread, &merge->batch.alive, link)
    {
        if (thread->info.process == process) {
            end_source_thread(merge, thread, process->end_ns,
                              process->status == EVLOG_COMPLETE ? 0 : EVLOG_CUT_OFF);
            return true;
        }
    }
    return false;
}

/* Takes one step, and returns the time of the next. */
static int64_t read_source(struct merge *merge, struct source_turn *turn)
{
    const struct evlog_process *process = turn->process;

    if (turn->ended)
        return finish_source(merge, process) ? turn->event.time_ns : NEVER;

    struct traced_thread *thread = source_thread(merge, process, turn->event.tid);
    if (thread && read_source_event(merge, thread, &turn->event))
        fetch(merge->batch.context, turn);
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
        evlog_heap_delay(&merge->turns, read_source(merge, turn->item));
        return;
    }

    int64_t shared_ns =
        earlier(earlier(last_time_before(heap_peek(&merge->turns, 1), turn->rank),
                        last_time_before(heap_peek(&merge->turns, 2), turn->rank)),
                earlier(last_time_before(schedule_peek(&merge->schedule), turn->rank), edge_ns));
    struct limits limits = {shared_ns, merge->loose ? edge_ns : shared_ns};

    evlog_heap_delay(&merge->turns,
                     evlog_stream_read(&merge->batch, &merge->schedule, turn->item, limits));
}

static void take_block(struct merge *merge)
{
    struct context *context = merge->batch.context;
    struct pending_block pending;
    int result = evlog_schedule_take(&merge->schedule, &pending);

    if (result == -ENOMEM)
        evlog_fail_memory(context);
    if (!pending.stream) {
        merge->finishing = pending.cursor;
        return;
    }

    /* Stream 0 belongs to no thread, and is shown only if it has something to report. */
    if (!pending.stream->id && !pending.stream->thread && result == 0 &&
        !(pending.place.info.flags & BLOCK_LOSS) && !pending.decoded->block.row_count) {
        evlog_decoded_retire(&merge->pool, pending.decoded);
        return;
    }
    pending.turn.item = evlog_stream_load(&merge->batch, &merge->schedule, &pending, result == 0);
    if (pending.turn.item)
        evlog_heap_push(context, &merge->turns, pending.turn);
}

static void finish_a_stream(struct merge *merge)
{
    struct stream *stream = TAILQ_FIRST(&merge->finishing->streams);

    if (stream)
        evlog_stream_finish(&merge->batch, &merge->schedule, stream);
    else
        merge->finishing = NULL;
}

static void show_a_thread(struct merge *merge)
{
    struct traced_thread *thread = merge->next_to_show;

    if (!thread) {
        merge->window = WINDOW_OPEN;
        return;
    }
    merge->next_to_show = TAILQ_NEXT(thread, link);
    if (evlog_filter_wants_thread(merge->batch.filter, thread->info.tid, thread->name))
        thread->edge_cpu_ns =
            evlog_stream_cpu_at(&merge->schedule, thread, merge->schedule.from_ns);
    evlog_traced_review(&merge->batch, thread, merge->schedule.from_ns);
}

static void close_a_thread(struct merge *merge)
{
    struct batch *batch = &merge->batch;
    struct traced_thread *thread = TAILQ_FIRST(&batch->alive);
    int64_t time_ns = merge->schedule.to_ns;

    if (!thread) {
        merge->window = WINDOW_CLOSED;
        return;
    }
    if (thread->visible && evlog_stream_is_in_gap(&merge->schedule, thread))
        evlog_traced_cut_off(batch, thread, time_ns, LOSS_NAME_GAP, 0);
    else if (thread->visible)
        evlog_traced_cpu(batch, thread, time_ns,
                         evlog_stream_cpu_at(&merge->schedule, thread, time_ns), 0);
    if (thread->reader)
        evlog_decoded_retire(&merge->pool, thread->reader->decoded);
    evlog_traced_end(batch, thread, time_ns, EVLOG_CLIPPED);
}

/* Headers that are still to be walked lie past the window, as the schedule stops at its end. */
static bool has_more(const struct merge *merge)
{
    return heap_count(&merge->turns) || schedule_peek(&merge->schedule)->time_ns != NEVER ||
           heap_count(&merge->schedule.traces);
}

static bool step(struct merge *merge)
{
    const struct heap_entry *turn = heap_peek(&merge->turns, 0);
    const struct heap_entry *pending = schedule_peek(&merge->schedule);
    int64_t edge_ns =
        merge->window == WINDOW_AHEAD ? merge->schedule.from_ns - 1 : merge->schedule.to_ns;

    if (merge->finishing) {
        finish_a_stream(merge);
    } else if (merge->window == WINDOW_OPENING) {
        show_a_thread(merge);
    } else if (merge->window == WINDOW_CLOSING) {
        close_a_thread(merge);
    } else if (merge->window == WINDOW_CLOSED || !has_more(merge)) {
        return false;
    } else if (earlier(turn->time_ns, pending->time_ns) > edge_ns) {
        merge->window++;
        merge->batch.window_open = true;
        merge->next_to_show = TAILQ_FIRST(&merge->batch.alive);
    } else if (turn->time_ns <= last_time_before(pending, turn->rank)) {
        take_turn(merge, edge_ns);
    } else {
        take_block(merge);
    }
    return true;
}

bool evlog_merge_fill(struct merge *merge)
{
    struct batch *batch = &merge->batch;

    evlog_batch_sweep(batch);
    evlog_block_pool_recycle(&merge->pool);
    batch->count = merge->payloads.size = 0;
    batch->full = false;
    while (batch->count < BATCH_SIZE && !batch->full && !batch->context->failure &&
           batch->ended_count < MAX_ENDED_THREADS &&
           merge->pool.retired_weight < MAX_RETIRED_WEIGHT)
        if (!step(merge))
            return batch->count != 0;
    return true;
}
