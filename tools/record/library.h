/* Finds the preload library from where the executable lies, so that the two can be moved together.
 */
#ifndef EVLOG_RECORD_LIBRARY_H
#define EVLOG_RECORD_LIBRARY_H

#include <limits.h>
#include <stdbool.h>

/* Gives a path for LD_PRELOAD. Returns false after a reported failure. */
bool library_find(char path[PATH_MAX]);

#endif
