#include "convert/tracks.h"

#include <errno.h>
#include <stdlib.h>

/* Above every id that Linux gives out. */
#define FIRST_SPARE_ID 10000000

struct wait {
    const struct evlog_name *name;
    uint64_t lock; /* its address */
    bool is_call;
};

struct thread_tracks {
    struct track own;
    struct track waits; /* has no id until it is needed */
    struct buffer name;
    struct buffer open_waits;
};

/* Names for what has none in the trace. Their indexes are beyond any of the reader's. */
#define OWN_NAME(text, number)                                        \
    {                                                                 \
        text, sizeof(text) - 1, UINT32_MAX - (number), .fields = NULL \
    }
static const struct evlog_name lost_name = OWN_NAME("lost events", 1);
static const struct evlog_name memory_names[] = {
    OWN_NAME("heap bytes", 2),
    OWN_NAME("RSS bytes", 3),
};

static void release_thread(void *state)
{
    struct thread_tracks *thread = state;

    evlog_buffer_free(&thread->name);
    evlog_buffer_free(&thread->open_waits);
}

void tracks_start(struct tracks *tracks, const struct job *job, const struct track_format *format)
{
    tracks->format = format;
    tracks->output = job->output;
    tracks->threads.size = sizeof(struct thread_tracks);
    tracks->threads.release = release_thread;
}

static struct map_entry *put(struct tracks *tracks, struct map *map, uint64_t first,
                             uint64_t second)
{
    struct map_entry *entry = evlog_map_put(map, first, second);

    if (!entry)
        output_fail(tracks->output, ENOMEM);
    return entry;
}

/* Viewers merge what has one id, and take 0 for the kernel. A pid is claimed with `pid` 0. */
static uint32_t claim_id(struct tracks *tracks, uint32_t pid, uint32_t id)
{
    while (!id || id > INT32_MAX || map_find(&tracks->ids_in_use, pid, id))
        id = FIRST_SPARE_ID + tracks->spare_ids++;
    put(tracks, &tracks->ids_in_use, pid, id);
    return id;
}

static const struct track *find_process(struct tracks *tracks, const struct evlog_process *process)
{
    struct map_entry *entry = put(tracks, &tracks->processes, process->index, 0);

    if (!entry || entry->pointer)
        return entry ? entry->pointer : NULL;

    struct track *track = malloc(sizeof *track);
    entry->pointer = track;
    if (track) {
        *track = (struct track){
            .kind = TRACK_PROCESS,
            .id = ++tracks->last_id,
            .pid = claim_id(tracks, 0, process->pid),
        };
        tracks->format->declare(tracks, track, process->program);
    }
    return track;
}

static struct thread_tracks *find_thread(struct tracks *tracks, struct evlog_thread *source)
{
    struct thread_tracks *thread = per_thread_get(&tracks->threads, source);

    if (thread && !thread->own.id) {
        const struct track *process = find_process(tracks, source->process);

        if (!process)
            return NULL;
        thread->own = (struct track){
            .kind = TRACK_THREAD,
            .id = ++tracks->last_id,
            .parent_id = process->id,
            .pid = process->pid,
            .tid = claim_id(tracks, process->pid, source->tid),
        };
    }
    if (thread && (!thread->name.size || strcmp(thread->name.data, source->name) != 0)) {
        thread->name.size = 0;
        buffer_append(&thread->name, source->name, strlen(source->name) + 1);
        tracks->format->declare(tracks, &thread->own, source->name);
    }
    return thread;
}

static struct mark *start_mark(struct tracks *tracks, enum mark_kind kind,
                               const struct track *track, const struct evlog_event *event)
{
    struct mark *mark = &tracks->mark;

    mark->kind = kind;
    mark->track = track;
    mark->time_ns = event->time_ns;
    mark->category = evlog_kind_name(event->kind);
    mark->name = event->name;
    mark->flow_id = 0;
    mark->detail_count = 0;
    return mark;
}

static void add_flag(struct mark *mark, const char *key)
{
    mark->details[mark->detail_count++] = flag_detail(key);
}

static void add_details(struct mark *mark, const struct evlog_event *event)
{
    mark->detail_count = shown_details(event, mark->details);
}

