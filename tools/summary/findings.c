/* The few things that matter, as sentences. Each rule writes at most one, or nothing. */
#include "summary/findings.h"

#include "base/figures.h"
#include "summary/words.h"

#include <math.h>

static const struct evlog_thread_summary *blocker_of(const struct evlog_thread_summary *thread,
                                                     const struct evlog_open_item **wait)
{
    for (size_t i = thread->open.count; i-- > 0 && thread->open.at[i]->kind != EVLOG_OPEN_PHASE;) {
        *wait = thread->open.at[i];
        if ((*wait)->kind == EVLOG_OPEN_LOCK_WAIT)
            return (*wait)->holder;
    }
    return NULL;
}

#define MAX_CYCLE 16

static bool waits_for_itself(const struct evlog_thread_summary *first)
{
    const struct evlog_thread_summary *thread = first;
    const struct evlog_open_item *wait;

    for (int i = 0; i < MAX_CYCLE && (thread = blocker_of(thread, &wait)); i++)
        if (thread == first)
            return true;
    return false;
}

static void find_deadlock(struct draft *draft, const struct report *report)
{
    for (size_t i = 0; i < report->summary->threads.count; i++) {
        const struct evlog_thread_summary *first = report->summary->threads.at[i], *thread = first;
        const struct evlog_open_item *wait;

        if (!waits_for_itself(first))
            continue;
        SAY("Deadlock: " NAME " (%u)", first->name, first->tid);
        for (const char *joint = ""; (thread = blocker_of(thread, &wait)); joint = ", which") {
            LEAD_TO(LINK_UNFINISHED, wait->name->text);
            SAY("%s waits for " NAME, joint, wait->name->text);
            if (thread == first && !*joint)
                SAY(", which it holds itself");
            else
                SAY(", held by " NAME " (%u)", thread->name, thread->tid);
            if (thread == first)
                break;
        }
        return;
    }
}

static void find_nothing(struct draft *draft, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;

    if (report->is_filtered && !summary->events && !summary->probe_events &&
        !summary->phases.count && !summary->calls.count && !summary->locks.count)
        SAY("No event passes the filters");
}

static void find_loss(struct draft *draft, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;

    if (summary->losses.count)
        draft->link = link_to_loss(summary->losses.at[0]);
    if (summary->dropped)
        SAY("The writer dropped %s event%s", human_count(summary->dropped).text,
            plural(summary->dropped));
    if (summary->status >= EVLOG_TRUNCATED)
        SAY("%s file is %s", summary->dropped ? " and the" : "The",
            evlog_status_name(summary->status));
    if (draft->sentence.size)
        SAY(", so the figures are those of the events that remain");
}

#define MAX_REASONS 3

static bool is_first_of_its_reason(const struct evlog_summary *summary, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (summary->losses.at[i]->reason->index == summary->losses.at[index]->reason->index)
            return false;
    return true;
}

static void find_unseen(struct draft *draft, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    size_t reasons = 0;

    for (size_t i = 0; i < summary->losses.count && reasons <= MAX_REASONS; i++) {
        const struct evlog_loss *loss = summary->losses.at[i];

        if (!loss->unseen || !is_first_of_its_reason(summary, i))
            continue;
        if (!reasons)
            draft->link = link_to_loss(loss);
        SAY("%s%.200s", reasons ? "; " : "evlog could not see all of this run: ",
            reasons < MAX_REASONS ? loss->reason->text : "and more");
        reasons++;
    }
}

static void find_switched_off(struct draft *draft, const struct report *report)
{
    const struct evlog_off *first = evlog_reader_off(report->reader, 0);
    size_t count = 0;

    while (evlog_reader_off(report->reader, count))
        count++;
    if (!first)
        return;
    draft->link = (struct link){LINK_STRETCH, .start_ns = first->from_ns, .end_ns = first->to_ns};
    SAY("%s%.200s", first->is_pause ? "Tracing was paused" : "Switched off: ",
        first->is_pause ? "" : first->what);
    if (first->from_ns == first->to_ns)
        SAY("%s after the last event", first->is_pause ? "" : ",");
    else
        SAY("%s for %s from %s", first->is_pause ? "" : ",",
            human_duration(first->to_ns - first->from_ns).text,
            first->from_ns ? human_duration(first->from_ns).text : "the start");
    if (count > 1)
        SAY(", and there %s %s more such stretch%s", count == 2 ? "is" : "are",
            human_count(count - 1).text, count == 2 ? "" : "es");
    SAY("; that is no loss, but the figures leave it out");
    if (report->summary->memory.allocated_bytes)
        SAY(", and memory that was freed unrecorded counts as still allocated");
}

