/*
 * Answers evlog-ctl for a collector, and takes the snapshots of the option snapshot-on. The owner
 * gives it a thread of its own, since both wait for the disk.
 */
#ifndef EVLOG_COLLECTOR_CONTROL_H
#define EVLOG_COLLECTOR_CONTROL_H

#include "collector/collector.h"
#include "tracefile/control_area.h"
#include "tracefile/snapshot.h"

struct rule_change {
    enum control_command command; /* from CONTROL_ENABLE on */
    struct span glob;
    uint64_t log_level;
};

/* Returns 0, -EINVAL or -ENOSPC. A failure changes nothing. */
int evlog_rules_change(struct rules *rules, const struct rule_change *change);

/* What the owner does. Each function gets `context`, and is called on the control's thread. */
struct control_setup {
    struct collector *collector;
    const struct options *options;
    void *context;

    /* Returns once the change holds and is in the trace, with 0 or a negative errno. */
    int (*change)(void *context, const struct rule_change *change);

    /* Fills in the rules and the groups. */
    void (*describe)(void *context, struct control_reply *reply);

    /* Comes after each ring, and returns the nanoseconds until it is next due. It may be NULL. */
    int64_t (*do_chores)(void *context);

    /* Waits a little for records that a snapshot should have besides the blocks. It may be NULL. */
    void (*before_snapshot)(void *context);
};

struct control {
    struct control_setup setup;
    struct control_area area;
    _Atomic int next_fd; /* to take the place of the area's, or NO_NEXT_FILE */
    _Atomic bool is_stopping;
    _Atomic int64_t slow_since_ns; /* the earliest begin of the slow phases that await a snapshot */

    /* These are its thread's. */
    uint64_t served; /* the serial number of the latest request */
    int64_t next_snapshot_ns;
    uint64_t snapshots;
    int snapshot_error;
};

/* Comes before all other calls. Returns false if there is no memory. */
bool evlog_control_init(struct control *control);

/* Answers through this file from now on, or through none if it is -1. It makes its own descriptor.
 */
void evlog_control_use_file(struct control *control, int fd);

/* The body of its thread. It returns after evlog_control_stop(), with no snapshot left to take. */
void evlog_control_run(struct control *control, const struct control_setup *setup);
void evlog_control_stop(struct control *control);

/* For a collector's `on_slow_phase`. */
void evlog_control_note_slow_phase(struct control *control, int64_t begin_ns);

/* Takes a snapshot from that time of CLOCK_MONOTONIC on. It is for the control's thread. */
int evlog_control_snapshot(struct control *control, const char *path, int64_t from_ns);

#endif
