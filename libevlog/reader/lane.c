#include "reader/lane.h"

#include "reader/pairing.h"

#include <errno.h>
#include <inttypes.h>

#define FIRST_FRAME_CAPACITY 8

static struct evlog_event *emit_phase(struct lanes *lanes, struct lane *lane, int64_t time_ns,
                                      enum evlog_kind kind, uint32_t depth)
{
    struct frame *frame = &lane->frames[depth];
    struct evlog_event *event = lane_emit(lanes, lane, time_ns, kind);

    event->name = frame->name;
    event->depth = (uint16_t)depth;
    event->flags = frame->begin_ns < 0 ? EVLOG_RESUMED : 0;
    if (kind == EVLOG_END) {
        event->value = frame->begin_ns < 0 ? EVLOG_UNKNOWN : later(time_ns - frame->begin_ns, 0);
        event->opener = frame->opener.event;
    } else {
        frame->opener.event = event;
        lane_note_begins(lanes, lane);
    }
    return event;
}

struct lane *evlog_lane_new(struct lanes *lanes, const struct evlog_process *process, uint32_t tid)
{
    struct lane *lane = evlog_allocate(lanes->context, sizeof *lane);
    struct frame *frames = evlog_allocate(lanes->context, FIRST_FRAME_CAPACITY * sizeof *frames);

    if (!lane || !frames) {
        evlog_release(lanes->context, lane);
        evlog_release(lanes->context, frames);
        return NULL;
    }
    lane->frames = frames;
    lane->frame_capacity = FIRST_FRAME_CAPACITY;
    lane->thread =
        (struct evlog_thread){.process = process,
                              .name = lane->name,
                              .tid = tid,
                              .date_offset_ns = process->start_date_ns == EVLOG_UNKNOWN
                                                    ? EVLOG_UNKNOWN
                                                    : process->start_date_ns - process->offset_ns};
    lane->cpu_ns = lane->edge_cpu_ns = -1;
    TAILQ_INSERT_TAIL(&lanes->alive, lane, link);
    return lane;
}

static void show(struct lanes *lanes, struct lane *lane, int64_t time_ns)
{
    lane->visible = true;
    if (!lane->announced) {
        struct evlog_event *start = lane_emit(lanes, lane, time_ns, EVLOG_THREAD_START);

        start->value = lane->start_cpu_ns;
        start->depth = 0;
        lane->announced = true;
        lane->thread.index = lanes->announced++;
    }
    if (lane->edge_cpu_ns >= 0) {
        evlog_lane_cpu(lanes, lane, time_ns, lane->edge_cpu_ns);
        lanes->events[lanes->count - 1].depth = 0;
    }
    for (uint32_t depth = 0; depth < lane->depth && !lane->stopped; depth++) {
        emit_phase(lanes, lane, time_ns, EVLOG_BEGIN, depth)->flags |=
            EVLOG_IMPLIED | EVLOG_CLIPPED;
        if (lane->frames[depth].begin_ns >= 0)
            lane->frames[depth].begin_ns = time_ns;
    }
    evlog_pairs_show(lanes, lane, time_ns);
}

static void hide(struct lanes *lanes, struct lane *lane, int64_t time_ns)
{
    evlog_pairs_stop(lanes, lane, time_ns, EVLOG_CLIPPED);
    for (uint32_t depth = lane->depth; depth && !lane->stopped; depth--)
        emit_phase(lanes, lane, time_ns, EVLOG_END, depth - 1)->flags |=
            EVLOG_IMPLIED | EVLOG_CLIPPED;
    lane->visible = false;
}

void evlog_lane_review(struct lanes *lanes, struct lane *lane, int64_t time_ns)
{
    bool wanted = lanes->window_open &&
                  evlog_filter_wants_thread(lanes->filter, lane->thread.tid, lane->name);

    if (wanted && !lane->visible)
        show(lanes, lane, time_ns);
    else if (!wanted && lane->visible)
        hide(lanes, lane, time_ns);
    lane->start_cpu_ns = 0;
    lane->edge_cpu_ns = -1;
}

bool evlog_lane_rename(struct lanes *lanes, struct lane *lane, struct span name)
{
    char text[sizeof lane->name] = "";

    put_bytes((uint8_t *)text, name.data, smaller(name.size, MAX_THREAD_NAME_SIZE));
    if (strcmp(text, lane->name) == 0)
        return true;
    if (lane->announced && lanes->count) {
        lanes->full = true;
        return false;
    }
    memcpy(lane->name, text, sizeof text);
    lane->sieve.renamed = true;
    return true;
}

