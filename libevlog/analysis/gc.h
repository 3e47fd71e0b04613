/* What `+RTS -s` prints, from a GHC runtime's events. Several processes are summed. */
#ifndef EVLOG_ANALYSIS_GC_H
#define EVLOG_ANALYSIS_GC_H

#include "analysis/histogram.h"
#include "base/buffer.h"
#include "base/map.h"

#include <evlog/reader.h>

#define MAX_GENERATIONS 256

struct gc_generation {
    struct evlog_gc_generation row;
    struct histogram histogram; /* of the pauses */
};

/* Starts zeroed but for the first member. */
struct gc_analysis {
    bool is_filtered;     /* within the time window, collections may have been left out */
    struct map processes; /* by index, from malloc */
    struct map caps;      /* by process index and tid, from malloc */
    struct buffer generations;
    struct evlog_gc_generation *generation_rows[MAX_GENERATIONS];
    struct evlog_gc_summary summary; /* after the finish */
};

/* Takes an event of a runtime's own thread. Returns false if there is no memory. */
bool evlog_gc_add(struct gc_analysis *gc, const struct evlog_event *event);
void evlog_gc_finish(struct gc_analysis *gc, const struct evlog_overview *overview);
void evlog_gc_free(struct gc_analysis *gc);

/* Whether the runtime logged anything of its heap. */
static inline bool gc_is_known(const struct evlog_gc_summary *summary)
{
    return summary->collections || summary->allocated_bytes != EVLOG_UNKNOWN;
}

#endif
