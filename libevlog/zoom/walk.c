/* Turns each thread's events into the spans of its lane. The reader has paired them. */
#include "format/kinds.h"
#include "zoom/parts.h"

#include <errno.h>
#include <stdlib.h>

/* The CPU clock is read a moment apart from the event's time, which makes up less than this. */
#define LEAST_OFF_CPU_NS 2000

struct walk {
    struct band *lane; /* NULL for a thread that is not shown */
    int64_t start_ns;
    int64_t last_ns; /* of the last event that the program made */

    /* Each has kind 0 while there is none. Their payloads are not kept. */
    struct evlog_event cpu;
    struct evlog_event loss;

    uint32_t call_depth;
    bool call_is_innermost; /* no other has ended since the latest began */
    struct buffer phases;   /* with `follows_open`: a struct track_span for each open one */
};

/* A lock wait, a hold, a call or a task that has not ended. */
struct open_item {
    struct evlog_event opener; /* of kind 0 once it has; without its payload and thread */
    struct band *lane;
    uint32_t name;
    uint32_t track;
};

/* A lock for which some thread waits, or has waited in vain. */
struct awaited_lock {
    uint32_t waiters;
    int64_t given_up_ns; /* when the last such wait ended */
    uint32_t holder;     /* the name of the last thread to release it meanwhile */
    uint32_t holder_tid;
};

static struct track_span make_span(struct zoom *zoom, const struct evlog_event *named,
                                   int64_t start_ns, int64_t end_ns, uint32_t flags)
{
    return (struct track_span){
        .start_ns = start_ns,
        .end_ns = end_ns,
        .busy_ns = end_ns - start_ns,
        .count = 1,
        .name = evlog_zoom_name(zoom, named->name),
        .flags = flags,
    };
}

static char *describe(const struct zoom *zoom, const struct span_source *source)
{
    return zoom->options.describe ? zoom->options.describe(zoom->options.context, source) : NULL;
}

static uint32_t place_of(struct zoom *zoom, const struct span_source *source)
{
    return source->opener ? evlog_zoom_place(zoom, source->opener->name) : 0;
}

/* Few spans of a large trace stand alone, so only those are described. */
static void add_span(struct zoom *zoom, struct band *lane, size_t track, struct track_span *span,
                     const struct span_source *source)
{
    if (zoom->options.take_span) {
        span->place = place_of(zoom, source);
        zoom->options.take_span(zoom->options.context, lane, track, span, source);
        return;
    }
    if (track >= TRACK_COUNT) {
        lane->label.hidden_spans++;
        return;
    }
    zoom->weight -= lane->weight;

    struct track_span *alone = evlog_band_add_span(lane, track, span);

    if (alone)
        evlog_band_annotate(lane, alone, describe(zoom, source), place_of(zoom, source));
    zoom->weight += lane->weight;
    zoom->failed |= lane->tracks[track].failed;
}

static void rank(struct zoom *zoom, enum slowest_kind kind, struct instance instance,
                 const struct span_source *source)
{
    if (instance.span.flags & SPAN_OPEN_END)
        kind = SLOWEST_UNFINISHED;
    else if (instance.span.flags & SPAN_OPEN_START)
        return;
    if (!zoom->options.keeps_slowest ||
        instance.length_ns <
            slowest_threshold(slowest_find(&zoom->slowest, kind, instance.span.name)))
        return;
    instance.span.note = describe(zoom, source);
    instance.span.place = place_of(zoom, source);
    zoom->failed |= !evlog_slowest_add(&zoom->slowest, kind, &instance);
}

static struct instance instance_of(const struct band *lane, size_t track,
                                   const struct track_span *span)
{
    return (struct instance){*span, span->busy_ns, lane->index, (uint32_t)track};
}

