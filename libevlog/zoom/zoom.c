/* Follows what is open on each thread, and turns its events into spans of its lane. */
#include "zoom/zoom.h"

#include <errno.h>
#include <stdlib.h>

/* The CPU clock is read a moment apart from the event's time, which makes up less than this. */
#define LEAST_OFF_CPU_NS 2000

/* Calls nest through wrappers and signal handlers, and a longjmp leaves them open. */
#define MAX_CALL_DEPTH 8

/* A phase's begin. Its payload waits here, since few spans of a large trace get a note. */
struct open_phase {
    struct evlog_event begin; /* of kind 0 once it has ended */
    struct buffer payload;
};

struct walk {
    struct zoom *zoom;
    struct zoom_lane *lane; /* NULL for a thread that is not shown */
    int64_t start_ns;
    int64_t last_ns;      /* of the last event that the program made */
    struct buffer phases; /* struct open_phase, by depth */

    /* Each of these has kind 0 while there is none. Their payloads are not kept. */
    struct evlog_event cpu;
    struct evlog_event wait;
    struct evlog_event loss;

    struct evlog_event calls[MAX_CALL_DEPTH];
    size_t call_depth;
    bool call_is_innermost; /* no other has ended since it began */
};

static char *describe(const struct zoom *zoom, const struct evlog_event *event)
{
    return event ? zoom->options.describe(zoom->options.context, event) : NULL;
}

static void keep_name(struct zoom *zoom, const struct evlog_name *name)
{
    size_t size = ((size_t)name->index + 1) * sizeof(const char *);

    if (size > zoom->names.size && !evlog_buffer_extend(&zoom->names, size - zoom->names.size))
        zoom->failed = true;
    else
        BUFFER_ITEMS(&zoom->names, const char *)[name->index] = name->text;
}

static struct track_span make_span(struct walk *walk, const struct evlog_event *named,
                                   int64_t start_ns, int64_t end_ns)
{
    keep_name(walk->zoom, named->name);
    return (struct track_span){
        .start_ns = start_ns,
        .end_ns = end_ns,
        .busy_ns = end_ns - start_ns,
        .count = 1,
        .name = named->name->index,
    };
}

/* `source` is the event that the note describes, or NULL. */
static void add_span(struct walk *walk, size_t track, const struct track_span *span,
                     const struct evlog_event *source)
{
    struct zoom_lane *lane = walk->lane;
    struct zoom *zoom = walk->zoom;

    zoom->lanes.weight -= lane->detail.weight;
    struct track_span *alone = evlog_track_add(&lane->tracks[track], &lane->detail, span);
    if (alone)
        evlog_track_annotate(&lane->detail, alone, describe(zoom, source));
    zoom->lanes.weight += lane->detail.weight;
    zoom->failed |= lane->tracks[track].failed;
}

static void rank_span(struct walk *walk, enum slowest_kind kind, size_t track,
                      const struct track_span *span, const struct evlog_event *source)
{
    if (span->flags & (SPAN_OPEN_START | SPAN_OPEN_END) ||
        !slowest_admits(&walk->zoom->slowest, kind, span))
        return;

    struct instance instance = {*span, walk->lane->index, (uint32_t)track};
    instance.span.note = describe(walk->zoom, source);
    walk->zoom->failed |= evlog_slowest_add(&walk->zoom->slowest, kind, &instance) < 0;
}

static struct open_phase *phase_at(struct walk *walk, size_t depth)
{
    size_t size = (depth + 1) * sizeof(struct open_phase);

    if (size > walk->phases.size && !evlog_buffer_extend(&walk->phases, size - walk->phases.size)) {
        walk->zoom->failed = true;
        return NULL;
    }
    return &BUFFER_ITEMS(&walk->phases, struct open_phase)[depth];
}

static void begin_phase(struct walk *walk, const struct evlog_event *event)
{
    struct open_phase *phase = phase_at(walk, event->depth);

    if (!phase)
        return;
    phase->begin = *event;
    if (event->size) {
        phase->payload.size = 0;
        buffer_append(&phase->payload, event->payload, event->size);
        phase->begin.payload = (const uint8_t *)phase->payload.data;
        phase->begin.size = (uint32_t)phase->payload.size;
        walk->zoom->failed |= phase->payload.failed;
    }
}

static uint32_t edge_flags(unsigned event_flags)
{
    return (event_flags & EVLOG_RESUMED ? SPAN_OPEN_START : 0) |
           (event_flags & EVLOG_UNCLOSED ? SPAN_OPEN_END : 0) |
           (event_flags & EVLOG_CLIPPED ? SPAN_CLIPPED : 0);
}

