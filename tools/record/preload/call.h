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

    /* The rest is set if the end has a field. */
    const char *name;
    uintptr_t site;
    enum evlog_recording_result meaning;
    int64_t result;
};

/* The site of a begin or an end that has fields. It remembers their layout, so it is not shared. */
#define OWN_SITE                             \
    (__extension__({                         \
        static struct evlog_site_ own_site_; \
        (uintptr_t) & own_site_;             \
    }))

INLINE struct call open_call(bool is_recorded)
{
    if (is_recorded)
        open_calls++;
    return (struct call){.is_recorded = is_recorded, .error = ECANCELED};
}

INLINE struct call begin_call(bool is_recorded, const char *name, enum evlog_wait wait)
{
    if (is_recorded)
        evlog_call_begin_(site_for(name), name, wait);
    return open_call(is_recorded);
}

INLINE struct call begin_call_on_fd(bool is_recorded, const char *name, enum evlog_wait wait,
                                    uintptr_t site, int fd)
{
    if (is_recorded)
        evlog_recording_call_on_fd_(site, name, wait, fd);
    return open_call(is_recorded);
}

INLINE struct call begin_call_on_paths(bool is_recorded, const char *name, uintptr_t site,
                                       const char *const *paths, size_t count)
{
    if (is_recorded)
        evlog_recording_call_on_paths_(site, name, paths, count);
    return open_call(is_recorded);
}

INLINE void set_result(struct call *call, const char *name, uintptr_t site,
                       enum evlog_recording_result meaning, int64_t result)
{
    *call = (struct call){call->is_recorded, call->error, name, site, meaning, result};
}

INLINE void end_call(const struct call *call)
{
    if (!call->is_recorded || !open_calls)
        return;
    open_calls--;
    if (call->name)
        evlog_recording_call_end_(call->site, call->name, call->error, call->meaning, call->result);
    else
        (evlog_call_end)(call->error);
}

/* A call that lasts until its block is left. The library is built with -fexceptions for this. */
#define CALL __attribute__((cleanup(end_call))) struct call

#endif