/* The span from an event's opener to the event. */
static struct track_span closed_span(struct zoom *zoom, const struct walk *walk,
                                     const struct evlog_event *event)
{
    const struct evlog_event *opener = event->opener;
    int64_t duration_ns = evlog_event_duration(event);
    unsigned flags = opener->flags | event->flags;
    bool is_unfinished = event->kind == EVLOG_UNFINISHED;
    bool is_implied = (event->flags & (EVLOG_IMPLIED | EVLOG_CLIPPED)) == EVLOG_IMPLIED;
    struct track_span span = make_span(
        zoom, opener, opener->time_ns,
        !is_unfinished                 ? event->time_ns
        : duration_ns == EVLOG_UNKNOWN ? larger(walk->last_ns, opener->time_ns)
                                       : opener->time_ns + duration_ns,
        (flags & EVLOG_RESUMED ? SPAN_OPEN_START : 0) | (flags & EVLOG_CLIPPED ? SPAN_CLIPPED : 0));

    if (flags & EVLOG_UNCLOSED || is_implied || (is_unfinished && !(event->flags & EVLOG_CLIPPED)))
        span.flags |= SPAN_OPEN_END;
    if (event->kind == EVLOG_LOCK_FAILED || (event->kind == EVLOG_CALL_END && event->value))
        span.flags |= SPAN_FAILED;
    return span;
}

static void end_phase(struct zoom *zoom, struct walk *walk, const struct evlog_event *event)
{
    const struct span_source source = {event->opener, .closer = event};
    size_t track = TRACK_PHASES + (size_t)event->depth;
    struct track_span span;

    if (event->flags & EVLOG_CROSSED && !(event->flags & EVLOG_IMPLIED)) {
        if (event->value == EVLOG_UNKNOWN)
            return;
        track = TRACK_CROSSED;
        span = make_span(zoom, event, event->time_ns - event->value, event->time_ns, 0);
    } else if (event->opener) {
        span = closed_span(zoom, walk, event);
    } else {
        return;
    }
    if (event->size || (event->opener && event->opener->size))
        span.flags |= SPAN_PAYLOAD;
    if (!(event->flags & EVLOG_CROSSED) || track == TRACK_CROSSED)
        rank(zoom, SLOWEST_PHASE, instance_of(walk->lane, track, &span), &source);
    if (zoom->options.keeps_slowest && !zoom->failed)
        BUFFER_ITEMS(&zoom->names, struct zoom_name)
    [event->name->index].slow_ns =
        slowest_threshold(slowest_find(&zoom->slowest, SLOWEST_PHASE, span.name));
    add_span(zoom, walk->lane, track, &span, &source);
}

/* Adds a phase if it only joins a group that there is, as nearly all of a large trace do. */
static inline bool join_phase(struct zoom *zoom, struct band *lane, const struct evlog_event *event)
{
    int64_t duration_ns = event->value, start_ns = event->time_ns - duration_ns;

    if (event->depth >= MAX_LANE_DEPTH || (uint64_t)duration_ns >> lane->grain.shift ||
        event->name->index >= BUFFER_COUNT(&zoom->names, struct zoom_name))
        return false;

    const struct zoom_name *name =
        &BUFFER_ITEMS(&zoom->names, struct zoom_name)[event->name->index];
    struct track_span *group = track_find_group(&lane->tracks[TRACK_PHASES + event->depth],
                                                lane->grain, start_ns, name->number);

    if (!group || group->count == 1 || duration_ns >= name->slow_ns)
        return false;
    group->end_ns = event->time_ns;
    group->busy_ns += duration_ns;
    group->count++;
    return true;
}

static void add_mark(struct zoom *zoom, struct walk *walk, const struct evlog_event *event,
                     uint32_t flags)
{
    struct track_span span =
        make_span(zoom, event, event->time_ns, event->time_ns,
                  flags | (event->size || flags & SPAN_TEXT ? SPAN_PAYLOAD : 0));

    add_span(zoom, walk->lane, TRACK_MARKS, &span, &(struct span_source){.opener = event});
}

