/*
 * Folds the live file of a dead process into its trace, which then stands alone.
 *
 * Whoever holds the live file's lock may fold it. The blocks go first, then the end record, and
 * only then is the live file removed. After a kill between any two steps a reader finds the same
 * events, and the next fold goes on from the positions that the trace has reached.
 */
#ifndef EVLOG_TRACEFILE_FOLD_H
#define EVLOG_TRACEFILE_FOLD_H

#include "tracefile/claim.h"

/* Where live files go that must not be on the trace's disk, or cannot be. */
#define MEMORY_FOLDER "/dev/shm"

/*
 * Folds and removes the live file beside the trace `name`, if its writer is dead. `held` is the
 * trace's descriptor if the caller has its lock, and otherwise -1. A trace that is empty or gone,
 * as after logrotate, first gets the start record from the live file's label. Returns false if the
 * fold has to be put off, as on a full disk.
 */
bool evlog_fold_beside(int folder, const char *name, int held);

/*
 * Does so for all the live files in a buffer-dir. Of those whose traces are gone, the newest few
 * stay. `place` is the caller's own, and with `may_write` its file may hold dead traces too.
 */
void evlog_fold_buffer_dir(const char *path, const struct place *place, bool may_write);

#endif
