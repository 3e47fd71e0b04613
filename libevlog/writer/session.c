#include "writer/session.h"

#include "base/pages.h"
#include "writer/buffers/thread.h"
#include "writer/emit/names.h"

#include <evlog.h>

#include <sched.h>

/* How long an exit waits for an output that takes nothing. */
#define EXIT_PATIENCE (5 * SECOND)
#define EXIT_LOOK (100 * MILLISECOND)

/* False in a child that a signal handler forked during a wait: no worker will ever answer. */
static bool is_ours(const struct session *session)
{
    return session->generation == evlog_heritage.generation;
}

void evlog_session_release(struct session *session)
{
    if (--session->users || !is_ours(session))
        return;
    evlog_pool_unmap(&session->pool, true);
    evlog_pages_free(session, sizeof *session);
}

bool evlog_session_await_growth(struct session *session, struct guard *guard, int64_t patience_ns)
{
    struct pool *pool = &session->pool;
    uint64_t failures = pool->failures;
    bool hurries = session->options.drop && session_is_open(session);
    int64_t now = clock_ns(CLOCK_MONOTONIC);

    if (!pool->short_since)
        pool->short_since = now;

    int64_t left = pool->short_since + patience_ns - now;
    evlog_workers_call(session);
    if (hurries && left <= 0)
        return false;
    evlog_wait(guard, &evlog_process.changed, hurries ? left : FOREVER);
    return pool->failures == failures && !session->closing && is_ours(session);
}

