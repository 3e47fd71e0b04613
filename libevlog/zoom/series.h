/* Counters and memory over time, a series for each process. */
#ifndef EVLOG_ZOOM_SERIES_H
#define EVLOG_ZOOM_SERIES_H

#include "base/map.h"
#include "zoom/track.h"

#include <evlog/reader.h>

#define MAX_SERIES 512
#define MAX_ALLOCATORS 8

enum series_kind {
    SERIES_COUNTER,
    SERIES_LIVE_BYTES, /* requested and not yet freed */
    SERIES_HEAP_BYTES,
    SERIES_RSS_BYTES
};

struct series {
    const struct evlog_process *process;
    const char *name; /* of a counter */
    enum series_kind kind;
    uint32_t allocators[MAX_ALLOCATORS]; /* the names of the first that add to the live bytes */
    uint32_t allocator_count;
    struct detail detail;
    struct buffer points; /* struct point */
};

/* Starts zeroed. */
struct series_set {
    struct series items[MAX_SERIES];
    size_t count;
    uint64_t hidden_readings; /* of series past the limit */
    size_t weight;
    struct map by_name; /* from the process, and the kind and name, to a struct series */
    struct map blocks;  /* from the process and allocator, and the address, to the size */
};

/* Takes a counter, an allocation, a free or a memory reading. 0 or -ENOMEM. */
int evlog_series_add(struct series_set *set, const struct evlog_event *event);

/* Folds the points again after the grain has changed. 0 or -ENOMEM. */
int evlog_series_refold(struct series_set *set, struct series *series);

void evlog_series_free(struct series_set *set);

#endif
