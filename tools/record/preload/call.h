/* Records one call that may block, however it ends: by a return, a cancellation or a longjmp(). */
#ifndef EVLOG_RECORD_CALL_H
#define EVLOG_RECORD_CALL_H

#include "preload.h"
#include "sites.h"

/* More than one only in a signal handler. */
extern PER_THREAD volatile unsigned open_calls __attribute__((visibility("hidden")));

struct call {
    bool is_recorded;
    int error;
};

INLINE struct call begin_call(bool is_recorded, const char *name, enum evlog_wait wait)
{
    if (is_recorded) {
        evlog_call_begin_(site_for(name), name, wait);
        open_calls++;
    }
    return (struct call){is_recorded, ECANCELED};
}

INLINE void end_call(const struct call *call)
{
    if (call->is_recorded && open_calls) {
        open_calls--;
        (evlog_call_end)(call->error);
    }
}

/* A call that lasts until its block is left. The library is built with -fexceptions for this. */
#define CALL __attribute__((cleanup(end_call))) struct call

#endif
