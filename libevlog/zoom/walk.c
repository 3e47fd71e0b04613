/* Turns each thread's events into the spans of its lane. The reader has paired them. */
#include "zoom/walk.h"
#include "format/kinds.h"

#include <errno.h>
#include <stdlib.h>

/*
 * The CPU clock is not read at exactly the event's time. Time off the CPU below this is that error.
 */
#define LEAST_OFF_CPU_NS 2000

#define GATHERED_ENDS 128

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
        span = evlog_zoom_closed_span(zoom, walk, event);
    } else {
        return;
    }
    if (event->size || (event->opener && event->opener->size))
        span.flags |= SPAN_PAYLOAD;
    if (!(event->flags & EVLOG_CROSSED) || track == TRACK_CROSSED)
        evlog_zoom_rank(zoom, SLOWEST_PHASE, instance_of(walk->lane, track, &span), &source);
    if (zoom->options.keeps_slowest && !zoom->failed)
        BUFFER_ITEMS(&zoom->names, struct zoom_name)
    [event->name->index].slow_ns =
        slowest_threshold(slowest_find(&zoom->slowest, SLOWEST_PHASE, span.name));
    evlog_zoom_add_span(zoom, walk->lane, track, &span, &source);
}

/*
 * The fast path, which nearly all phases of a large trace take: adds a phase to an existing group.
 */
static inline bool join_phase(struct zoom *zoom, struct band *lane, const struct evlog_event *event)
{
    int64_t duration_ns = event->value, start_ns = event->time_ns - duration_ns;

    if (!lane->grain.names || !event->opener || event->depth >= MAX_LANE_DEPTH ||
        (uint64_t)duration_ns >> lane->grain.shift ||
        event->name->index >= BUFFER_COUNT(&zoom->names, struct zoom_name))
        return false;

    struct zoom_name *name = &BUFFER_ITEMS(&zoom->names, struct zoom_name)[event->name->index];
    const struct buffer *track = &lane->tracks[TRACK_PHASES + event->depth];
    struct track_span *group =
        name->group_offset < track->size ? (void *)(track->data + name->group_offset) : NULL;

    if (!group || group->name != name->number ||
        (group->start_ns ^ start_ns) >> lane->grain.shift) {
        group = track_find_group(track, lane->grain, start_ns, name->number);
        name->group_offset = group ? (uint32_t)((char *)group - track->data) : 0;
    }
    if (!group || duration_ns >= name->slow_ns ||
        (group->count == 1 && (group->note || group->busy_ns >> lane->grain.shift)))
        return false;
    group->place = 0;
    group->end_ns = event->time_ns;
    group->busy_ns += duration_ns;
    group->count++;
    group->flags |= event->size || event->opener->size ? SPAN_PAYLOAD : 0;
    return true;
}

static void add_mark(struct zoom *zoom, struct walk *walk, const struct evlog_event *event,
                     uint32_t flags)
{
    struct track_span span =
        make_span(zoom, event, event->time_ns, event->time_ns,
                  flags | (event->size || flags & SPAN_TEXT ? SPAN_PAYLOAD : 0));

    evlog_zoom_add_span(zoom, walk->lane, TRACK_MARKS, &span,
                        &(struct span_source){.opener = event});
}

static void add_off_cpu(struct zoom *zoom, struct walk *walk, int64_t start_ns, int64_t end_ns,
                        int64_t off_ns)
{
    if (off_ns < LEAST_OFF_CPU_NS)
        return;

    struct track_span span =
        make_span(zoom, &walk->cpu, start_ns, end_ns, off_ns < end_ns - start_ns ? SPAN_SPREAD : 0);

    span.busy_ns = off_ns;
    evlog_zoom_add_span(zoom, walk->lane, TRACK_OFF_CPU, &span, &(struct span_source){0});
}

/*
 * A reading follows every long gap between events, so the time off the CPU goes to that gap as far
 * as it fits. The rest lies somewhere among the events since the reading before.
 */
static void read_cpu(struct zoom *zoom, struct walk *walk, const struct evlog_event *event)
{
    if (walk->cpu.kind && event->value >= walk->cpu.value) {
        uint64_t elapsed = (uint64_t)event->time_ns - (uint64_t)walk->cpu.time_ns;
        uint64_t used = (uint64_t)event->value - (uint64_t)walk->cpu.value;
        int64_t off_ns = elapsed > used ? (int64_t)(elapsed - used) : 0;
        int64_t gap_start_ns = smaller(larger(walk->last_ns, walk->cpu.time_ns), event->time_ns);
        int64_t in_gap_ns = smaller(off_ns, event->time_ns - gap_start_ns);

        walk->lane->label.has_cpu = true;
        add_off_cpu(zoom, walk, walk->cpu.time_ns, gap_start_ns, off_ns - in_gap_ns);
        add_off_cpu(zoom, walk, event->time_ns - in_gap_ns, event->time_ns, in_gap_ns);
    }
    walk->cpu = *event;
}

