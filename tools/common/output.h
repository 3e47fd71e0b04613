/*
 * Where a tool's results go. A tool appends to `buffer` and calls output_drain() as it goes. A file
 * is written under a temporary name with mode 0600 and takes its place only once it is whole, so a
 * failed or interrupted run leaves an earlier file as it was.
 */
#ifndef EVLOG_TOOLS_OUTPUT_H
#define EVLOG_TOOLS_OUTPUT_H

#include "common/command.h"

/* Small enough to stay in the processor's cache between the tool and the kernel. */
#define OUTPUT_BATCH (256 << 10)

struct output {
    struct buffer buffer;
    int fd;
    bool is_terminal;
    bool is_file; /* a regular one */
    int error;    /* the errno of the first failure, after which nothing more is written */

    struct background_writer *writer; /* from the first full batch for a file */
    const char *label;
    char *path;      /* of a regular file */
    char *temporary; /* its name until it is in place */
};

/* Opens the command's -o, or standard output. After a failure there is nothing to close. */
enum status output_open(struct output *output, const struct command *command);

static inline void output_fail(struct output *output, int error)
{
    if (!output->error)
        output->error = error;
}

/* Writes the buffer out. Returns false once there is no point in going on. */
bool output_flush(struct output *output);

/* The same, but it need not wait for the write, whose failure a later call then tells. */
bool output_pass_on(struct output *output);

/* The same, if enough has gathered. */
static inline bool output_drain(struct output *output)
{
    return output->buffer.size < OUTPUT_BATCH ? !output->error : output_pass_on(output);
}

/* Notices a closed pipe with no need to write to it. */
bool output_is_wanted(struct output *output);

/* Puts the file in place now, for output that is read while it grows. */
void output_publish(struct output *output);

/*
 * Finishes the output of a run that has `status` so far, and returns its final status. It discards
 * the file if the run failed, reports a failed write, and says nothing of a closed pipe.
 */
enum status output_close(struct output *output, enum status status);

#endif
