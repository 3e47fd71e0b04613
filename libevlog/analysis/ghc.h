/*
 * The figures that only a GHC eventlog has, or a trace made from one. Events of other processes
 * pass unseen, whatever their names. A signed figure that is not known is EVLOG_UNKNOWN.
 */
#ifndef EVLOG_ANALYSIS_GHC_H
#define EVLOG_ANALYSIS_GHC_H

#include "analysis/cost_centres.h"
#include "analysis/gc.h"

/* Starts zeroed. */
struct ghc_analysis {
    struct gc_analysis gc;
    struct cost_analysis costs;
};

/* Whether any input of a started reader is one; if not, there is no need to add events. */
bool evlog_ghc_analysis_applies(const struct evlog_reader *reader);

/* Returns 0 or -ENOMEM. */
int evlog_ghc_analysis_add(struct ghc_analysis *analysis, const struct evlog_event *events,
                           size_t count);

/* Call it once. The two parts then hold their numbers. */
void evlog_ghc_analysis_finish(struct ghc_analysis *analysis,
                               const struct evlog_overview *overview);

void evlog_ghc_analysis_free(struct ghc_analysis *analysis);

#endif
