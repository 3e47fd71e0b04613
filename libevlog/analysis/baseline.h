/* What moved between two summaries. */
#ifndef EVLOG_ANALYSIS_BASELINE_H
#define EVLOG_ANALYSIS_BASELINE_H

#include "analysis/results.h"

struct change {
    const char *subject; /* "run", "phase", "lock", "call", "task" or "memory" */
    const char *name;    /* empty for the run and for memory */
    const char *figure;  /* its key in the JSON summary */
    bool in_bytes;
    int64_t before; /* EVLOG_UNKNOWN if the name is new */
    int64_t after;  /* EVLOG_UNKNOWN if the name is gone */
    double weight;  /* the size of the move, as a share of the baseline's elapsed time or bytes */
    bool includes_idling; /* so it may grow because the program got faster */
    bool notable;         /* large enough to be more than noise */
};

struct comparison {
    struct change *changes; /* by weight */
    size_t count;
};

/* Returns 0 or -ENOMEM. The caller frees `changes`. */
int evlog_compare(const struct summary *before, const struct summary *after,
                  struct comparison *comparison);

/* Whether the figure is notable, is a cost, is in both summaries, and grew by over `percent`. */
bool evlog_change_exceeds(const struct change *change, double percent);

#endif