static void write_phase(struct tracks *tracks, const struct thread_tracks *thread,
                        const struct evlog_event *event)
{
    enum mark_kind kind = event->kind == EVLOG_BEGIN ? MARK_BEGIN : MARK_END;
    struct mark *mark = start_mark(tracks, kind, &thread->own, event);

    mark->category = "phase";
    if (event->flags & EVLOG_UNMATCHED) {
        mark->kind = MARK_INSTANT;
        mark->category = "unmatched";
    } else if (kind == MARK_BEGIN) {
        add_details(mark, event);
        if (event->flags & EVLOG_RESUMED)
            add_flag(mark, "resumed");
    } else if (event->flags & EVLOG_IMPLIED) {
        add_flag(mark, event->flags & EVLOG_CLIPPED ? "clipped" : "unclosed");
    }
    /* A viewer adds the arguments of an end to those of its begin. */
    for (size_t i = 0, count = kind == MARK_END ? field_count(event) : 0; i < count; i++)
        field_detail(event, i, &mark->details[mark->detail_count++]);
    tracks->format->write(tracks, mark);
}

static void write_reading(struct tracks *tracks, const struct thread_tracks *thread,
                          const struct evlog_event *event, const struct evlog_name *name,
                          int64_t reading)
{
    struct map_entry *entry = put(tracks, &tracks->counters, thread->own.parent_id, name->index);
    struct track track = thread->own;

    if (!entry)
        return;
    track.kind = TRACK_COUNTER;
    track.id = entry->number;
    if (!track.id) {
        track.id = entry->number = ++tracks->last_id;
        tracks->format->declare(tracks, &track, name->text);
    }

    struct mark *mark = start_mark(tracks, MARK_READING, &track, event);
    mark->name = name;
    mark->reading = reading;
    tracks->format->write(tracks, mark);
}

static void write_memory(struct tracks *tracks, const struct thread_tracks *thread,
                         const struct evlog_event *event)
{
    const int64_t readings[] = {event->value, (int64_t)evlog_event_word(event, 1)};

    for (size_t i = 0; i < sizeof readings / sizeof *readings; i++)
        if (readings[i])
            write_reading(tracks, thread, event, &memory_names[i], readings[i]);
}

static void join_flow(struct tracks *tracks, struct mark *mark, const struct evlog_event *event)
{
    struct map_entry *flow = put(tracks, &tracks->flows, task_key(event), (uint64_t)event->value);

    if (!flow)
        return;
    mark->flow_starts = !flow->number || event->kind == EVLOG_TASK_BEGIN;
    mark->flow_ends = event->kind == EVLOG_TASK_END;
    if (mark->flow_starts)
        flow->number = ++tracks->last_id;
    if (!mark->flow_starts || !mark->flow_ends)
        mark->flow_id = flow->number;
    if (mark->flow_ends)
        evlog_map_remove(&tracks->flows, flow);
}

static void write_instant(struct tracks *tracks, const struct thread_tracks *thread,
                          const struct evlog_event *event)
{
    struct mark *mark = start_mark(tracks, MARK_INSTANT, &thread->own, event);

    add_details(mark, event);
    if (is_task(event))
        join_flow(tracks, mark, event);
    if (event->kind == EVLOG_LOST) {
        mark->name = &lost_name;
        mark->details[mark->detail_count++] = text_detail("reason", event->name->text);
    }
    tracks->format->write(tracks, mark);
}

static void begin_wait(struct tracks *tracks, struct thread_tracks *thread,
                       const struct evlog_event *event)
{
    const struct wait wait = {event->name, (uint64_t)event->value, event->kind == EVLOG_CALL_BEGIN};

    if (!thread->waits.id) {
        thread->waits = thread->own;
        thread->waits.kind = TRACK_WAITS;
        thread->waits.parent_id = thread->own.id;
        thread->waits.id = ++tracks->last_id;
        tracks->format->declare(tracks, &thread->waits, "calls and lock waits");
    }
    buffer_append(&thread->open_waits, &wait, sizeof wait);
    if (thread->open_waits.failed)
        output_fail(tracks->output, ENOMEM);

    struct mark *mark = start_mark(tracks, MARK_BEGIN, &thread->waits, event);
    mark->category = wait.is_call ? "call" : "lock-wait";
    add_details(mark, event);
    tracks->format->write(tracks, mark);
}

