/*
 * The label in a live file's first chunk, which keeps the file of use once its writer is dead.
 *
 * A live file that is not beside its trace is labelled with the trace's path. One that is beside it
 * is labelled with the start record of the trace's next part. If logrotate takes the trace away and
 * the writer does not live to begin that part, the record and the live file together stand for it.
 */
#ifndef EVLOG_TRACEFILE_LIVE_LABEL_H
#define EVLOG_TRACEFILE_LIVE_LABEL_H

#include "tracefile/inspect.h"

#define LIVE_LABEL_OFFSET 24576
#define LIVE_LABEL_SIZE 4096

/* Reads the start record in the label of an open live file. Returns false if it has none. */
bool evlog_live_label_read_start(int live, struct header *start);

/* The same by the live file's name, and only if its writer is dead. */
bool evlog_live_label_find_start(int folder, const char *live_name, struct header *start);

#endif
