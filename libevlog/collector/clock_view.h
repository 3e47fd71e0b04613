/*
 * What a traced thread knows of the trace's clock: enough to turn the raw clock into ticks, and to
 * notice when the raw clock jumps, as it does over a suspend. The collector owns the clock, and
 * posts its view of it for the threads to copy.
 */
#ifndef EVLOG_COLLECTOR_CLOCK_VIEW_H
#define EVLOG_COLLECTOR_CLOCK_VIEW_H

#include "base/system.h"

#include <stdatomic.h>

/* A disagreement between the two clocks that is below this is not a jump. */
#define JUMP_NS (2 * MILLISECOND)

/* The raw clock and CLOCK_MONOTONIC at one moment. */
struct reading {
    uint64_t raw;
    int64_t ns;
};

struct clock_view {
    bool counter;    /* the raw clock is the cycle counter, and not CLOCK_MONOTONIC itself */
    uint64_t offset; /* a tick is the raw clock plus this */
    double ticks_per_ns;
    double rate_error; /* how far off that may be, as a share */
    struct reading latest;
};

/* There are two copies, so that one is whole even if the poster dies while it writes the other. */
struct posted_view {
    _Atomic uint64_t version; /* its lowest bit chooses the copy */
    _Atomic uint64_t copies[2][sizeof(struct clock_view) / 8];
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

/* Makes `now` the latest reading, and takes any jump out of the ticks. Returns if there was one. */
bool evlog_clock_view_advance(struct clock_view *view, struct reading now);

/* One thread at a time may post, while any number copy. */
void evlog_clock_view_post(struct posted_view *posted, const struct clock_view *view);
struct clock_view evlog_clock_view_copy(const struct posted_view *posted);

#endif
