/*
 * CPU time, and what a thread waited for while it had none.
 *
 * The writer reads a thread's CPU clock at a boundary (a begin, an end, the edge of a call or of a
 * wait for a lock) that follows a long gap, and at least every millisecond. So in the stretch
 * between two readings only the last gap can be long. Time off the CPU goes to that gap as far as
 * it fits, and the rest is spread over the stretch.
 */
#include "analysis/modules/time/thread_time.h"

/* A little under the writer's 25 µs, which it measures with a roughly scaled clock. */
#define LONG_GAP_NS 20000

static enum evlog_wait current_wait(const struct thread_time *thread)
{
    return thread->cpu.awaited ? EVLOG_WAIT_LOCK : thread->cpu.call.wait;
}

/* Call it before a change in what the thread would wait for. */
static void mark_boundary(struct thread_time *thread, int64_t now)
{
    now = phases_charge(thread, now);
    thread->cpu.stretch_ns[current_wait(thread)] += now - thread->cpu.wait_changed_ns;
    thread->cpu.wait_changed_ns = now;
}

/* Empties the list of touched nodes. Their time since the reading passes to "(no phase)". */
void evlog_cpu_release_nodes(struct thread_time *thread)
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

static void start_stretch(struct thread_time *thread)
{
    evlog_cpu_release_nodes(thread);
    thread->tree.root.settled_ns = thread->tree.root.tally.phase.self_ns;
    memset(thread->cpu.stretch_ns, 0, sizeof thread->cpu.stretch_ns);
    thread->cpu.reading_ns = thread->last_ns;
}

static void charge_phases(struct thread_time *thread, struct divider cpu, int64_t gap_off)
{
    thread->current->settled_ns += gap_off;
    for (struct node *node = thread->touched; node; node = node->next) {
        struct evlog_phase_summary *phase = &node->tally.phase;

        add_figure(&phase->self_cpu_ns, divider_take(&cpu, phase->self_ns - node->settled_ns));
    }
}

static void charge_waits(struct thread_time *thread, struct divider off, int64_t gap_off)
{
    const struct evlog_name *name =
        thread->cpu.awaited ? thread->cpu.awaited : thread->cpu.call.name;

    if (name && gap_off)
        evlog_shares_add(thread->context, &thread->cpu.waits_by_name,
                         &(struct evlog_share){name, 1, gap_off});
    thread->cpu.off_cpu_ns[current_wait(thread)] += gap_off;
    thread->cpu.stretch_ns[current_wait(thread)] -= gap_off;
    for (int wait = 0; off.amount && wait < EVLOG_WAIT_KINDS; wait++)
        thread->cpu.off_cpu_ns[wait] += divider_take(&off, thread->cpu.stretch_ns[wait]);
}

static void settle(struct thread_time *thread, int64_t now, int64_t cpu)
{
    int64_t gap = now - thread->last_ns;
    int64_t elapsed = now - thread->cpu.reading_ns;
    int64_t off = larger(elapsed - cpu, 0);
    int64_t gap_off = gap >= LONG_GAP_NS ? smaller(off, gap) : 0;
    struct divider on_cpu = {.amount = cpu, .weight = elapsed - gap_off};

    evlog_slices_advance(thread, now, gap_off);
    mark_boundary(thread, now);
    charge_phases(thread, on_cpu, gap_off);
    charge_waits(thread, (struct divider){off - gap_off, elapsed - gap_off}, gap_off);
    evlog_slices_add_cpu(thread, thread->cpu.reading_ns, now - gap,
                         divider_take(&on_cpu, elapsed - gap));
    evlog_slices_add_cpu(thread, now - gap, now, on_cpu.amount);
    thread->cpu.measured_ns += elapsed;
    add_figure(&thread->cpu.cpu_ns, cpu);
}

static void read_clock(struct thread_time *thread, int64_t now, int64_t reading)
{
    int64_t cpu;

    if (thread->cpu.has_reading && !__builtin_sub_overflow(reading, thread->cpu.reading, &cpu) &&
        cpu >= 0)
        settle(thread, larger(now, thread->last_ns), cpu);
    else
        mark_boundary(thread, now);
    start_stretch(thread);
    thread->cpu.has_reading = true;
    thread->cpu.reading = reading;
    evlog_phases_trim(thread);
}

/* The time from the last reading to the next one stays unmeasured. */
void evlog_cpu_stop(struct thread_time *thread, int64_t now)
{
    mark_boundary(thread, now);
    start_stretch(thread);
    thread->cpu.has_reading = false;
}

