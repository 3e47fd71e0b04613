/* The keeper's own thread: it makes the files, serves while the trace is open, and closes them. */
#include "writer/emit/names.h"
#include "writer/local/bus_guard.h"
#include "writer/local/keeper_state.h"
#include "writer/stacks/frames.h"

#include <evlog.h>

/* How often it looks for threads that have ended, and at the live file. */
#define LOOK_NS (SECOND / 10 * 9)

/* Threads that have given no sign of ending are looked at less often, the more there are. */
#define THREADS_IN_A_LOOK 32

static struct chunk_header *chunk_at(void *context, uint32_t number)
{
    const struct keeper *keeper = context;

    return pool_chunk(&keeper->session->pool, number)->header;
}

static bool is_intact(void *context, uint32_t chunk)
{
    return evlog_live_memory_is_intact(&((struct keeper *)context)->memory, chunk);
}

static void on_damage(void *context, uint32_t chunk)
{
    evlog_live_memory_note_bad_chunk(&((struct keeper *)context)->memory, chunk);
}

static void on_finish(void *context, bool has_end)
{
    struct keeper *keeper = context;

    evlog_lock(NULL);
    keeper->trace_has_end = has_end;
    evlog_unlock(NULL);
    evlog_collector_stop(keeper->collector);
}

static void on_slow_phase(void *context, int64_t begin_ns)
{
    evlog_control_note_slow_phase(&((struct keeper *)context)->control, begin_ns);
}

static int start_collector(struct keeper *keeper, bool uses_counter, struct reading start)
{
    keeper->collector = evlog_collector_new(&(struct collector_setup){
        .output = &keeper->output,
        .options = &keeper->session->options,
        .bell = &keeper->workers_bell,
        .bulletin = &keeper->bulletin,
        .uses_counter = uses_counter,
        .start = start,
        .spreads_workers = true,
        .add_worker = evlog_crew_add_worker,
        /* A thread blocks SIGBUS when it passes on one that was sent to the process. */
        .on_waking = evlog_bus_guard_protect_thread,
        .on_slow_phase = on_slow_phase,
        .context = keeper,
    });
    return keeper->collector && evlog_live_memory_start(&keeper->memory, keeper) ? 0 : -ENOMEM;
}

static int start_trace(struct keeper *keeper, struct failure *failure)
{
    struct session *session = keeper->session;
    const struct options *options = &session->options;
    const char *path = keeper->output.place.path;
    bool uses_counter = !options->monotonic && evlog_system_has_counter();
    struct reading start = evlog_clock_read(uses_counter);

    session->start_ns = start.ns;
    keeper->memory.file.fd = -1;
    keeper->trace.start_cpu_ns = evlog_system_process_cpu(0);
    evlog_output_describe_self(&keeper->trace);
    if (options->cpu_time)
        evlog_early_threads_add_all(&session->early);

    int error = evlog_output_open(&keeper->output, session->path, session->mode, options,
                                  &keeper->trace.info, failure);
    if (error)
        return error;

    struct source_access access = {
        .context = keeper,
        .exchange = &keeper->exchange,
        .trace = &keeper->trace,
        .is_own_process = true,
        .untold = &session->timers.untold,
        .chunk_at = chunk_at,
        .find_name = evlog_names_for_block,
        .find_frame = evlog_frames_for_block,
        .is_intact = is_intact,
        .on_damage = on_damage,
        .on_finish = on_finish,
    };
    struct source *source = start_collector(keeper, uses_counter, start)
                                ? NULL
                                : evlog_source_add(keeper->collector, &access);
    if (!source)
        return evlog_fail_on(failure, -ENOMEM, "make buffers for", path);
    if ((error = evlog_source_begin(source)))
        return evlog_fail_on(failure, error, "write to", path);
    evlog_control_use_file(&keeper->control, keeper->memory.file.fd);
    if ((error = evlog_crew_start_control(keeper)) || (error = evlog_crew_start_workers(keeper)))
        return evlog_fail_on(failure, error, "start a thread to write", path);
    return 0;
}

static void answer_call(struct output *output, void *context)
{
    struct output_call *call = context;

    call->use(output, call->context);
    evlog_lock(NULL);
    *call = (struct output_call){.done_count = call->done_count + 1};
    wake(&evlog_process.changed);
    evlog_unlock(NULL);
}