static void end_phase(struct walk *walk, const struct evlog_event *event)
{
    struct open_phase *phase = event->flags & EVLOG_UNMATCHED ? NULL : phase_at(walk, event->depth);

    if (!phase)
        return;

    /* A filter by kind may leave ends without their begins. */
    const struct evlog_event *begin = phase->begin.kind ? &phase->begin : NULL;
    if (!begin && event->value == EVLOG_UNKNOWN)
        return;

    size_t track = TRACK_PHASES + (size_t)event->depth;
    int64_t start_ns = begin ? begin->time_ns : event->time_ns - event->value;
    struct track_span span = make_span(walk, event, start_ns, event->time_ns);

    span.flags = edge_flags(event->flags | (begin ? begin->flags : 0));
    if (begin && begin->size)
        span.flags |= SPAN_PAYLOAD;
    if ((event->flags & (EVLOG_IMPLIED | EVLOG_CLIPPED)) == EVLOG_IMPLIED)
        span.flags |= SPAN_OPEN_END;
    rank_span(walk, SLOWEST_PHASE, track, &span, begin);
    if (event->depth < MAX_LANE_DEPTH)
        add_span(walk, track, &span, begin);
    else
        walk->lane->hidden_spans++;
    phase->begin.kind = 0;
}

static void add_mark(struct walk *walk, const struct evlog_event *event, uint32_t flags)
{
    struct track_span span = make_span(walk, event, event->time_ns, event->time_ns);

    span.flags = flags | (event->size || flags & SPAN_TEXT ? SPAN_PAYLOAD : 0);
    add_span(walk, TRACK_MARKS, &span, event);
}

static void end_wait(struct walk *walk, int64_t time_ns, uint32_t flags)
{
    if (!walk->wait.kind)
        return;

    struct track_span span = make_span(walk, &walk->wait, walk->wait.time_ns, time_ns);
    span.flags = flags | edge_flags(walk->wait.flags);
    rank_span(walk, SLOWEST_LOCK, TRACK_LOCKS, &span, &walk->wait);
    add_span(walk, TRACK_LOCKS, &span, &walk->wait);
    walk->wait.kind = 0;
}

static void settle_wait(struct walk *walk, const struct evlog_event *event)
{
    uint32_t failed = event->kind == EVLOG_LOCK_FAILED ? SPAN_FAILED : 0;

    if (walk->wait.value == event->value)
        end_wait(walk, event->time_ns, failed | edge_flags(event->flags));
}

static void begin_call(struct walk *walk, const struct evlog_event *event)
{
    if (walk->call_depth == MAX_CALL_DEPTH)
        memmove(&walk->calls[1], &walk->calls[2], (--walk->call_depth - 1) * sizeof *event);
    walk->calls[walk->call_depth++] = *event;
    walk->call_is_innermost = true;
}

/* `end` is NULL for a call that is cut short. */
static void end_call(struct walk *walk, int64_t time_ns, const struct evlog_event *end)
{
    if (!walk->call_depth)
        return;

    const struct evlog_event *begin = &walk->calls[--walk->call_depth];
    size_t track = walk->call_depth ? TRACK_INNER_CALLS : TRACK_CALLS;
    struct track_span span = make_span(walk, begin, begin->time_ns, time_ns);

    span.flags = edge_flags(begin->flags | (end ? end->flags : EVLOG_UNCLOSED));
    if (end && end->value)
        span.flags |= SPAN_FAILED;
    rank_span(walk, SLOWEST_CALL, track, &span, end);
    if (!walk->call_depth || walk->call_is_innermost)
        add_span(walk, track, &span, end);
    walk->call_is_innermost = false;
}

/* A reading follows every long gap, so the time off the CPU lies just before it. */
static void read_cpu(struct walk *walk, const struct evlog_event *event)
{
    if (walk->cpu.kind && event->value >= walk->cpu.value) {
        uint64_t elapsed = (uint64_t)event->time_ns - (uint64_t)walk->cpu.time_ns;
        uint64_t used = (uint64_t)event->value - (uint64_t)walk->cpu.value;

        walk->lane->has_cpu = true;
        if (elapsed > used && elapsed - used >= LEAST_OFF_CPU_NS) {
            int64_t start_ns = walk->cpu.time_ns + (int64_t)used;
            struct track_span span = make_span(walk, event, start_ns, event->time_ns);

            add_span(walk, TRACK_OFF_CPU, &span, NULL);
        }
    }
    walk->cpu = *event;
}

static void cut_short(struct walk *walk, int64_t time_ns)
{
    end_wait(walk, time_ns, SPAN_OPEN_END);
    while (walk->call_depth)
        end_call(walk, time_ns, NULL);
    walk->cpu.kind = 0;
}

/* A gap reaches from the last event before a loss to the first one after it. */
static void end_gap(struct walk *walk, int64_t time_ns)
{
    struct track_span span = make_span(walk, &walk->loss, walk->last_ns, time_ns);

    add_span(walk, TRACK_GAPS, &span, &walk->loss);
    walk->last_ns = time_ns;
    walk->loss.kind = 0;
}

static void begin_gap(struct walk *walk, const struct evlog_event *event)
{
    cut_short(walk, walk->last_ns);
    if (walk->loss.kind)
        end_gap(walk, event->time_ns);
    walk->loss = *event;
}