static bool grow_frames(struct lanes *lanes, struct lane *lane)
{
    if (lane->depth == MAX_DEPTH) {
        evlog_fail(lanes->context, -E2BIG,
                   "%s: thread %" PRIu32 " has more than the limit of %d phases open",
                   lane->thread.process->path, lane->thread.tid, MAX_DEPTH);
        return false;
    }

    uint32_t capacity = 2 * lane->depth;
    struct frame *frames = evlog_allocate(lanes->context, capacity * sizeof *frames);

    if (!frames)
        return false;
    put_bytes((uint8_t *)frames, lane->frames, lane->depth * sizeof *frames);
    evlog_release(lanes->context, lane->frames);
    lane->frames = frames;
    lane->frame_capacity = capacity;
    return true;
}

bool evlog_lane_push(struct lanes *lanes, struct lane *lane, const struct evlog_name *name,
                     int64_t begin_ns)
{
    if (lane->depth == lane->frame_capacity && !grow_frames(lanes, lane))
        return false;
    lane->frames[lane->depth].name = name;
    lane->frames[lane->depth++].begin_ns = begin_ns;
    return true;
}

/* The frames stay, for the caller to drop or to resume. */
static void cut_short(struct lanes *lanes, struct lane *lane, int64_t time_ns, uint32_t depth,
                      unsigned flags)
{
    for (uint32_t at = lane->depth; at > depth && !lane->stopped; at--) {
        struct frame *frame = &lane->frames[at - 1];
        struct evlog_event *event = emit_phase(lanes, lane, time_ns, EVLOG_END, at - 1);

        event->value = EVLOG_UNKNOWN;
        event->flags |= EVLOG_IMPLIED | flags;
        event->flags |= frame->begin_ns == BEGIN_UNCLOSED ? 0 : EVLOG_UNCLOSED;
        frame->begin_ns = lane->visible ? BEGIN_UNCLOSED : BEGIN_RESUMED;
    }
}

void evlog_lane_unwind(struct lanes *lanes, struct lane *lane, int64_t time_ns, uint32_t depth)
{
    cut_short(lanes, lane, time_ns, depth, 0);
    lane->depth = depth;
}

void evlog_lane_stop(struct lanes *lanes, struct lane *lane, int64_t time_ns)
{
    evlog_pairs_stop(lanes, lane, time_ns, EVLOG_RESUMED);
    cut_short(lanes, lane, time_ns, 0, 0);
    lane->stopped = true;
    lane->activities.size = 0;
    lane->next_flags = 0;
}

void evlog_lane_lose(struct lanes *lanes, struct lane *lane, int64_t time_ns, struct span why,
                     int64_t count, unsigned flags)
{
    const struct evlog_name *name = evlog_names_get(lanes->names, why, span_of(""));
    uint64_t *dropped = &lanes->context->overview.dropped;

    if (!name)
        return;
    evlog_lane_stop(lanes, lane, time_ns);

    struct evlog_event *event = lane_emit(lanes, lane, time_ns, EVLOG_LOST);
    event->name = name;
    event->value = count;
    event->flags = (uint16_t)flags;
    if (lane->visible)
        evlog_pairs_note_loss(lanes, lane);
    if (lane->visible && count > 0 && !flags)
        *dropped = smaller(*dropped + (uint64_t)count, INT64_MAX);
}

void evlog_lane_cut_off(struct lanes *lanes, struct lane *lane, int64_t time_ns, const char *why,
                        unsigned flags)
{
    evlog_pairs_stop(lanes, lane, time_ns, EVLOG_RESUMED | flags);
    cut_short(lanes, lane, time_ns, 0, flags);
    lane->stopped = true;
    evlog_lane_lose(lanes, lane, time_ns, span_of(why), EVLOG_UNKNOWN, EVLOG_MISSING);
}

void evlog_lane_resume(struct lanes *lanes, struct lane *lane, int64_t time_ns, uint32_t depth)
{
    for (depth = lane->stopped ? 0 : depth; depth < lane->depth; depth++)
        emit_phase(lanes, lane, time_ns, EVLOG_BEGIN, depth)->flags |= EVLOG_IMPLIED;
    lane->stopped = false;
}

static struct evlog_event *begin_phase(struct lanes *lanes, struct lane *lane,
                                       const struct raw_event *raw)
{
    struct evlog_event *event = lane_emit_raw(lanes, lane, raw);

    if (evlog_lane_push(lanes, lane, event->name, event->time_ns))
        lane->frames[lane->depth - 1].opener.event = event;
    lane_note_begins(lanes, lane);
    return event;
}

/* An end that has a payload keeps its own name, whose layout describes that. */
static struct evlog_event *end_phase(struct lanes *lanes, struct lane *lane,
                                     const struct raw_event *raw)
{
    uint32_t depth = lane->depth;

    while (depth && raw->name && lane->frames[depth - 1].name->index != raw->name->index)
        depth--;
    if (!depth) {
        struct evlog_event *event = lane_emit_raw(lanes, lane, raw);

        event->value = EVLOG_UNKNOWN;
        event->flags = EVLOG_UNMATCHED;
        return event;
    }
    evlog_lane_unwind(lanes, lane, raw->time_ns, depth);

    struct evlog_event *event = emit_phase(lanes, lane, raw->time_ns, EVLOG_END, --lane->depth);
    if (raw->payload.size && raw->name) {
        event->name = raw->name;
        event->payload = raw->payload.data;
        event->size = (uint32_t)raw->payload.size;
    }
    return event;
}