/* A gap reaches from the last event before a loss to the first one after it. */
static void end_gap(struct zoom *zoom, struct walk *walk, int64_t time_ns)
{
    struct track_span span = make_span(zoom, &walk->loss, walk->last_ns, time_ns, 0);

    evlog_zoom_add_span(zoom, walk->lane, TRACK_GAPS, &span,
                        &(struct span_source){.opener = &walk->loss});
    walk->last_ns = time_ns;
    walk->loss.kind = 0;
}

static void end_thread(struct zoom *zoom, struct walk *walk, const struct evlog_event *event)
{
    struct track_span life = make_span(zoom, event, walk->start_ns, event->time_ns,
                                       event->flags & EVLOG_CUT_OFF ? SPAN_OPEN_END : 0);

    evlog_zoom_add_span(zoom, walk->lane, TRACK_THREADS, &life,
                        &(struct span_source){.closer = event});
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
        evlog_zoom_open_item(zoom, walk, event, TRACK_MARKS);
        add_mark(zoom, walk, event, SPAN_TASK);
        break;
    case EVLOG_TASK_STEP:
    case EVLOG_TASK_END:
        add_mark(zoom, walk, event, SPAN_TASK);
        break;
    case EVLOG_CALL_BEGIN:
        evlog_zoom_open_item(zoom, walk, event,
                             walk->call_depth++ ? TRACK_INNER_CALLS : TRACK_CALLS);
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
        evlog_zoom_close_item(zoom, walk, event);
    if (event->kind == EVLOG_LOCK_WAIT) {
        evlog_zoom_open_item(zoom, walk, event, TRACK_LOCKS);
        evlog_zoom_begin_wait(zoom, event);
    } else if (event->kind == EVLOG_LOCK_ACQUIRED) {
        evlog_zoom_open_item(zoom, walk, event, TRACK_HOLDS);
    } else if (event->kind == EVLOG_COUNTER || event->kind == EVLOG_MEMORY) {
        evlog_zoom_add_reading(zoom, event);
    } else if (event->kind == EVLOG_ALLOC || event->kind == EVLOG_FREE) {
        evlog_zoom_follow_heap(zoom, event);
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
    walk->lane = event->thread->is_stand_in ? NULL : evlog_zoom_take_lane(zoom, event);
    walk->start_ns = walk->last_ns = event->time_ns;
    return entry->pointer = walk;
}

static void free_walk(struct walk *walk)
{
    evlog_buffer_free(&walk->phases);
    free(walk);
}

static bool is_plain_phase(const struct evlog_event *event, const struct evlog_thread *thread)
{
    return (event->thread == thread) & !event->flags &
           ((event->kind == EVLOG_BEGIN) | (event->kind == EVLOG_END));
}

/*
 * Takes begins and ends that need no care, and returns the place after them. The ends are gathered
 * first, since a branch on the kind would often be mispredicted.
 */
static const struct evlog_event *add_plain_phases(struct zoom *zoom, struct walk *walk,
                                                  const struct evlog_event *event,
                                                  const struct evlog_event *end)
{
    const struct evlog_thread *thread = event->thread;
    const struct evlog_event *ends[GATHERED_ENDS];
    size_t count = 0;

    for (; event < end && count < GATHERED_ENDS && is_plain_phase(event, thread); event++) {
        ends[count] = event;
        count += event->kind == EVLOG_END;
    }
    for (size_t i = 0; i < count; i++)
        if (!join_phase(zoom, walk->lane, ends[i]))
            end_phase(zoom, walk, ends[i]);
    walk->last_ns = event[-1].time_ns;
    return event;
}

/* Takes the events that are of the first one's thread, and returns the place after them. */
static const struct evlog_event *add_thread_events(struct zoom *zoom, struct walk *walk,
                                                   const struct evlog_event *event,
                                                   const struct evlog_event *end)
{
    const struct evlog_thread *thread = event->thread;
    bool is_quick = walk->lane && !zoom->options.follows_open;

    while (event < end && event->thread == thread) {
        if (is_quick && !walk->loss.kind && is_plain_phase(event, thread)) {
            event = add_plain_phases(zoom, walk, event, end);
            continue;
        }
        add_event(zoom, walk, event);
        if (event++->kind == EVLOG_THREAD_END)
            break;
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
        next = add_thread_events(zoom, walk, first, events + count);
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
