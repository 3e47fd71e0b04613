/*
 * Looks after all the files that belong to a path: those of its earlier runs and of its children.
 * Any number of processes may sweep at once.
 */
#ifndef EVLOG_TRACEFILE_SWEEP_H
#define EVLOG_TRACEFILE_SWEEP_H

#include "tracefile/output.h"

/*
 * Folds the live files of dead processes, and removes the files that were reserved for children and
 * never used. With max-size it also removes the oldest files until the rest fit, and counts the
 * output's `writers`.
 */
void evlog_sweep(struct output *output);

#endif
