/*
 * The events that the subject emits and the audit expects. Each thread has a lane, and the lane and
 * an event's number in it decide all of the event, so any that is wrong or out of place shows.
 */
#ifndef TESTS_FAULTS_NUMBERED_H
#define TESTS_FAULTS_NUMBERED_H

#include <evlog.h>

#include <string.h>

#define MAX_LANES (1 << 17)
#define NUMBER_BITS 40

/* By number, in turn. */
enum turn {
    TURN_BEGIN,
    TURN_SAMPLE,
    TURN_COUNTER,
    TURN_NAMED, /* its name is made at run time, from its second word */
    TURN_TEXT,
    TURN_BLOB,
    TURN_TASK,
    TURN_END,
    TURNS
};

/* Every event but an end holds this. */
static inline uint64_t label_of(uint64_t lane, uint64_t number)
{
    return lane << NUMBER_BITS | number;
}

static inline uint64_t scramble(uint64_t word)
{
    word = (word ^ word >> 31) * 0x9e3779b97f4a7c15;
    return (word ^ word >> 29) * 0xbf58476d1ce4e5b9;
}

/* Fills in a payload that is mostly small, and now and then of any size. Returns the size. */
static inline size_t make_blob(uint8_t blob[EVLOG_MAX_PAYLOAD], uint64_t label)
{
    uint64_t random = scramble(label);
    size_t size = 8 + (random >> 16) % (random >> 54 ? 80 : EVLOG_MAX_PAYLOAD - 7);

    memset(blob, (int)(random >> 40 & 255), size);
    memcpy(blob, &label, 8);
    return size;
}

#endif
