#include "reader/ghc/timeline.h"

#include "format/row.h"
#include "reader/ghc/spans.h"

#include <stdlib.h>

#define READING_INTERVAL_NS 100000

/* Past these, START and STOP with a new name stay messages, so the log still converts. */
#define MAX_PHASE_NAMES 100000
#define MAX_PHASE_NAME_BYTES (4 << 20)

/* Past these, a span's begin or its tag stays a message. */
#define MAX_OPEN_SPANS (1 << 20)
#define MAX_KEY_SIZE 64
#define MAX_VALUE_SIZE 4096

struct open_phase {
    const struct evlog_name *name;
    bool is_span;
    uint64_t serial;
};

/* A span need not nest, and may end on any thread. */
struct open_span {
    const struct evlog_name *name;
    int64_t begin_ns;
    uint32_t tid;
};

void evlog_ghc_timeline_read_clock(struct ghc_timeline *timeline, struct ghc_queue *queue)
{
    int64_t since_ns = timeline->running ? queue->time_ns - timeline->changed_ns : 0;

    if (!timeline->clocked)
        return;
    ghc_push_value(queue, timeline->tid, EVLOG_CPU, NULL, timeline->clock_ns + since_ns);
    timeline->read_ns = queue->time_ns;
    timeline->waited = timeline->passed_phase = false;
}

void evlog_ghc_timeline_run(struct ghc_timeline *timeline, struct ghc_queue *queue)
{
    bool first = !timeline->clocked;

    timeline->clocked = timeline->running = timeline->waited = true;
    timeline->changed_ns = queue->time_ns;
    if (first || queue->time_ns - timeline->read_ns >= READING_INTERVAL_NS)
        evlog_ghc_timeline_read_clock(timeline, queue);
}

void evlog_ghc_timeline_stop(struct ghc_timeline *timeline, struct ghc_queue *queue)
{
    if (!timeline->running)
        return;
    timeline->clock_ns += queue->time_ns - timeline->changed_ns;
    timeline->changed_ns = queue->time_ns;
    timeline->running = false;
    if (timeline->passed_phase || queue->time_ns - timeline->read_ns >= READING_INTERVAL_NS)
        evlog_ghc_timeline_read_clock(timeline, queue);
}

void evlog_ghc_timeline_lose(struct ghc_timeline *timeline, struct ghc_queue *queue,
                             const struct evlog_name *reason)
{
    ghc_push_value(queue, timeline->tid, EVLOG_LOST, reason, EVLOG_UNKNOWN);
    timeline->phases.size = 0;
}

/* Returns NULL if `text` cannot name a phase. */
static const struct evlog_name *phase_name(struct ghc_user_names *names, struct ghc_queue *queue,
                                           struct span text)
{
    uint64_t hash = hash_bytes(text.data, text.size);
    uint64_t rank = 0;
    struct map_entry *entry;
    const struct evlog_name *name;

    for (; (entry = map_find(&names->phases, hash, rank)); rank++) {
        name = entry->pointer;
        if (name->length == text.size && memcmp(name->text, text.data, text.size) == 0)
            return name;
    }
    if (!text.size || text.size > MAX_NAME_SIZE || memchr(text.data, 0, text.size) ||
        names->phases.count == MAX_PHASE_NAMES ||
        names->phase_bytes + text.size > MAX_PHASE_NAME_BYTES)
        return NULL;
    name = evlog_source_name(queue->source, text, span_of(""));
    if (!name || !(entry = evlog_map_put(&names->phases, hash, rank))) {
        queue->failed = true;
        return NULL;
    }
    entry->pointer = (void *)name;
    names->phase_bytes += text.size;
    return name;
}

static size_t depth_of(const struct ghc_timeline *timeline)
{
    return BUFFER_COUNT(&timeline->phases, struct open_phase);
}

/* The outermost has the depth 1. */
static const struct open_phase *phase_at(const struct ghc_timeline *timeline, size_t depth)
{
    return &BUFFER_ITEMS(&timeline->phases, struct open_phase)[depth - 1];
}

static void pass_edge(struct ghc_timeline *timeline, struct ghc_queue *queue)
{
    if (timeline->waited)
        evlog_ghc_timeline_read_clock(timeline, queue);
    timeline->passed_phase = true;
}

/* Takes the innermost phase off. A span is set aside, since its end can still be matched. */
static void drop_phase(struct ghc_timeline *timeline, struct ghc_queue *queue)
{
    const struct open_phase *phase = phase_at(timeline, depth_of(timeline));

    ghc_push_implied_end(queue, timeline->tid, phase->name,
                         phase->is_span ? EVLOG_CROSSED : EVLOG_UNCLOSED);
    timeline->phases.size -= sizeof *phase;
}

/*
 * Returns false if the timeline is full. It first drops the spans that have ended on other
 * threads, and if it needs the room, those that still may.
 */
static bool begin_phase(struct ghc_timeline *timeline, struct ghc_queue *queue,
                        const struct ghc_user_names *names, struct open_phase phase)
{
    bool is_full = depth_of(timeline) == MAX_DEPTH;

    pass_edge(timeline, queue);
    for (size_t depth = depth_of(timeline); depth && phase_at(timeline, depth)->is_span; depth--) {
        if (!is_full && map_find(&names->spans, phase_at(timeline, depth)->serial, 0))
            break;
        drop_phase(timeline, queue);
    }
    if (depth_of(timeline) == MAX_DEPTH)
        return false;
    buffer_append(&timeline->phases, &phase, sizeof phase);
    queue->failed |= timeline->phases.failed;
    ghc_push_value(queue, timeline->tid, EVLOG_BEGIN, phase.name, 0);
    return true;
}