/* The phase with the longest duration that the time window cut, or NULL. */
static const struct evlog_phase_summary *longest_cut_phase(const struct evlog_summary *summary)
{
    const struct evlog_phase_summary *longest = NULL;

    for (size_t i = 0; i < summary->phases.count; i++) {
        const struct evlog_phase_summary *phase = summary->phases.at[i];

        if (phase->slowest_is_cut &&
            (!longest || phase->durations.max_ns > longest->durations.max_ns))
            longest = phase;
    }
    return longest;
}

static void start_clause(struct draft *draft)
{
    SAY("%s", draft->sentence.size ? "; " : "This is a part of the run: ");
}

/* It speaks where a figure could be taken for that of the whole run. */
static void find_part(struct draft *draft, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_phase_summary *cut = longest_cut_phase(summary);
    bool has_blocks = summary->memory.allocations;

    if (summary->part & EVLOG_PART_WRAPPED) {
        start_clause(draft);
        SAY("its older events are gone, as when a flight recorder wraps or a file is rotated");
    }
    if (cut) {
        start_clause(draft);
        LEAD_TO(LINK_PHASE, cut->name->text);
        SAY("the time window cuts the slowest " NAME ", which took longer than %s", cut->name->text,
            human_duration(cut->durations.max_ns).text);
    }
    if (has_blocks && (summary->part & EVLOG_PART_WRAPPED ||
                       (summary->part & EVLOG_PART_WINDOW && summary->from_ns))) {
        start_clause(draft);
        SAY("memory that was allocated before %s is not counted",
            human_time(summary->from_ns).text);
    }
    if (summary->part & EVLOG_PART_FILTERED && (summary->phases.count || has_blocks) &&
        !asks_for_groups(report->settings)) {
        start_clause(draft);
        SAY("only what passes the filters is counted, and the time of other phases goes to the "
            "phase around them or to (no phase)");
    }
}

/* A move in a phase, lock or task says more than those in calls and totals that follow from it. */
static int interest(const struct report *report, const struct evlog_change *change)
{
    if (!change->notable)
        return 0;
    return 1 + (*change->name && !change->includes_idling) + 2 * exceeds_limit(report, change);
}

static void find_change(struct draft *draft, const struct report *report)
{
    const struct evlog_change *largest = NULL;

    if (!report->baseline_path)
        return;
    for (size_t i = 0; i < report->comparison.count; i++) {
        const struct evlog_change *change = &report->comparison.changes[i];

        if (interest(report, change) > (largest ? interest(report, largest) : 0))
            largest = change;
    }
    if (!largest) {
        SAY("Nothing moved notably against the baseline");
        return;
    }
    draft->link = link_to_change(largest);
    SAY("Against the baseline, %s%s" NAME ": %s went from %s to %s (%s)", largest->subject,
        *largest->name ? " " : "", largest->name, change_figure(largest),
        change_value(largest, largest->before).text, change_value(largest, largest->after).text,
        change_growth(largest).text);
}

static void find_lock(struct draft *draft, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_lock_summary *lock = summary->locks.count ? summary->locks.at[0] : NULL;

    if (!lock || !(share_of(lock->wait_ns, summary->elapsed_ns) >= 0.01))
        return;
    LEAD_TO(LINK_LOCK, lock->name->text);
    SAY(NAME ": %s waited in %s collision%s", lock->name->text, human_duration(lock->wait_ns).text,
        human_count(lock->collisions).text, plural(lock->collisions));
    if (lock->blockers.count && lock->blockers.at[0]->phase)
        SAY(", %s while held in " NAME,
            human_share(share_of(lock->blockers.at[0]->ns, lock->wait_ns)).text,
            lock->blockers.at[0]->phase->text);
    say_who_held(draft, lock);
}

static void find_overhead(struct draft *draft, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_overhead *overhead = &summary->overhead;
    double cpu = share_of(overhead->cpu_ns, summary->cpu_ns);

    if (!report->options->overhead_count)
        return;
    if (!overhead->count && !overhead->elapsed_ns) {
        SAY("No phase matches --overhead");
        return;
    }
    SAY("Overhead is ");
    if (!isnan(cpu))
        SAY("%s of the CPU time and ", human_share(cpu).text);
    SAY("%s of the threads' elapsed time",
        human_share(share_of(overhead->elapsed_ns, summary->thread_ns)).text);
}

