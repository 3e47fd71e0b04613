/*
 * What evlog-record and its preload library agree on.
 *
 * A recording is a private folder, which FOLDER_VARIABLE names to every process of the command.
 * Each process writes a trace of its own there, and evlog-record joins them at the end.
 */
#ifndef EVLOG_RECORD_PROTOCOL_H
#define EVLOG_RECORD_PROTOCOL_H

#include <stdint.h>
#include <time.h>

#define FOLDER_VARIABLE "EVLOG_RECORD"

enum group {
    GROUP_LOCKS = 1 << 0,
    GROUP_MEMORY = 1 << 1,
    GROUP_FILES = 1 << 2,
    GROUP_SOCKETS = 1 << 3,
    GROUP_POLL = 1 << 4,
    GROUP_SLEEP = 1 << 5,
    GROUP_WAIT = 1 << 6,
    ALL_GROUPS = (1 << 7) - 1,
    RECORDING = 1 << 7
};

/*
 * Holds one 32-bit word, which every process maps: RECORDING and the groups to record. It turns to
 * zero when the recording ends, and so stops the processes that outlive it.
 */
#define SWITCH_FILE "switches"

/*
 * Notes from the processes are symbolic links, since making one takes no descriptor and is safe in
 * a signal handler. Each name is one of these and a number.
 */
#define LEFT_NOTE "left."    /* when the process whose pid is its target called _exit() or exec */
#define PROGRAM_NOTE "runs." /* a hash of its target, a program that some process started */

/* The clock of the notes. */
static inline int64_t monotonic_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/*
 * The preload library knows no symbols. It names a lock by places, each of which is PLACE_MARK, the
 * path of a module, PLACE_OFFSET and the address within that module in hex. A global lock has the
 * one place where it lies. Any other has those of the calls that made or first took it, innermost
 * first.
 */
#define PLACE_MARK '@'
#define PLACE_OFFSET "+0x"

#endif
