#include "convert/tracks.h"

#include "common/stacks.h"

#include <errno.h>
#include <stdlib.h>

/* Above every id that Linux gives out. */
#define FIRST_SPARE_ID 10000000

/* The tracks beside a thread's own have no id until they are needed. */
struct thread_tracks {
    struct track own;
    struct track calls;
    struct track lock_waits;
    struct buffer name;
};

/* Names for what has none in the trace. Their indexes are beyond any of the reader's. */
#define OWN_NAME(text, number)                                        \
    {                                                                 \
        text, sizeof(text) - 1, UINT32_MAX - (number), .fields = NULL \
    }
static const struct evlog_name lost_name = OWN_NAME("lost events", 1);
static const struct evlog_name sample_name = OWN_NAME("sample", 4);
static const struct evlog_name memory_names[] = {
    OWN_NAME("heap bytes", 2),
    OWN_NAME("RSS bytes", 3),
};

static void release_thread(void *state)
{
    evlog_buffer_free(&((struct thread_tracks *)state)->name);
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
            .tid = claim_id(tracks, process->pid, source->is_stand_in ? 0 : source->tid),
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

static void add_stack(struct tracks *tracks, struct mark *mark, const struct evlog_event *event)
{
    const struct evlog_frame *stack = evlog_event_stack(event);

    if (!stack)
        return;
    tracks->stack.size = 0;
    append_stack(&tracks->stack, stack, SIZE_MAX);
    if (tracks->stack.failed)
        output_fail(tracks->output, ENOMEM);
    else
        mark->details[mark->detail_count++] = text_detail("stack", tracks->stack.data);
}

static const struct track *beside(struct tracks *tracks, const struct thread_tracks *thread,
                                  struct track *track, const char *name)
{
    if (!track->id) {
        *track = thread->own;
        track->kind = TRACK_BESIDE;
        track->parent_id = thread->own.id;
        track->id = ++tracks->last_id;
        tracks->format->declare(tracks, track, name);
    }
    return track;
}

/* Scopes that did not nest may overlap in any way, so each has a track to itself. */
static void write_crossed_scope(struct tracks *tracks, const struct thread_tracks *thread,
                                const struct evlog_event *end)
{
    struct track track = {0};
    struct mark *mark =
        start_mark(tracks, MARK_BEGIN, beside(tracks, thread, &track, "crossed scopes"), end);

    mark->category = "crossed";
    mark->time_ns -= end->value > 0 && end->value <= end->time_ns ? end->value : 0;
    add_details(mark, end);
    tracks->format->write(tracks, mark);
    start_mark(tracks, MARK_END, &track, end)->category = "crossed";
    tracks->format->write(tracks, mark);
}

static void write_phase(struct tracks *tracks, const struct thread_tracks *thread,
                        const struct evlog_event *event)
{
    enum mark_kind kind = event->kind == EVLOG_BEGIN ? MARK_BEGIN : MARK_END;

    if ((event->opener ? event->opener : event)->flags & EVLOG_CROSSED) {
        if (kind == MARK_END)
            write_crossed_scope(tracks, thread, event);
        return;
    }

    struct mark *mark = start_mark(tracks, kind, &thread->own, event);
    mark->category = "phase";
    if (event->flags & EVLOG_UNMATCHED) {
        mark->kind = MARK_INSTANT;
        mark->category = "unmatched";
    } else if (kind == MARK_BEGIN) {
        if (event->size || event->flags)
            add_details(mark, event);
        if (event->flags & EVLOG_RESUMED)
            add_flag(mark, "resumed");
    } else if (event->flags & EVLOG_IMPLIED) {
        add_flag(mark, event->flags & EVLOG_CLIPPED   ? "clipped"
                       : event->flags & EVLOG_CROSSED ? "crossed"
                                                      : "unclosed");
    }
    /* A viewer adds the arguments of an end to those of its begin. */
    for (size_t i = 0, count = kind == MARK_END ? field_count(event) : 0; i < count; i++)
        field_detail(event, i, &mark->details[mark->detail_count++]);
    tracks->format->write(tracks, mark);
}

static void write_reading(struct tracks *tracks, const struct thread_tracks *thread,
                          const struct evlog_event *event, const struct evlog_name *name,
                          const struct detail *reading)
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
    mark->reading = *reading;
    tracks->format->write(tracks, mark);
}

static void write_counter(struct tracks *tracks, const struct thread_tracks *thread,
                          const struct evlog_event *event)
{
    struct detail details[MAX_DETAILS];

    event_details(event, details);
    write_reading(tracks, thread, event, event->name, &details[0]);
}

static void write_memory(struct tracks *tracks, const struct thread_tracks *thread,
                         const struct evlog_event *event)
{
    const uint64_t readings[] = {(uint64_t)event->value, evlog_event_word(event, 1)};

    for (size_t i = 0; i < sizeof readings / sizeof *readings; i++) {
        const struct detail reading = number_detail("value", EVLOG_FIELD_SIGNED, readings[i]);

        if (readings[i])
            write_reading(tracks, thread, event, &memory_names[i], &reading);
    }
}