static void find_hot_phase(struct draft *draft, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_phase_summary *phase = summary->phases.count ? summary->phases.at[0] : NULL;
    double share = phase ? share_of(phase->self_cpu_ns, summary->cpu_ns) : 0;

    if (phase && share >= 0.25 && summary->phases.count > 1 &&
        phase->self_cpu_ns >= summary->elapsed_ns / 100) {
        LEAD_TO(LINK_PHASE, phase->name->text);
        SAY(NAME ": %s of the CPU time, %s in %s phase%s", phase->name->text,
            human_share(share).text, human_duration(phase->self_cpu_ns).text,
            human_count(phase->count).text, plural(phase->count));
    }
}

/* Whether it runs, or is ready to, for a third of the run. */
static bool is_busy(const struct evlog_thread_summary *thread, const struct evlog_summary *summary)
{
    int64_t running_ns = thread->cpu_ns;

    add_figure(&running_ns, thread->core_wait_ns);
    return running_ns > summary->elapsed_ns / 3;
}

/*
 * While some threads are busy, the waits of the others are idling. Returns how long the busy ones
 * waited, mostly in the call `name` unless that is NULL; or EVLOG_UNKNOWN if none is busy.
 */
static int64_t waits_of_busy_threads(const struct evlog_summary *summary,
                                     const struct evlog_name *name)
{
    int64_t sum = EVLOG_UNKNOWN;

    for (size_t i = 0; i < summary->threads.count; i++) {
        const struct evlog_thread_summary *thread = summary->threads.at[i];
        bool awaits_name =
            name && thread->most_awaited && thread->most_awaited->index == name->index;

        if (is_busy(thread, summary))
            add_figure(&sum, !name         ? thread->off_cpu_ns - larger(thread->core_wait_ns, 0)
                             : awaits_name ? thread->most_awaited_ns
                                           : 0);
    }
    return sum;
}

static bool is_idling(const struct evlog_summary *summary, const struct evlog_name *name,
                      int64_t ns)
{
    int64_t of_busy_threads = waits_of_busy_threads(summary, name);

    return of_busy_threads != EVLOG_UNKNOWN && of_busy_threads < ns / 2;
}

static void find_wait(struct draft *draft, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_call_summary *call = summary->calls.count ? summary->calls.at[0] : NULL;
    double share = call ? share_of(call->total_ns, summary->thread_ns) : 0;

    if (!call || !(share >= 0.25) || is_idling(summary, call->name, call->total_ns))
        return;
    LEAD_TO(LINK_CALL, call->name->text);
    SAY(NAME ": %s of the threads' time, %s in %s call%s", call->name->text,
        human_share(share).text, human_duration(call->total_ns).text, human_count(call->calls).text,
        plural(call->calls));
    if (call->phases.count && call->phases.at[0]->phase)
        SAY(", %s of it in " NAME,
            human_share(share_of(call->phases.at[0]->ns, call->total_ns)).text,
            call->phases.at[0]->phase->text);
}

/* Without calls to name what a program waits for, its phases do. */
static void find_idle_phase(struct draft *draft, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_phase_summary *idlest = NULL;
    int64_t most_ns = summary->thread_ns / 4;

    for (size_t i = 0; i < summary->phases.count && !summary->calls.count; i++) {
        const struct evlog_phase_summary *phase = summary->phases.at[i];

        if (phase->self_cpu_ns != EVLOG_UNKNOWN && phase->self_cpu_ns < phase->self_ns / 20 &&
            !phase->unclosed && phase->self_ns - phase->self_cpu_ns > most_ns) {
            most_ns = phase->self_ns - phase->self_cpu_ns;
            idlest = phase;
        }
    }
    if (idlest && !is_idling(summary, NULL, most_ns)) {
        LEAD_TO(LINK_PHASE, idlest->name->text);
        SAY(NAME ": %s off the CPU, which is %s of the threads' time", idlest->name->text,
            human_duration(most_ns).text, human_share(share_of(most_ns, summary->thread_ns)).text);
    }
}

#define MAX_CAUSES 3

/* Phases that nest are slow together. Of those that lose about as much, one with a field says most.
 */
static const struct evlog_name *most_telling_outlier(const struct evlog_summary *summary)
{
    for (size_t i = 0; i < summary->outliers.count; i++) {
        const struct evlog_outlier *outlier = summary->outliers.at[i];

        if (outlier->cause <= EVLOG_OUTLIER_BETWEEN &&
            outlier->excess_ns >= summary->outliers.at[0]->excess_ns / 2)
            return outlier->name;
    }
    return summary->outliers.count ? summary->outliers.at[0]->name : NULL;
}

