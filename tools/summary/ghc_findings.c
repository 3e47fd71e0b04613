/* The findings about a Haskell program's heap. */
#include "summary/findings.h"

#define LEAST_COLLECTING_SHARE 0.3
#define LEAST_COLLECTING_NS 1000000

void find_collection(struct draft *draft, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_gc_summary *gc = summary->gc;

    if (!gc || gc->elapsed_ns < LEAST_COLLECTING_NS)
        return;

    double share = share_of(gc->elapsed_ns, gc->total_ns > 0 ? gc->total_ns : summary->elapsed_ns);

    if (!(share >= LEAST_COLLECTING_SHARE))
        return;
    LEAD_TO(LINK_PHASE, "GC");
    SAY("Garbage collection takes %s of the elapsed time: %s in %s collection%s",
        human_share(share).text, human_duration(gc->elapsed_ns).text,
        human_count(gc->collections).text, plural(gc->collections));
    if (gc->copied_bytes > 0)
        SAY(", which copied %s", human_size((uint64_t)gc->copied_bytes).text);
    SAY("%s", summary->heap_profile.count
                  ? "; the heap profile adds a major one for each census"
                  : "; try a larger +RTS -A, or see what stays live with +RTS -hT -l");
}

void find_growing_band(struct draft *draft, const struct report *report)
{
    const struct evlog_heap_band *worst = NULL;

    for (size_t i = 0; i < report->summary->heap_profile.count; i++) {
        const struct evlog_heap_band *band = report->summary->heap_profile.at[i];

        if (band->growth_bytes > (worst ? worst->growth_bytes : 0))
            worst = band;
    }
    if (worst)
        SAY("The heap band " NAME " keeps growing, from %s to %s", worst->name,
            human_size((uint64_t)worst->timeline[0]).text,
            human_size((uint64_t)worst->peak_bytes).text);
}