static void open_item(struct zoom *zoom, struct walk *walk, const struct evlog_event *event,
                      uint32_t track)
{
    struct open_item *item = evlog_zoom_item(zoom, &zoom->open, event->slot, sizeof *item);

    if (!item)
        return;
    *item = (struct open_item){*event, walk->lane, evlog_zoom_name(zoom, event->name), track};
    item->opener.size = 0;
    item->opener.thread = NULL;
}

static struct awaited_lock *find_lock(const struct zoom *zoom, uint32_t process, int64_t address)
{
    struct map_entry *entry = map_find(&zoom->locks, process, (uint64_t)address);

    return entry ? entry->pointer : NULL;
}

static void begin_wait(struct zoom *zoom, const struct evlog_event *event)
{
    struct map_entry *entry =
        evlog_map_put(&zoom->locks, event->thread->process->index, (uint64_t)event->value);

    if (entry && (entry->pointer || (entry->pointer = calloc(1, sizeof(struct awaited_lock)))))
        ((struct awaited_lock *)entry->pointer)->waiters++;
    else
        zoom->failed = true;
}

static void end_wait(struct zoom *zoom, struct walk *walk, const struct evlog_event *event)
{
    uint32_t process = event->thread->process->index;
    struct awaited_lock *lock = find_lock(zoom, process, event->opener->value);
    struct span_source source = {event->opener, .closer = event};
    struct track_span span = closed_span(zoom, walk, event);

    if (lock && lock->holder_tid && event->kind == EVLOG_LOCK_ACQUIRED) {
        source.holder = zoom_string(zoom, lock->holder);
        source.holder_tid = lock->holder_tid;
    }
    if (walk->lane) {
        rank(zoom, SLOWEST_LOCK, instance_of(walk->lane, TRACK_LOCKS, &span), &source);
        add_span(zoom, walk->lane, TRACK_LOCKS, &span, &source);
    }
    if (!lock)
        return;
    lock->waiters -= lock->waiters > 0;
    if (event->kind != EVLOG_LOCK_ACQUIRED) {
        lock->given_up_ns = event->time_ns;
    } else if (!lock->waiters) {
        free(lock);
        evlog_map_remove(&zoom->locks,
                         map_find(&zoom->locks, process, (uint64_t)event->opener->value));
    }
}

static bool makes_others_wait(const struct awaited_lock *lock, const struct evlog_event *hold)
{
    return lock && (lock->waiters || lock->given_up_ns > hold->time_ns) &&
           !(hold->flags & EVLOG_RECURSIVE);
}

static void end_hold(struct zoom *zoom, struct walk *walk, const struct evlog_event *event)
{
    struct awaited_lock *lock =
        find_lock(zoom, event->thread->process->index, event->opener->value);

    if (!makes_others_wait(lock, event->opener))
        return;
    lock->holder = evlog_zoom_intern(zoom, event->thread->name);
    lock->holder_tid = event->thread->tid;
    if (walk->lane) {
        struct track_span span = closed_span(zoom, walk, event);

        add_span(zoom, walk->lane, TRACK_HOLDS, &span,
                 &(struct span_source){.opener = event->opener});
    }
}

static void end_call(struct zoom *zoom, struct walk *walk, const struct evlog_event *event,
                     size_t track)
{
    const struct span_source source = {event->opener, .closer = event};
    struct track_span span = closed_span(zoom, walk, event);

    span.flags |= event->size || event->opener->size ? SPAN_PAYLOAD : 0;
    rank(zoom, SLOWEST_CALL, instance_of(walk->lane, track, &span), &source);
    if (track == TRACK_CALLS || walk->call_is_innermost || zoom->options.take_span)
        add_span(zoom, walk->lane, track, &span, &source);
    walk->call_depth--;
    walk->call_is_innermost = false;
}

