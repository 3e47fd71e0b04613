/* Keeps a tool from writing over what it reads, or over a trace that is in use. */
#ifndef EVLOG_TOOLS_OVERWRITE_H
#define EVLOG_TOOLS_OVERWRITE_H

#include "base/buffer.h"

#include <sys/stat.h>

static inline bool is_same_file(const struct stat *first, const struct stat *second)
{
    return first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

/*
 * Why `path` must not be written, or NULL if it may be. A NULL path is standard output. `inputs`
 * holds paths, among which "-" is standard input.
 */
const char *overwrite_objection(const char *path, const struct buffer *inputs);

#endif
