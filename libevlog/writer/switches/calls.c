/* The calls by which a program controls its own trace. */
#include "base/quantity.h"
#include "writer/buffers/thread.h"
#include "writer/copies.h"
#include "writer/error.h"
#include "writer/local/keeper.h"
#include "writer/switches/switches.h"

#include <evlog.h>

/* A child opens its trace first. Returns false where there is none that it may touch. */
static bool lock_own_trace(struct guard *guard)
{
    evlog_lock(guard);
    if (evlog_heritage.is_confined || evlog_process.pid != getpid())
        return false;
    if (evlog_process.state == STATE_PENDING)
        evlog_open_pending(guard);
    /* Not for evlog_open(), which this call may have interrupted from a signal handler. */
    while (evlog_process.state == STATE_OPENING && evlog_process.session->mode == CLAIM_BESIDE)
        evlog_wait(guard, &evlog_process.changed, FOREVER);
    return true;
}

static int change(struct rule_change change)
{
    struct guard guard;
    int error = lock_own_trace(&guard) ? evlog_switches_change(&guard, &change) : 0;

    evlog_unlock(&guard);
    return error;
}

int evlog_enable(const char *glob, bool on)
{
    FORWARD(evlog_enable, glob, on);

    int error = change((struct rule_change){on ? CONTROL_ENABLE : CONTROL_DISABLE,
                                            .glob = span_of(glob ? glob : "")});
    if (error == -ENOSPC)
        return evlog_fail_with(evlog_my_failure(), error,
                               "the rules would take more than %d bytes; the glob '*' clears them",
                               MAX_RULE_BYTES);
    return error ? evlog_fail_with(evlog_my_failure(), error,
                                   "evlog_enable() needs a glob of 1 to %d bytes", MAX_GLOB_SIZE)
                 : 0;
}
FORWARDED(evlog_enable);

int evlog_pause(void)
{
    FORWARD(evlog_pause, );
    return change((struct rule_change){.command = CONTROL_PAUSE});
}
FORWARDED(evlog_pause);

int evlog_resume(void)
{
    FORWARD(evlog_resume, );
    return change((struct rule_change){.command = CONTROL_RESUME});
}
FORWARDED(evlog_resume);

static int explain(struct failure *failure, int error, const char *path)
{
    if (error == -ENOTCONN)
        return evlog_fail_with(failure, error, "there is no open trace to take a snapshot of");
    if (error == -ESPIPE)
        return evlog_fail_with(failure, error, "a trace that goes to a pipe has no snapshots");
    return error ? evlog_fail_on(failure, error, "write a snapshot to", path) : 0;
}

int evlog_snapshot(const char *path, const char *last)
{
    struct guard guard;
    int64_t last_ns = 0;

    FORWARD(evlog_snapshot, path, last);

    struct failure *failure = evlog_my_failure();
    if (!path || !path[0])
        return evlog_fail_with(failure, -EINVAL, "evlog_snapshot() needs a path");
    if (last && last[0] &&
        (!evlog_parse_duration(evlog_trim(span_of(last)), &last_ns) || last_ns <= 0))
        return evlog_fail_with(
            failure, -EINVAL, "bad time '%.80s' for evlog_snapshot(): it takes one like 10s", last);
    if (evlog_heritage.is_recorded)
        return evlog_fail_with(failure, -ENOTSUP,
                               "a recorded process cannot read the recording; use evlog-ctl or "
                               "the option snapshot-on");

    int64_t from_ns = last_ns ? clock_ns(CLOCK_MONOTONIC) - last_ns : 0;
    int error = lock_own_trace(&guard) && evlog_process.state == STATE_OPEN
                    ? evlog_keeper_snapshot(evlog_process.session->keeper, &guard, path, from_ns)
                    : -ENOTCONN;
    evlog_unlock(&guard);
    return explain(failure, error, path);
}
FORWARDED(evlog_snapshot);
