/*
 * Lanes, and which thread gets which. The first threads have a lane each. Later ones take over the
 * lane of a thread that has ended, so the lanes grow with the threads alive at once.
 */
#ifndef EVLOG_ZOOM_LANE_H
#define EVLOG_ZOOM_LANE_H

#include "zoom/track.h"

#include <evlog/reader.h>

#define OWN_LANES 100
#define MAX_LANES 2048
#define MAX_LANE_DEPTH 48

/* The page's trace.js has the same order. */
enum track_kind {
    TRACK_THREADS, /* the life of each thread */
    TRACK_OFF_CPU,
    TRACK_GAPS,
    TRACK_LOCKS,
    TRACK_CALLS,
    TRACK_INNER_CALLS, /* the innermost of calls that nest */
    TRACK_MARKS,       /* messages, texts and task events */
    TRACK_PHASES       /* at depth 0; each deeper level follows */
};

struct zoom_lane {
    /* Of the last thread to have ended in it. */
    const struct evlog_process *process;
    char *name;
    uint32_t tid;

    uint32_t index;
    int64_t free_ns;       /* since when it has had no thread, or INT64_MAX */
    bool has_cpu;          /* whether time off the CPU is known */
    uint64_t hidden_spans; /* phases past MAX_LANE_DEPTH */
    struct detail detail;
    struct buffer tracks[TRACK_PHASES + MAX_LANE_DEPTH]; /* struct track_span */
};

/* Starts zeroed. */
struct zoom_lanes {
    struct zoom_lane *items[MAX_LANES];
    size_t count;
    uint64_t hidden_threads; /* that found every lane taken */
    size_t weight;
};

/* Sets `*lane` for a thread that starts at that time, to NULL if all are taken. 0 or -ENOMEM. */
int evlog_zoom_lanes_take(struct zoom_lanes *lanes, int64_t time_ns, struct zoom_lane **lane);

/* Labels the lane after its thread, which ends at that time. 0 or -ENOMEM. */
int evlog_zoom_lane_leave(struct zoom_lane *lane, const struct evlog_thread *thread,
                          int64_t time_ns);

/* Folds the tracks again after the grain has changed. 0 or -ENOMEM. */
int evlog_zoom_lane_refold(struct zoom_lanes *lanes, struct zoom_lane *lane);

void evlog_zoom_lanes_free(struct zoom_lanes *lanes);

#endif
