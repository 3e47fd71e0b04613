/*
 * The process's stacks, as a tree in which each frame leads to its caller. Like names, frames
 * outlive traces and are never removed or moved, so a stack that is known is found with no lock.
 * Changes take it, and publish last, so a child forked at any moment has a sound tree.
 */
#ifndef EVLOG_WRITER_FRAMES_H
#define EVLOG_WRITER_FRAMES_H

#include "format/stack_table.h"
#include "unwind/unwind.h"

/*
 * For a thread that has entered an event. Returns the id of the stack's innermost frame, or
 * NO_FRAME if there is no room. By then the frames are in the trace's live file.
 */
uint32_t evlog_frames_intern(const uintptr_t *addresses, struct unwound stack);

bool evlog_frames_for_block(void *unused, uint32_t id, struct block_frame *frame);

#endif
