/* The recording's file and options, by the rules of the writer itself. */
#ifndef EVLOG_RECORD_TRACE_FILE_H
#define EVLOG_RECORD_TRACE_FILE_H

#include "common/output.h"
#include "tracefile/claim.h"

struct trace_file {
    struct place place;
    struct output output;
    char folder_prefix[PATH_MAX + LONG_NAME_SIZE + 16]; /* where the processes' traces may go */
};

/* Sets an earlier trace aside, and locks the path. Returns false after a reported failure. */
bool trace_file_open(struct trace_file *file, const char *path);

/* Removes the file, which is still empty. */
void trace_file_abandon(const struct trace_file *file);

/*
 * Checks `options`, which may be NULL, and EVLOG_OPTIONS, and leaves both in that variable. Returns
 * false after a reported mistake.
 */
bool export_writer_options(const char *options);

#endif
