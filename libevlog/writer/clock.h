/*
 * A trace's clock: ticks, and the anchors that turn them into time.
 *
 * Anchors are laid ahead of the present and never changed, so all blocks agree on the time of a
 * tick. Each aims at where CLOCK_MONOTONIC will be, so drift does not build up. When the counter
 * jumps, as over a suspend, an offset takes the jump out of the ticks. The lock guards all of it.
 */
#ifndef EVLOG_WRITER_CLOCK_H
#define EVLOG_WRITER_CLOCK_H

#include "base/system.h"
#include "format/live.h"

/* The raw clock and CLOCK_MONOTONIC at one moment. */
struct reading {
    uint64_t raw;
    int64_t ns;
};

/* All that a thread needs to notice a jump. */
struct clock_view {
    bool counter;    /* the raw clock is the cycle counter, and not CLOCK_MONOTONIC itself */
    uint64_t offset; /* a tick is the raw clock plus this */
    double ticks_per_ns;
    double rate_error; /* how far off that may be, as a share */
    struct reading latest;
};

struct trace_clock_state {
    struct clock_view view;
    int64_t start_ns;
    uint64_t step;       /* the ticks by which the raw clock moves at a time */
    struct reading base; /* from which the rate is next measured */
    int64_t rate_span_ns;
    struct live_header *header; /* holds the anchors */
};

static inline uint64_t clock_raw(bool counter)
{
    return counter ? counter_read() : (uint64_t)clock_ns(CLOCK_MONOTONIC);
}

static inline uint64_t clock_tick(const struct clock_view *view)
{
    return clock_raw(view->counter) + view->offset;
}

struct reading evlog_clock_read(bool counter);

/* Whether the raw clock has kept step with CLOCK_MONOTONIC from the view's latest reading. */
bool evlog_clock_agrees(const struct clock_view *view, struct reading now);

/* Starts time at `start`, and takes the first rate from what has passed since. */
void evlog_clock_start(struct trace_clock_state *clock, struct live_header *header, bool counter,
                       struct reading start, struct reading now);

/* Takes any jump out of the ticks, and makes sure that an anchor lies ahead of `now`. */
void evlog_clock_update(struct trace_clock_state *clock, struct reading now);

/* Copies the anchors, oldest first, and returns how many there are. */
size_t evlog_clock_anchors(const struct trace_clock_state *clock, struct anchor *anchors);

/* The fewest ticks that are worth storing. */
uint16_t evlog_clock_grain(const struct trace_clock_state *clock);

#endif