/* Ends the innermost phase like this one, and drops all inside it. Returns false if none is open.
 */
static bool end_phase(struct ghc_timeline *timeline, struct ghc_queue *queue,
                      struct open_phase like)
{
    size_t depth = depth_of(timeline);

    pass_edge(timeline, queue);
    while (depth && (phase_at(timeline, depth)->name != like.name ||
                     (like.is_span && (!phase_at(timeline, depth)->is_span ||
                                       phase_at(timeline, depth)->serial != like.serial))))
        depth--;
    if (!depth)
        return false;
    while (depth_of(timeline) > depth)
        drop_phase(timeline, queue);
    timeline->phases.size -= sizeof like;
    ghc_push_value(queue, timeline->tid, EVLOG_END, like.name, 0);
    return true;
}

static bool add_phase_edge(struct ghc_timeline *timeline, struct ghc_queue *queue,
                           struct ghc_user_names *names, struct span text)
{
    bool begins = take_prefix(&text, "START ");
    struct open_phase phase = {0};

    if ((!begins && !take_prefix(&text, "STOP ")) || !(phase.name = phase_name(names, queue, text)))
        return false;
    if (begins)
        return begin_phase(timeline, queue, names, phase);
    if (!end_phase(timeline, queue, phase))
        ghc_push_value(queue, timeline->tid, EVLOG_END, phase.name, 0); /* an unmatched end */
    return true;
}

static bool begin_span(struct ghc_timeline *timeline, struct ghc_queue *queue,
                       struct ghc_user_names *names, const struct ghc_span_message *message)
{
    const struct open_phase phase = {phase_name(names, queue, message->name), true,
                                     message->serial};

    if (!phase.name || names->spans.count == MAX_OPEN_SPANS ||
        map_find(&names->spans, phase.serial, 0) || !begin_phase(timeline, queue, names, phase))
        return false;

    struct open_span *span = malloc(sizeof *span);
    struct map_entry *entry = span ? evlog_map_put(&names->spans, phase.serial, 0) : NULL;

    if (entry) {
        *span = (struct open_span){phase.name, queue->time_ns, timeline->tid};
        entry->pointer = span;
    } else {
        free(span);
        queue->failed = true;
    }
    return true;
}

static bool end_span(struct ghc_timeline *timeline, struct ghc_queue *queue,
                     struct ghc_user_names *names, uint64_t serial)
{
    struct map_entry *entry = map_find(&names->spans, serial, 0);
    struct open_span *span = entry ? entry->pointer : NULL;

    if (!span)
        return false;
    if (!end_phase(timeline, queue, (struct open_phase){span->name, true, serial}))
        ghc_push(queue, timeline->tid, SOURCE_LATE_END, span->name, queue->time_ns - span->begin_ns,
                 (struct span){(const uint8_t *)&span->tid, sizeof span->tid});
    evlog_map_remove(&names->spans, entry);
    free(span);
    return true;
}

static bool add_span_message(struct ghc_timeline *timeline, struct ghc_queue *queue,
                             struct ghc_user_names *names, const struct ghc_span_message *message)
{
    if (message->action == GHC_SPAN_BEGIN)
        return begin_span(timeline, queue, names, message);
    if (message->action == GHC_SPAN_END)
        return end_span(timeline, queue, names, message->serial);
    if (message->name.size > MAX_KEY_SIZE || message->value.size > MAX_VALUE_SIZE)
        return false;

    const struct evlog_name **name = &names->span_notes[message->action - GHC_SPAN_TAG];
    uint8_t payload[8 + MAX_KEY_SIZE + MAX_VALUE_SIZE];

    if (!*name)
        *name = ghc_name(queue, message->action == GHC_SPAN_TAG ? "span tag" : "span event",
                         "packed u64 span, char key[64], char value[]");
    store64(payload, message->serial);
    memset(payload + 8, 0, MAX_KEY_SIZE);
    put_bytes(payload + 8, message->name.data, message->name.size);
    put_bytes(payload + 8 + MAX_KEY_SIZE, message->value.data, message->value.size);
    ghc_push_named(queue, timeline->tid, EVLOG_MESSAGE, *name,
                   (struct span){payload, 8 + MAX_KEY_SIZE + message->value.size});
    return true;
}

void evlog_ghc_user_names_free(struct ghc_user_names *names)
{
    for (struct map_entry *at = NULL; (at = evlog_map_next(&names->spans, at));)
        free(at->pointer);
    evlog_map_free(&names->spans);
    evlog_map_free(&names->phases);
}

void evlog_ghc_timeline_add(struct ghc_timeline *timeline, struct ghc_queue *queue,
                            struct ghc_user_names *names, const struct ghc_record *record)
{
    struct span payload = {record->payload, record->size};
    struct ghc_span_message span;

    if (!names->message) {
        names->message = ghc_name(queue, "user message", "char text[]");
        names->marker = ghc_name(queue, "user marker", "char text[]");
        names->binary = ghc_name(queue, "user binary message", "");
    }
    if (evlog_ghc_span_parse(record, &span) && add_span_message(timeline, queue, names, &span))
        return;
    if (record->type == GHC_USER_BINARY)
        ghc_push_named(queue, timeline->tid, EVLOG_MESSAGE, names->binary, payload);
    else if (record->type == GHC_USER_MARKER)
        ghc_push_named(queue, timeline->tid, EVLOG_MESSAGE, names->marker, payload);
    else if (!add_phase_edge(timeline, queue, names, payload))
        ghc_push_named(queue, timeline->tid, EVLOG_MESSAGE, names->message, payload);
}
