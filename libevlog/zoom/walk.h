/* What the zoom keeps while it turns events into spans. */
#ifndef EVLOG_ZOOM_WALK_H
#define EVLOG_ZOOM_WALK_H

#include "zoom/parts.h"

/* One thread that has not ended. */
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

static inline struct awaited_lock *find_lock(const struct zoom *zoom, uint32_t process,
                                             int64_t address)
{
    struct map_entry *entry = map_find(&zoom->locks, process, (uint64_t)address);

    return entry ? entry->pointer : NULL;
}

static inline bool makes_others_wait(const struct awaited_lock *lock,
                                     const struct evlog_event *hold)
{
    return lock && (lock->waiters || lock->given_up_ns > hold->time_ns) &&
           !(hold->flags & EVLOG_RECURSIVE);
}

static inline struct track_span make_span(struct zoom *zoom, const struct evlog_event *named,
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

static inline char *describe(const struct zoom *zoom, const struct span_source *source)
{
    return zoom->options.describe ? zoom->options.describe(zoom->options.context, source) : NULL;
}

static inline struct instance instance_of(const struct band *lane, size_t track,
                                          const struct track_span *span)
{
    return (struct instance){*span, span->busy_ns, lane->index, (uint32_t)track};
}

void evlog_zoom_add_span(struct zoom *zoom, struct band *lane, size_t track,
                         struct track_span *span, const struct span_source *source);

/* Keeps an instance if it is among the longest of its name. One with no end is SLOWEST_UNFINISHED.
 */
void evlog_zoom_rank(struct zoom *zoom, enum slowest_kind kind, struct instance instance,
                     const struct span_source *source);

/* The span from an event's opener to the event. */
struct track_span evlog_zoom_closed_span(struct zoom *zoom, const struct walk *walk,
                                         const struct evlog_event *event);

/* `track` is where the span will lie, and TRACK_MARKS for a task. A lock wait needs the next too.
 */
void evlog_zoom_open_item(struct zoom *zoom, struct walk *walk, const struct evlog_event *event,
                          uint32_t track);
void evlog_zoom_begin_wait(struct zoom *zoom, const struct evlog_event *event);
void evlog_zoom_close_item(struct zoom *zoom, struct walk *walk, const struct evlog_event *event);

#endif
