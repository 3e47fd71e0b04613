/* The findings, and the parts of findings, that name functions. */
#include "summary/code.h"
#include "summary/findings.h"

/* Shares out of fewer samples are mostly chance. */
#define FEWEST_SAMPLES 20
#define NAMED_FUNCTIONS 3
#define NAMED_CALLERS 4

#define SHORTEST_STALL_NS 10000000
#define STALL_FACTOR 10

void find_hot_functions(struct draft *draft, const struct report *report)
{
    const struct evlog_profile *profile = &report->summary->profile;

    for (size_t i = 0;
         profile->samples >= FEWEST_SAMPLES && i < profile->functions.count && i < NAMED_FUNCTIONS;
         i++) {
        const struct evlog_function_summary *function = profile->functions.at[i];
        double share = share_of(function->self_cpu_ns, profile->cpu_ns);

        if (!(share >= 0.01))
            break;
        if (i)
            SAY("%s" NAME " %s", i == 1 ? "; then " : " and ", function->frame->function,
                human_share(share).text);
        else
            SAY("The hottest function is " NAME ", with %s of the CPU time",
                function->frame->function, human_share(share).text);
    }
    if (draft->sentence.size && profile->evlog_ns >= profile->cpu_ns / 10)
        SAY("; evlog itself took %s",
            human_share(share_of(profile->evlog_ns, profile->cpu_ns)).text);
}

/*
 * A stall in which the thread neither ran nor made a call is the scheduler's doing, so it ranks
 * below one that the program's own code explains.
 */
static const struct evlog_stall *worst_stall(const struct evlog_summary *summary)
{
    const struct evlog_stall *unexplained = NULL;

    for (size_t i = 0; i < summary->stalls.count; i++) {
        const struct evlog_stall *stall = summary->stalls.at[i];

        if (stall->duration_ns < SHORTEST_STALL_NS ||
            stall->duration_ns / STALL_FACTOR < stall->usual_ns)
            continue;
        if (stall->is_waiting || stall->sampled_ns >= SHORTEST_STALL_NS)
            return stall;
        unexplained = unexplained ? unexplained : stall;
    }
    return unexplained;
}

void find_loop_stall(struct draft *draft, const struct report *report)
{
    const struct evlog_stall *stall = worst_stall(report->summary);

    if (!stall)
        return;
    LEAD_TO(LINK_THREAD, .pid = stall->thread->process ? stall->thread->process->pid : 0,
            .tid = stall->thread->tid, .start_ns = stall->start_ns,
            .end_ns = stall->start_ns + stall->duration_ns);
    SAY(NAME ": the event loop stalled for %s from %s, where a turn usually takes %s",
        stall->thread->name, human_duration(stall->duration_ns).text,
        human_time(stall->start_ns).text, human_duration(stall->usual_ns).text);
    if (stall->is_waiting)
        SAY("; it waited %s in " NAME "%s", human_duration(stall->wait_ns).text, stall->wait->text,
            stall->frame ? " < " : "");
    else if (stall->frame)
        SAY("; it ran for %s, mostly in ",
            human_duration(smaller(stall->sampled_ns, stall->duration_ns)).text);
    if (stall->frame)
        append_callers(&draft->sentence, stall->frame, NAMED_CALLERS);
}

/* Says the function with the longest time and its share, if it is known, matters and is news. */
static void say_leading_site(struct draft *draft, evlog_timed_site_rows rows, int64_t whole_ns,
                             const char *verb, const struct evlog_name *said_phase)
{
    struct buffer sums = {0};
    size_t count = sum_timed_sites(rows, &sums);
    const struct evlog_timed_site *sites = BUFFER_ITEMS(&sums, struct evlog_timed_site);
    size_t first = count && !sites[0].site.frame;
    const struct evlog_timed_site *most = first < count ? &sites[first] : NULL;

    if (most && most->ns >= whole_ns / 10 &&
        !(said_phase && !strcmp(said_phase->text, most->site.frame->function))) {
        SAY("; " NAME " %s %s of that time", most->site.frame->function, verb,
            human_share(share_of(most->ns, whole_ns)).text);
    }
    draft->sentence.failed |= sums.failed;
    evlog_buffer_free(&sums);
}

void say_who_held(struct draft *draft, const struct evlog_lock_summary *lock)
{
    say_leading_site(draft, lock->blocker_sites, lock->wait_ns, "held it for",
                     lock->blockers.count ? lock->blockers.at[0]->phase : NULL);
    say_leading_site(draft, lock->waiter_sites, lock->wait_ns, "waited for", NULL);
}

void say_who_allocated(struct draft *draft, const struct evlog_memory_summary *memory)
{
    struct buffer sums = {0};
    size_t count = sum_memory_sites(memory->sites.at, memory->sites.count, true, &sums);
    const struct evlog_memory_site *rows = BUFFER_ITEMS(&sums, struct evlog_memory_site);
    const struct evlog_memory_site *leak = rows;

    for (size_t i = 1; i < count; i++)
        leak = rows[i].leaked_bytes > leak->leaked_bytes ? &rows[i] : leak;
    for (size_t i = 0; i < count && i < NAMED_FUNCTIONS && rows[i].site.frame; i++) {
        const struct evlog_frame *wrapper = allocation_wrapper(&rows[i].site);
        double share = share_of(rows[i].peak_bytes, memory->peak_live_bytes);

        if (i && !(share >= 0.1))
            break;
        SAY("%s" NAME, i ? ", " : "; the function ", allocating_frame(&rows[i].site)->function);
        if (wrapper && !i)
            SAY(" via " NAME, wrapper->function);
        SAY(i ? " %s" : " holds %s of the peak", human_share(share).text);
    }
    if (count && leak->site.frame && leak->leaked_bytes > memory->peak_live_bytes / 10)
        SAY("; " NAME " left %s not freed", allocating_frame(&leak->site)->function,
            human_bytes(leak->leaked_bytes).text);
    draft->sentence.failed |= sums.failed;
    evlog_buffer_free(&sums);
}

void say_what_failed(struct draft *draft, const struct evlog_call_summary *call)
{
    struct buffer sums = {0};
    size_t count = sum_timed_sites(call->sites, &sums);
    const struct evlog_timed_site *rows = BUFFER_ITEMS(&sums, struct evlog_timed_site),
                                  *most = rows;

    if (call->failed_paths.count > 1 && call->failed_paths.at[0]->count < call->errors / 10)
        SAY("; on many paths, such as %.200s", call->failed_paths.at[0]->path);
    else if (call->failed_paths.count)
        SAY("; %s on %.200s", human_count(call->failed_paths.at[0]->count).text,
            call->failed_paths.at[0]->path);
    for (size_t i = 1; i < count; i++)
        most = rows[i].errors > most->errors ? &rows[i] : most;
    if (count && most->errors)
        SAY("; %s in " NAME, human_count(most->errors).text, most->site.frame->function);
    draft->sentence.failed |= sums.failed;
    evlog_buffer_free(&sums);
}
