/* The slowest instances of each phase, lock wait and call, which no grain folds away. */
#ifndef EVLOG_ZOOM_SLOWEST_H
#define EVLOG_ZOOM_SLOWEST_H

#include "zoom/track.h"

#define SLOWEST_KEPT 5

enum slowest_kind {
    SLOWEST_PHASE,
    SLOWEST_LOCK,
    SLOWEST_CALL,
    SLOWEST_KINDS
};

struct instance {
    struct track_span span;
    uint32_t lane;
    uint32_t track;
};

/* Slowest first; of equals, the first to be added. */
struct slowest {
    size_t count;
    struct instance items[SLOWEST_KEPT];
};

/* Starts zeroed. */
struct slowest_set {
    struct buffer by_name[SLOWEST_KINDS]; /* struct slowest * or NULL, by evlog_name.index */
};

static inline struct slowest *slowest_find(const struct slowest_set *set, enum slowest_kind kind,
                                           uint32_t name)
{
    const struct buffer *list = &set->by_name[kind];

    return name < BUFFER_COUNT(list, struct slowest *) ? BUFFER_ITEMS(list, struct slowest *)[name]
                                                       : NULL;
}

static inline bool slowest_admits(const struct slowest_set *set, enum slowest_kind kind,
                                  const struct track_span *span)
{
    const struct slowest *slowest = slowest_find(set, kind, span->name);

    return !slowest || slowest->count < SLOWEST_KEPT ||
           span->busy_ns > slowest->items[SLOWEST_KEPT - 1].span.busy_ns;
}

/* Adds an instance that the set admits, and takes its note even on failure. 0 or -ENOMEM. */
int evlog_slowest_add(struct slowest_set *set, enum slowest_kind kind,
                      const struct instance *instance);

void evlog_slowest_free(struct slowest_set *set);

#endif
