/*
 * CPU time, and what a thread waited for while it had none.
 *
 * The writer reads a thread's CPU clock at a boundary (a begin, an end, the edge of a call or of a
 * wait for a lock) that follows a long gap, and at least every millisecond. So in the stretch
 * between two readings only the last gap can be long. Time off the CPU goes to that gap as far as
 * it fits, and the rest is spread over the stretch.
 */
#include "analysis/phases.h"

/* A little under the writer's 25 µs, which it measures with a roughly scaled clock. */
#define LONG_GAP_NS 20000

static enum evlog_wait current_wait(const struct thread_state *thread)
{
    return thread->awaited ? EVLOG_WAIT_LOCK : thread->call_wait;
}

/* Call it before a change in what the thread would wait for. */
void evlog_cpu_boundary(struct thread_state *thread, int64_t now)
{
    now = phases_charge(thread, now);
    thread->stretch_ns[current_wait(thread)] += now - thread->wait_changed_ns;
    thread->wait_changed_ns = now;
}

/* Empties the list of touched nodes. Their time since the reading passes to "(no phase)". */
void evlog_cpu_release_nodes(struct thread_state *thread)
{
    struct node *root = &thread->tree.root;
    int64_t unsettled = 0;

    for (struct node *node = thread->touched; node; node = node->next) {
        unsettled += node->tally.phase.self_ns - node->settled_ns;
        node->settled_ns = node->tally.phase.self_ns;
        node->touched = false;
    }
    thread->touched = NULL;
    root->settled_ns -= unsettled;
    if (unsettled)
        touch(thread, root);
}

static void start_stretch(struct thread_state *thread)
{
    evlog_cpu_release_nodes(thread);
    thread->tree.root.settled_ns = thread->tree.root.tally.phase.self_ns;
    memset(thread->stretch_ns, 0, sizeof thread->stretch_ns);
    thread->reading_ns = thread->last_ns;
}

static void charge_phases(struct thread_state *thread, struct divider cpu, int64_t gap_off)
{
    thread->current->settled_ns += gap_off;
    for (struct node *node = thread->touched; node; node = node->next) {
        struct evlog_phase_summary *phase = &node->tally.phase;

        add_figure(&phase->self_cpu_ns, divider_take(&cpu, phase->self_ns - node->settled_ns));
    }
}

static void charge_waits(struct thread_state *thread, struct divider off, int64_t gap_off)
{
    const struct evlog_name *name = thread->awaited ? thread->awaited_name : thread->call_name;

    if (name && gap_off)
        require(thread->analysis,
                evlog_shares_add(&thread->waits_by_name, &(struct evlog_share){name, 1, gap_off}));
    thread->off_cpu_ns[current_wait(thread)] += gap_off;
    thread->stretch_ns[current_wait(thread)] -= gap_off;
    for (int wait = 0; off.amount && wait < EVLOG_WAIT_KINDS; wait++)
        thread->off_cpu_ns[wait] += divider_take(&off, thread->stretch_ns[wait]);
}

static void settle(struct thread_state *thread, int64_t now, int64_t cpu)
{
    int64_t gap = now - thread->last_ns;
    int64_t elapsed = now - thread->reading_ns;
    int64_t off = larger(elapsed - cpu, 0);
    int64_t gap_off = gap >= LONG_GAP_NS ? smaller(off, gap) : 0;
    struct divider on_cpu = {.amount = cpu, .weight = elapsed - gap_off};

    evlog_slices_advance(thread, now, gap_off);
    evlog_cpu_boundary(thread, now);
    charge_phases(thread, on_cpu, gap_off);
    charge_waits(thread, (struct divider){off - gap_off, elapsed - gap_off}, gap_off);
    evlog_slices_add_cpu(thread, thread->reading_ns, now - gap,
                         divider_take(&on_cpu, elapsed - gap));
    evlog_slices_add_cpu(thread, now - gap, now, on_cpu.amount);
    thread->measured_ns += elapsed;
    add_figure(&thread->cpu_ns, cpu);
}

void evlog_cpu_read(struct thread_state *thread, int64_t now, int64_t reading)
{
    int64_t cpu;

    if (thread->has_reading && !__builtin_sub_overflow(reading, thread->reading, &cpu) && cpu >= 0)
        settle(thread, larger(now, thread->last_ns), cpu);
    else
        evlog_cpu_boundary(thread, now);
    start_stretch(thread);
    thread->has_reading = true;
    thread->reading = reading;
    evlog_phases_trim(thread);
}

/* The time from the last reading to the next one stays unmeasured. */
void evlog_cpu_stop(struct thread_state *thread, int64_t now)
{
    evlog_cpu_boundary(thread, now);
    start_stretch(thread);
    thread->has_reading = false;
}

static void report_most_awaited(struct thread_state *thread, int64_t off)
{
    evlog_share_rows waits;

    require(thread->analysis, evlog_shares_take(&thread->waits_by_name, &waits));
    if (waits.count && thread->row->process) {
        thread->row->most_awaited = waits.at[0]->phase;
        thread->row->most_awaited_ns = smaller(waits.at[0]->ns, off);
    }
    FREE_ROWS(waits);
}

void evlog_cpu_report(struct thread_state *thread)
{
    struct evlog_thread_summary *row = thread->row;

    add_figure(&row->unmeasured_ns, thread->last_ns - thread->start_ns - thread->measured_ns);
    if (thread->cpu_ns == EVLOG_UNKNOWN)
        return;

    /* The two clocks differ by a little either way, which must not add up to time off the CPU. */
    int64_t off = larger(thread->measured_ns - thread->cpu_ns, 0);

    report_most_awaited(thread, off);
    add_figure(&thread->analysis->summary.cpu_ns, thread->cpu_ns);
    add_figure(&row->cpu_ns, thread->cpu_ns);
    add_figure(&row->off_cpu_ns, off);
    for (int wait = EVLOG_WAIT_KINDS - 1; wait >= 0; wait--) {
        int64_t part = wait == EVLOG_WAIT_OTHER ? off : smaller(off, thread->off_cpu_ns[wait]);

        add_figure(&row->wait_ns[wait], part);
        off -= part;
    }
}