static void rank_open_task(struct zoom *zoom, const struct open_item *item, int64_t end_ns)
{
    int64_t time_ns = item->opener.time_ns;
    struct instance instance = {
        .span = {time_ns, time_ns, .count = 1, .name = item->name, .flags = SPAN_TASK},
        .length_ns = end_ns - time_ns,
        .band = item->lane->index,
        .track = TRACK_MARKS,
    };

    rank(zoom, SLOWEST_UNFINISHED, instance, &(struct span_source){.opener = &item->opener});
}

static void close_item(struct zoom *zoom, struct walk *walk, const struct evlog_event *event)
{
    struct open_item *item = evlog_zoom_item(zoom, &zoom->open, event->opener->slot, sizeof *item);

    if (!item || !item->opener.kind)
        return;
    if (item->track == TRACK_LOCKS)
        end_wait(zoom, walk, event);
    else if (item->track == TRACK_HOLDS)
        end_hold(zoom, walk, event);
    else if (item->track != TRACK_MARKS)
        end_call(zoom, walk, event, item->track);
    else if (event->kind == EVLOG_UNFINISHED)
        rank_open_task(zoom, item, event->time_ns);
    item->opener.kind = 0;
}

/* A reading follows every long gap, so the time off the CPU lies just before it. */
static void read_cpu(struct zoom *zoom, struct walk *walk, const struct evlog_event *event)
{
    if (walk->cpu.kind && event->value >= walk->cpu.value) {
        uint64_t elapsed = (uint64_t)event->time_ns - (uint64_t)walk->cpu.time_ns;
        uint64_t used = (uint64_t)event->value - (uint64_t)walk->cpu.value;

        walk->lane->label.has_cpu = true;
        if (elapsed > used && elapsed - used >= LEAST_OFF_CPU_NS) {
            struct track_span span =
                make_span(zoom, event, walk->cpu.time_ns + (int64_t)used, event->time_ns, 0);

            add_span(zoom, walk->lane, TRACK_OFF_CPU, &span, &(struct span_source){0});
        }
    }
    walk->cpu = *event;
}

/* A gap reaches from the last event before a loss to the first one after it. */
static void end_gap(struct zoom *zoom, struct walk *walk, int64_t time_ns)
{
    struct track_span span = make_span(zoom, &walk->loss, walk->last_ns, time_ns, 0);

    add_span(zoom, walk->lane, TRACK_GAPS, &span, &(struct span_source){.opener = &walk->loss});
    walk->last_ns = time_ns;
    walk->loss.kind = 0;
}

static void end_thread(struct zoom *zoom, struct walk *walk, const struct evlog_event *event)
{
    struct track_span life = make_span(zoom, event, walk->start_ns, event->time_ns,
                                       event->flags & EVLOG_CUT_OFF ? SPAN_OPEN_END : 0);

    add_span(zoom, walk->lane, TRACK_THREADS, &life, &(struct span_source){.closer = event});
    if (!zoom->options.find_lane)
        walk->lane->label.name = evlog_zoom_intern(zoom, event->thread->name);
    walk->lane->is_taken = false;
}

static void follow_phase(struct zoom *zoom, struct walk *walk, const struct evlog_event *event)
{
    struct track_span *span = evlog_zoom_item(zoom, &walk->phases, event->depth, sizeof *span);

    if (!span || event->flags & EVLOG_UNMATCHED)
        return;
    walk->phases.size = (event->depth + (event->kind == EVLOG_BEGIN)) * sizeof *span;
    if (event->kind == EVLOG_BEGIN)
        *span = make_span(zoom, event, event->time_ns, event->time_ns, SPAN_OPEN_END);
}