/* An event in progress may yet use a new name in a trace that is closing, which cannot save it. */
static bool closes_live_file(const struct session *session)
{
    return evlog_process.state == STATE_CLOSING && session->strays && session->pool.fd >= 0 &&
           !session->finished;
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
        if (evlog_pool_name_room(&session->pool, size)) {
            if (pool_wants_growth(&session->pool))
                evlog_workers_call(session);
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

static unsigned count_cpus(void)
{
    cpu_set_t cpus;
    int count = sched_getaffinity(0, sizeof cpus, &cpus) ? MAX_WORKERS : CPU_COUNT(&cpus);

    return count < MAX_WORKERS ? (unsigned)count : MAX_WORKERS;
}

static int start_threads(struct session *session, struct guard *guard, struct failure *failure)
{
    pthread_t worker, ticker;

    session->worker_limit = count_cpus();
    session->worker_count = session->workers_running = 1;
    session->workers[0].session = session;
    evlog_unlock(guard);

    int error = evlog_spawn(&ticker, evlog_ticker_run, session);
    bool has_ticker = !error;
    if (!error)
        error = evlog_spawn(&worker, evlog_worker_run, session->workers);
    errno = guard->saved_errno;

    evlog_lock(guard);
    if ((session->has_ticker = has_ticker))
        session->ticker = ticker;
    if (error) {
        session->worker_count = 0;
        session->finished = true;
        return evlog_fail_on(failure, error, "start a thread to write", session->path);
    }
    session->workers[0].thread = worker;
    while (!session->started && is_ours(session))
        evlog_wait(guard, &evlog_process.changed, FOREVER);
    if (session->failure.error)
        *failure = session->failure;
    return session->failure.error;
}

/* Makes stream 0 and saves the names so far. The lock is held from the last name to the open. */
static bool furnish(struct session *session, struct guard *guard)
{
    struct chunk *chunk = evlog_pool_take(&session->pool, SMALL);

    if (!(session->strays = evlog_stream_new(session, 0)))
        return false;

    struct chunk_header *header = evlog_stream_extend(session->strays, chunk, 0);
    header->tick = clock_tick(&session->clock.view);
    header->type = CHUNK_ROWS;
    while (session->names_saved < evlog_names_count()) {
        if (evlog_pool_name_room(&session->pool, MAX_NAME_ENTRY_SIZE))
            evlog_pool_save_name(&session->pool, ++session->names_saved);
        else if (!evlog_session_await_growth(session, guard, FIRST_CHUNK_PATIENCE))
            return false;
    }
    return true;
}

static void begin_close(struct session *session)
{
    session->closing = true;
    evlog_heritage.passed_on = false;
    evlog_process.epoch = ++evlog_heritage.epochs;
    evlog_process_become(STATE_CLOSING, false);
    if (session->strays)
        evlog_clock_update(&session->clock, evlog_clock_read(session->clock.view.counter));
    evlog_streams_reap(true);
    for (struct stream *stream = evlog_process.streams; stream; stream = stream->next) {
        if (stream->session != session || stream->ended || stream == session->strays)
            continue;
        evlog_stream_observe(stream);
        evlog_stream_end_soon(stream);
        wake(&stream->drained);
    }
    wake(&session->tick);
    for (size_t i = 0; i < session->worker_count; i++)
        if (i == 0 || session->stream_count > 1 + i)
            wake(&session->workers[i].called);
}

/* Returns false if it gave up. */
static bool await_finish(struct session *session, struct guard *guard, bool at_exit)
{
    uint64_t progress = session->output.progress;
    int64_t waited = 0;

    while (!session->finished && is_ours(session) && !(at_exit && waited >= EXIT_PATIENCE)) {
        int64_t start = clock_ns(CLOCK_MONOTONIC);

        evlog_wait(guard, &evlog_process.changed, at_exit ? EXIT_LOOK : FOREVER);

        /* Time in which the whole process was stopped is not the output's fault. */
        int64_t slept = clock_ns(CLOCK_MONOTONIC) - start;
        waited += slept < EXIT_LOOK ? slept : EXIT_LOOK;
        if (session->output.progress != progress) {
            progress = session->output.progress;
            waited = 0;
        }
    }
    return session->finished;
}

static void dismantle(struct session *session, struct guard *guard)
{
    int cancel_state;

    evlog_unlock(guard);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    for (size_t i = 0; i < session->worker_count; i++)
        pthread_join(session->workers[i].thread, NULL);
    if (session->has_ticker && !pthread_equal(session->ticker, pthread_self()))
        pthread_join(session->ticker, NULL);
    pthread_setcancelstate(cancel_state, NULL);
    errno = guard->saved_errno;
    evlog_lock(guard);

    if (session->strays)
        evlog_stream_free(session->strays);
    evlog_thread_let_go();
    evlog_pool_unmap(&session->pool, false);
    evlog_process.session = NULL;
    evlog_process_become(STATE_IDLE, false);
    evlog_session_release(session);
}

int evlog_session_open(struct guard *guard, const char *path, const struct options *options,
                       enum claim_mode mode, struct failure *failure)
{
    struct session *session = evlog_pages_new(sizeof *session);

    if (!session)
        return evlog_fail_on(failure, -ENOMEM, "make buffers for", path);
    session->epoch = ++evlog_heritage.epochs;
    session->parent_epoch = mode == CLAIM_BESIDE ? evlog_heritage.trace_epoch : 0;
    session->generation = evlog_heritage.generation;
    session->mode = mode;
    session->options = *options;
    memcpy(session->path, path, strlen(path) + 1);
    session->users = 1;
    evlog_process.session = session;
    __atomic_store_n(&evlog_least_level_, options->log_level, __ATOMIC_RELAXED);
    evlog_process_become(STATE_OPENING, mode == CLAIM_BESIDE);
    evlog_streams_reap(true);

    int error = start_threads(session, guard, failure);
    if (!error && is_ours(session) && !furnish(session, guard))
        error = evlog_fail_on(failure, -ENOMEM, "make buffers for", path);
    if (!is_ours(session))
        return evlog_fail_with(failure, -EINTR, "a signal handler forked during the open");
    if (error) {
        begin_close(session);
        if (await_finish(session, guard, false))
            dismantle(session, guard);
        return error;
    }

    evlog_heritage.options = session->options;
    memcpy(evlog_heritage.path, session->path, sizeof session->path);
    evlog_heritage.trace_epoch = session->epoch;
    evlog_heritage.passed_on = !session->output.place.is_stream;
    evlog_process.epoch = session->epoch;
    evlog_process_become(STATE_OPEN, true);
    return 0;
}

int evlog_session_close(struct guard *guard, bool at_exit, struct failure *failure)
{
    struct session *session = evlog_process.session;
    bool leads = evlog_process.state == STATE_OPEN;

    session->users++;
    if (leads) {
        session->exiting = at_exit;
        begin_close(session);
    }

    bool finished = await_finish(session, guard, at_exit);
    int error = session->failure.error;
    if (error)
        *failure = session->failure;
    else if (!finished && at_exit)
        error =
            evlog_fail_with(failure, -ETIMEDOUT, "gave up on '%s', which has taken nothing for 5 s",
                            session->output.place.path);
    /* An exit leaves the rest to the kernel: it may come from a handler that interrupted malloc. */
    if (leads && finished && !at_exit)
        dismantle(session, guard);
    evlog_session_release(session);
    return error;
}

int evlog_session_flush(struct guard *guard, struct failure *failure)
{
    struct session *session = evlog_process.session;
    uint64_t flush = session->closing ? UINT64_MAX : evlog_streams_flush(session);
    uint64_t told = session->failed_writes_told;

    session->users++;
    while (session->flushes_begun - (session->flush_streams > 0) < flush && !session->finished &&
           is_ours(session))
        evlog_wait(guard, &evlog_process.changed, FOREVER);

    int error = session->failed_writes > told ? session->flush_failure.error : 0;
    if (error)
        *failure = session->flush_failure;
    session->failed_writes_told = session->failed_writes;
    evlog_session_release(session);
    return error;
}
