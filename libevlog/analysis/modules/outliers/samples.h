/*
 * What the slowest 1% of a phase have in common. Which phases those are is known only at the end,
 * so samples.c keeps a random sample for each range of durations, and causes.c compares the
 * samples of the slowest ranges with the others.
 */
#ifndef EVLOG_ANALYSIS_MODULES_OUTLIERS_SAMPLES_H
#define EVLOG_ANALYSIS_MODULES_OUTLIERS_SAMPLES_H

#include "analysis/figures/labels.h"
#include "analysis/figures/rows.h"

/* An inner phase, a lock or a call that a phase spent time in. */
struct inner_part {
    const struct evlog_name *name; /* NULL for none */
    enum evlog_outlier_cause cause;
};

struct sample {
    uint64_t lot;
    struct phase_copy phase;
    struct inner_part main_part; /* the innermost that took half of its time */
    bool was_off_cpu;            /* for half of its time */
};

/* The phases of one name whose durations lie within about a fifth of each other. */
struct stratum {
    uint64_t count;
    uint64_t least_lot; /* a phase that draws less does not enter the sample */
    struct buffer samples;
};

struct sampled_phases {
    const struct evlog_name *name;
    uint32_t first_stratum;
    struct buffer strata; /* from that one on, in order of duration */
};

/* Appends a struct evlog_outlier for each cause. `name_count` is how many names are searched. */
void evlog_find_causes(struct analysis_context *context, const struct sampled_phases *phases,
                       size_t name_count, struct buffer *outliers);

#endif
