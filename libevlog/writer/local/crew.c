/* Starts the library's own threads so that the host hardly notices them. */
#include "writer/buffers/thread.h"
#include "writer/local/bus_guard.h"
#include "writer/local/keeper_state.h"

#include <link.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

/* On top of the thread-local data, which the C library takes out of each stack. */
#define OWN_STACK (256 << 10)

/* So many workers start with the trace. More are added only under load. */
#define FIRST_WORKERS 4

/* The keeper, the watcher and the control thread. */
#define OTHER_THREADS 3

/* What the process had when the library was loaded, before it pinned any thread. */
static cpu_set_t first_cpus;
static size_t stack_size;

static int add_thread_local_size(struct dl_phdr_info *module, size_t info_size, void *total)
{
    (void)info_size;
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += module->dlpi_phdr[i].p_memsz + module->dlpi_phdr[i].p_align;
    return 0;
}

void evlog_crew_prepare(void)
{
    stack_size = OWN_STACK;
    dl_iterate_phdr(add_thread_local_size, &stack_size);
    sched_getaffinity(getpid(), sizeof first_cpus, &first_cpus);
}

static unsigned count_cpus(const cpu_set_t *cpus)
{
    int count = CPU_COUNT(cpus);

    return count && count < MAX_WORKERS ? (unsigned)count : MAX_WORKERS;
}

static int spawn(pthread_t *thread, void *(*run)(void *), void *argument)
{
    bool was_muted = evlog_self.muted;
    pthread_attr_t attributes;
    sigset_t all, before;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    evlog_thread_mute(true);

    int error = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    evlog_thread_mute(was_muted);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -error;
}

static void *end_at_once(void *unused)
{
    return unused;
}

/*
 * glibc keeps the stacks of threads that have ended, and starts a thread on one of those without a
 * call of malloc(). A first such call on the keeper's thread would reserve 64 MiB for an arena.
 */
static void set_stacks_aside(unsigned count)
{
    pthread_t threads[FIRST_WORKERS + OTHER_THREADS];
    unsigned started = 0;
    int cancel_state;

    while (started < count && !spawn(&threads[started], end_at_once, NULL))
        started++;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    while (started)
        pthread_join(threads[--started], NULL);
    pthread_setcancelstate(cancel_state, NULL);
    evlog_heritage.has_spare_stacks = true;
}

static unsigned first_worker_count(unsigned cpus)
{
    return cpus < FIRST_WORKERS ? cpus : FIRST_WORKERS;
}

void evlog_crew_set_stacks_aside(void)
{
    if (!evlog_heritage.has_spare_stacks)
        set_stacks_aside(first_worker_count(count_cpus(&first_cpus)) + OTHER_THREADS);
}

static int start_own(struct keeper *keeper, struct own_thread *thread, void *(*run)(void *))
{
    pthread_t id;

    thread->keeper = keeper;

    int error = spawn(&id, run, thread);
    if (!error) {
        thread->id = id;
        thread->exists = true;
    }
    return error;
}

int evlog_crew_start(struct keeper *keeper)
{
    evlog_crew_set_stacks_aside();

    int error = start_own(keeper, &keeper->crew.watcher, evlog_watcher_run);
    return error ? error : start_own(keeper, &keeper->crew.keeper, evlog_keeper_run);
}

int evlog_crew_start_control(struct keeper *keeper)
{
    keeper->crew.is_controlling = true;

    int error = start_own(keeper, &keeper->crew.control, evlog_control_thread_run);
    if (error)
        keeper->crew.is_controlling = false;
    return error;
}

/*
 * The thread that opened the trace may be pinned and real-time, and would starve those that it
 * starts. The others inherit from those, and so follow what the user has set since.
 */
static void stop_being_like_the_opener(void)
{
    int policy = (int)SYSTEM(sched_getscheduler, 0) & ~SCHED_RESET_ON_FORK;

    if (CPU_COUNT(&first_cpus))
        SYSTEM(sched_setaffinity, 0, sizeof first_cpus, &first_cpus);
    if (policy == SCHED_FIFO || policy == SCHED_RR)
        SYSTEM(sched_setscheduler, 0, SCHED_OTHER, &(struct sched_param){0});
}

void evlog_crew_begin_thread(struct own_thread *thread, const char *name)
{
    const struct crew *crew = &thread->keeper->crew;

    evlog_thread_mute(true);
    if (thread == &crew->watcher || thread == &crew->keeper)
        stop_being_like_the_opener();
    prctl(PR_SET_NAME, name);
    evlog_bus_guard_protect_thread();
    evlog_lock(NULL);
    thread->keeper->crew.threads_seen++;
}

void evlog_crew_end_thread(struct own_thread *thread)
{
    bool is_joined = !thread->keeper->session->is_exiting;

    evlog_unlock(NULL);
    if (!is_joined)
        pthread_detach(pthread_self());
}

static void *run_worker(void *own_thread)
{
    struct own_thread *thread = own_thread;
    struct keeper *keeper = thread->keeper;

    evlog_crew_begin_thread(thread, "evlog-worker");
    evlog_unlock(NULL);
    evlog_collector_work(keeper->collector, thread->job, (unsigned)(thread - keeper->crew.workers));
    evlog_job_free(thread->job);
    evlog_lock(NULL);
    keeper->crew.workers_running--;
    evlog_bell_ring(&keeper->bell, EVERY_LISTENER);
    evlog_crew_end_thread(thread);
    return NULL;
}

static int start_worker(struct keeper *keeper)
{
    struct crew *crew = &keeper->crew;

    evlog_lock(NULL);

    struct own_thread *thread =
        crew->worker_count < crew->worker_limit ? &crew->workers[crew->worker_count++] : NULL;
    crew->workers_running += thread != NULL;
    evlog_unlock(NULL);
    if (!thread)
        return 0;

    int error = (thread->job = evlog_job_new()) ? start_own(keeper, thread, run_worker) : -ENOMEM;
    if (error) {
        evlog_job_free(thread->job);
        evlog_lock(NULL);
        crew->worker_limit = crew->worker_count;
        crew->workers_running--;
        evlog_unlock(NULL);
    }
    return error;
}

int evlog_crew_start_workers(struct keeper *keeper)
{
    struct session *session = keeper->session;
    cpu_set_t cpus = {0};
    struct rlimit space;

    sched_getaffinity(0, sizeof cpus, &cpus);

    unsigned limit = count_cpus(&cpus), first = first_worker_count(limit);
    /* A later worker may cost an arena, for which a limit on address space leaves no room. */
    if (!getrlimit(RLIMIT_AS, &space) && space.rlim_cur != RLIM_INFINITY)
        limit = first;
    keeper->crew.worker_limit = limit;
    session->most_backlog = session->options.buffer * limit;

    int error = start_worker(keeper);
    for (unsigned i = 1; !error && i < first; i++)
        start_worker(keeper);
    return error;
}

/*
 * This may wait for the host's allocator, whose holder may be waiting for a buffer. The other
 * workers see to that, since only one at a time gets here.
 */
void evlog_crew_add_worker(void *keeper)
{
    start_worker(keeper);
}

static void join(struct own_thread *thread)
{
    if (thread->exists && !pthread_equal(thread->id, pthread_self()))
        pthread_join(thread->id, NULL);
}

void evlog_crew_join(struct crew *crew)
{
    join(&crew->keeper);
    join(&crew->watcher);
    join(&crew->control);
    for (size_t i = 0; i < crew->worker_count; i++)
        join(&crew->workers[i]);
}