static void pass_call_on(struct keeper *keeper)
{
    keeper->call.is_with_worker = true;
    evlog_unlock(NULL);
    evlog_collector_ask_for_output(keeper->collector, answer_call, &keeper->call);
    evlog_lock(NULL);
}

static void look_around(struct keeper *keeper, uint64_t round)
{
    struct session *session = keeper->session;

    evlog_streams_reap(round % (1 + session->streams.alive / THREADS_IN_A_LOOK) == 0);
    evlog_live_memory_look_after(&keeper->memory);
    /* Each thread then checks at its next event that it has not come to block SIGBUS. */
    if (session->names.is_needed && session_is_open(session))
        evlog_process_call_threads_in();
}

/* Does one thing that the host's threads wait for. Returns false if there is none. */
static bool serve(struct keeper *keeper)
{
    struct session *session = keeper->session;

    evlog_streams_reclaim(session);
    if (keeper->call.use && !keeper->call.is_with_worker)
        pass_call_on(keeper);
    else if ((keeper->memory.is_damaged || keeper->memory.has_lost_its_name) &&
             session_is_open(session))
        evlog_live_memory_replace(&keeper->memory);
    else if (pool_wants_growth(&session->pool) && !session->is_closing)
        evlog_live_memory_grow(&keeper->memory);
    else
        return false;
    /* After a new live file has taken the place of a damaged one. */
    if (session_is_open(session))
        evlog_session_furnish(session);
    return true;
}

/* Returns when to do it again. */
static int64_t find_threads_to_sample(struct keeper *keeper)
{
    int64_t wait_ns = evlog_timers_find_threads(keeper->session);

    return clock_ns(CLOCK_MONOTONIC) + wait_ns;
}

static void keep(struct keeper *keeper, int64_t find_at)
{
    int64_t tick_at = 0, look_at = clock_ns(CLOCK_MONOTONIC) + LOOK_NS;
    bool has_rested = false;

    for (uint64_t round = 0; keeper->crew.workers_running;) {
        uint32_t ticket = evlog_bell_listen(&keeper->bell, EVERY_LISTENER);
        int64_t now = clock_ns(CLOCK_MONOTONIC);

        if (serve(keeper))
            continue;
        if (now >= look_at && session_is_open(keeper->session)) {
            look_at = now + LOOK_NS;
            look_around(keeper, round++);
            continue;
        }

        /* In a pause that has drained there is nothing to flush and no thread to watch. */
        bool rests = session_is_open(keeper->session) && !EVLOG_ON_;
        if (now >= find_at && !rests) {
            find_at = find_threads_to_sample(keeper);
            continue;
        }
        evlog_unlock(NULL);
        if (now >= tick_at || (has_rested && !rests)) {
            evlog_live_memory_check(&keeper->memory);
            tick_at = now + evlog_collector_tick(keeper->collector);
            tick_at = rests ? now + LOOK_NS : tick_at;
            has_rested = rests;
        }
        evlog_bell_sleep(&keeper->bell, ticket, EVERY_LISTENER,
                         (rests || tick_at < find_at ? tick_at : find_at) - now);
        evlog_bus_guard_protect_thread();
        evlog_lock(NULL);
    }
}

void *evlog_keeper_run(void *own_thread)
{
    struct keeper *keeper = ((struct own_thread *)own_thread)->keeper;
    struct failure failure = {0};

    evlog_crew_begin_thread(own_thread, "evlog-keeper");
    evlog_unlock(NULL);
    evlog_system_own_descriptors();

    bool has_begun = start_trace(keeper, &failure) == 0;

    evlog_lock(NULL);

    int64_t find_at = has_begun ? find_threads_to_sample(keeper) : INT64_MAX;
    keeper->failure = failure;
    keeper->has_started = true;
    wake(&evlog_process.changed);
    keep(keeper, find_at);
    evlog_control_stop(&keeper->control);
    while (keeper->crew.is_controlling)
        evlog_wait(NULL, &keeper->crew.control_ended, FOREVER);
    evlog_unlock(NULL);

    /* The live file stays if the trace has no end, since it then holds the count of what was lost.
     */
    if (!has_begun || keeper->trace_has_end)
        evlog_live_file_remove(&keeper->memory.file);
    evlog_live_file_keep(&keeper->memory.file);
    evlog_output_close(&keeper->output);

    evlog_lock(NULL);
    keeper->session->is_finished = true;
    wake(&evlog_process.changed);
    evlog_crew_end_thread(own_thread);
    return NULL;
}
