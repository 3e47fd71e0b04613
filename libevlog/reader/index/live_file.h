/*
 * Turns what a live file holds into ordinary blocks. In each round, copy it first, then scan its
 * trace, then add the blocks: whatever the writer moves in between is seen in one or the other.
 */
#ifndef EVLOG_READER_LIVE_FILE_H
#define EVLOG_READER_LIVE_FILE_H

#include "reader/index/catalog.h"

/* Gives the trace the live file at `path` if that is its own, or else may note a problem. */
bool evlog_live_open(struct context *context, struct trace *trace, const char *path);

/*
 * If the trace at `path`, which is open as `fd`, is empty and a dead writer's live file is beside
 * it, closes `fd` and returns a file in memory that holds the start record from the live file's
 * label. Otherwise it returns `fd`.
 */
int evlog_live_stand_in_for_empty(int fd, const char *path);

/* Whether a path that a start record gives may be opened as a live file. */
bool evlog_live_is_name(struct span path);

/* Opens and copies the live file that a start record in `file` names, if it is there. */
void evlog_live_open_named(struct context *context, struct trace *trace, struct span path,
                           const struct file *file);

void evlog_live_free(struct live *live);

/* Replaces the blocks of the round before, which must have been read. */
void evlog_live_copy(struct live *live, bool in_use);

/* Notes a block of the trace. It is `fresh` if it may have been written since the copy began. */
void evlog_live_note(struct live *live, const struct block_info *info, bool fresh);

/* Adds to the trace the copied blocks that it lacks. */
void evlog_live_add_blocks(struct catalog *catalog, struct trace *trace);

/* Of a trace whose writer has died: recovered, truncated or damaged. */
enum evlog_status evlog_live_status(const struct live *live);

/* Whether the open file is the live file of one of the catalog's traces. */
bool evlog_live_is_in_catalog(const struct catalog *catalog, int fd);

#endif
