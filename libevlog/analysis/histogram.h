/* Durations in little memory: exact extremes, and percentiles within 1%. */
#ifndef EVLOG_ANALYSIS_HISTOGRAM_H
#define EVLOG_ANALYSIS_HISTOGRAM_H

#include <evlog/summary.h>
#include <string.h>

/* 64 buckets to each power of two, so the middle of one is within 1/128 of all that it holds. */
#define HISTOGRAM_BITS 6

/*
 * Starts zeroed. While `width` is 0, `cells` lists the bucket of each value. After that it counts
 * the values in the buckets from `first` on, modulo 65,536, and `carries` has the rest.
 */
struct histogram {
    uint16_t *cells;
    uint64_t *carries;
    uint64_t count;
    int64_t min;
    int64_t max;
    uint64_t range; /* max - min + 1, or 0 while it is a list */
    uint32_t first;
    uint32_t width;
};

/* A bucket is the top of a double. The offset leaves the least values few buckets, and exact. */
#define HISTOGRAM_OFFSET 16.0
#define HISTOGRAM_SHIFT (52 - HISTOGRAM_BITS)
#define HISTOGRAM_BIAS (1023 << HISTOGRAM_BITS)

static inline uint32_t histogram_bucket(int64_t value)
{
    double number = (double)value + HISTOGRAM_OFFSET;
    uint64_t bits;

    memcpy(&bits, &number, sizeof bits);
    return (uint32_t)(bits >> HISTOGRAM_SHIFT) - HISTOGRAM_BIAS;
}

bool evlog_histogram_add_slowly(struct histogram *histogram, int64_t value);

/* Adds a value if that changes only counts, as it nearly always does. */
static inline bool histogram_try_add(struct histogram *histogram, int64_t value)
{
    if (__builtin_expect((uint64_t)value - (uint64_t)histogram->min >= histogram->range, 0))
        return false;

    uint16_t *cell = &histogram->cells[histogram_bucket(value) - histogram->first];

    if (__builtin_expect(*cell == UINT16_MAX, 0))
        return false;
    (*cell)++;
    histogram->count++;
    return true;
}

/* `value` is not negative. Returns false if there is no memory. */
static inline bool histogram_add(struct histogram *histogram, int64_t value)
{
    return histogram_try_add(histogram, value) || evlog_histogram_add_slowly(histogram, value);
}

bool evlog_histogram_merge(struct histogram *into, const struct histogram *from);

/* A percentile is the least value that at least that share of the values do not exceed. */
struct evlog_spread evlog_histogram_spread(struct histogram *histogram);

/* Leaves the histogram empty and usable. */
void evlog_histogram_free(struct histogram *histogram);

#endif
