/*
 * The threads that compress and write. They share a descriptor table that the host cannot reach,
 * so the first of them also makes the files and, in the end, finishes them.
 *
 * Starting a thread may wait for the host's allocator, whose holder may be waiting for a buffer. So
 * the first worker never starts one while there is work: one more always stands by, and starts the
 * next stand-by when it is first called. The last stand-by only grows the pool, so that a new
 * thread gets its first chunk however long the others take over their blocks.
 */
#include "writer/buffers/thread.h"
#include "writer/session.h"

#include <fcntl.h>
#include <sys/prctl.h>

/* On top of the host's default, which is enough for its thread-local data and maybe no more. */
#define OWN_STACK (256 << 10)

int evlog_spawn(pthread_t *thread, void *(*run)(void *), void *argument)
{
    bool muted = evlog_self.muted;
    pthread_attr_t attributes;
    sigset_t all, before;
    size_t stack;

    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &stack);
    pthread_attr_setstacksize(&attributes, stack + OWN_STACK);
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    evlog_thread_mute(true);

    int error = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    evlog_thread_mute(muted);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -error;
}

void evlog_retire(const struct session *session)
{
    bool is_joined = !session->exiting;

    evlog_unlock(NULL);
    if (!is_joined)
        pthread_detach(pthread_self());
}

static bool compresses(const struct worker *worker)
{
    return worker < worker->session->workers + worker->session->worker_limit;
}

void evlog_workers_call(struct session *session)
{
    /* The lowest first, so that a light load keeps to one encoder and its warm cache. */
    for (struct worker *worker = session->workers;
         worker < session->workers + session->worker_count; worker++) {
        if (worker->idle && (compresses(worker) || pool_wants_growth(&session->pool))) {
            worker->idle = false;
            wake(&worker->called);
            return;
        }
    }
}

static void note_early_thread(void *context, uint64_t tid)
{
    struct session *session = context;

    if (session->early_count < 0 || session->early_count == MAX_EARLY_THREADS) {
        session->early_count = -1;
        return;
    }
    session->early[session->early_count].tid = (uint32_t)tid;
    session->early[session->early_count++].cpu_ns = evlog_system_thread_cpu((uint32_t)tid);
}

static int start_trace(struct session *session, struct failure *failure)
{
    struct output *output = &session->output;
    const struct options *options = &session->options;
    bool counter = !options->monotonic && evlog_system_has_counter();
    struct reading start = evlog_clock_read(counter);

    struct output_trace *trace = &session->trace;

    session->live.fd = -1;
    trace->start_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    evlog_output_describe_self(trace);
    if (options->cpu_time &&
        !evlog_system_list_numbered(AT_FDCWD, "/proc/self/task", "", note_early_thread, session))
        session->early_count = -1;

    int error =
        evlog_output_open(output, session->path, session->mode, options, &trace->info, failure);
    if (error)
        return error;
    evlog_live_file_create(&session->live, output, trace, options);
    if (!evlog_pool_start(&session->pool, session->live.fd, trace->id))
        return evlog_fail_on(failure, -ENOMEM, "make buffers for", output->place.path);
    if (session->pool.fd < 0)
        evlog_live_file_remove(&session->live);

    evlog_clock_start(&session->clock, session->pool.header, counter, start,
                      evlog_clock_read(counter));
    trace->info.clock = counter ? TRACE_CLOCK_COUNTER : TRACE_CLOCK_MONOTONIC;
    trace->info.flags |= options->cpu_time ? TRACE_CPU_TIME : 0;
    trace->info.start_monotonic_ns = start.ns;
    trace->info.start_date_ns = session->pool.header->start_date_ns;
    error = evlog_output_begin(output, trace);
    return error ? evlog_fail_on(failure, error, "write to", output->place.path) : 0;
}

/* The live file stays if the trace has no end, since it then holds the count of what was lost. */
static void finish_trace(struct session *session, bool began)
{
    struct output *output = &session->output;
    bool ends = began && !session->untold;

    evlog_unlock(NULL);

    int error = ends ? evlog_output_end(output, &session->trace, ENDING_CLOSED) : 0;
    if (!began || (ends && !error))
        evlog_live_file_remove(&session->live);
    evlog_live_file_keep(&session->live);
    evlog_output_close(output);

    evlog_lock(NULL);
    if (error && !session->failure.error)
        evlog_fail_on(&session->failure, error, "write to", output->place.path);
    session->finished = true;
    wake(&evlog_process.changed);
}

