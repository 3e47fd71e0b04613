/* Turns the places by which the preload library names a lock into a name for people. */
#ifndef EVLOG_RECORD_SYMBOLS_H
#define EVLOG_RECORD_SYMBOLS_H

#include "symbols/namer.h"

/* Starts zeroed. */
struct symbols {
    struct namer namer;
    struct map variables; /* by name: a hash of the place of the first variable that had it */
};

/*
 * Appends the name for `places`, or returns false if that text is no list of places. A file gives
 * symbols if its build id matches or, where it has none, if it has not changed since `date_ns`.
 */
bool symbols_name_lock(struct symbols *symbols, const char *places, int64_t date_ns,
                       struct buffer *name);

void symbols_free(struct symbols *symbols);

#endif
