/* A GHC time profile by cost centre. Centres of one name in several processes are summed. */
#ifndef EVLOG_ANALYSIS_COST_CENTRES_H
#define EVLOG_ANALYSIS_COST_CENTRES_H

#include "base/buffer.h"
#include "base/map.h"

#include <evlog/reader.h>

struct cost_centre {
    char *name;            /* like "Main.fib" */
    char *source;          /* NULL if its definition was not read */
    uint64_t samples;      /* with it on the stack, however often */
    uint64_t self_samples; /* with it innermost */
    int64_t total_ns;      /* the samples' intervals, summed; unknown if the log gives none */
    int64_t self_ns;
    uint64_t last_sample; /* the number of the last that it was in */
};

/* Starts zeroed. */
struct cost_analysis {
    struct map places; /* by the hash of the name */
    struct buffer centres;
    uint64_t samples;

    /* After the finish: those that were sampled, the most self samples first. */
    const struct cost_centre *rows;
    size_t row_count;
};

/* Takes an event of a runtime's own thread. Returns false if there is no memory. */
bool evlog_costs_add(struct cost_analysis *costs, const struct evlog_event *event);
void evlog_costs_finish(struct cost_analysis *costs);
void evlog_costs_free(struct cost_analysis *costs);

#endif
