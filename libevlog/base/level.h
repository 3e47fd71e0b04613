/* The words for the levels of evlog_log(), whose numbers run from 1 for debug to 4 for error. */
#ifndef EVLOG_BASE_LEVEL_H
#define EVLOG_BASE_LEVEL_H

#include "base/quantity.h"

/* Gives NULL for a number that is no level. */
static inline const char *level_name(unsigned level)
{
    static const char *const names[] = {NULL, "debug", "info", "warn", "error"};

    return level < sizeof names / sizeof *names ? names[level] : NULL;
}

/* Takes a level in any case, and "warning" too. Gives 0 for any other word. */
static inline unsigned parse_level(struct span word)
{
    if (evlog_is_word(word, "warning"))
        word = span_of("warn");
    for (unsigned level = 1; level_name(level); level++)
        if (evlog_is_word(word, level_name(level)))
            return level;
    return 0;
}

#endif
