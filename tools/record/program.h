/* Finds a program as a shell would, and tells what a preloaded library cannot see in it. */
#ifndef EVLOG_RECORD_PROGRAM_H
#define EVLOG_RECORD_PROGRAM_H

#include "base/buffer.h"

#include <limits.h>
#include <stdbool.h>

/* Returns 0, ENOENT or EACCES. */
int program_find(const char *name, char path[PATH_MAX]);

/*
 * Whether the library cannot enter the program, or the interpreter of a script. If so, it appends
 * a phrase such as "/bin/busybox, which is statically linked".
 */
bool program_obstacle(const char *path, struct buffer *why);

/* Whether the program's loader would fail on the preload library, and not just ignore it. */
bool program_is_foreign(const char *path);

#endif
