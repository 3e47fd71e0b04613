#include "writer/session.h"

#include "base/pages.h"
#include "writer/buffers/thread.h"
#include "writer/local/keeper.h"
#include "writer/recorded/membership.h"
#include "writer/switches/switches.h"

#include <evlog.h>

/* How long a thread waits for a collector before it checks that there still is one. */
#define COLLECTOR_PATIENCE (250 * MILLISECOND)

void evlog_session_release(struct session *session)
{
    if (--session->users || !session_is_ours(session))
        return;
    session->kind->free(session);
    evlog_pool_free(&session->pool);
    evlog_slab_free(&session->stream_memory);
    evlog_pages_free(session, sizeof *session);
}

struct clock_view evlog_session_clock(const struct session *session)
{
    struct clock_view view = evlog_clock_view_copy(&session->bulletin->clock);

    view.latest.ns += session->monotonic_skew_ns;
    if (!view.counter) {
        view.latest.raw += (uint64_t)session->monotonic_skew_ns;
        view.offset -= (uint64_t)session->monotonic_skew_ns;
    }
    evlog_clock_view_advance(&view, evlog_clock_read(view.counter));
    return view;
}

static bool collector_is_done(const struct session *session)
{
    return !session_is_ours(session) || session->is_finished || session->exchange->is_finished;
}

void evlog_session_await_collector(struct session *session, struct guard *guard, uint32_t bits,
                                   bool (*must_wait)(const void *context), const void *context)
{
    struct bell *progress = &session->exchange->progress;

    while (!collector_is_done(session) && must_wait(context)) {
        uint32_t ticket = evlog_bell_listen(progress, bits);
        int64_t since = clock_ns(CLOCK_MONOTONIC);

        evlog_streams_reclaim(session);
        if (collector_is_done(session) || !must_wait(context))
            break;
        evlog_unlock(NULL);
        evlog_bell_ring_lowest(session->workers_bell);
        evlog_guard_restore(guard);
        /* A signal handler may have forked since the unlock, and the child has no such memory. */
        evlog_bell_sleep(progress, ticket, bits, COLLECTOR_PATIENCE);
        errno = guard->saved_errno;
        evlog_lock(guard);
        if (!session_is_ours(session))
            return;
        evlog_streams_reclaim(session);
        if (clock_ns(CLOCK_MONOTONIC) - since >= COLLECTOR_PATIENCE)
            session->kind->check_collector(session);
    }
    if (session_is_open(session) && session->exchange->is_finished)
        session->kind->check_collector(session);
}

static bool lacks_notice_room(const void *session)
{
    return !((const struct session *)session)->is_closing && !evlog_notices_have_room(session);
}

bool evlog_session_await_growth(struct session *session, struct guard *guard, int64_t patience_ns)
{
    struct pool *pool = &session->pool;
    uint64_t failures = pool->failures;
    bool hurries = session->options.drop && session_is_open(session);
    int64_t now = clock_ns(CLOCK_MONOTONIC);

    if (!evlog_notices_have_room(session)) {
        if (hurries)
            return false;
        evlog_session_await_collector(session, guard, PROGRESS_OF_ALL, lacks_notice_room, session);
        return !collector_is_done(session) && !session->is_closing;
    }
    if (!pool->short_since)
        pool->short_since = now;

    int64_t left = pool->short_since + patience_ns - now;
    session->kind->grow(session);
    if (pool->short_since && hurries && left <= 0)
        return false;
    if (pool->short_since)
        evlog_wait(guard, &evlog_process.changed, hurries ? left : FOREVER);
    return pool->failures == failures && !session->is_closing && session_is_ours(session);
}

/* An event in progress may yet use a new name in a trace that is closing, which cannot save it. */
static bool closes_live_file(const struct session *session)
{
    return evlog_process.state == STATE_CLOSING && session->keeper && session->strays &&
           session->names.is_needed && !session->is_finished;
}

bool evlog_session_name_room(struct guard *guard, size_t size)
{
    for (;;) {
        struct session *session = evlog_process.session;

        if (closes_live_file(session)) {
            evlog_wait(guard, &evlog_process.changed, FOREVER);
            continue;
        }
        if (evlog_process.state != STATE_OPEN)
            return true;
        if (evlog_saved_names_have_room(session, size)) {
            if (pool_wants_growth(&session->pool))
                session->kind->grow(session);
            return true;
        }
        session->users++;

        bool refused = !evlog_session_await_growth(session, guard, FIRST_CHUNK_PATIENCE) &&
                       session_is_open(session);
        evlog_session_release(session);
        if (refused)
            return false;
    }
}

bool evlog_session_furnish(struct session *session)
{
    struct stream *strays = session->strays;

    if (!strays->held ||
        pool_segment(&session->pool, strays->held->number / CHUNKS_IN_SEGMENT)->is_retired) {
        struct chunk *chunk =
            evlog_notices_have_room(session) ? evlog_pool_take(&session->pool, SMALL) : NULL;

        if (!chunk)
            return false;
        evlog_strays_hold(strays, chunk);
    }
    return session->names.is_up_to_date || evlog_saved_names_catch_up(session);
}