static void find_outlier(struct draft *draft, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_name *name = most_telling_outlier(summary);

    for (size_t i = 0, said = 0; i < summary->outliers.count && said < MAX_CAUSES; i++) {
        const struct evlog_outlier *outlier = summary->outliers.at[i];

        if (outlier->name != name)
            continue;
        LEAD_TO(LINK_PHASE, name->text);
        if (!said)
            SAY(NAME ": the slowest 1%% take about %s, and ", name->text,
                human_duration(outlier->slow_ns).text);
        SAY("%s%s of them ", said++ ? "; " : "", human_share(outlier->slow_share).text);
        append_cause(&draft->sentence, outlier);
        SAY(", against %s of the rest", human_share(outlier->rest_share).text);
    }
}

/* A stall that is far out of line for its phase, and long enough to see in the timeline. */
static void find_stall(struct draft *draft, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_phase_summary *worst = NULL;
    int64_t longest_ns = larger(summary->elapsed_ns / 50, 1000000);

    for (size_t i = 0; i < summary->phases.count; i++) {
        const struct evlog_phase_summary *phase = summary->phases.at[i];

        if (phase->durations.max_ns > longest_ns &&
            phase->durations.max_ns / 20 >= phase->durations.p50_ns) {
            longest_ns = phase->durations.max_ns;
            worst = phase;
        }
    }
    if (worst) {
        LEAD_TO(LINK_PHASE, worst->name->text);
        SAY(NAME ": usually takes %s, but took %s%s from %s on " NAME, worst->name->text,
            human_duration(worst->durations.p50_ns).text, worst->slowest_is_cut ? "more than " : "",
            human_duration(longest_ns).text, human_time(worst->slowest_start_ns).text,
            worst->slowest_thread->name);
    }
}

static void find_memory(struct draft *draft, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_memory_summary *memory = &summary->memory;
    const struct evlog_peak_share *most =
        memory->peak_phases.count ? memory->peak_phases.at[0] : NULL;

    if (memory->allocated_bytes < 1 << 20)
        return;
    LEAD_TO(LINK_MEMORY, .start_ns = memory->peak_time_ns);
    SAY("Memory peaked at %s live", human_bytes(memory->peak_live_bytes).text);
    if (memory->slop_bytes >= memory->peak_live_bytes / 10)
        SAY(" plus %s of slop", human_bytes(memory->slop_bytes).text);
    if (memory->rest_of_heap_bytes > memory->peak_live_bytes / 4)
        SAY(", with %s more in the heap", human_bytes(memory->rest_of_heap_bytes).text);
    if (memory->rss_bytes != EVLOG_UNKNOWN)
        SAY(", in %s of RSS", human_bytes(memory->rss_bytes).text);
    if (most && most->phase && most->live_bytes >= memory->peak_live_bytes / 4)
        SAY("; " NAME " allocated %s of that peak", most->phase->text,
            human_share(share_of(most->live_bytes, memory->peak_live_bytes)).text);
    say_who_allocated(draft, memory);
}

static void say_longest_leg(struct draft *draft, const struct evlog_slow_task *task)
{
    const struct evlog_step *steps = task->steps;
    size_t longest = 1;

    for (size_t i = 2; i < task->step_count; i++)
        if (leg_ns(&steps[i]) > leg_ns(&steps[longest]))
            longest = i;

    const struct evlog_thread_summary *from = steps[longest - 1].thread,
                                      *to = steps[longest].thread;

    SAY(", %s of it ", human_duration(leg_ns(&steps[longest])).text);
    if (from == to)
        SAY("on " NAME, to->name);
    else
        SAY("between " NAME " and " NAME, from->name, to->name);
}

static void find_slow_task(struct draft *draft, const struct report *report)
{
    for (size_t i = 0; i < report->summary->tasks.count; i++) {
        const struct evlog_task_summary *tasks = report->summary->tasks.at[i];

        if (!(share_of(tasks->durations.max_ns, tasks->durations.p50_ns) >= 5))
            continue;
        LEAD_TO(LINK_TASK, tasks->name->text);
        SAY(NAME ": the median took %s and the slowest %s", tasks->name->text,
            human_duration(tasks->durations.p50_ns).text,
            human_duration(tasks->durations.max_ns).text);
        if (tasks->slowest[0]->step_count > 2)
            say_longest_leg(draft, tasks->slowest[0]);
        return;
    }
}

