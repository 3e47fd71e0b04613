/*
 * The recorder collects the events of all the command's processes into one file. It has a thread
 * that answers their requests and notices their ends, and the workers of a collector.
 */
#ifndef EVLOG_RECORD_RECORDER_H
#define EVLOG_RECORD_RECORDER_H

#include "base/buffer.h"
#include "record/library.h"
#include "tracefile/output.h"

#include <sys/types.h>

struct recorder;

struct recorder_setup {
    struct output *output;
    const struct options *options;
    const struct libraries *libraries;
    uint32_t groups;
    bool is_foreign; /* the command could not load the preload library */
    int control_fd;  /* stays the caller's */
};

struct recorder_outcome {
    size_t process_count;
    int write_error; /* the first, as a negative errno, or 0 */
    bool has_losses;
    struct buffer
        unseen; /* a line for each thing that could not be recorded; the caller frees it */
};

/*
 * Starts to listen, and puts into the environment what makes a program join. It starts no thread,
 * so the caller may still fork. Returns NULL after a reported failure.
 */
struct recorder *recorder_new(const struct recorder_setup *setup);

/* Starts to record the command. Returns false after a reported failure. */
bool recorder_start(struct recorder *recorder, pid_t command, const char *program);

/* Ends every trace, also of processes that still run, and frees the recorder. */
struct recorder_outcome recorder_finish(struct recorder *recorder);

/* control.c: the file beside the trace through which evlog-ctl asks. Returns -1 if there is none.
 */
int control_file_create(const struct place *place);
void control_file_remove(const struct place *place, int *fd);

#endif