/* The CPU time that a thread used before its first event lies just before that event. */
void evlog_cpu_start(struct thread_time *thread, const struct evlog_event *first)
{
    const struct evlog_process *process = first->thread->process;
    bool from_start = thread->context->summary.from_ns <= process->start_ns &&
                      process->offset_ns >= process->start_ns;

    thread->cpu.wait_changed_ns = thread->start_ns;
    thread->cpu.cpu_ns = thread->cpu.last_delay_ns = EVLOG_UNKNOWN;
    thread->cpu.first_delay_ns = from_start ? 0 : INT64_MAX;
    if (first->kind == EVLOG_THREAD_START && first->value > 0) {
        read_clock(thread, thread->start_ns, 0);
        read_clock(thread, first->time_ns, first->value);
        evlog_cpu_stop(thread, first->time_ns);
    }
}

void evlog_cpu_add_reading(struct thread_time *thread, const struct evlog_event *event)
{
    int64_t delay_ns = (int64_t)payload_word(event, 1);

    if (delay_ns > 0) {
        thread->cpu.first_delay_ns = smaller(thread->cpu.first_delay_ns, delay_ns);
        thread->cpu.last_delay_ns = larger(thread->cpu.last_delay_ns, delay_ns);
    }
    read_clock(thread, event->time_ns, event->value);
}

static struct open_call *outer_call(struct thread_time *thread, const struct evlog_event *begin)
{
    return item_at(thread->context, &thread->totals->outer_calls, begin->slot,
                   sizeof(struct open_call));
}

/* Takes an edge of a call or of a wait for a lock, and passes over other events. */
void evlog_cpu_add_wait(struct thread_time *thread, const struct evlog_event *event)
{
    struct cpu_clock *cpu = &thread->cpu;
    struct open_call *outer;

    if (event->kind == EVLOG_LOCK_WAIT) {
        mark_boundary(thread, event->time_ns);
        cpu->awaited = event->name;
    } else if (closes(event, EVLOG_LOCK_WAIT)) {
        mark_boundary(thread, event->time_ns);
        cpu->awaited = NULL;
        if (time_open(event) != EVLOG_UNKNOWN)
            evlog_slices_add_lock_wait(thread, larger(event->opener->time_ns, 0), event->time_ns);
    } else if (event->kind == EVLOG_CALL_BEGIN && (outer = outer_call(thread, event))) {
        mark_boundary(thread, event->time_ns);
        *outer = cpu->call;
        cpu->call = (struct open_call){event->name, wait_of_call(event), event->slot};
    } else if (closes(event, EVLOG_CALL_BEGIN) && event->opener->slot == cpu->call.slot &&
               (outer = outer_call(thread, event->opener))) {
        mark_boundary(thread, event->time_ns);
        cpu->call = *outer;
    }
}

/*
 * The kernel says how long a thread waited for a core, but not when. That time is taken from the
 * waits that have no other explanation, and then from the others by their sizes.
 */
static int64_t take_core_wait(struct cpu_clock *cpu, int64_t off)
{
    if (cpu->last_delay_ns == EVLOG_UNKNOWN)
        return EVLOG_UNKNOWN;

    int64_t core = smaller(cpu->last_delay_ns - cpu->first_delay_ns, off), explained = 0;

    for (int wait = 0; wait < EVLOG_WAIT_KINDS; wait++)
        explained += wait == EVLOG_WAIT_OTHER ? 0 : cpu->off_cpu_ns[wait];

    struct divider excess = {larger(explained - (off - core), 0), explained};

    for (int wait = 0; wait < EVLOG_WAIT_KINDS; wait++)
        if (wait != EVLOG_WAIT_OTHER)
            cpu->off_cpu_ns[wait] -= divider_take(&excess, cpu->off_cpu_ns[wait]);
    return core;
}

void evlog_cpu_report(struct thread_time *thread)
{
    struct evlog_thread_summary *row = thread->row;
    struct cpu_clock *cpu = &thread->cpu;

    add_figure(&row->unmeasured_ns, thread->last_ns - thread->start_ns - cpu->measured_ns);
    if (cpu->cpu_ns == EVLOG_UNKNOWN)
        return;

    /* The two clocks differ by a little either way, which must not add up to time off the CPU. */
    int64_t off = larger(cpu->measured_ns - cpu->cpu_ns, 0), core = take_core_wait(cpu, off);
    evlog_share_rows waits = evlog_shares_take(thread->context, &cpu->waits_by_name);

    add_figure(&row->cpu_ns, cpu->cpu_ns);
    add_figure(&row->off_cpu_ns, off);
    add_figure(&row->core_wait_ns, core);
    off -= larger(core, 0);
    if (waits.count && row->process) {
        row->most_awaited = waits.at[0]->phase;
        row->most_awaited_ns = smaller(waits.at[0]->ns, off);
    }
    for (int wait = EVLOG_WAIT_KINDS - 1; wait >= 0; wait--) {
        int64_t part = wait == EVLOG_WAIT_OTHER ? off : smaller(off, cpu->off_cpu_ns[wait]);

        add_figure(&row->wait_ns[wait], part);
        off -= part;
    }
}
