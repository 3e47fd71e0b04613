/* What the linker puts between the writer and the system's threads. */
#include "subject.h"

#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

pid_t __real_evlog_system_thread_id(void);
pid_t __wrap_evlog_system_thread_id(void);
int __real_sched_getaffinity(pid_t pid, size_t size, cpu_set_t *cpus);
int __wrap_sched_getaffinity(pid_t pid, size_t size, cpu_set_t *cpus);
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __wrap_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

static _Atomic pid_t false_tid;
static _Atomic int false_cpus;
static _Atomic bool starts_stall;

/* From now on all threads have this id, as when the kernel hands one out again at once. */
STEP(reuse_tid)
{
    false_tid = (pid_t)number(words[0]);
}

static _Thread_local bool gettid_raises;
static sigjmp_buf way_out;

static void jump_out(int signal)
{
    siglongjmp(way_out, signal);
}

static void *join_and_jump(void *unused)
{
    gettid_raises = true;
    if (!sigsetjmp(way_out, 1))
        evlog_counter("interrupted", 0);
    emit_numbered(TURNS);
    return unused;
}

/* A signal comes while a new thread joins the trace, and its handler jumps. The thread emits 8. */
STEP(jump_out_of_joining)
{
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = jump_out}, NULL);
    pthread_join(start_thread(join_and_jump, NULL), NULL);
}

pid_t __wrap_evlog_system_thread_id(void)
{
    if (gettid_raises) {
        gettid_raises = false;
        raise(SIGUSR2);
    }
    return false_tid ? false_tid : __real_evlog_system_thread_id();
}

/* The next trace has as many workers as on a machine with COUNT CPUs. */
STEP(cpus)
{
    false_cpus = (int)number(words[0]);
}

int __wrap_sched_getaffinity(pid_t pid, size_t size, cpu_set_t *cpus)
{
    if (!false_cpus)
        return __real_sched_getaffinity(pid, size, cpus);
    CPU_ZERO_S(size, cpus);
    for (int cpu = 0; cpu < false_cpus; cpu++)
        CPU_SET_S(cpu, size, cpus);
    return 0;
}

static void *emit_for_ever(void *unused)
{
    starts_stall = true;
    for (;;)
        emit_numbered(TURNS);
    return unused;
}

/* One busy thread outlives main. A worker that starts another gets no further than that. */
STEP(pthread_exit_and_stall_a_start)
{
    atexit(abort);
    start_thread(emit_for_ever, NULL);
    pthread_exit(NULL);
}

static void stall(void)
{
    prctl(PR_SET_NAME, "stalled");
    for (;;)
        pause();
}

/*
 * A thread that starts holds locks of the address sanitizer, on which a child forked at that moment
 * would hang. Under that sanitizer, a gate keeps the two apart.
 */
static bool has_gate;
static _Atomic bool gate_is_shut;
static struct start {
    void *(*run)(void *);
    void *argument;
} starting;

static void shut_gate(void)
{
    while (atomic_exchange(&gate_is_shut, true))
        sched_yield();
}

static void open_gate(void)
{
    gate_is_shut = false;
}

__attribute__((constructor)) static void put_up_gate(void)
{
    const char *sanitizers = getenv("EVLOG_SANITIZE");

    has_gate = sanitizers && strstr(sanitizers, "address");
    if (has_gate)
        pthread_atfork(shut_gate, open_gate, open_gate);
}

static void *pass_gate(void *unused)
{
    struct start start = starting;

    (void)unused;
    open_gate();
    return start.run(start.argument);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument)
{
    if (starts_stall)
        stall();
    if (!has_gate)
        return __real_pthread_create(thread, attributes, run, argument);
    shut_gate();
    starting = (struct start){run, argument};
    REQUIRE(__real_pthread_create(thread, attributes, pass_gate, NULL) == 0);
    return 0;
}
