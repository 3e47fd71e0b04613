/* The values of a group, which may be negative or fractional. */
#ifndef EVLOG_ANALYSIS_MODULES_GROUPS_DISTRIBUTION_H
#define EVLOG_ANALYSIS_MODULES_GROUPS_DISTRIBUTION_H

#include "analysis/context.h"
#include "analysis/figures/histogram.h"
#include "analysis/figures/number.h"

/* Starts zeroed. */
struct distribution {
    struct bucket_counts negative; /* by their magnitudes */
    uint64_t zeros;
    struct bucket_counts positive;
};

/* `value` is not NaN. These two return false if there is no memory. */
static inline bool distribution_add(struct distribution *values, double value)
{
    double size = fabs(value);

    if (size < 0x1p-512) {
        values->zeros++;
        return true;
    }
    return buckets_add(value < 0 ? &values->negative : &values->positive,
                       bucket_of(size < 0x1p511 ? size : 0x1p511));
}

bool evlog_distribution_merge(struct distribution *into, const struct distribution *from);

/*
 * Gives the percentiles, and the buckets if the options ask for them, to a group that has its sum
 * and its extremes. Frees the distribution.
 */
void evlog_distribution_take(struct analysis_context *context, struct distribution *values,
                             struct evlog_group *group);

#endif
