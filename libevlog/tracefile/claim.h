/* Finds a trace its file without losing what is there: the rules of docs/files.md. */
#ifndef EVLOG_WRITER_CLAIM_H
#define EVLOG_WRITER_CLAIM_H

#include "base/failure.h"
#include "format/record.h"

#include <limits.h>

/* Room for a file's name with any of the endings that the library adds. */
#define LONG_NAME_SIZE (NAME_MAX + 64)

enum claim_mode {
    CLAIM_ASKED,       /* by evlog_open(), which waits for a FIFO's reader */
    CLAIM_ENVIRONMENT, /* by EVLOG, which does not */
    CLAIM_BESIDE       /* by a child, which takes a name of its own beside the path */
};

/* A file and its folder, which stays the same whatever the host's working directory. */
struct place {
    int fd;
    int folder;     /* -1 for a stream */
    bool is_stream; /* a FIFO or a device */
    char name[LONG_NAME_SIZE];
    char path[PATH_MAX + LONG_NAME_SIZE]; /* for messages */
};

/* CLOCK_MONOTONIC when this program started. An older trace of its pid is from before an exec. */
extern int64_t evlog_image_loaded_ns;

/* Opens an empty, locked file for the trace of `me`. In `pattern`, %p is the pid and %% is %. */
int evlog_claim(struct place *place, const char *pattern, enum claim_mode mode,
                const struct trace_info *me, struct failure *failure);

/* Creates an empty, locked file. Fails with -EEXIST if there is one. */
int evlog_claim_new(int folder, const char *name);

/* Whether the name still leads to the open file. Someone may have removed or replaced it. */
bool evlog_claim_is_named(int fd, int folder, const char *name);

/* Whether the path leads to something that can only be written to, such as a FIFO. */
bool evlog_claim_is_stream(const char *path);

/* The id of the series that a file is a part of, or 0. */
uint64_t evlog_claim_series_id(int folder, const char *name);

/* Removes a file if it is empty or starts as a trace or a live file does. */
void evlog_claim_remove_ours(int folder, const char *name);

/* Writes `base` and then `ending`, with `number` after it unless that is 0. Returns `to`. */
const char *evlog_claim_name(char to[LONG_NAME_SIZE], const char *base, const char *ending,
                             uint64_t number);

#endif
