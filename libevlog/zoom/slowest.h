/* The longest instances of each name, which no grain folds away. */
#ifndef EVLOG_ZOOM_SLOWEST_H
#define EVLOG_ZOOM_SLOWEST_H

#include "base/map.h"
#include "zoom/band.h"

#define SLOWEST_KEPT 5

/* The page's trace.js has the same order. */
enum slowest_kind {
    SLOWEST_PHASE,
    SLOWEST_LOCK,
    SLOWEST_CALL,
    SLOWEST_UNFINISHED /* a phase, lock wait or call with no end, or the begin of such a task */
};

struct instance {
    struct track_span span;
    int64_t length_ns; /* by which it is ranked */
    uint32_t band;
    uint32_t track;
};

/* The longest first; of equals, the first to be added. */
struct slowest {
    size_t count;
    struct instance items[SLOWEST_KEPT];
};

/* A set of them is a map from the kind and the name to a struct slowest. */
static inline struct slowest *slowest_find(const struct map *set, enum slowest_kind kind,
                                           uint32_t name)
{
    struct map_entry *entry = map_find(set, kind, name);

    return entry ? entry->pointer : NULL;
}

/* How long an instance must be to be added. */
static inline int64_t slowest_threshold(const struct slowest *slowest)
{
    return slowest && slowest->count == SLOWEST_KEPT
               ? slowest->items[SLOWEST_KEPT - 1].length_ns + 1
               : 0;
}

/* Takes the instance's note, also if it returns false for lack of memory. */
bool evlog_slowest_add(struct map *set, enum slowest_kind kind, const struct instance *instance);

void evlog_slowest_free(struct map *set);

#endif
