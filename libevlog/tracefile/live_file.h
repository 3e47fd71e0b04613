/* Creates, replaces and removes the file that a trace's buffers are mapped from. */
#ifndef EVLOG_TRACEFILE_LIVE_FILE_H
#define EVLOG_TRACEFILE_LIVE_FILE_H

#include "tracefile/live_label.h"
#include "tracefile/output.h"

struct live_file {
    int fd; /* -1 if there is none; it holds a lock, which tells others that the writer is alive */

    /* The rest is private to this folder. */
    struct output *output;
    struct output_trace *trace;
    bool is_beside;      /* the trace, and not in a buffer-dir */
    char name[PATH_MAX]; /* in the trace's folder, or else its whole path */

    /* The label is kept for the next file, should this one be replaced. */
    uint32_t labelled_part; /* the trace's part when the label was made */
    size_t label_size;
    uint8_t label[LIVE_LABEL_SIZE];
};

/*
 * Creates the empty live file of a trace that has not begun yet, and notes it in the trace's
 * `info`. Returns false if none can be had, as for a FIFO. `live` must stay in place.
 */
bool evlog_live_file_create(struct live_file *live, struct output *output,
                            struct output_trace *trace, const struct options *options);

/*
 * Puts an empty file in the place of one that someone has shortened or overwritten, and closes the
 * old descriptor. If the folder cannot be written, it empties the same file, so unmap that first.
 * Returns false if there is no live file any more.
 */
bool evlog_live_file_replace(struct live_file *live);

/* Whether the file's name still leads to it. If not, a crash would lose what it holds. */
bool evlog_live_file_is_named(const struct live_file *live);

/* Call it each time that an empty live file has got its first chunk. */
void evlog_live_file_write_label(const struct live_file *live);

/* Makes and writes a new label if the trace has begun another part. The output calls this. */
void evlog_live_file_update_label(struct live_file *live);

/* Both close the descriptor, and do nothing if it is -1. Call them before the output's close. */
void evlog_live_file_remove(struct live_file *live);
void evlog_live_file_keep(struct live_file *live);

#endif
