/* Turns the places by which the preload library names a lock into a name for people. */
#ifndef EVLOG_RECORD_SYMBOLS_H
#define EVLOG_RECORD_SYMBOLS_H

#include "base/buffer.h"
#include "base/map.h"

/* Starts zeroed. */
struct symbols {
    struct map modules;   /* by path: each one's open Dwfl */
    struct map variables; /* by name: a hash of the place of the first variable that had it */
};

/*
 * Appends the name for `places`, or returns false if that text is no list of places. A file that
 * has changed since `date_ns` is not the one that was loaded, and gives no symbols.
 */
bool symbols_name_lock(struct symbols *symbols, const char *places, int64_t date_ns,
                       struct buffer *name);

void symbols_free(struct symbols *symbols);

#endif