/* Ends the open waits from the innermost to the one at `index`. */
static void end_waits(struct tracks *tracks, struct thread_tracks *thread,
                      const struct evlog_event *event, size_t index)
{
    for (size_t i = BUFFER_COUNT(&thread->open_waits, struct wait); i-- > index;) {
        const struct wait *wait = &BUFFER_ITEMS(&thread->open_waits, struct wait)[i];
        struct mark *mark = start_mark(tracks, MARK_END, &thread->waits, event);

        mark->name = wait->name;
        mark->category = wait->is_call ? "call" : "lock-wait";
        if (i > index || event->kind >= EVLOG_LOST)
            add_flag(mark, "unclosed");
        else if (wait->is_call)
            add_details(mark, event);
        tracks->format->write(tracks, mark);
    }
    thread->open_waits.size = index * sizeof(struct wait);
}

/* Only the innermost few are searched, as each lock that is taken comes here. */
static void end_wait(struct tracks *tracks, struct thread_tracks *thread,
                     const struct evlog_event *event)
{
    const size_t searched = 64;
    size_t count = BUFFER_COUNT(&thread->open_waits, struct wait);
    bool is_call = event->kind == EVLOG_CALL_END;

    for (size_t i = count; i-- > 0 && count - i <= searched;) {
        const struct wait *wait = &BUFFER_ITEMS(&thread->open_waits, struct wait)[i];

        if (wait->is_call == is_call && (is_call || wait->lock == (uint64_t)event->value)) {
            end_waits(tracks, thread, event, i);
            return;
        }
    }
}

static void end_thread(struct tracks *tracks, struct thread_tracks *thread,
                       const struct evlog_event *event)
{
    struct map_entry *id = map_find(&tracks->ids_in_use, thread->own.pid, thread->own.tid);

    end_waits(tracks, thread, event, 0);
    if (id)
        evlog_map_remove(&tracks->ids_in_use, id);
    per_thread_remove(&tracks->threads, event->thread);
}

static void add_event(struct tracks *tracks, struct thread_tracks *thread,
                      const struct evlog_event *event)
{
    switch (event->kind) {
    case EVLOG_BEGIN:
    case EVLOG_END:
        write_phase(tracks, thread, event);
        break;
    case EVLOG_MESSAGE:
    case EVLOG_TEXT:
    case EVLOG_TASK_BEGIN:
    case EVLOG_TASK_STEP:
    case EVLOG_TASK_END:
        write_instant(tracks, thread, event);
        break;
    case EVLOG_COUNTER:
        write_reading(tracks, thread, event, event->name, event->value);
        break;
    case EVLOG_MEMORY:
        write_memory(tracks, thread, event);
        break;
    case EVLOG_CALL_BEGIN:
    case EVLOG_LOCK_WAIT:
        begin_wait(tracks, thread, event);
        break;
    case EVLOG_CALL_END:
    case EVLOG_LOCK_ACQUIRED:
    case EVLOG_LOCK_FAILED:
        end_wait(tracks, thread, event);
        break;
    case EVLOG_LOST:
        end_waits(tracks, thread, event, 0);
        write_instant(tracks, thread, event);
        break;
    case EVLOG_THREAD_END:
        end_thread(tracks, thread, event);
        break;
    default:
        break;
    }
}

void tracks_add(void *state, const struct evlog_event *events, size_t count)
{
    struct tracks *tracks = state;

    for (size_t i = 0; i < count && output_drain(tracks->output); i++) {
        struct thread_tracks *thread = find_thread(tracks, events[i].thread);

        if (thread)
            add_event(tracks, thread, &events[i]);
        else
            output_fail(tracks->output, ENOMEM);
    }
}

void tracks_release(void *state)
{
    struct tracks *tracks = state;

    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&tracks->processes, entry));)
        free(entry->pointer);
    per_thread_free(&tracks->threads);
    evlog_map_free(&tracks->processes);
    evlog_map_free(&tracks->counters);
    evlog_map_free(&tracks->ids_in_use);
    evlog_map_free(&tracks->flows);
}
