/* The names of EVLOG_LOST events. */
#ifndef EVLOG_FORMAT_LOSS_H
#define EVLOG_FORMAT_LOSS_H

#include "format/row.h"

/* With EVLOG_MISSING. */
#define LOSS_NAME_GAP "missing from the file"
#define LOSS_NAME_CUT "cut off"

static inline const char *loss_name(enum loss_reason reason)
{
    static const char *const names[LOSS_REASONS] = {
        [LOSS_FULL] = "buffers full",
        [LOSS_WRITE] = "write failed",
        [LOSS_TOO_LARGE] = "too large",
        [LOSS_NAMES] = "too many names",
        [LOSS_REENTERED] = "interrupted by a signal",
        [LOSS_TOO_DEEP] = "nested too deep",
        [LOSS_NO_MEMORY] = "out of memory",
    };

    return names[reason];
}

#endif
