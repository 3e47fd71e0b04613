/*
 * Cuts a crashed flight recorder's trace down to its newest events. Folding adds all that its
 * threads had waiting, which can be more than max-size.
 */
#ifndef EVLOG_TRACEFILE_TRIM_H
#define EVLOG_TRACEFILE_TRIM_H

#include <stdint.h>

/*
 * Puts a file of about `budget` bytes, or of one block, in the place of a dead process's trace, in
 * one step. It is the trace's next part, so the earlier parts must be gone. Returns its size, or 0
 * if the trace stays as it is.
 */
uint64_t evlog_trim_trace(int folder, const char *name, uint64_t budget);

#endif
