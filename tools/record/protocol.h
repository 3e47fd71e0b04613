/* What evlog-record and its preload library agree on. */
#ifndef EVLOG_RECORD_PROTOCOL_H
#define EVLOG_RECORD_PROTOCOL_H

#include <stdint.h>
#include <time.h>

/* The bits of the recorder's switches. They all turn to zero when the recording ends. */
enum group {
    GROUP_LOCKS = 1 << 0,
    GROUP_MEMORY = 1 << 1,
    GROUP_FILES = 1 << 2,
    GROUP_SOCKETS = 1 << 3,
    GROUP_POLL = 1 << 4,
    GROUP_SLEEP = 1 << 5,
    GROUP_WAIT = 1 << 6,
    ALL_GROUPS = (1 << 7) - 1,
    RECORDING = 1 << 7,
    WITH_ARGUMENTS = 1 << 16
};

/* Also among the switches: something has been switched off or on, or may be after a pause. */
#define HAS_SWITCHED (1U << 30)

static inline int64_t monotonic_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/*
 * The preload library knows no symbols. It names a lock by places, each of which is PLACE_MARK, a
 * module as format/stack_table.h spells it, PLACE_OFFSET and the address within that module in hex.
 * A global lock has the one place where it lies. Any other has those of the calls that made or
 * first took it, innermost first. The module is left out where it is that of the place before.
 */
#define PLACE_MARK '@'
#define PLACE_OFFSET "+0x"

#endif
