/*
 * Writes one buffer on a second thread while the tool fills the next: the kernel takes as long
 * over a dump as the tool does. `buffer` is the worker's while `is_busy`, and else the tool's.
 */
#ifndef EVLOG_TOOLS_BACKGROUND_WRITER_H
#define EVLOG_TOOLS_BACKGROUND_WRITER_H

#include "base/buffer.h"

/* Writes the buffer and empties it. Returns 0 or an errno, as the calls below do. */
int write_buffer(int fd, struct buffer *buffer);

/* Returns NULL if it cannot start its thread. */
struct background_writer *background_writer_start(int fd);

/* Takes the buffer and leaves an empty one in its place. The result is that of the one before. */
int background_writer_take(struct background_writer *writer, struct buffer *buffer);

/* Returns once all is written. */
int background_writer_wait(struct background_writer *writer);

/* After background_writer_wait(). */
void background_writer_stop(struct background_writer *writer);

#endif
