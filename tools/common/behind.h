/*
 * Writes one buffer on a second thread while the tool fills the next: the kernel takes as long
 * over a dump as the tool does. `buffer` is the worker's while `is_busy`, and else the tool's.
 */
#ifndef EVLOG_TOOLS_BEHIND_H
#define EVLOG_TOOLS_BEHIND_H

#include "base/buffer.h"

/* Writes the buffer and empties it. Returns 0 or an errno, as the calls below do. */
int write_buffer(int fd, struct buffer *buffer);

/* Returns NULL if it cannot start its thread. */
struct behind *behind_start(int fd);

/* Takes the buffer and leaves an empty one in its place. The result is that of the one before. */
int behind_write(struct behind *behind, struct buffer *buffer);

/* Returns once all is written. */
int behind_wait(struct behind *behind);

/* After behind_wait(). */
void behind_stop(struct behind *behind);

#endif
