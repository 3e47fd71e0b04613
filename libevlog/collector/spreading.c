/*
 * Keeps a busy worker off the CPU of the thread that it works for, and off those of other workers.
 * In a virtual machine, Linux takes an idle CPU for one that the hypervisor has given away. So it
 * often wakes a worker on the CPU of its waker, and the two take turns there beside an idle one.
 */
#include "base/figures.h"
#include "base/system.h"
#include "collector/job.h"

/* Where every CPU is busy a move gains nothing, so each one that does not last doubles the rest. */
#define SHORTEST_REST_NS MILLISECOND
#define LONGEST_REST_NS (128 * MILLISECOND)

/* A move takes some tens of microseconds, unless a real-time thread holds the other CPU. */
#define STUCK_NS (20 * MILLISECOND)

/* The kernel's numbers are stored with 1 added, so that 0 is no CPU. */
static uint32_t current_cpu(void)
{
    return (uint32_t)(1 + sched_getcpu());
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
    if (cpu && cpu <= CPU_SETSIZE && CPU_COUNT(cpus) > 1)
        CPU_CLR(cpu - 1, cpus);
}

/* The worker gets all its CPUs back at once, so the kernel stays free to move it again. */
static void move(struct collector *collector, const cpu_set_t *better)
{
    struct spreading *spreading = &collector->spreading;

    spreading->mover = evlog_system_thread_id();
    evlog_mutex_unlock(&collector->mutex);
    SYSTEM(sched_setaffinity, 0, sizeof *better, better);
    SYSTEM(sched_setaffinity, 0, sizeof spreading->allowed, &spreading->allowed);
    evlog_mutex_lock(&collector->mutex);
    spreading->mover = 0;
}

void evlog_worker_note_cpu(struct collector *collector, unsigned number)
{
    collector->spreading.worker_cpus[number] = current_cpu();
}

void evlog_worker_make_way(struct collector *collector, unsigned number, uint32_t caller_cpu)
{
    struct spreading *spreading = &collector->spreading;
    const int64_t now = collector->clock.view.latest.ns, since = now - spreading->moved_ns;
    const uint32_t cpu = current_cpu();

    spreading->worker_cpus[number] = 0;
    if (!cpu || spreading->mover || spreading->has_given_up || since < spreading->rest_ns ||
        (cpu != caller_cpu && !has_worker(spreading, cpu)) ||
        SYSTEM(sched_getaffinity, 0, sizeof spreading->allowed, &spreading->allowed) < 0)
        return;

    /* If one must be shared it is the caller's, since that thread often waits for the workers. */
    cpu_set_t better = spreading->allowed;
    for (unsigned other = 0; other < MAX_WORKERS; other++)
        avoid(&better, spreading->worker_cpus[other]);
    avoid(&better, caller_cpu);
    if (CPU_ISSET(cpu - 1, &better))
        return;
    spreading->moved_ns = now;
    spreading->rest_ns = since < 2 * spreading->rest_ns
                             ? smaller(2 * spreading->rest_ns, LONGEST_REST_NS)
                             : SHORTEST_REST_NS;
    move(collector, &better);
}

void evlog_workers_free_stuck(struct collector *collector)
{
    struct spreading *spreading = &collector->spreading;

    if (spreading->mover && collector->clock.view.latest.ns - spreading->moved_ns > STUCK_NS) {
        spreading->has_given_up = true;
        SYSTEM(sched_setaffinity, spreading->mover, sizeof spreading->allowed, &spreading->allowed);
    }
}
