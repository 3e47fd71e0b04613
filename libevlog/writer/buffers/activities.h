/*
 * A thread's open calls and the locks that it holds, each with whether its begin was recorded. An
 * end has no name, so only this can say whether it is switched off. The thread alone changes it,
 * within an event.
 */
#ifndef EVLOG_WRITER_ACTIVITIES_H
#define EVLOG_WRITER_ACTIVITIES_H

#include <stdbool.h>
#include <stdint.h>

/* Past this, the oldest hold is forgotten. */
#define MOST_HOLDS 32

/* Marks a hold whose acquisition was switched off. No address has this bit. */
#define HOLD_OFF ((uint64_t)1 << 63)

struct activities {
    uint64_t calls; /* a bit for each, set if it was recorded; the lowest is the innermost */
    uint32_t hold_count;
    uint32_t recorded_holds; /* with those that are forgotten */
    uint32_t forgotten_holds;
    uint64_t holds[1 + MOST_HOLDS]; /* the locks' addresses, from index 1 on */
};

static inline void call_open(struct activities *activities, bool is_recorded)
{
    activities->calls = activities->calls << 1 | is_recorded;
}

/* Returns whether the call's begin was recorded. */
static inline bool call_close(struct activities *activities)
{
    bool was_recorded = activities->calls & 1;

    activities->calls >>= 1;
    return was_recorded;
}

/* There is room for it. */
static inline void hold_open(struct activities *activities, uint64_t lock, bool is_recorded)
{
    activities->holds[++activities->hold_count] = is_recorded ? lock : lock | HOLD_OFF;
    activities->recorded_holds += is_recorded;
}

static inline bool is_latest_hold(const struct activities *activities, uint64_t entry)
{
    return activities->holds[activities->hold_count] == entry && activities->hold_count;
}

/* Returns the index of the latest hold of this lock, or 0. */
static inline uint32_t hold_find(const struct activities *activities, uint64_t lock)
{
    uint32_t index = activities->hold_count;

    while (index && (activities->holds[index] | HOLD_OFF) != (lock | HOLD_OFF))
        index--;
    return index;
}

#endif
