/* Hands out an amount in proportion to weights, so that the parts come to exactly the amount. */
#ifndef EVLOG_ANALYSIS_FIGURES_DIVIDER_H
#define EVLOG_ANALYSIS_FIGURES_DIVIDER_H

#include "base/hash.h"

struct divider {
    int64_t amount;
    int64_t weight;
};

static inline int64_t divider_take(struct divider *left, int64_t weight)
{
    int64_t part = left->amount;

    if (weight < left->weight && left->amount == left->weight)
        part = weight;
    else if (weight < left->weight)
        part = (int64_t)((uint128)left->amount * (uint64_t)weight / (uint64_t)left->weight);
    left->amount -= part;
    left->weight -= weight;
    return part;
}

#endif
