/* The trace's files, as the workers write them. */
#ifndef EVLOG_WRITER_OUTPUT_H
#define EVLOG_WRITER_OUTPUT_H

#include "base/lock.h"
#include "tracefile/claim.h"
#include "tracefile/options.h"

#include <sys/utsname.h>

#define MAX_PARTS 16

/* Room to keep for the trace's last block and its end record. */
#define OUTPUT_RESERVE 2048

struct output {
    struct mutex mutex; /* over all that changes here; never held with the process's lock */
    struct place place;
    uint64_t trace_id;
    struct trace_info info;
    int64_t start_cpu_ns;
    struct utsname system;
    char program[256];

    uint64_t size;
    uint64_t allocated;        /* on the disk, ahead of `size` */
    int broken;                /* the error that left half a record which cannot be taken back */
    _Atomic uint64_t progress; /* rises with every write that takes something */

    int live_fd;
    int live_folder;
    char live_name[LONG_NAME_SIZE];
    char live_path[PATH_MAX];

    /* The flight recorder's finished parts, oldest first. */
    uint64_t max_size;
    uint64_t last_number;
    size_t part_count;
    struct {
        uint64_t number;
        uint64_t size;
    } parts[MAX_PARTS];
};

/* Claims the trace's file and creates its live file, if that can be had. */
int evlog_output_open(struct output *output, const char *pattern, enum claim_mode mode,
                      const struct options *options, struct failure *failure);

/* Writes the start record, once `info` has the clock and the flags. */
int evlog_output_begin(struct output *output);

/*
 * Appends a record, whole or not at all. It fails if that would leave less than `reserve` bytes of
 * room, so that a full disk can still be told what was lost.
 */
int evlog_output_append(struct output *output, struct span record, size_t reserve);

/* Writes the end record. */
int evlog_output_end(struct output *output);

void evlog_output_remove_live(struct output *output);
void evlog_output_close(struct output *output);

/* One write(). It stands alone, so that a test can make it short or fail. */
long evlog_output_write(int fd, const void *data, size_t size);

#endif