/* A step or an end whose task has no begin joins nothing. */
static void join_flow(struct tracks *tracks, struct mark *mark, const struct evlog_event *event)
{
    struct buffer *flows = &tracks->flows;
    size_t size = (event->slot + (size_t)1) * sizeof(uint64_t);

    mark->flow_starts = event->kind == EVLOG_TASK_BEGIN;
    mark->flow_ends = event->kind == EVLOG_TASK_END;
    if (event->opener)
        mark->flow_id = BUFFER_ITEMS(flows, uint64_t)[event->opener->slot];
    else if (mark->flow_starts && size > flows->size &&
             !evlog_buffer_extend(flows, size - flows->size))
        output_fail(tracks->output, ENOMEM);
    else if (mark->flow_starts)
        mark->flow_id = BUFFER_ITEMS(flows, uint64_t)[event->slot] = ++tracks->last_id;
}

static void write_instant(struct tracks *tracks, const struct thread_tracks *thread,
                          const struct evlog_event *event)
{
    struct mark *mark = start_mark(tracks, MARK_INSTANT, &thread->own, event);

    add_details(mark, event);
    if (kind_of(event->kind)->group == GROUP_TASK)
        join_flow(tracks, mark, event);
    if (event->kind == EVLOG_LOST) {
        mark->name = &lost_name;
        mark->details[mark->detail_count++] = text_detail("reason", event->name->text);
    }
    tracks->format->write(tracks, mark);
}

static void write_sample(struct tracks *tracks, const struct thread_tracks *thread,
                         const struct evlog_event *event)
{
    if (tracks->format->write_sample) {
        tracks->format->write_sample(tracks, &thread->own, event);
        return;
    }

    struct mark *mark = start_mark(tracks, MARK_INSTANT, &thread->own, event);

    mark->name = &sample_name;
    add_details(mark, event);
    add_stack(tracks, mark, event);
    tracks->format->write(tracks, mark);
}

/* Writes the begin or the end of a call or of a wait for a lock. */
static void write_wait(struct tracks *tracks, struct thread_tracks *thread,
                       const struct evlog_event *event, const struct evlog_event *opener)
{
    bool is_call = opener->kind == EVLOG_CALL_BEGIN;
    const struct track *track = is_call ? beside(tracks, thread, &thread->calls, "calls")
                                        : beside(tracks, thread, &thread->lock_waits, "lock waits");
    struct mark *mark = start_mark(tracks, event == opener ? MARK_BEGIN : MARK_END, track, event);

    mark->name = opener->name;
    mark->category = is_call ? "call" : "lock-wait";
    if (event->kind == EVLOG_UNFINISHED)
        add_flag(mark, event->flags & EVLOG_CLIPPED ? "clipped" : "unclosed");
    else if (event == opener || is_call)
        add_details(mark, event);
    if (event == opener || is_call)
        add_stack(tracks, mark, event);
    tracks->format->write(tracks, mark);
}

static void end_thread(struct tracks *tracks, struct thread_tracks *thread,
                       const struct evlog_event *event)
{
    struct map_entry *id = map_find(&tracks->ids_in_use, thread->own.pid, thread->own.tid);

    /* A spare id is never given twice, so only the kernel's few ids are remembered. */
    if (id && (!tracks->format->merges_threads || thread->own.tid != event->thread->tid))
        evlog_map_remove(&tracks->ids_in_use, id);
    per_thread_remove(&tracks->threads, event->thread);
}

static void add_event(struct tracks *tracks, struct thread_tracks *thread,
                      const struct evlog_event *event)
{
    const struct evlog_event *first = event->opener ? event->opener : event;
    enum kind_group group = kind_of(event->kind)->group;

    if (group == GROUP_PHASE)
        write_phase(tracks, thread, event);
    else if (first->kind == EVLOG_CALL_BEGIN || first->kind == EVLOG_LOCK_WAIT)
        write_wait(tracks, thread, event, first);
    else if (group == GROUP_MESSAGE || group == GROUP_TEXT || group == GROUP_TASK ||
             event->kind == EVLOG_LOST)
        write_instant(tracks, thread, event);
    else if (group == GROUP_COUNTER)
        write_counter(tracks, thread, event);
    else if (group == GROUP_SAMPLE)
        write_sample(tracks, thread, event);
    else if (event->kind == EVLOG_MEMORY)
        write_memory(tracks, thread, event);
    else if (event->kind == EVLOG_THREAD_END)
        end_thread(tracks, thread, event);
}

void tracks_add(void *state, const struct evlog_event *events, size_t count)
{
    struct tracks *tracks = state;
    struct thread_tracks *thread = NULL;

    for (size_t i = 0; i < count && output_drain(tracks->output); i++) {
        /* A thread keeps its name throughout a batch. */
        if (!i || events[i].thread != events[i - 1].thread)
            thread = find_thread(tracks, events[i].thread);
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
    evlog_buffer_free(&tracks->flows);
    evlog_buffer_free(&tracks->stack);
}
