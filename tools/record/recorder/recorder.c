/* Sets the recorder up, runs its threads and takes it down. */
#include "common/report.h"
#include "record/protocol.h"
#include "record/recorder/state.h"

#include <evlog/recording.h>

#include <sched.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>

#define EVENTS_AT_A_TIME 64

/* In a pause, the tick has only to tidy up. */
#define PAUSED_TICK_NS (SECOND / 10 * 9)

/* A process that runs on may keep sending. */
#define LAST_ROUNDS_OF_REQUESTS 64

static bool watch(const struct recorder *recorder, int fd, void *tag)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = tag};

    return fd >= 0 && epoll_ctl(recorder->events, EPOLL_CTL_ADD, fd, &event) == 0;
}

static bool listen_for_processes(struct recorder *recorder)
{
    struct recorder_address *address = &recorder->address;
    size_t random_size = offsetof(struct recorder_address, switches);
    struct sockaddr_un name;

    if (getrandom(address, random_size, 0) != (ssize_t)random_size)
        return false;
    address->switches = RECORDING | recorder->setup.groups;
    address->seccomp_filters = evlog_seccomp_filter_count();

    socklen_t name_size = evlog_address_socket(address, &name);
    recorder->events = epoll_create1(EPOLL_CLOEXEC);
    recorder->finish_fd = eventfd(0, EFD_CLOEXEC);
    recorder->tick_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    recorder->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return watch(recorder, recorder->finish_fd, &recorder->finish_fd) &&
           watch(recorder, recorder->tick_fd, &recorder->tick_fd) &&
           watch(recorder, recorder->socket, &recorder->socket) &&
           setsockopt(recorder->socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0 &&
           bind(recorder->socket, (struct sockaddr *)&name, name_size) == 0;
}

static void begin_part(struct output *output, void *context)
{
    struct recorder *recorder = context;

    aliases_repeat(output, &recorder->aliases);
    code_names_note_part(recorder->code_names);
}

static bool make_collector(struct recorder *recorder, bool uses_counter, struct reading start)
{
    recorder->commons = sealed_memory_new(&recorder->commons_fd, sizeof(struct commons),
                                          sizeof(struct commons), false);
    recorder->bulletin = sealed_memory_new(&recorder->bulletin_fd, sizeof(struct bulletin),
                                           sizeof(struct bulletin), true);
    if (!recorder->commons || !recorder->bulletin || !evlog_control_init(&recorder->control))
        return false;
    control_announce(recorder, &recorder->setup.options->rules);
    recorder->collector = evlog_collector_new(&(struct collector_setup){
        .output = recorder->setup.output,
        .options = recorder->setup.options,
        .bell = &recorder->commons->bell,
        .shares_bell = true,
        .bulletin = recorder->bulletin,
        .uses_counter = uses_counter,
        .start = start,
        .on_slow_phase = control_note_slow_phase,
        .context = recorder,
    });
    if (!recorder->collector ||
        !(recorder->code_names = code_names_new(recorder->collector, recorder->setup.output)))
        return false;
    recorder->setup.output->repeat = begin_part;
    recorder->setup.output->repeat_context = recorder;
    return true;
}

/* A program with an EVLOG would write a trace of its own. */
static bool export(const struct recorder *recorder)
{
    const char *others = getenv("LD_PRELOAD");
    char address[ADDRESS_TEXT_SIZE];
    struct buffer preloads = {0};

    evlog_address_spell(&recorder->address, address);
    evlog_buffer_printf(&preloads, "%s", recorder->setup.libraries->preload_path);
    if (others && *others)
        evlog_buffer_printf(&preloads, ":%s", others);

    bool is_done = !preloads.failed && unsetenv("EVLOG") == 0 &&
                   setenv(EVLOG_RECORD_VARIABLE, address, 1) == 0 &&
                   (recorder->setup.is_foreign || setenv("LD_PRELOAD", preloads.data, 1) == 0);
    evlog_buffer_free(&preloads);
    return is_done;
}

static void free_recorder(struct recorder *recorder)
{
    int *fds[] = {&recorder->socket,  &recorder->events,     &recorder->finish_fd,
                  &recorder->tick_fd, &recorder->commons_fd, &recorder->bulletin_fd};

    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
        evlog_system_close(fds[i]);
    if (recorder->commons)
        munmap(recorder->commons, sizeof *recorder->commons);
    if (recorder->bulletin)
        munmap(recorder->bulletin, sizeof *recorder->bulletin);
    code_names_finish(recorder->code_names);
    recorder->setup.output->repeat = NULL;
    evlog_collector_free(recorder->collector);
    evlog_control_area_free(&recorder->control.area);
    symbols_free(&recorder->aliases.symbols);
    evlog_map_free(&recorder->pids);
    evlog_map_free(&recorder->reported);
    free(recorder);
}

struct recorder *recorder_new(const struct recorder_setup *setup)
{
    bool uses_counter = !setup->options->monotonic && evlog_system_has_counter();
    struct reading start = evlog_clock_read(uses_counter);
    struct recorder *recorder = calloc(1, sizeof *recorder);

    if (!recorder) {
        report_no_memory();
        return NULL;
    }
    recorder->setup = *setup;
    recorder->socket = recorder->events = recorder->finish_fd = recorder->tick_fd = -1;
    recorder->commons_fd = recorder->bulletin_fd = -1;
    evlog_output_describe_self(&recorder->identity);
    if (listen_for_processes(recorder) && make_collector(recorder, uses_counter, start) &&
        export(recorder))
        return recorder;
    report("cannot set up the recording: %s", strerror(errno));
    free_recorder(recorder);
    return NULL;
}

static void end_all(struct recorder *recorder)
{
    recorder->bulletin->switches = 0;
    for (int round = 0; round < LAST_ROUNDS_OF_REQUESTS && requests_serve(recorder);)
        round++;
    evlog_system_close(&recorder->socket);
    requests_read_notes(recorder);
    if (!recorder->pids.count)
        processes_stand_in(recorder, recorder->command, basename(recorder->program), NULL);
    for (struct process *process = recorder->processes; process; process = process->next)
        if (!process->has_ended)
            processes_end(process, !process_is_gone(process));
}

/* Returns false when it is time to finish. */
static bool serve_events(struct recorder *recorder, int64_t timeout_ns)
{
    struct epoll_event events[EVENTS_AT_A_TIME];
    int count = epoll_wait(recorder->events, events, EVENTS_AT_A_TIME,
                           (int)((timeout_ns + MILLISECOND - 1) / MILLISECOND));
    bool goes_on = true;

    /* Requests first, since a process may have sent one just before it ended. */
    if (count > 0)
        requests_serve(recorder);
    for (int i = 0; i < count; i++) {
        if (events[i].data.ptr == &recorder->finish_fd)
            goes_on = false;
        else if (events[i].data.ptr == &recorder->tick_fd)
            eventfd_read(recorder->tick_fd, &(eventfd_t){0});
        else if (events[i].data.ptr != &recorder->socket)
            processes_end(events[i].data.ptr, false);
    }
    return goes_on;
}

static void *serve(void *context)
{
    struct recorder *recorder = context;
    int64_t now, tick_at = 0;
    bool was_paused = false;

    requests_check_program(recorder, recorder->command, recorder->program, true);
    do {
        if ((now = clock_ns(CLOCK_MONOTONIC)) >= tick_at || (was_paused && !recorder->is_paused)) {
            tick_at = now + evlog_collector_tick(recorder->collector);
            was_paused = recorder->is_paused;
            tick_at = was_paused ? now + PAUSED_TICK_NS : tick_at;
            processes_look_after(recorder);
            requests_read_notes(recorder);
        }
    } while (serve_events(recorder, tick_at - now));
    end_all(recorder);
    return NULL;
}

static void *work(void *context)
{
    struct worker *worker = context;
    struct recorder *recorder = worker->recorder;

    evlog_collector_work(recorder->collector, worker->job, (unsigned)(worker - recorder->workers));
    return NULL;
}

static int start_workers(struct recorder *recorder)
{
    cpu_set_t cpus;
    int wanted = sched_getaffinity(0, sizeof cpus, &cpus) ? MAX_WORKERS : CPU_COUNT(&cpus),
        error = 0;

    for (int i = 0; !error && i < wanted && i < MAX_WORKERS; i++) {
        struct worker *worker = &recorder->workers[i];

        *worker = (struct worker){.recorder = recorder, .job = evlog_job_new()};
        error = worker->job ? pthread_create(&worker->thread, NULL, work, worker) : ENOMEM;
        recorder->worker_count += !error;
        if (error)
            evlog_job_free(worker->job);
    }
    return recorder->worker_count ? 0 : error;
}

bool recorder_start(struct recorder *recorder, pid_t command, const char *program)
{
    struct rlimit files;

    recorder->command = command;
    recorder->program = program;
    /* Each process takes two descriptors. The command has the limit that the user set. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }

    int error = start_workers(recorder);
    if (!error)
        error = control_start(recorder);
    if (!error)
        error = pthread_create(&recorder->server, NULL, serve, recorder);
    recorder->has_server = !error;
    if (error) {
        report("cannot start a thread, so the command runs unrecorded: %s", strerror(error));
        evlog_system_close(&recorder->socket);
    }
    return !error;
}

struct recorder_outcome recorder_finish(struct recorder *recorder)
{
    if (recorder->has_server) {
        eventfd_write(recorder->finish_fd, 1);
        pthread_join(recorder->server, NULL);
    }
    evlog_collector_stop(recorder->collector);
    for (unsigned i = 0; i < recorder->worker_count; i++) {
        pthread_join(recorder->workers[i].thread, NULL);
        evlog_job_free(recorder->workers[i].job);
    }
    control_finish(recorder);
    recorder->bulletin->switches = 0;
    processes_look_after(recorder);

    struct collector_outcome collected = evlog_collector_outcome(recorder->collector);
    struct recorder_outcome outcome = {recorder->pids.count, collected.first_error,
                                       collected.has_losses, recorder->unseen};
    free_recorder(recorder);
    return outcome;
}
