#include "reader/ghc/eventlog.h"

#include "format/ghc.h"
#include "reader/ghc/profile.h"
#include "reader/ghc/scheduler.h"
#include "reader/ghc/stream.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/*
 * Limits on the events queued for one instant. No real log reaches them. One that does is given out
 * in several turns.
 */
#define MAX_QUEUED_EVENTS 4096
#define MAX_QUEUED_BYTES (1 << 20)

struct capability {
    struct ghc_stream stream;
    struct ghc_cap cap;
    bool named;
    bool ended;
    uint64_t allocated;
};

struct pending {
    int64_t time_ns; /* of the capability's next record */
    struct capability *capability;
};

struct eventlog {
    struct ghc_log log;
    struct capability *capabilities;
    size_t capability_count;
    struct pending heap[GHC_MAX_CAPS + 1]; /* those with records left, the earliest on top */
    size_t heap_size;

    struct ghc_queue queue;
    size_t taken; /* events of the queue that the reader has had */
    struct ghc_types types;
    struct ghc_scheduler scheduler;
    struct ghc_profile profile;
    const struct evlog_name *heap_allocated;
    uint64_t allocated;
};

static bool comes_first(struct pending a, struct pending b)
{
    return a.time_ns != b.time_ns ? a.time_ns < b.time_ns : a.capability < b.capability;
}

static inline void sift_down(struct eventlog *eventlog, size_t place, struct pending pending)
{
    struct pending *heap = eventlog->heap;

    for (size_t child; (child = 2 * place + 1) < eventlog->heap_size; place = child) {
        if (child + 1 < eventlog->heap_size && comes_first(heap[child + 1], heap[child]))
            child++;
        if (!comes_first(heap[child], pending))
            break;
        heap[place] = heap[child];
    }
    heap[place] = pending;
}

/* The runtime counts by capability. The counter is the sum, as in its own statistics. */
static void add_allocation(struct eventlog *eventlog, struct capability *capability,
                           const struct ghc_record *record)
{
    if (record->size < 12) {
        evlog_ghc_push_unknown(&eventlog->types, capability->cap.tid, record);
        return;
    }
    if (!eventlog->heap_allocated)
        eventlog->heap_allocated = ghc_name(&eventlog->queue, GHC_NAME_HEAP_ALLOCATED, "");
    eventlog->allocated -= capability->allocated;
    capability->allocated = load_big64(record->payload + 4);
    eventlog->allocated += capability->allocated;
    ghc_push_value(&eventlog->queue, capability->cap.tid, EVLOG_COUNTER, eventlog->heap_allocated,
                   (int64_t)eventlog->allocated);
}

/* Arguments and the environment often hold secrets, so only their number is passed on. */
static void withhold(struct ghc_queue *queue, uint32_t tid, const char *text,
                     const struct ghc_record *record)
{
    uint32_t count = 0;

    for (size_t i = 4; i < record->size; i++)
        count += record->payload[i] == 0 || i + 1 == record->size;
    ghc_push_named(queue, tid, EVLOG_MESSAGE, ghc_name(queue, text, "u32 withheld"),
                   (struct span){(const uint8_t *)&count, sizeof count});
}

static void name_capability(struct ghc_queue *queue, struct capability *capability)
{
    char name[16];

    snprintf(name, sizeof name, "cap %u", capability->cap.number);
    ghc_push_named(queue, capability->cap.tid, SOURCE_THREAD_NAME, NULL,
                   span_of(capability->cap.number == GHC_GLOBAL ? "runtime" : name));
    capability->named = true;
}

static void translate(struct eventlog *eventlog, struct capability *capability,
                      const struct ghc_record *record)
{
    struct ghc_cap *cap = &capability->cap;

    if (!capability->named)
        name_capability(&eventlog->queue, capability);
    if (cap->in_gap) {
        cap->in_gap = false;
        cap->gap_end_ns = eventlog->queue.time_ns;
    }
    switch (record->type) {
    case GHC_USER_MESSAGE:
    case GHC_USER_MARKER:
    case GHC_USER_BINARY:
        evlog_ghc_add_user_event(&eventlog->scheduler, cap, record);
        break;
    case GHC_RUN_THREAD:
    case GHC_STOP_THREAD:
    case GHC_MIGRATE_THREAD:
    case GHC_THREAD_LABEL:
    case GHC_GAP:
        evlog_ghc_schedule(&eventlog->scheduler, cap, record);
        break;
    case GHC_COST_CENTRE:
    case GHC_TIME_PROFILE:
    case GHC_TIME_SAMPLE:
    case GHC_HEAP_SAMPLE_STACK:
    case GHC_HEAP_SAMPLE_LABEL:
        evlog_ghc_profile_add(&eventlog->profile, cap->tid, record);
        break;
    case GHC_HEAP_ALLOCATED:
        add_allocation(eventlog, capability, record);
        break;
    case GHC_PROGRAM_INVOCATION:
    case GHC_PROGRAM_ARGUMENTS:
        withhold(&eventlog->queue, cap->tid, "program arguments", record);
        break;
    case GHC_PROGRAM_ENVIRONMENT:
        withhold(&eventlog->queue, cap->tid, "program environment", record);
        break;
    default:
        evlog_ghc_push_record(&eventlog->types, cap->tid, record);
    }
}