static void add_to_lane(struct zoom *zoom, struct walk *walk, const struct evlog_event *event)
{
    bool is_own = kind_is_emitted(event->kind) && !(event->flags & EVLOG_IMPLIED);

    if (walk->loss.kind && (is_own || event->kind == EVLOG_THREAD_END || event->kind == EVLOG_LOST))
        end_gap(zoom, walk, event->time_ns);
    if (is_own)
        walk->last_ns = event->time_ns;
    if (zoom->options.follows_open && kind_of(event->kind)->group == GROUP_PHASE)
        follow_phase(zoom, walk, event);

    switch (event->kind) {
    case EVLOG_END:
        end_phase(zoom, walk, event);
        break;
    case EVLOG_MESSAGE:
        add_mark(zoom, walk, event, 0);
        break;
    case EVLOG_TEXT:
        add_mark(zoom, walk, event, SPAN_TEXT);
        break;
    case EVLOG_TASK_BEGIN:
        open_item(zoom, walk, event, TRACK_MARKS);
        add_mark(zoom, walk, event, SPAN_TASK);
        break;
    case EVLOG_TASK_STEP:
    case EVLOG_TASK_END:
        add_mark(zoom, walk, event, SPAN_TASK);
        break;
    case EVLOG_CALL_BEGIN:
        open_item(zoom, walk, event, walk->call_depth++ ? TRACK_INNER_CALLS : TRACK_CALLS);
        walk->call_is_innermost = true;
        break;
    case EVLOG_CPU:
        read_cpu(zoom, walk, event);
        break;
    case EVLOG_LOST:
        walk->cpu.kind = 0;
        walk->loss = *event;
        break;
    case EVLOG_THREAD_END:
        end_thread(zoom, walk, event);
        break;
    default:
        break;
    }
}

/* Locks and series relate threads, so they are followed also on a thread that has no lane. */
static void add_event(struct zoom *zoom, struct walk *walk, const struct evlog_event *event)
{
    if (walk->lane)
        add_to_lane(zoom, walk, event);
    if (event->opener && event->kind != EVLOG_END && event->kind != EVLOG_TASK_STEP)
        close_item(zoom, walk, event);
    if (event->kind == EVLOG_LOCK_WAIT) {
        open_item(zoom, walk, event, TRACK_LOCKS);
        begin_wait(zoom, event);
    } else if (event->kind == EVLOG_LOCK_ACQUIRED) {
        open_item(zoom, walk, event, TRACK_HOLDS);
    } else if (event->kind == EVLOG_COUNTER || event->kind == EVLOG_MEMORY) {
        evlog_zoom_add_reading(zoom, event);
    }
}

/* Returns NULL if there is no memory. */
static struct walk *find_walk(struct zoom *zoom, const struct evlog_event *event)
{
    struct map_entry *entry = map_find(&zoom->threads, event->thread->index, 0);

    if (entry)
        return entry->pointer;

    struct walk *walk = calloc(1, sizeof *walk);

    if (!walk || !(entry = evlog_map_put(&zoom->threads, event->thread->index, 0))) {
        free(walk);
        return NULL;
    }
    walk->lane = evlog_zoom_take_lane(zoom, event);
    walk->start_ns = walk->last_ns = event->time_ns;
    return entry->pointer = walk;
}

static void free_walk(struct walk *walk)
{
    evlog_buffer_free(&walk->phases);
    free(walk);
}

/* Takes the events that are of the first one's thread, and returns the place after them. */
static const struct evlog_event *add_run(struct zoom *zoom, struct walk *walk,
                                         const struct evlog_event *event,
                                         const struct evlog_event *end)
{
    const struct evlog_thread *thread = event->thread;
    struct band *lane = walk->lane;
    bool is_quick = lane && !zoom->options.follows_open && !zoom->options.take_span;

    for (; event < end && event->thread == thread; event++) {
        if (is_quick && !event->flags && !walk->loss.kind &&
            (event->kind == EVLOG_BEGIN ||
             (event->kind == EVLOG_END && join_phase(zoom, lane, event)))) {
            walk->last_ns = event->time_ns;
            continue;
        }
        add_event(zoom, walk, event);
        if (event->kind == EVLOG_THREAD_END)
            return event + 1;
    }
    return event;
}

