/* Names the phases, usually functions, that are so short that they mostly measure the tracing. */
#include "summary/findings.h"

#include <math.h>

#define LEAST_CALLS 10000
#define MOST_NAMED 5
#define LONGEST_NAME 80

/* An empty phase lasts as long as one event takes, which is no more than this. */
#define DEAREST_EVENT_NS 30

/* The share of the CPU time that their events must take. */
#define LEAST_SHARE 0.05

static bool is_frequent(const struct evlog_phase_summary *phase)
{
    return phase->count >= LEAST_CALLS && phase->durations.p50_ns >= 0;
}

/* The mean, since a clock may tick too coarsely for the median of so short a time. */
static double mean_ns(const struct evlog_phase_summary *phase)
{
    return fmin((double)phase->self_ns / (double)phase->count, (double)phase->durations.p99_ns);
}

static bool is_mostly_hook(const struct evlog_phase_summary *phase, double event_ns)
{
    return is_frequent(phase) && (double)phase->durations.p50_ns <= 2 * event_ns &&
           mean_ns(phase) <= 2 * event_ns;
}

/* A template's arguments become a `*`, which leaves a name that is short and is a glob. */
static void say_name(struct draft *draft, const char *name)
{
    size_t depth = 0, said = 0;

    for (const char *at = name; *at && said < LONGEST_NAME; at++) {
        bool is_operator = !depth && strncmp(at, "operator", strlen("operator")) == 0;
        size_t size =
            is_operator ? strlen("operator") + strspn(at + strlen("operator"), "<>-=") : 1;

        depth -= depth && *at == '>';
        if (!depth) {
            SAY("%.*s%s", (int)size, at, *at == '<' ? "*" : "");
            said += size;
        }
        depth += *at == '<';
        at += size - 1;
    }
}

void find_hook_time(struct draft *draft, const struct report *report)
{
    const evlog_phase_rows phases = report->summary->phases;
    const struct evlog_phase_summary *named[MOST_NAMED + 1];
    double event_ns = DEAREST_EVENT_NS, calls = 0;
    size_t count = 0;

    for (size_t i = 0; i < phases.count; i++)
        if (is_frequent(phases.at[i]))
            event_ns = fmin(event_ns, mean_ns(phases.at[i]));
    for (size_t i = 0; i < phases.count; i++) {
        if (!is_mostly_hook(phases.at[i], event_ns))
            continue;

        size_t place = count < MOST_NAMED ? count : MOST_NAMED;
        for (; place && named[place - 1]->count < phases.at[i]->count; place--)
            named[place] = named[place - 1];
        named[place] = phases.at[i];
        calls += (double)phases.at[i]->count;
        count++;
    }

    double share = share_of((int64_t)(2 * event_ns * calls), report->summary->cpu_ns);
    if (!count || !(share >= LEAST_SHARE))
        return;
    LEAD_TO(LINK_PHASE, named[0]->name->text);
    SAY("The time is mostly the hooks' own in ");
    for (size_t i = 0; i < count && i < MOST_NAMED; i++) {
        SAY("%s", i ? ", " : "");
        say_name(draft, named[i]->name->text);
    }
    if (count > MOST_NAMED)
        SAY(" and %zu more", count - MOST_NAMED);
    SAY(": tracing those %s phases took about %s of the CPU time; the option disable=GLOB drops "
        "them",
        human_count((uint64_t)calls).text, human_share(fmin(share, 1)).text);
}