static void mark(struct lane *lane, struct evlog_event *event)
{
    event->flags = lane->next_flags | (event->flags & (EVLOG_UNMATCHED | EVLOG_RECURSIVE));
    lane->next_flags = 0;
    if (event->kind == EVLOG_END && event->flags & (EVLOG_UNCLOSED | EVLOG_RESUMED))
        event->value = EVLOG_UNKNOWN;
    if (event->kind == EVLOG_BEGIN && event->flags & EVLOG_RESUMED && lane->depth)
        lane->frames[lane->depth - 1].begin_ns = BEGIN_RESUMED;
}

void evlog_lane_event(struct lanes *lanes, struct lane *lane, const struct raw_event *raw)
{
    const struct kind *kind = kind_of(raw->kind);
    struct evlog_event *event = raw->kind == EVLOG_BEGIN      ? begin_phase(lanes, lane, raw)
                                : raw->kind == EVLOG_END      ? end_phase(lanes, lane, raw)
                                : kind->opens || kind->opener ? evlog_pair(lanes, lane, raw)
                                                              : lane_emit_raw(lanes, lane, raw);

    if (lane->next_flags)
        mark(lane, event);
}

void evlog_lane_cpu(struct lanes *lanes, struct lane *lane, int64_t time_ns, int64_t cpu_ns)
{
    if (cpu_ns < 0 || !lanes->wants_cpu)
        return;
    lane->cpu_ns = later(lane->cpu_ns, cpu_ns);
    lane->cpu_time_ns = time_ns;
    lane_emit(lanes, lane, time_ns, EVLOG_CPU)->value = lane->cpu_ns;
}

void evlog_lane_end(struct lanes *lanes, struct lane *lane, int64_t time_ns, unsigned flags)
{
    evlog_pairs_stop(lanes, lane, time_ns, flags);
    if (flags & EVLOG_CLIPPED)
        hide(lanes, lane, time_ns);
    else
        cut_short(lanes, lane, time_ns, 0, flags);
    lane->depth = 0;
    lane->visible = lane->announced;
    lane_emit(lanes, lane, time_ns, EVLOG_THREAD_END)->flags = flags & EVLOG_CUT_OFF;
    TAILQ_REMOVE(&lanes->alive, lane, link);
    TAILQ_INSERT_TAIL(&lanes->ended, lane, link);
    lanes->ended_count++;
}

static void free_lane(struct lanes *lanes, struct lane_list *list, struct lane *lane)
{
    TAILQ_REMOVE(list, lane, link);
    for (uint32_t depth = 0; depth < lane->frame_capacity; depth++)
        evlog_opener_free(&lanes->openers, &lane->frames[depth].opener);
    evlog_release_buffer(lanes->context, &lane->activities);
    evlog_release_buffer(lanes->context, &lane->sieve.phases);
    evlog_release(lanes->context, lane->frames);
    evlog_release(lanes->context, lane->player);
    evlog_release(lanes->context, lane);
}

/* The phases around one whose begin has been copied are older, so theirs have been too. */
static void keep_begins(struct lanes *lanes, struct lane *lane)
{
    uint32_t depth = lane->visible && !lane->stopped ? lane->depth : 0;

    while (depth && evlog_opener_keep(&lanes->openers, &lane->frames[depth - 1].opener))
        depth--;
    lane->has_begins = false;
}

void evlog_lanes_sweep(struct lanes *lanes)
{
    for (; lanes->with_begins; lanes->with_begins = lanes->with_begins->next_with_begins)
        keep_begins(lanes, lanes->with_begins);
    evlog_slots_keep(&lanes->openers);
    for (struct lane *lane; (lane = TAILQ_FIRST(&lanes->ended)) && !lane->sieve.held;)
        free_lane(lanes, &lanes->ended, lane);
    lanes->ended_count = 0;
}

void evlog_lanes_free(struct lanes *lanes)
{
    while (!TAILQ_EMPTY(&lanes->alive))
        free_lane(lanes, &lanes->alive, TAILQ_FIRST(&lanes->alive));
    while (!TAILQ_EMPTY(&lanes->ended))
        free_lane(lanes, &lanes->ended, TAILQ_FIRST(&lanes->ended));
    evlog_slots_free(&lanes->openers);
    evlog_release_map(lanes->context, &lanes->tasks.slots);
    evlog_release_map(lanes->context, &lanes->tasks.last_losses);
}
