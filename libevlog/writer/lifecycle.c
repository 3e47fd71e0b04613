/* Opening, flushing and closing: by the calls, by the environment, in a child and at exit. */
#include "base/pages.h"
#include "tracefile/reservation.h"
#include "tracefile/untraced.h"
#include "writer/buffers/thread.h"
#include "writer/children.h"
#include "writer/copies.h"
#include "writer/error.h"
#include "writer/image.h"
#include "writer/local/keeper.h"
#include "writer/recorded/membership.h"
#include "writer/switches/switches.h"

#include <evlog.h>
#include <evlog/recording.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* Tells the programs that this one runs that the path in EVLOG is taken, even once it has ended. */
#define PARENT_VARIABLE "EVLOG_PARENT"

/* Here, so that a static link of any event call brings the constructor with it. */
int evlog_active_;

/* A child may change its working directory before its first event. */
static int make_absolute(char to[PATH_MAX], const char *path, bool is_pattern,
                         struct failure *failure)
{
    struct scratch {
        char folder[PATH_MAX];
        char joined[3 * PATH_MAX];
    } *scratch = evlog_pages_new(sizeof *scratch);

    if (!scratch)
        return evlog_fail_on(failure, -ENOMEM, "use", path);

    char *at = scratch->joined;
    if (path[0] != '/' && getcwd(scratch->folder, sizeof scratch->folder)) {
        for (const char *from = scratch->folder; *from; *at++ = *from++)
            if (*from == '%' && is_pattern)
                *at++ = '%';
        if (scratch->folder[1])
            *at++ = '/';
    }

    bool fits = (size_t)(at - scratch->joined) + strlen(path) < PATH_MAX;
    if (fits)
        memcpy(to, scratch->joined, (size_t)(stpcpy(at, path) + 1 - scratch->joined));
    evlog_pages_free(scratch, sizeof *scratch);
    return fits ? 0 : evlog_fail_on(failure, -ENAMETOOLONG, "use", path);
}

/* Once, so that forked children have the same path. */
static int fix_time(char path[PATH_MAX], struct failure *failure)
{
    if (!strstr(path, "%t"))
        return 0;

    char *expanded = evlog_pages_new(PATH_MAX);
    int error = expanded ? evlog_claim_expand_time(expanded, path) : -ENOMEM;
    if (!error)
        memcpy(path, expanded, PATH_MAX);
    evlog_pages_free(expanded, PATH_MAX);
    return error ? evlog_fail_on(failure, error, "use", path) : 0;
}

static int read_options(struct options *options, const char *text, struct failure *failure)
{
    evlog_options_default(options);

    int error = evlog_options_parse(options, text, "the options", failure);
    if (!error)
        error =
            evlog_options_parse(options, secure_getenv("EVLOG_OPTIONS"), "EVLOG_OPTIONS", failure);
    if (!error && options->buffer_dir[0])
        error = make_absolute(options->buffer_dir, options->buffer_dir, false, failure);
    return error;
}

static void become_pending(void)
{
    evlog_heritage.passed_on = true;
    evlog_process_become(STATE_PENDING, true);
}

static void become_idle(void)
{
    evlog_heritage.passed_on = evlog_heritage.adoptable = false;
    evlog_process_become(STATE_IDLE, false);
}

void evlog_open_pending(struct guard *guard)
{
    /* Signals wait until the end, since a handler that jumped would leave the trace half open. */
    struct guard deaf = *guard;
    struct failure failure;

    sigfillset(&deaf.signals);
    deaf.cancel_state = PTHREAD_CANCEL_DISABLE;
    evlog_reservation_prepare();

    int error = evlog_session_open(&deaf, evlog_heritage.path, &evlog_heritage.options,
                                   CLAIM_BESIDE, &failure);
    evlog_reservation_drop();
    if (error && (evlog_process.state == STATE_PENDING || evlog_process.state == STATE_IDLE))
        become_idle();
    /* A recorded program's stderr is its own. The recorder reports the failure, if it is there. */
    if (evlog_heritage.is_recorded)
        return;
    if (error)
        evlog_untraced_add_self();
    /* Taking the lock anew also unblocks SIGBUS for the guard that has just started. */
    evlog_unlock(guard);
    if (error)
        evlog_complain(&failure);
    errno = guard->saved_errno;
    evlog_lock(guard);
}