/* Translates the earliest record of all, and moves its capability on. */
static int step(struct eventlog *eventlog)
{
    struct capability *capability = eventlog->heap[0].capability;
    struct ghc_stream *stream = &capability->stream;
    const struct ghc_record *record = ghc_stream_peek(stream);

    translate(eventlog, capability, record);
    eventlog->queue.source->bytes_read += GHC_RECORD_HEAD + record->size;
    stream->next++;
    if (!(record = ghc_stream_peek(stream))) {
        int error = evlog_ghc_stream_refill(stream);

        if (error)
            return error;
        record = ghc_stream_peek(stream);
        /* With the rest of its records missing, a timeline that went on would look idle. */
        if ((capability->ended = !record && capability->cap.in_gap))
            ghc_push_value(&eventlog->queue, capability->cap.tid, EVLOG_THREAD_END, NULL, 0);
    }
    if (record)
        sift_down(eventlog, 0, (struct pending){record->time_ns, capability});
    else if (--eventlog->heap_size)
        sift_down(eventlog, 0, eventlog->heap[eventlog->heap_size]);
    return 0;
}

/* Keeps each thread's order. */
static void sort_by_tid(struct ghc_event *events, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (events[i - 1].tid <= events[i].tid)
            continue;

        struct ghc_event event = events[i];
        size_t place = i;

        for (; place > 0 && events[place - 1].tid > event.tid; place--)
            events[place] = events[place - 1];
        events[place] = event;
    }
}

static void note_disorder(struct source *source, int64_t time_ns)
{
    if (source->process.status != EVLOG_COMPLETE)
        return;
    source->process.status = EVLOG_DAMAGED;
    snprintf(source->message, sizeof source->message,
             "the eventlog is damaged: an event at %" PRId64 " ns is far out of order, "
             "and is shown late",
             time_ns);
}

/*
 * Ends the open timelines within the last instant, so that the events have the same order as in a
 * converted trace. Left to itself, the reader would end them after that instant.
 */
static void end_timelines(struct eventlog *eventlog)
{
    struct ghc_queue *queue = &eventlog->queue;
    size_t first = BUFFER_COUNT(&queue->events, struct ghc_event);

    evlog_ghc_scheduler_finish(&eventlog->scheduler);
    for (size_t i = 0; i < eventlog->capability_count; i++) {
        const struct ghc_cap *cap = &eventlog->capabilities[i].cap;

        if (!eventlog->capabilities[i].ended)
            ghc_push_value(queue, cap->tid, EVLOG_THREAD_END, NULL, 0);
        if (cap->user_named)
            ghc_push_value(queue, cap->user.tid, EVLOG_THREAD_END, NULL, 0);
    }
    if (queue->source->process.status != EVLOG_COMPLETE)
        for (size_t i = first; i < BUFFER_COUNT(&queue->events, struct ghc_event); i++)
            BUFFER_ITEMS(&queue->events, struct ghc_event)[i].flags = EVLOG_CUT_OFF;
}

/* Fills the queue with the events of the next instant. */
static int fill_queue(struct eventlog *eventlog)
{
    struct ghc_queue *queue = &eventlog->queue;
    int error;

    eventlog->taken = queue->events.size = queue->payloads.size = 0;
    if (eventlog->heap[0].time_ns < queue->time_ns)
        note_disorder(queue->source, eventlog->heap[0].time_ns);
    else
        queue->time_ns = eventlog->heap[0].time_ns;
    do {
        error = step(eventlog);
    } while (!error && eventlog->heap_size && eventlog->heap[0].time_ns == queue->time_ns &&
             BUFFER_COUNT(&queue->events, struct ghc_event) < MAX_QUEUED_EVENTS &&
             queue->payloads.size < MAX_QUEUED_BYTES);
    if (!eventlog->heap_size)
        end_timelines(eventlog);
    sort_by_tid(BUFFER_ITEMS(&queue->events, struct ghc_event),
                BUFFER_COUNT(&queue->events, struct ghc_event));
    return queue->failed || queue->events.failed || queue->payloads.failed ? -ENOMEM : error;
}

static int fail(struct source *source, int error)
{
    const struct eventlog *eventlog = source->state;

    if (eventlog->log.refusal)
        snprintf(source->message, sizeof source->message, "the GHC eventlog %s",
                 eventlog->log.refusal);
    else if (error != -ENOMEM)
        snprintf(source->message, sizeof source->message, "%s",
                 error == -ESTALE ? "the eventlog changed while it was being read"
                                  : strerror(-error));
    return error;
}