static void end_thread(struct walk *walk, const struct evlog_event *event)
{
    struct track_span life = make_span(walk, event, walk->start_ns, event->time_ns);

    cut_short(walk, event->time_ns);
    life.flags = event->flags & EVLOG_CUT_OFF ? SPAN_OPEN_END : 0;
    add_span(walk, TRACK_THREADS, &life, event);
    walk->zoom->failed |= evlog_zoom_lane_leave(walk->lane, event->thread, event->time_ns) < 0;
}

static void add_to_lane(struct walk *walk, const struct evlog_event *event)
{
    bool is_own = event->kind < EVLOG_LOST && !(event->flags & EVLOG_IMPLIED);

    if (walk->loss.kind && (is_own || event->kind == EVLOG_THREAD_END))
        end_gap(walk, event->time_ns);
    if (is_own)
        walk->last_ns = event->time_ns;

    switch (event->kind) {
    case EVLOG_BEGIN:
        begin_phase(walk, event);
        break;
    case EVLOG_END:
        end_phase(walk, event);
        break;
    case EVLOG_MESSAGE:
        add_mark(walk, event, 0);
        break;
    case EVLOG_TEXT:
        add_mark(walk, event, SPAN_TEXT);
        break;
    case EVLOG_TASK_BEGIN:
    case EVLOG_TASK_STEP:
    case EVLOG_TASK_END:
        add_mark(walk, event, SPAN_TASK);
        break;
    case EVLOG_LOCK_WAIT:
        end_wait(walk, event->time_ns, SPAN_OPEN_END);
        walk->wait = *event;
        break;
    case EVLOG_LOCK_ACQUIRED:
    case EVLOG_LOCK_FAILED:
        settle_wait(walk, event);
        break;
    case EVLOG_CALL_BEGIN:
        begin_call(walk, event);
        break;
    case EVLOG_CALL_END:
        end_call(walk, event->time_ns, event);
        break;
    case EVLOG_CPU:
        read_cpu(walk, event);
        break;
    case EVLOG_LOST:
        begin_gap(walk, event);
        break;
    case EVLOG_THREAD_END:
        end_thread(walk, event);
        break;
    default:
        break;
    }
}

static void free_walk(struct walk *walk)
{
    for (size_t i = 0; i < BUFFER_COUNT(&walk->phases, struct open_phase); i++)
        evlog_buffer_free(&BUFFER_ITEMS(&walk->phases, struct open_phase)[i].payload);
    evlog_buffer_free(&walk->phases);
    free(walk);
}

/* Returns NULL if there is no memory. */
static struct walk *find_walk(struct zoom *zoom, const struct evlog_event *event)
{
    struct map_entry *entry = map_find(&zoom->threads, event->thread->index, 0);

    if (entry)
        return entry->pointer;

    struct walk *walk = calloc(1, sizeof *walk);
    if (!walk || evlog_zoom_lanes_take(&zoom->lanes, event->time_ns, &walk->lane) < 0 ||
        !(entry = evlog_map_put(&zoom->threads, event->thread->index, 0))) {
        free(walk);
        return NULL;
    }
    walk->zoom = zoom;
    walk->start_ns = walk->last_ns = event->time_ns;
    entry->pointer = walk;
    return walk;
}

static bool is_of_series(enum evlog_kind kind)
{
    return kind == EVLOG_COUNTER || kind == EVLOG_ALLOC || kind == EVLOG_FREE ||
           kind == EVLOG_MEMORY;
}

int evlog_zoom_add(struct zoom *zoom, const struct evlog_event *events, size_t count)
{
    struct walk *walk = NULL;

    for (size_t i = 0; i < count && !zoom->failed; i++) {
        const struct evlog_event *event = &events[i];

        if (!walk || event->thread != event[-1].thread)
            walk = find_walk(zoom, event);
        if (!walk)
            return -ENOMEM;
        if (walk->lane)
            add_to_lane(walk, event);
        if (is_of_series(event->kind))
            zoom->failed |= evlog_series_add(&zoom->series, event) < 0;
        if (event->kind == EVLOG_THREAD_END) {
            evlog_map_remove(&zoom->threads, map_find(&zoom->threads, event->thread->index, 0));
            free_walk(walk);
            walk = NULL;
        }
    }
    /* The slack keeps a full timeline from being folded again after every batch. */
    if (zoom_weight(zoom) > zoom->options.budget)
        evlog_zoom_shrink(zoom, zoom->options.budget / 8 * 7);
    return zoom->failed ? -ENOMEM : 0;
}

void evlog_zoom_free(struct zoom *zoom)
{
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&zoom->threads, entry));)
        free_walk(entry->pointer);
    evlog_map_free(&zoom->threads);
    evlog_zoom_lanes_free(&zoom->lanes);
    evlog_series_free(&zoom->series);
    evlog_slowest_free(&zoom->slowest);
    evlog_buffer_free(&zoom->names);
}