/* The variable is the parent's path made absolute, so it ends as EVLOG does unless that changed. */
static const char *parent_path(const char *path)
{
    const char *parent = secure_getenv(PARENT_VARIABLE);
    size_t size = parent ? strlen(parent) : 0, tail = strlen(path);

    if (!parent || size < tail || size >= PATH_MAX || strcmp(parent + size - tail, path) != 0)
        return NULL;
    return size == tail || (path[0] != '/' && parent[size - tail - 1] == '/') ? parent : NULL;
}

static int open_from_environment(const char *path, struct failure *failure)
{
    struct heritage *heritage = &evlog_heritage;
    const char *parent = parent_path(path);
    struct guard guard;
    int error = read_options(&heritage->options, NULL, failure);

    if (error || (error = make_absolute(heritage->path, parent ? parent : path, true, failure)))
        return error;
    /* With other threads about, a change of the environment could crash one that reads it. */
    if (!parent && evlog_system_is_single_threaded())
        setenv(PARENT_VARIABLE, heritage->path, 1);
    if ((error = fix_time(heritage->path, failure)))
        return error;

    bool is_stream = evlog_claim_is_stream(heritage->path);
    if (parent && is_stream)
        return 0;
    evlog_lock(&guard);
    if (!parent)
        error = evlog_session_open(&guard, heritage->path, &heritage->options, CLAIM_ENVIRONMENT,
                                   failure);
    if (parent || (error == -EBUSY && !is_stream)) {
        become_pending();
        error = 0;
    }
    heritage->adoptable = !error;
    evlog_children_note_open();
    bool is_pending = evlog_process.state == STATE_PENDING;
    evlog_unlock(&guard);
    if (is_pending)
        evlog_crew_set_stacks_aside();
    return error;
}

/* The process joins at its first event, or when the preload library asks for that. */
static void await_joining(void)
{
    struct guard guard;

    evlog_lock(&guard);
    become_pending();
    evlog_unlock(&guard);
}

void evlog_prepare(void)
{
    /* Constructors run one at a time, and no trace can be open before this has run. */
    static bool prepared;
    struct failure failure;
    int saved = errno;

    if (prepared)
        return;
    prepared = true;
    if (evlog_copies_follow_first())
        return;

    const char *path = secure_getenv("EVLOG");
    bool has_path = path && path[0];
    evlog_heritage.is_recorded = evlog_membership_prepare(has_path);
    errno = saved;
    if (evlog_heritage.is_confined)
        return;
    evlog_process_prepare();
    evlog_thread_prepare();
    evlog_image_keep_loaded();
    if (evlog_heritage.is_recorded) {
        await_joining();
    } else {
        evlog_crew_prepare();
        evlog_children_prepare();
    }
    if (has_path && open_from_environment(path, &failure))
        evlog_complain(&failure);
    errno = saved;
}

/* A function of its own, since GCC ignores the priority of one that was declared without it. */
__attribute__((constructor(101))) static void prepare_at_start(void)
{
    evlog_prepare();
}

/* Such a child runs in its parent's memory, so the trace that it sees is not its own. */
static bool is_child_of_vfork(void)
{
    return evlog_process.pid != getpid();
}

static int open_locked(struct guard *guard, const char *path, struct options *options,
                       struct failure *failure)
{
    if (is_child_of_vfork())
        return evlog_fail_with(failure, -EPERM, "a child of vfork() cannot open a trace");
    while (evlog_process.state == STATE_CLOSING) {
        if (evlog_process.session->is_exiting)
            return evlog_fail_with(failure, -ESHUTDOWN,
                                   "the process is exiting, and has closed its trace");
        evlog_wait(guard, &evlog_process.changed, FOREVER);
    }

