#include "collector/control.h"

#include "base/figures.h"
#include "base/level.h"
#include "base/system.h"

#include <fcntl.h>
#include <stdio.h>

#define NO_NEXT_FILE INT_MIN
#define NO_SLOW_PHASE INT64_MAX

/* A ring is lost if someone empties the file, so no sleep is longer than this. */
#define LONGEST_SLEEP_NS (500 * MILLISECOND)

/* What bounds the snapshots of snapshot-on. */
#define SNAPSHOT_SUFFIX ".snapshot-"
#define SNAPSHOT_LEAD_NS (10 * SECOND)
#define SNAPSHOT_PERIOD_NS (10 * SECOND)
#define SNAPSHOT_MOST_BYTES (64 << 20)
#define SNAPSHOTS_KEPT 5

int evlog_rules_change(struct rules *rules, const struct rule_change *change)
{
    if (change->command == CONTROL_ENABLE || change->command == CONTROL_DISABLE)
        return evlog_rules_add(rules,
                               (struct rule){change->command == CONTROL_ENABLE, change->glob});
    if (change->command == CONTROL_PAUSE || change->command == CONTROL_RESUME)
        rules->is_paused = change->command == CONTROL_PAUSE;
    else if (change->command == CONTROL_LOG_LEVEL && change->log_level <= MAX_LOG_LEVEL)
        rules->log_level = (uint8_t)change->log_level;
    else
        return -EINVAL;
    return 0;
}

bool evlog_control_init(struct control *control)
{
    control->next_fd = NO_NEXT_FILE;
    control->slow_since_ns = NO_SLOW_PHASE;
    return evlog_control_area_init(&control->area);
}

void evlog_control_use_file(struct control *control, int fd)
{
    int unused = atomic_exchange(&control->next_fd, (int)SYSTEM(fcntl, fd, F_DUPFD_CLOEXEC, 3L));

    evlog_system_close(&unused);
    evlog_control_area_ring(&control->area);
}

void evlog_control_stop(struct control *control)
{
    control->is_stopping = true;
    evlog_control_area_ring(&control->area);
}

void evlog_control_note_slow_phase(struct control *control, int64_t begin_ns)
{
    int64_t earliest = control->slow_since_ns;

    while (begin_ns < earliest &&
           !atomic_compare_exchange_weak(&control->slow_since_ns, &earliest, begin_ns))
        continue;
    if (earliest == NO_SLOW_PHASE)
        evlog_control_area_ring(&control->area);
}

struct snapshot_job {
    struct snapshot snapshot;
    int error;
    const char *path; /* NULL for the next numbered name beside the trace */
    int folder;
    char prefix[LONG_NAME_SIZE];
    uint64_t highest;
};

static void hold_files(struct output *output, void *context)
{
    struct snapshot_job *job = context;

    job->snapshot.now_ns = clock_ns(CLOCK_MONOTONIC);
    job->error = evlog_snapshot_hold(&job->snapshot, output);
    job->folder = job->path ? -1 : (int)SYSTEM(fcntl, output->place.folder, F_DUPFD_CLOEXEC, 3L);
    evlog_folder_name(job->prefix, output->place.name, SNAPSHOT_SUFFIX, 0);
}

/* With the output to itself, since closing a descriptor would end a worker's turn on the file. */
static void let_go_of_files(struct output *output, void *context)
{
    struct snapshot_job *job = context;

    (void)output;
    evlog_snapshot_let_go(&job->snapshot);
    evlog_system_close(&job->folder);
}

static void note_highest(void *context, uint64_t number)
{
    struct snapshot_job *job = context;

    if (number > job->highest && number < UINT32_MAX)
        job->highest = number;
}

static int save_numbered(struct snapshot_job *job)
{
    char name[LONG_NAME_SIZE];

    evlog_system_list_numbered(job->folder, ".", job->prefix, note_highest, job);

    uint64_t number = job->highest + 1;
    int error = evlog_snapshot_save(&job->snapshot, job->folder,
                                    evlog_folder_name(name, job->prefix, "", number));
    if (!error && number > SNAPSHOTS_KEPT)
        evlog_folder_remove_ours(job->folder,
                                 evlog_folder_name(name, job->prefix, "", number - SNAPSHOTS_KEPT));
    return error;
}

static int flush(const struct control *control, bool is_for_snapshot)
{
    int error = evlog_collector_flush(control->setup.collector);

    if (!error && is_for_snapshot && control->setup.before_snapshot)
        control->setup.before_snapshot(control->setup.context);
    return error;
}

