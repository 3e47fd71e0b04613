/* Anchors tie ticks to time. Between two of them time is linear; outside, the nearest pair holds.
 */
#ifndef EVLOG_FORMAT_ANCHOR_H
#define EVLOG_FORMAT_ANCHOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_ANCHORS 128
#define ANCHOR_RATE_BITS 48

/* Times in a trace are below this, so sums and differences of a few cannot overflow. */
#define MAX_TIME_NS ((int64_t)1 << 60)
#define MAX_DATE_NS ((int64_t)1 << 62)

/* In a list of at least two, ticks rise and times do not fall. */
struct anchor {
    uint64_t tick;
    int64_t ns; /* from the start of the trace */
};

struct anchor_list {
    size_t count;
    struct anchor items[MAX_ANCHORS];
};

/* Whether the list is one that the functions below can take. */
bool evlog_anchors_sound(const struct anchor *anchors, size_t count);

/* The index of the first anchor of the pair that holds for `tick`. */
size_t evlog_anchor_find(const struct anchor *anchors, size_t count, uint64_t tick);

/* The slope from pair[0] to pair[1], in 2^-48 ns a tick. */
uint64_t evlog_anchor_rate(const struct anchor *pair);

/* The time of a tick, held within 0 and MAX_TIME_NS. */
int64_t evlog_anchor_time(const struct anchor *anchors, size_t count, uint64_t tick);

/* About the tick of a time. A block gives its first tick as the difference from this. */
uint64_t evlog_anchor_tick(const struct anchor *anchors, size_t count, int64_t ns);

#endif
