/* Finds the library that evlog-record preloads, and those that it needs in turn. */
#ifndef EVLOG_RECORD_LIBRARY_H
#define EVLOG_RECORD_LIBRARY_H

#include <evlog/recording.h>

#include <limits.h>

struct libraries {
    char preload_path[PATH_MAX]; /* as LD_PRELOAD can name it */

    /* For programs that cannot reach the paths: the preload library first. */
    int fds[EVLOG_RECORDING_LIBRARIES];
    size_t count;
};

/* Returns false after a reported failure. */
bool libraries_find(struct libraries *libraries);

#endif
