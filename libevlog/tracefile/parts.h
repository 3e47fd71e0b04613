/* The flight recorder: keeps the newest of what an output writes, within max-size. */
#ifndef EVLOG_TRACEFILE_PARTS_H
#define EVLOG_TRACEFILE_PARTS_H

#include "tracefile/output.h"

#define PARTS_IN_MAX_SIZE 8

/*
 * Begins a new part if the current one is full, and returns whether it did. If no file can be made,
 * it makes room for `coming` bytes within the current one.
 */
bool evlog_parts_make_room(struct output *output, size_t coming);

/* Returns false if there is no finished part. */
bool evlog_parts_remove_oldest(struct output *output);

/* Lets go of the parts that someone else has removed, which frees their space. */
void evlog_parts_forget_removed(struct output *output);

void evlog_parts_close(struct output *output);

#endif
