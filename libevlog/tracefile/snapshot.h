/*
 * A snapshot is the newest records of a trace that is being written, as one sealed file. Records
 * are copied as they are, from descriptors, so the writer may go on and may remove its parts.
 */
#ifndef EVLOG_TRACEFILE_SNAPSHOT_H
#define EVLOG_TRACEFILE_SNAPSHOT_H

#include "tracefile/output.h"

/* The writer has changed bytes that were being copied. It is worth this many tries. */
#define SNAPSHOT_TRIES 5

struct snapshot {
    /* The caller sets these. The times are of the writer's CLOCK_MONOTONIC. */
    int64_t from_ns; /* blocks that end earlier are left out */
    int64_t now_ns;
    uint64_t most_bytes; /* or 0 for no limit */

    size_t file_count;
    struct snapshot_file {
        int fd;
        uint64_t size;
        uint8_t head[32];   /* its first bytes, which change when its records are moved */
    } files[MAX_PARTS + 1]; /* oldest first */
};

/* Takes hold of the files as they are now: for their writer, and for another process. */
int evlog_snapshot_hold(struct snapshot *snapshot, const struct output *output);
int evlog_snapshot_hold_named(struct snapshot *snapshot, int folder, const char *name);

void evlog_snapshot_let_go(struct snapshot *snapshot);

/* Returns 0 or a negative errno, which is -ESTALE if the files have changed. */
int evlog_snapshot_write(const struct snapshot *snapshot, int fd);

/*
 * The same, to a file that appears whole or not at all. It replaces only a trace, and fails with
 * -EEXIST for any other file and with -EBUSY for a trace that is in use.
 */
int evlog_snapshot_save(const struct snapshot *snapshot, int folder, const char *name);

/* The same for a path, which may have %p and %t in it. */
int evlog_snapshot_save_as(const struct snapshot *snapshot, const char *pattern);

#endif
