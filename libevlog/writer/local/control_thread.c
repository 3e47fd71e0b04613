/* The thread that answers evlog-ctl, takes snapshots, and sees a pause through. */
#include "base/figures.h"
#include "writer/local/keeper_state.h"
#include "writer/switches/switches.h"

#include <evlog.h>

/* The looks at a pause that has not drained come this far apart at first, and then ever further. */
#define FIRST_LOOK_NS 100000

void evlog_keeper_note_pause(struct keeper *keeper)
{
    keeper->pause_turns++;
    evlog_control_area_ring(&keeper->control.area);
    evlog_bell_ring(&keeper->bell, EVERY_LISTENER);
}

int evlog_keeper_snapshot(struct keeper *keeper, struct guard *guard, const char *path,
                          int64_t from_ns)
{
    struct session *session = keeper->session;
    struct snapshot_call *call = &keeper->snapshot_call;
    uint64_t number = UINT64_MAX;

    if (strlen(path) >= sizeof call->path)
        return -ENAMETOOLONG;
    session->users++;
    while (call->answered < number && session_is_ours(session) && !session->is_finished) {
        if (number == UINT64_MAX && call->asked == call->answered) {
            memcpy(call->path, path, strlen(path) + 1);
            call->from_ns = from_ns;
            number = ++call->asked;
            evlog_control_area_ring(&keeper->control.area);
        }
        evlog_wait(guard, &evlog_process.changed, FOREVER);
    }

    int error = call->answered < number ? -ENOTCONN : call->errors[number % KEPT_ANSWERS];
    evlog_session_release(session);
    return error;
}

static int change(void *context, const struct rule_change *change)
{
    const struct keeper *keeper = context;
    struct guard guard;

    evlog_lock(&guard);
    while (evlog_process.state == STATE_OPENING)
        evlog_wait(&guard, &evlog_process.changed, FOREVER);

    int error = session_is_open(keeper->session) ? evlog_switches_change(&guard, change) : -ESRCH;
    evlog_unlock(&guard);
    return error;
}

static void describe(void *context, struct control_reply *reply)
{
    const struct keeper *keeper = context;

    evlog_lock(NULL);
    reply->rules = session_is_open(keeper->session) ? evlog_heritage.options.rules
                                                    : keeper->session->options.rules;
    evlog_unlock(NULL);
}

static void answer_snapshot_call(struct keeper *keeper)
{
    struct snapshot_call *call = &keeper->snapshot_call;

    evlog_unlock(NULL);

    int error = evlog_control_snapshot(&keeper->control, call->path, call->from_ns);

    evlog_lock(NULL);
    call->errors[++call->answered % KEPT_ANSWERS] = error;
    wake(&evlog_process.changed);
}

/* Returns the time until the next look. It needs the lock, and lets go of it meanwhile. */
static int64_t look_at_pause(struct keeper *keeper)
{
    uint64_t turns = keeper->pause_turns;

    if (keeper->draining_turns != turns) {
        if (!evlog_draining_begin(&keeper->draining, keeper->session))
            return SECOND;
        keeper->draining_turns = turns;
        keeper->look_period_ns = FIRST_LOOK_NS;
    }
    evlog_unlock(NULL);

    bool has_drained = evlog_draining_look(&keeper->draining);

    evlog_lock(NULL);
    if (has_drained && turns == keeper->pause_turns && session_is_open(keeper->session)) {
        evlog_process_become(STATE_OPEN, false);
        /* The keeper is about to rest, and would put off the next flush. */
        evlog_unlock(NULL);
        evlog_collector_flush(keeper->collector);
        evlog_lock(NULL);
    }
    keeper->look_period_ns = (int64_t)smaller(keeper->look_period_ns / 2 * 3, SECOND);
    return keeper->look_period_ns;
}

static int64_t do_chores(void *context)
{
    struct keeper *keeper = context;
    int64_t due_ns = SECOND;

    evlog_lock(NULL);
    if (keeper->snapshot_call.asked != keeper->snapshot_call.answered)
        answer_snapshot_call(keeper);
    if (session_is_open(keeper->session) &&
        __atomic_load_n(&evlog_active_, __ATOMIC_RELAXED) == ACTIVE_PAUSING)
        due_ns = look_at_pause(keeper);
    evlog_unlock(NULL);
    return due_ns;
}

void *evlog_control_thread_run(void *own_thread)
{
    struct keeper *keeper = ((struct own_thread *)own_thread)->keeper;

    evlog_crew_begin_thread(own_thread, "evlog-control");
    evlog_unlock(NULL);
    evlog_control_run(&keeper->control,
                      &(struct control_setup){keeper->collector, &keeper->session->options, keeper,
                                              change, describe, do_chores, NULL});
    evlog_page_array_free(&keeper->draining.threads);
    evlog_lock(NULL);
    keeper->crew.is_controlling = false;
    wake(&keeper->crew.control_ended);
    evlog_crew_end_thread(own_thread);
    return NULL;
}
