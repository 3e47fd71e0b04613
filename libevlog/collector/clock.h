/*
 * A collector's clock: ticks, and the anchors that turn them into time.
 *
 * Anchors are laid ahead of the present and never changed, so all blocks agree on the time of a
 * tick. Each aims at where CLOCK_MONOTONIC will be, so drift does not build up. When the counter
 * jumps, an offset takes the jump out of the ticks. The collector's lock guards all of it.
 */
#ifndef EVLOG_COLLECTOR_CLOCK_H
#define EVLOG_COLLECTOR_CLOCK_H

#include "collector/clock_view.h"
#include "format/live.h"

struct trace_clock_state {
    struct clock_view view;
    struct posted_view *posted;
    int64_t start_ns;      /* CLOCK_MONOTONIC at the time 0 of the anchors */
    int64_t start_date_ns; /* the date then, by the latest reading */
    uint64_t step;         /* the ticks by which the raw clock moves at a time */
    struct reading base;   /* from which the rate is next measured */
    int64_t rate_span_ns;
    struct live_header *live_header; /* gets a copy of each anchor, unless it is NULL */
    uint64_t anchor_count;           /* ever laid */
    struct anchor anchors[MAX_ANCHORS];
};

/* Starts time at `start`, and takes the first rate from what has passed since. */
void evlog_clock_start(struct trace_clock_state *clock, struct posted_view *posted, bool counter,
                       struct reading start);

/* Copies the anchors into a live file's header, now and from now on. */
void evlog_clock_use_live_header(struct trace_clock_state *clock, struct live_header *header);

/*
 * Takes any jump out of the ticks, posts the view, and returns the present tick. While the clock
 * `is_in_use`, it also makes sure that an anchor lies ahead.
 */
uint64_t evlog_clock_update(struct trace_clock_state *clock, bool is_in_use);

/* The present tick and its time, as the origin of a trace that starts now. */
struct anchor evlog_clock_now(struct trace_clock_state *clock);

/* Copies the anchors for a trace whose time 0 is `origin`, oldest first. Returns their count. */
size_t evlog_clock_anchors(const struct trace_clock_state *clock, struct anchor origin,
                           struct anchor anchors[MAX_ANCHORS]);

/* The fewest ticks that are worth storing. */
uint16_t evlog_clock_grain(const struct trace_clock_state *clock);

#endif
