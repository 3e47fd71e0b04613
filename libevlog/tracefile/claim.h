/* Finds a trace its file without losing what is there: the rules of docs/files.md. */
#ifndef EVLOG_TRACEFILE_CLAIM_H
#define EVLOG_TRACEFILE_CLAIM_H

#include "base/failure.h"
#include "format/record.h"
#include "tracefile/folder.h"

enum claim_mode {
    CLAIM_ASKED,       /* by evlog_open(), which waits for a FIFO's reader */
    CLAIM_ENVIRONMENT, /* by EVLOG, which does not */
    CLAIM_BESIDE       /* by a child, which takes a name of its own beside the path */
};

/* A file and its folder, which stays the same whatever the host's working directory. */
struct place {
    int fd;
    int folder;     /* -1 for a stream, or if the folder is out of reach */
    int live_fd;    /* of an empty live file that was reserved with the trace, or -1 */
    bool is_stream; /* a FIFO or a device */
    bool is_beside; /* it has a child's name */
    bool is_shared; /* other processes write through the same descriptor */
    char name[LONG_NAME_SIZE];
    char family[LONG_NAME_SIZE];          /* the name that was asked for, with any %p in it */
    char path[PATH_MAX + LONG_NAME_SIZE]; /* of the file */
};

/* Stands for %p in a family's name. No name can hold it. */
#define FAMILY_PID '/'

/* CLOCK_MONOTONIC when this program started. An older trace of its pid is from before an exec. */
extern int64_t evlog_image_loaded_ns;

/* Puts the date and time, in UTC, in the place of each %t. Returns 0 or -ENAMETOOLONG. */
int evlog_claim_expand_time(char to[PATH_MAX], const char *pattern);

/* Opens an empty, locked file for the trace of `me`. In `pattern`, %p is the pid and %% is %. */
int evlog_claim(struct place *place, const char *pattern, enum claim_mode mode,
                const struct trace_info *me, struct failure *failure);

/* The first step of that: sets the names, and opens the folder. */
int evlog_claim_locate(struct place *place, const char *pattern);

/* Opens the folder that the place's path has now. */
int evlog_claim_open_folder(const struct place *place);

/* Opens an empty, locked file with a child's name in the place's folder, and takes that name. */
int evlog_claim_beside(struct place *place);

/* Whether the path leads to something that can only be written to, such as a FIFO. */
bool evlog_claim_is_stream(const char *path);

/* The extension of a name, with its dot, or the name's end. A child's pid goes before it. */
const char *evlog_claim_extension(const char *name);

/* Closes the place's descriptors. */
void evlog_claim_release(struct place *place);

#endif