    enum process_state state = evlog_process.state;
    bool adopts = state != STATE_IDLE && evlog_heritage.adoptable;
    evlog_heritage.adoptable = false;
    if (adopts)
        return 0;
    if (state == STATE_OPEN || state == STATE_OPENING)
        return evlog_fail_with(failure, -EALREADY, "this process is tracing already, to '%s'",
                               evlog_process.session->path);

    evlog_switches_add_early_rules(&options->rules);

    int error = evlog_session_open(guard, path, options, CLAIM_ASKED, failure);
    /* A child that could not have the path it asked for still gets the trace that it was due. */
    if (error && state == STATE_PENDING && evlog_process.state == STATE_IDLE)
        become_pending();
    if (!error) {
        evlog_reservation_drop();
        evlog_children_note_open();
    }
    return error;
}

int evlog_open(const char *path, const char *options_text)
{
    struct guard guard;

    FORWARD(evlog_open, path, options_text);

    struct failure *failure = evlog_my_failure();
    if (!path || !path[0])
        return evlog_fail_with(failure, -EINVAL, "evlog_open() needs a path");

    /* Too much for the smallest stack that a thread can have. */
    struct request {
        char path[PATH_MAX];
        struct options options;
    } *request = evlog_pages_new(sizeof *request);
    if (!request)
        return evlog_fail_on(failure, -ENOMEM, "make buffers for", path);

    int error = read_options(&request->options, options_text, failure);
    /* The recording outlasts the program's own traces, which all become part of it. */
    bool opens = !error && !evlog_heritage.is_recorded;
    if (opens)
        error = make_absolute(request->path, path, true, failure);
    if (opens && !error)
        error = fix_time(request->path, failure);
    if (opens && !error) {
        evlog_lock(&guard);
        error = open_locked(&guard, request->path, &request->options, failure);
        evlog_unlock(&guard);
    }
    evlog_pages_free(request, sizeof *request);
    return error;
}
FORWARDED(evlog_open);

static bool has_trace(void)
{
    return evlog_process.state == STATE_OPEN ||
           (evlog_process.state == STATE_CLOSING && evlog_process.session->strays);
}

int evlog_flush(void)
{
    struct guard guard;

    FORWARD(evlog_flush, );
    if (evlog_heritage.is_confined)
        return 0;
    evlog_lock(&guard);

    int error = has_trace() ? evlog_session_flush(&guard, evlog_my_failure()) : 0;
    evlog_unlock(&guard);
    return error;
}
FORWARDED(evlog_flush);

static int close_locked(struct guard *guard, bool at_exit, struct failure *failure)
{
    if (is_child_of_vfork())
        return 0;
    evlog_heritage.adoptable = false;
    if (has_trace())
        return evlog_session_close(guard, at_exit, failure);
    if (evlog_process.state == STATE_PENDING) {
        evlog_reservation_drop();
        become_idle();
    }
    return 0;
}

int evlog_close(void)
{
    struct guard guard;

    FORWARD(evlog_close, );
    if (evlog_heritage.is_recorded)
        return evlog_flush();
    evlog_lock(&guard);

    int error = close_locked(&guard, false, evlog_my_failure());
    evlog_unlock(&guard);
    return error;
}
FORWARDED(evlog_close);

static void close_at_exit(void *unused)
{
    struct failure failure;
    struct guard guard;

    (void)unused;
    /* The recorder goes on until the process has gone, so nothing has to be waited for. */
    if (evlog_heritage.is_recorded) {
        evlog_recording_leaving_(true);
        return;
    }
    evlog_lock(&guard);

    int error = close_locked(&guard, true, &failure);
    evlog_unlock(&guard);
    if (error)
        evlog_complain(&failure);
}

/* The events of atexit handlers and of destructors are kept, also of those that run after this. */
__attribute__((destructor(101))) static void prepare_for_exit(void)
{
    if (!evlog_copy_is_first)
        evlog_copies_leave();
    else if (!evlog_image_call_after_destructors(close_at_exit))
        close_at_exit(NULL);
}
