/* Finds a program as a shell would, and tells what a preloaded library cannot see in it. */
#ifndef EVLOG_RECORD_PROGRAM_H
#define EVLOG_RECORD_PROGRAM_H

#include <limits.h>
#include <stdbool.h>

/* Returns 0, ENOENT or EACCES. */
int program_find(const char *name, char path[PATH_MAX]);

/* Says so if the library cannot enter the program, or the interpreter of a script. */
void program_report_if_unseen(const char *path);

#endif
