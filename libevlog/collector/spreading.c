/*
 * Keeps a busy worker off the CPU of the thread that it works for, and off those of other workers.
 * In a virtual machine, Linux takes an idle CPU for one that the hypervisor has given away. So it
 * often wakes a worker on the CPU of its waker, and the two take turns there beside an idle one.
 *
 * A worker moves only to a CPU on which the kernel has run a worker before. So it stays off those
 * that are isolated for the program's own threads.
 */
#include "base/figures.h"
#include "base/system.h"
#include "collector/handshake.h"
#include "collector/job.h"

#include <sys/prctl.h>

/* Where every CPU is busy a move gains nothing, so each one that does not last doubles the rest. */
#define SHORTEST_REST_NS MILLISECOND
#define LONGEST_REST_NS (128 * MILLISECOND)

/* A move takes some tens of microseconds, unless a real-time thread holds the other CPU. */
#define STUCK_NS (20 * MILLISECOND)

/* Returns how many seccomp filters the process has, or -1 if it has an unknown number. */
static int64_t count_filters(void)
{
    if (!prctl(PR_GET_SECCOMP))
        return 0;

    uint64_t count = evlog_seccomp_filter_count();
    return count ? (int64_t)count : -1;
}

void evlog_spreading_start(struct collector *collector)
{
    struct spreading *spreading = &collector->spreading;

    /* A worker that is stuck must cost no events, which it would if they were dropped. */
    spreading->is_on = collector->setup.spreads_workers && !collector->setup.options->drop &&
                       (spreading->filter_count = count_filters()) >= 0;
}

void evlog_worker_note_cpu(struct collector *collector, unsigned number)
{
    struct spreading *spreading = &collector->spreading;
    const uint32_t cpu = spreading->is_on ? current_cpu() : 0;

    spreading->worker_cpus[number] = cpu;
    if (cpu)
        CPU_SET(cpu - 1, &spreading->used);
}

static bool has_worker(const struct spreading *spreading, uint32_t cpu)
{
    for (unsigned number = 0; number < MAX_WORKERS; number++)
        if (spreading->worker_cpus[number] == cpu)
            return true;
    return false;
}

/* Takes a CPU out of a set, unless it is the last. */
static void avoid(cpu_set_t *cpus, uint32_t cpu)
{
    if (cpu && CPU_COUNT(cpus) > 1)
        CPU_CLR(cpu - 1, cpus);
}

/* It takes a thread's id, or 0 for the calling thread. */
static bool get_cpus(pid_t thread, cpu_set_t *cpus)
{
    CPU_ZERO(cpus);
    return SYSTEM(sched_getaffinity, thread, sizeof *cpus, cpus) >= 0;
}

/* A filter that the program has installed since the start may forbid the calls about CPUs. */
static bool has_no_new_filter(const struct spreading *spreading)
{
    return spreading->filter_count ? count_filters() == spreading->filter_count
                                   : !prctl(PR_GET_SECCOMP);
}

/*
 * At any time, someone may give a thread other CPUs or the program may install a filter, and the
 * change before this one may have waited long for a CPU. Linux cannot check and change in one step,
 * so both are checked just before each change. Returns whether it was made.
 */
static bool replace_cpus(const struct spreading *spreading, pid_t thread, const cpu_set_t *expected,
                         const cpu_set_t *wanted)
{
    cpu_set_t cpus;

    return has_no_new_filter(spreading) && get_cpus(thread, &cpus) && CPU_EQUAL(&cpus, expected) &&
           !SYSTEM(sched_setaffinity, thread, sizeof *wanted, wanted);
}

/* The worker gets all its CPUs back at once, so the kernel stays free to move it again. */
static void move(struct collector *collector, uint32_t from)
{
    struct spreading *spreading = &collector->spreading;

    spreading->mover = evlog_system_thread_id();
    spreading->origin = from;
    evlog_mutex_unlock(&collector->mutex);
    if (replace_cpus(spreading, 0, &spreading->allowed, &spreading->better))
        replace_cpus(spreading, 0, &spreading->better, &spreading->allowed);
    evlog_mutex_lock(&collector->mutex);
    spreading->mover = 0;
}

/* Returns whether some of the `possible` CPUs are better than `cpu` for the calling worker. */
static bool choose_cpus(struct spreading *spreading, const cpu_set_t *possible, uint32_t cpu,
                        uint32_t caller_cpu)
{
    /* If one must be shared it is the caller's, since that thread often waits for the workers. */
    CPU_AND(&spreading->better, possible, &spreading->used);
    for (unsigned other = 0; other < MAX_WORKERS; other++)
        avoid(&spreading->better, spreading->worker_cpus[other]);
    avoid(&spreading->better, caller_cpu);
    return CPU_COUNT(&spreading->better) && !CPU_ISSET(cpu - 1, &spreading->better);
}

void evlog_worker_make_way(struct collector *collector, unsigned number, uint32_t caller_cpu)
{
    struct spreading *spreading = &collector->spreading;
    const int64_t now = collector->clock.view.latest.ns, since = now - spreading->moved_ns;
    const uint32_t cpu = spreading->is_on ? current_cpu() : 0;

    spreading->worker_cpus[number] = 0;
    if (!cpu || spreading->mover || since < spreading->rest_ns ||
        (cpu != caller_cpu && !has_worker(spreading, cpu)) ||
        !choose_cpus(spreading, &spreading->used, cpu, caller_cpu))
        return;
    spreading->moved_ns = now;
    spreading->rest_ns = since < 2 * spreading->rest_ns
                             ? smaller(2 * spreading->rest_ns, LONGEST_REST_NS)
                             : SHORTEST_REST_NS;
    spreading->is_on = has_no_new_filter(spreading);
    if (spreading->is_on && get_cpus(0, &spreading->allowed) &&
        choose_cpus(spreading, &spreading->allowed, cpu, caller_cpu))
        move(collector, cpu);
}

void evlog_workers_free_stuck(struct collector *collector)
{
    struct spreading *spreading = &collector->spreading;
    cpu_set_t origin = {0};

    if (!spreading->mover || collector->clock.view.latest.ns - spreading->moved_ns < STUCK_NS)
        return;
    CPU_SET(spreading->origin - 1, &origin);
    if (!replace_cpus(spreading, spreading->mover, &spreading->better, &origin))
        return;
    spreading->is_on = false;
    replace_cpus(spreading, spreading->mover, &origin, &spreading->allowed);
}