static void add_standby(struct session *session)
{
    if (session->closing || session->worker_count > session->worker_limit)
        return;

    struct worker *worker = &session->workers[session->worker_count++];
    pthread_t thread;

    worker->session = session;
    session->workers_running++;
    evlog_unlock(NULL);

    int error = evlog_spawn(&thread, evlog_worker_run, worker);

    evlog_lock(NULL);
    if (error) {
        session->worker_limit = --session->worker_count;
        session->workers_running--;
    } else {
        worker->thread = thread;
    }
}

static void serve_next(struct session *session, struct block_encoder **encoder)
{
    struct stream *stream = session->queue;

    session->queue = stream->next_queued;
    stream->queued = false;
    evlog_deliver(stream, encoder);
}

void evlog_session_call(struct guard *guard, void (*function)(struct output *, void *),
                        void *argument)
{
    struct session *session = evlog_process.session;

    session->users++;
    while (session->call && !session->finished)
        evlog_wait(guard, &evlog_process.changed, FOREVER);
    session->call = function;
    session->call_argument = argument;
    wake(&session->workers[0].called);
    while (session->call && session->call_argument == argument && !session->finished)
        evlog_wait(guard, &evlog_process.changed, FOREVER);
    evlog_session_release(session);
}

static void attend(struct session *session)
{
    void (*call)(struct output *, void *) = session->call;

    evlog_unlock(NULL);
    evlog_mutex_lock(&session->output_mutex);
    evlog_output_tend(&session->output);
    if (call)
        call(&session->output, session->call_argument);
    evlog_mutex_unlock(&session->output_mutex);
    evlog_lock(NULL);
    session->tended_ns = clock_ns(CLOCK_MONOTONIC);
    if (call)
        session->call = NULL;
    wake(&evlog_process.changed);
}

/* Returns when the trace is closing and only stream 0 is left. */
static void work(struct worker *worker, struct block_encoder **encoder)
{
    struct session *session = worker->session;
    bool stands_by = worker != session->workers;

    session->workers_seen++;
    for (;;) {
        bool grows = pool_wants_growth(&session->pool) && !session->closing;
        bool serves = session->queue && compresses(worker);

        if (session->closing && !session->queue && session->stream_count <= 1)
            return;
        if (grows) {
            evlog_pool_grow(&session->pool);
        } else if (session->resident_answered < session->resident_asked) {
            evlog_session_read_resident(session);
        } else if (worker == session->workers &&
                   (session->call || clock_ns(CLOCK_MONOTONIC) - session->tended_ns >= SECOND)) {
            attend(session);
        } else if (serves && stands_by) {
            stands_by = false;
            add_standby(session);
        } else if (serves) {
            serve_next(session, encoder);
        } else {
            worker->idle = true;
            evlog_wait(NULL, &worker->called, worker == session->workers ? SECOND : FOREVER);
            worker->idle = false;
        }
    }
}

static void lead(struct worker *worker, struct block_encoder **encoder)
{
    struct session *session = worker->session;
    struct failure failure = {0};

    evlog_system_own_descriptors();

    bool began = start_trace(session, &failure) == 0;

    evlog_lock(NULL);
    if (began)
        add_standby(session);
    else
        session->failure = failure;
    session->tended_ns = clock_ns(CLOCK_MONOTONIC);
    session->started = true;
    wake(&evlog_process.changed);
    if (began)
        work(worker, encoder);
    while (session->workers_running > 1) {
        for (size_t i = 1; i < session->worker_count; i++)
            wake(&session->workers[i].called);
        evlog_wait(NULL, &worker->called, FOREVER);
    }
    /* Last, since the others may have left their losses to it. */
    if (session->strays) {
        session->strays->ending = true;
        evlog_deliver(session->strays, encoder);
    }
    finish_trace(session, began);
}

void *evlog_worker_run(void *argument)
{
    struct worker *worker = argument;
    struct session *session = worker->session;
    struct block_encoder *encoder = NULL;

    evlog_thread_mute(true);
    prctl(PR_SET_NAME, "evlog-worker");
    if (worker == session->workers) {
        lead(worker, &encoder);
    } else {
        evlog_lock(NULL);
        work(worker, &encoder);
        wake(&session->workers[0].called);
    }
    session->workers_running--;
    evlog_retire(session);
    evlog_encoder_free(encoder);
    return NULL;
}