int evlog_zoom_add(struct zoom *zoom, const struct evlog_event *events, size_t count)
{
    for (const struct evlog_event *next = events; next < events + count && !zoom->failed;) {
        const struct evlog_event *first = next;
        struct walk *walk = find_walk(zoom, first);

        if (!walk)
            return -ENOMEM;
        next = add_run(zoom, walk, first, events + count);
        if (walk->lane) {
            walk->lane->label.end_ns = larger(walk->lane->label.end_ns, next[-1].time_ns);
            if (zoom->options.follows_open)
                walk->lane->label.name = evlog_zoom_intern(zoom, first->thread->name);
            count_events(zoom, walk->lane, (uint64_t)(next - first));
        }
        if (next[-1].kind == EVLOG_THREAD_END) {
            evlog_map_remove(&zoom->threads, map_find(&zoom->threads, first->thread->index, 0));
            free_walk(walk);
        }
    }
    /* The slack keeps a full timeline from being folded again after every batch. */
    if (zoom->weight > zoom->options.budget)
        evlog_zoom_shrink(zoom, zoom->options.budget / 8 * 7);
    return zoom->failed ? -ENOMEM : 0;
}

void evlog_zoom_finish(struct zoom *zoom, int64_t end_ns)
{
    for (size_t i = 0; i < BUFFER_COUNT(&zoom->open, struct open_item); i++) {
        struct open_item *item = &BUFFER_ITEMS(&zoom->open, struct open_item)[i];

        if (item->opener.kind == EVLOG_TASK_BEGIN)
            rank_open_task(zoom, item, end_ns);
        item->opener.kind = 0;
    }
}

static void copy_open_span(struct zoom *copy, const struct zoom *zoom, const struct band *lane,
                           size_t track, struct track_span span, int64_t now_ns)
{
    struct band *band = zoom_band(copy, lane->index);

    span.end_ns = larger(larger(now_ns, lane->label.end_ns), span.start_ns);
    span.busy_ns = span.end_ns - span.start_ns;
    span.count = 1;
    span.flags = SPAN_OPEN_END;
    span.name = evlog_zoom_intern(copy, zoom_string(zoom, span.name));
    if (track < TRACK_COUNT && !band->is_skipped)
        evlog_zoom_put_span(copy, band, track, &span);
    else
        free(span.note);
}

void evlog_zoom_add_open(struct zoom *copy, const struct zoom *zoom, int64_t now_ns)
{
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&zoom->threads, entry));) {
        const struct walk *walk = entry->pointer;

        if (!walk->lane)
            continue;
        copy_open_span(copy, zoom, walk->lane, TRACK_THREADS,
                       (struct track_span){.start_ns = walk->start_ns}, now_ns);
        for (size_t i = 0; i < BUFFER_COUNT(&walk->phases, struct track_span); i++)
            copy_open_span(copy, zoom, walk->lane, TRACK_PHASES + i,
                           BUFFER_ITEMS(&walk->phases, struct track_span)[i], now_ns);
    }
    for (size_t i = 0; i < BUFFER_COUNT(&zoom->open, struct open_item); i++) {
        const struct open_item *item = &BUFFER_ITEMS(&zoom->open, struct open_item)[i];
        const struct evlog_event *opener = &item->opener;

        if (!opener->kind || !item->lane || item->track == TRACK_MARKS ||
            (item->track == TRACK_HOLDS &&
             !makes_others_wait(find_lock(zoom, item->lane->label.process_index, opener->value),
                                opener)))
            continue;
        copy_open_span(copy, zoom, item->lane, item->track,
                       (struct track_span){
                           .start_ns = opener->time_ns,
                           .name = item->name,
                           .note = describe(copy, &(struct span_source){.opener = opener}),
                       },
                       now_ns);
    }
}

void evlog_zoom_free_walks(struct zoom *zoom)
{
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&zoom->threads, entry));)
        free_walk(entry->pointer);
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&zoom->locks, entry));)
        free(entry->pointer);
    evlog_map_free(&zoom->threads);
    evlog_map_free(&zoom->locks);
    evlog_buffer_free(&zoom->open);
}