/* The lock is held from the last name that is saved until the trace is open. */
static bool furnish_for_open(struct session *session, struct guard *guard)
{
    if (!(session->strays = evlog_stream_new(session, 0)))
        return false;
    while (!evlog_session_furnish(session))
        if (!evlog_session_await_growth(session, guard, FIRST_CHUNK_PATIENCE))
            return false;
    return true;
}

void evlog_session_begin_close(struct session *session)
{
    evlog_timers_stop(session, NULL);
    evlog_heritage.passed_on = false;
    evlog_process.epoch = ++evlog_heritage.trace_count;
    evlog_process_become(STATE_CLOSING, false);
    evlog_streams_reap(true);
    session->is_closing = true;
    if (!session->exchange)
        return;
    session->exchange->is_closing = true;
    evlog_bell_ring(&session->exchange->progress, EVERY_LISTENER);
    evlog_bell_ring_lowest(session->workers_bell);
}

static void dismantle(struct session *session)
{
    if (session->strays)
        evlog_stream_free(session->strays);
    evlog_streams_reap(true);
    evlog_thread_let_go();
    evlog_process.session = NULL;
    evlog_process_become(STATE_IDLE, false);
    evlog_session_release(session);
}

int evlog_session_open(struct guard *guard, const char *path, const struct options *options,
                       enum claim_mode mode, struct failure *failure)
{
    struct session *session = evlog_pages_new(sizeof *session);
    struct failure ignored;

    if (!session)
        return evlog_fail_on(failure, -ENOMEM, "make buffers for", path);
    session->kind = evlog_heritage.is_recorded ? &evlog_recorded_session : &evlog_local_session;
    session->number = ++evlog_heritage.trace_count;
    session->parent_number = mode == CLAIM_BESIDE ? evlog_heritage.trace_number : 0;
    session->generation = evlog_heritage.generation;
    session->mode = mode;
    session->start_ns = clock_ns(CLOCK_MONOTONIC);
    session->options = *options;
    session->stream_memory.object_size = sizeof(struct stream);
    memcpy(session->path, path, strlen(path) + 1);
    session->users = 1;
    evlog_process.session = session;
    evlog_process_become(STATE_OPENING, mode == CLAIM_BESIDE);
    evlog_streams_reap(true);

    int error = session->kind->start(session, guard, failure);
    if (!error && session_is_ours(session) && !furnish_for_open(session, guard))
        error = evlog_fail_on(failure, -ENOMEM, "make buffers for", path);
    if (!session_is_ours(session))
        return evlog_fail_with(failure, -EINTR, "a signal handler forked during the open");
    if (error) {
        evlog_session_begin_close(session);
        if (session->kind->finish(session, guard, &ignored))
            dismantle(session);
        return error;
    }

    evlog_switches_start(session);
    memcpy(evlog_heritage.path, session->path, strlen(session->path) + 1);
    evlog_heritage.trace_number = session->number;
    evlog_heritage.passed_on = !session->keeper || evlog_keeper_has_folder(session->keeper);
    evlog_process.epoch = session->number;
    evlog_process_become(STATE_OPEN, !session->keeper || !session->options.rules.is_paused);
    return 0;
}

static int tell_of_write(const struct session *session, int error, struct failure *failure)
{
    const char *path = session->keeper ? evlog_keeper_path(session->keeper) : "the recording";

    return error ? evlog_fail_on(failure, error, "write to", path) : 0;
}

int evlog_session_close(struct guard *guard, bool at_exit, struct failure *failure)
{
    struct session *session = evlog_process.session;
    bool leads = evlog_process.state == STATE_OPEN;
    int error = 0;

    session->users++;
    if (leads) {
        session->is_exiting = at_exit;
        evlog_session_begin_close(session);
        failure->error = 0;
        leads = session->kind->finish(session, guard, failure);
        error = failure->error;
    }
    /* An exit must not wait for a close that may be stuck, and the live file keeps the events. */
    for (int waits = 0;
         !error && session_is_ours(session) && !session->is_finished && (!at_exit || waits < 5);
         waits++)
        evlog_wait(guard, &evlog_process.changed, SECOND);
    if (session_is_ours(session) && session->exchange->first_error)
        error = tell_of_write(session, session->exchange->first_error, failure);
    /* An exit leaves the rest to the kernel: it may come from a handler that interrupted malloc. */
    if (leads && !at_exit)
        dismantle(session);
    evlog_session_release(session);
    return error;
}

struct flush {
    const struct session *session;
    uint32_t number;
};

static bool is_unflushed(const void *context)
{
    const struct flush *flush = context;

    return (int32_t)(flush->session->exchange->flushes_done - flush->number) < 0;
}

int evlog_session_flush(struct guard *guard, struct failure *failure)
{
    struct session *session = evlog_process.session;
    struct exchange *exchange = session->exchange;
    struct flush flush = {session, ++exchange->flushes_asked};
    uint32_t told = session->failed_writes_told;
    int error = 0;

    session->users++;
    evlog_session_await_collector(session, guard, PROGRESS_OF_ALL, is_unflushed, &flush);
    if (session_is_ours(session)) {
        session->failed_writes_told = exchange->failed_writes;
        if (session->failed_writes_told != told)
            error = tell_of_write(session, exchange->latest_error, failure);
    }
    evlog_session_release(session);
    return error;
}
