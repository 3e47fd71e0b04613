/*
 * The zoomable timeline: lanes of spans for threads, series for counters and memory, and the
 * slowest instances of each name.
 *
 * Everything is exact while it fits a budget. Past that, the heaviest lanes and series take a
 * coarser grain (track.h), so quiet threads keep their detail beside busy ones.
 */
#ifndef EVLOG_ZOOM_ZOOM_H
#define EVLOG_ZOOM_ZOOM_H

#include "zoom/lane.h"
#include "zoom/series.h"
#include "zoom/slowest.h"

/* Says what is particular to an event, such as its fields, as text from malloc(); or NULL. */
typedef char *zoom_describe(void *context, const struct evlog_event *event);

struct zoom_options {
    int64_t length_ns; /* of the time window */
    size_t budget;     /* for the summed weights of lanes and series */
    zoom_describe *describe;
    void *context;
};

/* Starts zeroed but for `options`. It points into the reader, so it is used while that lives. */
struct zoom {
    struct zoom_options options;
    struct zoom_lanes lanes;
    struct series_set series;
    struct slowest_set slowest;
    struct buffer names; /* const char *, by evlog_name.index; NULL where no span has the name */
    struct map threads;  /* from evlog_thread.index to what is open on it */
    bool failed;         /* for lack of memory */
};

static inline size_t zoom_weight(const struct zoom *zoom)
{
    return zoom->lanes.weight + zoom->series.weight;
}

/* Takes events of a reader started with EVLOG_READ_CPU, in loose order or better. 0 or -ENOMEM. */
int evlog_zoom_add(struct zoom *zoom, const struct evlog_event *events, size_t count);

/* Coarsens until the weight is within the budget. Returns false if it cannot get there. */
bool evlog_zoom_shrink(struct zoom *zoom, size_t budget);

void evlog_zoom_free(struct zoom *zoom);

#endif