static void find_errors(struct draft *draft, const struct report *report)
{
    const struct evlog_call_summary *worst = NULL;

    for (size_t i = 0; i < report->summary->calls.count; i++) {
        const struct evlog_call_summary *call = report->summary->calls.at[i];

        if (call->errors >= 10 && call->errors >= call->calls / 4 && call->by_errno.count &&
            (!worst || call->errors > worst->errors))
            worst = call;
    }
    if (worst) {
        LEAD_TO(LINK_CALL, worst->name->text);
        SAY(NAME ": %s of %s calls failed, %s with %s", worst->name->text,
            human_count(worst->errors).text, human_count(worst->calls).text,
            worst->by_errno.count > 1 ? "most often" : "all",
            human_errno(worst->by_errno.at[0]->number).text);
        say_what_failed(draft, worst);
    }
}

static void find_core_wait(struct draft *draft, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    int64_t ns = 0;

    for (size_t i = 0; i < summary->threads.count; i++)
        add_figure(&ns, summary->threads.at[i]->core_wait_ns);
    if (ns >= larger(summary->elapsed_ns / 4, 20000000) && ns >= summary->cpu_ns / 4)
        SAY("Threads that were ready to run waited %s for a core, and ran for %s",
            human_duration(ns).text, human_duration(summary->cpu_ns).text);
}

/* Why the CPU time is less than time(1) gives. */
static void find_untraced_cpu(struct draft *draft, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_process *process;
    int64_t all_ns = 0;

    if (report->is_filtered || summary->cpu_ns == EVLOG_UNKNOWN || summary->losses.count)
        return;
    for (size_t i = 0; (process = evlog_reader_process(report->reader, i)); i++)
        add_figure(&all_ns, larger(process->cpu_ns, 0));
    if (all_ns - summary->cpu_ns > larger(summary->cpu_ns / 10, 20000000))
        SAY("Threads with no events, such as evlog's own, used another %s of CPU",
            human_duration(all_ns - summary->cpu_ns).text);
}

/* In a whole trace, a phase with no begin or no end points at the program's calls. */
static void find_unbalanced(struct draft *draft, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_phase_summary *worst = NULL;

    if (summary->status != EVLOG_COMPLETE || summary->losses.count)
        return;
    for (size_t i = 0; i < summary->phases.count; i++) {
        const struct evlog_phase_summary *phase = summary->phases.at[i];

        if (phase->unclosed + phase->unmatched > (worst ? worst->unclosed + worst->unmatched : 0))
            worst = phase;
    }
    if (!worst)
        return;
    LEAD_TO(worst->unclosed ? LINK_UNFINISHED : LINK_PHASE, worst->name->text);
    SAY(NAME ": ", worst->name->text);
    if (worst->unclosed)
        SAY("%s phase%s never ended%s", human_count(worst->unclosed).text, plural(worst->unclosed),
            worst->unmatched ? ", and " : "");
    if (worst->unmatched)
        SAY("%s end%s had no begin", human_count(worst->unmatched).text, plural(worst->unmatched));
}

static const struct {
    const char *kind;
    void (*find)(struct draft *draft, const struct report *report);
    bool is_alarming;
} rules[] = {
    {"empty", find_nothing, false},
    {"deadlock", find_deadlock, true},
    {"loss", find_loss, true},
    {"unseen", find_unseen, true},
    {"off", find_switched_off, false},
    {"part", find_part, false},
    {"baseline", find_change, false},
    {"overhead", find_overhead, false},
    {"gc", find_collection, false},
    {"heap", find_growing_band, false},
    {"lock", find_lock, false},
    {"hooks", find_hook_time, false},
    {"outlier", find_outlier, false},
    {"cpu", find_hot_phase, false},
    {"function", find_hot_functions, false},
    {"stall", find_loop_stall, false},
    {"task", find_slow_task, false},
    {"wait", find_wait, false},
    {"idle", find_idle_phase, false},
    {"memory", find_memory, false},
    {"errors", find_errors, false},
    {"unbalanced", find_unbalanced, false},
    {"stall", find_stall, false},
    {"cores", find_core_wait, false},
    {"untraced", find_untraced_cpu, false},
};

bool findings_make(struct report *report)
{
    for (size_t i = 0; i < sizeof rules / sizeof *rules && report->finding_count < MAX_FINDINGS;
         i++) {
        struct draft draft = {0};

        rules[i].find(&draft, report);
        if (draft.sentence.failed) {
            evlog_buffer_free(&draft.sentence);
            return false;
        }
        if (draft.sentence.size)
            report->findings[report->finding_count++] = (struct finding){
                rules[i].kind, draft.sentence.data, draft.link, rules[i].is_alarming};
    }
    return true;
}

void findings_free(struct report *report)
{
    while (report->finding_count)
        free(report->findings[--report->finding_count].text);
}
