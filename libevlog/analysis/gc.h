/* What `+RTS -s` prints, from a GHC runtime's events. Several processes are summed. */
#ifndef EVLOG_ANALYSIS_GC_H
#define EVLOG_ANALYSIS_GC_H

#include "analysis/histogram.h"
#include "base/buffer.h"
#include "base/map.h"

#include <evlog/reader.h>

struct gc_generation {
    uint64_t collections;
    uint64_t parallel;
    int64_t elapsed_ns;
    struct spread pauses;
    struct histogram histogram; /* of the pauses */
};

struct gc_summary {
    int64_t allocated_bytes;
    int64_t copied_bytes;
    int64_t max_residency_bytes; /* the most of any one process, as are the next two */
    int64_t max_slop_bytes;
    int64_t max_heap_bytes;
    uint64_t residency_samples;
    uint64_t collections;
    int64_t elapsed_ns;
    int64_t mutator_ns;
    int64_t total_ns;                        /* with the runtime's start and exit */
    const struct gc_generation *generations; /* youngest first */
    size_t generation_count;
};

/* Starts zeroed but for the first member. */
struct gc_analysis {
    bool is_filtered;     /* within the time window, collections may have been left out */
    struct map processes; /* by index, from malloc */
    struct map caps;      /* by process index and tid, from malloc */
    struct buffer generations;
    struct gc_summary summary; /* after the finish */
};

/* Takes an event of a runtime's own thread. Returns false if there is no memory. */
bool evlog_gc_add(struct gc_analysis *gc, const struct evlog_event *event);
void evlog_gc_finish(struct gc_analysis *gc, const struct evlog_overview *overview);
void evlog_gc_free(struct gc_analysis *gc);

/* Whether the runtime logged anything of its heap. */
static inline bool gc_is_known(const struct gc_summary *summary)
{
    return summary->collections || summary->allocated_bytes != EVLOG_UNKNOWN;
}

#endif
