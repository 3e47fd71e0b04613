/* The host's side of the keeper: how its threads start it, call on it and wait for its end. */
#include "base/pages.h"
#include "writer/local/keeper_state.h"

/* How long an exit waits for an output that takes nothing. */
#define EXIT_PATIENCE (5 * SECOND)
#define EXIT_LOOK (100 * MILLISECOND)

const char *evlog_keeper_path(const struct keeper *keeper)
{
    return keeper->output.place.path;
}

bool evlog_keeper_has_folder(const struct keeper *keeper)
{
    return !keeper->output.place.is_stream;
}

void evlog_keeper_note_main_left(struct keeper *keeper)
{
    wake(&keeper->crew.watcher_called);
}

static int start(struct session *session, struct guard *guard, struct failure *failure)
{
    struct keeper *keeper = session->keeper = evlog_pages_new(sizeof *keeper);

    if (!keeper || !evlog_control_init(&keeper->control)) {
        evlog_pages_free(keeper, sizeof *keeper);
        session->keeper = NULL;
        session->is_finished = true;
        return evlog_fail_on(failure, -ENOMEM, "make buffers for", session->path);
    }
    keeper->session = session;
    session->exchange = &keeper->exchange;
    session->workers_bell = &keeper->workers_bell;
    session->bulletin = &keeper->bulletin;
    evlog_unlock(guard);

    int error = evlog_crew_start(keeper);
    errno = guard->saved_errno;

    evlog_lock(guard);
    if (error) {
        session->is_finished = true;
        return evlog_fail_on(failure, error, "start a thread to write", session->path);
    }
    /* The keeper and the watcher set their CPUs, which a filter after the open may forbid. */
    while (!(keeper->has_started && keeper->crew.is_watched) && session_is_ours(session))
        evlog_wait(guard, &evlog_process.changed, FOREVER);
    if (keeper->failure.error)
        *failure = keeper->failure;
    return keeper->failure.error;
}

static void grow(struct session *session)
{
    evlog_bell_ring(&session->keeper->bell, EVERY_LISTENER);
}

/* A collector in this process lasts as long as the process does. */
static void check_collector(struct session *session)
{
    (void)session;
}

static void await_finish(struct session *session, struct guard *guard)
{
    const struct output *output = &session->keeper->output;
    uint64_t progress = output->progress;
    int64_t waited = 0;

    while (!session->is_finished && session_is_ours(session) &&
           !(session->is_exiting && waited >= EXIT_PATIENCE)) {
        int64_t start_ns = clock_ns(CLOCK_MONOTONIC);

        evlog_wait(guard, &evlog_process.changed, session->is_exiting ? EXIT_LOOK : FOREVER);

        /* Time in which the whole process was stopped is not the output's fault. */
        int64_t slept = clock_ns(CLOCK_MONOTONIC) - start_ns;
        waited += slept < EXIT_LOOK ? slept : EXIT_LOOK;
        if (output->progress != progress) {
            progress = output->progress;
            waited = 0;
        }
    }
}

static bool finish(struct session *session, struct guard *guard, struct failure *failure)
{
    struct keeper *keeper = session->keeper;
    int cancel_state;

    if (!keeper)
        return true;
    wake(&keeper->crew.watcher_called);
    evlog_bell_ring(&keeper->bell, EVERY_LISTENER);
    await_finish(session, guard);
    if (!session->is_finished && session->is_exiting)
        evlog_fail_with(failure, -ETIMEDOUT, "gave up on '%s', which has taken nothing for 5 s",
                        evlog_keeper_path(keeper));
    if (!session->is_finished || session->is_exiting)
        return session->is_finished;

    evlog_unlock(guard);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    evlog_crew_join(&keeper->crew);
    pthread_setcancelstate(cancel_state, NULL);
    errno = guard->saved_errno;
    evlog_lock(guard);
    evlog_live_memory_let_go(&keeper->memory);
    return session_is_ours(session);
}

static void free_keeper(struct session *session)
{
    if (session->keeper) {
        evlog_collector_free(session->keeper->collector);
        evlog_control_area_free(&session->keeper->control.area);
    }
    evlog_pages_free(session->keeper, sizeof *session->keeper);
}

const struct session_kind evlog_local_session = {start, grow, check_collector, finish, free_keeper};

bool evlog_session_call(struct guard *guard, void (*use)(struct output *output, void *context),
                        void *context)
{
    struct session *session = evlog_process.session;

    if (evlog_process.state != STATE_OPEN || !session->keeper)
        return false;

    struct output_call *call = &session->keeper->call;
    uint64_t own_number = UINT64_MAX;

    session->users++;
    while (call->done_count < own_number && !session->is_finished && session_is_ours(session)) {
        if (!call->use) {
            call->use = use;
            call->context = context;
            own_number = call->done_count + 1;
            evlog_bell_ring(&session->keeper->bell, EVERY_LISTENER);
        }
        evlog_wait(guard, &evlog_process.changed, FOREVER);
    }

    bool is_done = call->done_count >= own_number;
    evlog_session_release(session);
    return is_done;
}
