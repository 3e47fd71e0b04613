/* Turns the deltas between rows from ticks into larger units, whose low bits would be noise. */
#ifndef EVLOG_FORMAT_ROUNDING_H
#define EVLOG_FORMAT_ROUNDING_H

#include <stddef.h>
#include <stdint.h>

struct rounding {
    uint32_t unit;  /* in ticks */
    uint32_t rest;  /* the ticks that have been rounded away so far, which are less than a unit */
    uint32_t bits;  /* those that are set in any rounded delta */
    uint64_t units; /* the sum of the rounded deltas */
};

/*
 * Rounds the next deltas in place. None is over ROW_MAX_DELTA. It is their running sum that is
 * rounded down, so the error never grows.
 */
void evlog_round_deltas(struct rounding *rounding, uint32_t *deltas, size_t count);

#endif
