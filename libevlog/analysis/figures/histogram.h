/* Many values in little memory: exact extremes, and percentiles within 1%. */
#ifndef EVLOG_ANALYSIS_FIGURES_HISTOGRAM_H
#define EVLOG_ANALYSIS_FIGURES_HISTOGRAM_H

#include <evlog/summary.h>
#include <string.h>

/*
 * A bucket is the exponent and the first bits of a double. There are 64 to each power of two, so
 * the middle of one is within 1/128 of all that it holds. They reach from 2^-512 to 2^512.
 */
#define BUCKET_BITS 6
#define BUCKET_SHIFT (52 - BUCKET_BITS)
#define BUCKET_BIAS ((1023 - 512) << BUCKET_BITS)

/* `value` lies within the buckets' reach. */
static inline uint32_t bucket_of(double value)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    return (uint32_t)(bits >> BUCKET_SHIFT) - BUCKET_BIAS;
}

double evlog_bucket_start(uint32_t bucket);
double evlog_bucket_middle(uint32_t bucket);

/*
 * How many values each bucket has. Starts zeroed. While `width` is 0, `cells` lists the bucket of
 * each value, or is NULL if all are in the bucket `first`. After that it counts the values in the
 * buckets from `first` on, modulo 65,536, and `carries` has the rest.
 */
struct bucket_counts {
    uint16_t *cells;
    uint64_t *carries;
    uint64_t count;
    uint32_t first;
    uint32_t width;
};

/* Adds a value if that takes no memory, as it nearly never does. */
static inline bool buckets_try_add(struct bucket_counts *counts, uint32_t bucket)
{
    uint32_t cell = bucket - counts->first;

    if (__builtin_expect(cell >= counts->width || counts->cells[cell] == UINT16_MAX, 0))
        return false;
    counts->cells[cell]++;
    counts->count++;
    return true;
}

/* These two return false if there is no memory. */
bool evlog_buckets_merge(struct bucket_counts *into, const struct bucket_counts *from);

static inline bool buckets_add(struct bucket_counts *counts, uint32_t bucket)
{
    return buckets_try_add(counts, bucket) ||
           evlog_buckets_merge(counts, &(struct bucket_counts){.count = 1, .first = bucket});
}

/* The bucket of the value of that rank, from 1 to the count. */
uint32_t evlog_buckets_at_rank(struct bucket_counts *counts, uint64_t rank);

/* How many values lie in the buckets from `low` up to, but not including, `high`. */
uint64_t evlog_buckets_between(const struct bucket_counts *counts, uint32_t low, uint32_t high);

/* Leaves the counts empty and usable. */
void evlog_buckets_free(struct bucket_counts *counts);

/* The rank of the least value that at least that share of the values do not exceed. */
static inline uint64_t percentile_rank(uint64_t count, unsigned percent)
{
    return (count * percent + 99) / 100;
}

/* Durations, which are not negative. Starts zeroed. */
struct histogram {
    struct bucket_counts buckets;
    int64_t min;
    int64_t max;
};

/* The offset leaves the shortest durations few buckets, and exact. */
#define DURATION_OFFSET 16.0

/* Adds a duration if it is no new extreme and takes no memory. */
static inline bool histogram_try_add(struct histogram *histogram, int64_t ns)
{
    return __builtin_expect(ns >= histogram->min && ns <= histogram->max, 1) &&
           buckets_try_add(&histogram->buckets, bucket_of((double)ns + DURATION_OFFSET));
}

/* These two return false if there is no memory. */
bool evlog_histogram_merge(struct histogram *into, const struct histogram *from);

static inline bool histogram_add(struct histogram *histogram, int64_t ns)
{
    return histogram_try_add(histogram, ns) ||
           evlog_histogram_merge(
               histogram,
               &(struct histogram){
                   {.count = 1, .first = bucket_of((double)ns + DURATION_OFFSET)}, ns, ns});
}

/* Gives the figures, and leaves the histogram empty and usable. */
struct evlog_spread evlog_histogram_take(struct histogram *histogram);

#endif