int evlog_control_snapshot(struct control *control, const char *path, int64_t from_ns)
{
    struct collector *collector = control->setup.collector;
    struct snapshot_job job = {
        .snapshot = {.from_ns = from_ns, .most_bytes = path ? 0 : SNAPSHOT_MOST_BYTES},
        .path = path,
    };
    int error = flush(control, true);

    for (int tries = 0; tries ? error == -ESTALE && tries < SNAPSHOT_TRIES : !error; tries++) {
        evlog_collector_with_output(collector, hold_files, &job);
        error = job.error ? job.error
                : path    ? evlog_snapshot_save_as(&job.snapshot, path)
                          : save_numbered(&job);
        evlog_collector_with_output(collector, let_go_of_files, &job);
    }
    return error;
}

/* A slow phase that comes too soon after a snapshot waits for the next. */
static int64_t snapshot_slow_phases(struct control *control, bool is_last_chance)
{
    if (control->slow_since_ns == NO_SLOW_PHASE)
        return LONGEST_SLEEP_NS;

    int64_t wait_ns = control->next_snapshot_ns - clock_ns(CLOCK_MONOTONIC);
    if (wait_ns > 0 && !is_last_chance)
        return wait_ns;

    /* After the flush, so that the slow phases which it finds share this snapshot. */
    evlog_collector_flush(control->setup.collector);

    int64_t begin_ns = atomic_exchange(&control->slow_since_ns, NO_SLOW_PHASE);
    control->snapshot_error = evlog_control_snapshot(control, NULL, begin_ns - SNAPSHOT_LEAD_NS);
    control->snapshots += !control->snapshot_error;
    control->next_snapshot_ns = clock_ns(CLOCK_MONOTONIC) + SNAPSHOT_PERIOD_NS;
    return LONGEST_SLEEP_NS;
}

static void copy_path(struct output *output, void *context)
{
    struct control_reply *reply = context;

    snprintf(reply->text, sizeof reply->text, "%s", output->place.path);
}

static int obey(struct control *control, const struct control_request *request,
                struct control_reply *reply)
{
    struct collector *collector = control->setup.collector;

    if (request->command == CONTROL_NAMES) {
        reply->next_names =
            evlog_collector_names(collector, request->number, reply->text, sizeof reply->text);
        return 0;
    }
    if (request->command == CONTROL_STATUS) {
        int error = flush(control, request->number);

        if (!error)
            evlog_collector_with_output(collector, copy_path, reply);
        return error;
    }
    if (request->command > CONTROL_RESUME)
        return -EINVAL;
    return control->setup.change(control->setup.context,
                                 &(struct rule_change){(enum control_command)request->command,
                                                       span_of(request->text), request->number});
}

/* It is apart so that the stack has room for a reply only while there is one. */
static __attribute__((noinline)) void answer(struct control *control,
                                             const struct control_request *request)
{
    struct control_reply reply;

    memset(&reply, 0, sizeof reply);
    reply.head.serial = control->served = request->head.serial;
    reply.error = obey(control, request, &reply);

    struct collector_outcome outcome = evlog_collector_outcome(control->setup.collector);
    reply.pid = (uint32_t)getpid();
    reply.start_ns = outcome.start_ns;
    reply.now_ns = clock_ns(CLOCK_MONOTONIC);
    reply.totals = outcome.totals;
    reply.write_error = outcome.first_error;
    reply.snapshots = control->snapshots;
    reply.snapshot_error = control->snapshot_error;
    control->setup.describe(control->setup.context, &reply);
    evlog_control_put_reply(&control->area, &reply);
}

static void take_next_file(struct control *control)
{
    int fd = atomic_exchange(&control->next_fd, NO_NEXT_FILE);

    if (fd != NO_NEXT_FILE)
        evlog_control_area_use(&control->area, fd);
}

void evlog_control_run(struct control *control, const struct control_setup *setup)
{
    struct control_request request;

    control->setup = *setup;
    for (bool is_last = false; !is_last;) {
        take_next_file(control);

        uint32_t ticket = evlog_control_area_ticket(&control->area);
        is_last = control->is_stopping;
        if (!is_last && evlog_control_get_request(&control->area, &request) &&
            request.head.serial != control->served)
            answer(control, &request);

        int64_t sleep_ns = snapshot_slow_phases(control, is_last);
        if (setup->do_chores)
            sleep_ns = (int64_t)smaller(sleep_ns, setup->do_chores(setup->context));
        if (!is_last && control->next_fd == NO_NEXT_FILE)
            evlog_control_area_sleep(&control->area, ticket,
                                     (int64_t)smaller(sleep_ns, LONGEST_SLEEP_NS));
    }
    take_next_file(control);
    evlog_control_area_use(&control->area, -1);
}
