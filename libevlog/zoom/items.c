/* The spans of lock waits, holds and calls, and the tasks that never end. */
#include "zoom/walk.h"

#include <stdlib.h>

void evlog_zoom_open_item(struct zoom *zoom, struct walk *walk, const struct evlog_event *event,
                          uint32_t track)
{
    struct open_item *item = evlog_zoom_item(zoom, &zoom->open, event->slot, sizeof *item);

    if (!item)
        return;
    *item = (struct open_item){*event, walk->lane, evlog_zoom_name(zoom, event->name), track};
    item->opener.size = 0;
    item->opener.thread = NULL;
}

void evlog_zoom_begin_wait(struct zoom *zoom, const struct evlog_event *event)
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
    struct track_span span = evlog_zoom_closed_span(zoom, walk, event);

    if (lock && lock->holder_tid && event->kind == EVLOG_LOCK_ACQUIRED) {
        source.holder = zoom_string(zoom, lock->holder);
        source.holder_tid = lock->holder_tid;
    }
    if (walk->lane) {
        evlog_zoom_rank(zoom, SLOWEST_LOCK, instance_of(walk->lane, TRACK_LOCKS, &span), &source);
        evlog_zoom_add_span(zoom, walk->lane, TRACK_LOCKS, &span, &source);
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

static void end_hold(struct zoom *zoom, struct walk *walk, const struct evlog_event *event)
{
    struct awaited_lock *lock =
        find_lock(zoom, event->thread->process->index, event->opener->value);

    if (!makes_others_wait(lock, event->opener))
        return;
    lock->holder = evlog_zoom_intern(zoom, event->thread->name);
    lock->holder_tid = event->thread->tid;
    if (walk->lane) {
        struct track_span span = evlog_zoom_closed_span(zoom, walk, event);

        evlog_zoom_add_span(zoom, walk->lane, TRACK_HOLDS, &span,
                            &(struct span_source){.opener = event->opener});
    }
}

static void end_call(struct zoom *zoom, struct walk *walk, const struct evlog_event *event,
                     size_t track)
{
    const struct span_source source = {event->opener, .closer = event};
    struct track_span span = evlog_zoom_closed_span(zoom, walk, event);

    span.flags |= event->size || event->opener->size ? SPAN_PAYLOAD : 0;
    evlog_zoom_rank(zoom, SLOWEST_CALL, instance_of(walk->lane, track, &span), &source);
    if (track == TRACK_CALLS || walk->call_is_innermost || zoom->options.take_span)
        evlog_zoom_add_span(zoom, walk->lane, track, &span, &source);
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

    evlog_zoom_rank(zoom, SLOWEST_UNFINISHED, instance,
                    &(struct span_source){.opener = &item->opener});
}

void evlog_zoom_close_item(struct zoom *zoom, struct walk *walk, const struct evlog_event *event)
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

void evlog_zoom_finish(struct zoom *zoom, int64_t end_ns)
{
    for (size_t i = 0; i < BUFFER_COUNT(&zoom->open, struct open_item); i++) {
        struct open_item *item = &BUFFER_ITEMS(&zoom->open, struct open_item)[i];

        if (item->opener.kind == EVLOG_TASK_BEGIN)
            rank_open_task(zoom, item, end_ns);
        item->opener.kind = 0;
    }
}
