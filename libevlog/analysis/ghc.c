#include "analysis/ghc.h"

#include "reader/ghc/names.h"

#include <errno.h>

bool evlog_ghc_analysis_applies(const struct evlog_reader *reader)
{
    const struct evlog_process *process;

    for (size_t i = 0; (process = evlog_reader_process(reader, i)); i++)
        if (ghc_is_process(process))
            return true;
    return false;
}

int evlog_ghc_analysis_add(struct ghc_analysis *analysis, const struct evlog_event *events,
                           size_t count)
{
    for (const struct evlog_event *event = events; event < events + count; event++)
        if (ghc_is_runtime(event->thread) &&
            !(evlog_gc_add(&analysis->gc, event) && evlog_costs_add(&analysis->costs, event)))
            return -ENOMEM;
    return 0;
}

void evlog_ghc_analysis_finish(struct ghc_analysis *analysis, const struct evlog_overview *overview)
{
    evlog_gc_finish(&analysis->gc, overview);
    evlog_costs_finish(&analysis->costs);
}

void evlog_ghc_analysis_free(struct ghc_analysis *analysis)
{
    evlog_gc_free(&analysis->gc);
    evlog_costs_free(&analysis->costs);
}