static int next_event(struct source *source, struct source_event *event)
{
    struct eventlog *eventlog = source->state;
    struct ghc_queue *queue = &eventlog->queue;

    while (eventlog->taken == BUFFER_COUNT(&queue->events, struct ghc_event)) {
        if (!eventlog->heap_size) {
            source->bytes_read = source->size;
            return 0;
        }

        int error = fill_queue(eventlog);

        if (error)
            return fail(source, error);
    }

    const struct ghc_event *next = BUFFER_ITEMS(&queue->events, struct ghc_event) + eventlog->taken;

    eventlog->taken++;
    *event = (struct source_event){
        .time_ns = queue->time_ns,
        .tid = next->tid,
        .kind = next->kind,
        .flags = next->flags,
        .name = next->name,
        .value = next->value,
        .payload = {(const uint8_t *)queue->payloads.data + next->offset, next->size},
    };
    return 1;
}

static int add_capability(struct eventlog *eventlog, const struct ghc_block *blocks, size_t count)
{
    struct capability *capability = &eventlog->capabilities[eventlog->capability_count++];
    uint16_t number = blocks->cap;

    capability->stream =
        (struct ghc_stream){.log = &eventlog->log, .block = blocks, .blocks_end = blocks + count};
    capability->cap.number = number;
    capability->cap.tid = number == GHC_GLOBAL ? GHC_RUNTIME_TID : GHC_FIRST_CAP_TID + number;
    if (number != GHC_GLOBAL)
        eventlog->scheduler.caps[number] = &capability->cap;

    int error = evlog_ghc_stream_refill(&capability->stream);

    if (!error)
        eventlog->heap[eventlog->heap_size++] =
            (struct pending){ghc_stream_peek(&capability->stream)->time_ns, capability};
    return error;
}

static int add_capabilities(struct eventlog *eventlog)
{
    const struct ghc_block *blocks = BUFFER_ITEMS(&eventlog->log.blocks, struct ghc_block);
    size_t count = BUFFER_COUNT(&eventlog->log.blocks, struct ghc_block);
    size_t capability_count = 1;
    int error = 0;

    for (size_t i = 1; i < count; i++)
        capability_count += blocks[i].cap != blocks[i - 1].cap;
    eventlog->capabilities = calloc(capability_count, sizeof *eventlog->capabilities);
    if (!eventlog->capabilities)
        return -ENOMEM;
    for (size_t first = 0, end = 0; first < count && !error; first = end) {
        while (end < count && blocks[end].cap == blocks[first].cap)
            end++;
        error = add_capability(eventlog, blocks + first, end - first);
    }
    for (size_t place = eventlog->heap_size; place > 0; place--)
        sift_down(eventlog, place - 1, eventlog->heap[place - 1]);
    return error;
}

static void describe_process(struct source *source, const struct ghc_log *log)
{
    source->process.pid = log->pid;
    source->process.program = *log->program ? log->program : "GHC program";
    source->process.clock = "ghc";
    source->process.clock_kind = TRACE_CLOCK_GHC;
    source->process.start_date_ns = log->start_date_ns;
    source->process.end_ns = log->end_ns;
    source->process.status = log->status;
    if (log->status == EVLOG_TRUNCATED)
        snprintf(source->message, sizeof source->message,
                 "the eventlog is cut off after byte %" PRIu64 ": its program is still running or "
                 "was killed, or the copy is incomplete",
                 log->fault_offset);
    else if (log->status == EVLOG_DAMAGED)
        snprintf(source->message, sizeof source->message,
                 "the eventlog is damaged at byte %" PRIu64 ", and events after it are missing",
                 log->fault_offset);
}

static int open_eventlog(struct source *source)
{
    struct eventlog *eventlog = calloc(1, sizeof *eventlog);

    if (!eventlog)
        return -ENOMEM;
    source->state = eventlog;
    eventlog->queue.source = source;
    eventlog->types.log = &eventlog->log;
    eventlog->types.queue = eventlog->scheduler.queue = &eventlog->queue;
    eventlog->scheduler.types = eventlog->profile.types = &eventlog->types;

    int error = evlog_ghc_log_open(&eventlog->log, source->fd, source->size);

    if (!error)
        error = add_capabilities(eventlog);
    if (error)
        return fail(source, error);
    describe_process(source, &eventlog->log);
    return 0;
}

static void close_eventlog(struct source *source)
{
    struct eventlog *eventlog = source->state;

    if (!eventlog)
        return;
    for (size_t i = 0; i < eventlog->capability_count; i++) {
        evlog_ghc_stream_free(&eventlog->capabilities[i].stream);
        evlog_buffer_free(&eventlog->capabilities[i].cap.user.phases);
    }
    free(eventlog->capabilities);
    evlog_ghc_profile_free(&eventlog->profile);
    evlog_ghc_scheduler_free(&eventlog->scheduler);
    evlog_map_free(&eventlog->types.names);
    evlog_buffer_free(&eventlog->queue.events);
    evlog_buffer_free(&eventlog->queue.payloads);
    evlog_ghc_log_close(&eventlog->log);
    free(eventlog);
    source->state = NULL;
}

static bool recognise(struct span head)
{
    return head.size >= strlen("hdrb") && memcmp(head.data, GHC_MAGIC, strlen("hdrb")) == 0;
}

const struct source_type evlog_ghc_source = {recognise, open_eventlog, next_event, close_eventlog};
