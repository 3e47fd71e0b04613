#include "analysis/figures/histogram.h"

#include "base/figures.h"

#include <stdlib.h>

/* A list of this many buckets is as large as the counts for two powers of two. */
#define MAX_LISTED 128

double evlog_bucket_start(uint32_t bucket)
{
    uint64_t bits = ((uint64_t)bucket + BUCKET_BIAS) << BUCKET_SHIFT;
    double value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

double evlog_bucket_middle(uint32_t bucket)
{
    return (evlog_bucket_start(bucket) + evlog_bucket_start(bucket + 1)) / 2;
}

static uint32_t listed_bucket(const struct bucket_counts *counts, size_t index)
{
    return counts->cells ? counts->cells[index] : counts->first;
}

static uint64_t cell_count(const struct bucket_counts *counts, uint32_t cell)
{
    return counts->cells[cell] + (counts->carries ? counts->carries[cell] << 16 : 0);
}

static bool count_in(struct bucket_counts *counts, uint32_t bucket, uint64_t count)
{
    uint32_t cell = bucket - counts->first;
    uint64_t sum = counts->cells[cell] + count;

    counts->cells[cell] = (uint16_t)sum;
    if (sum <= UINT16_MAX)
        return true;
    if (!counts->carries && counts->width)
        counts->carries = calloc(counts->width, sizeof *counts->carries);
    if (counts->carries)
        counts->carries[cell] += sum >> 16;
    return counts->carries;
}

/* Adds the values of `from` to the cells of `into`, which has room for them. */
static bool count_all(struct bucket_counts *into, const struct bucket_counts *from)
{
    bool ok = true;

    for (uint32_t cell = 0; cell < from->width; cell++)
        ok &= count_in(into, from->first + cell, cell_count(from, cell));
    for (size_t i = 0; !from->width && i < from->count; i++)
        ok &= count_in(into, listed_bucket(from, i), 1);
    return ok;
}

static void widen_to_hold(const struct bucket_counts *counts, int64_t *low, int64_t *high)
{
    if (counts->width) {
        *low = smaller(*low, counts->first);
        *high = larger(*high, counts->first + counts->width - 1);
    }
    for (size_t i = 0; !counts->width && i < counts->count; i++) {
        *low = smaller(*low, listed_bucket(counts, i));
        *high = larger(*high, listed_bucket(counts, i));
    }
}

/* Turns a list into counts, and gives the counts cells for the values of `other` too. */
static bool make_cells(struct bucket_counts *counts, const struct bucket_counts *other)
{
    const uint32_t octave = 1 << BUCKET_BITS;
    struct bucket_counts wider = {.count = counts->count}, narrower = *counts;
    int64_t low = UINT16_MAX, high = 0;

    widen_to_hold(counts, &low, &high);
    widen_to_hold(other, &low, &high);
    wider.first = (uint32_t)low / octave * octave;
    wider.width = ((uint32_t)high / octave + 1) * octave - wider.first;
    if (wider.width == counts->width)
        return true;
    wider.cells = calloc(wider.width, sizeof *wider.cells);
    if (!wider.cells || !count_all(&wider, counts)) {
        evlog_buckets_free(&wider);
        return false;
    }
    *counts = wider;
    evlog_buckets_free(&narrower);
    return true;
}

static size_t list_capacity(size_t count)
{
    return count <= 8 ? 8 : count <= 32 ? 32 : MAX_LISTED;
}

static bool list_all(struct bucket_counts *into, const struct bucket_counts *from)
{
    size_t capacity = list_capacity(into->count + from->count);

    if (!into->cells && !from->cells && (!into->count || into->first == from->first)) {
        into->first = from->first;
        return true;
    }
    if (!into->cells || capacity > list_capacity(into->count)) {
        uint16_t *cells = malloc(capacity * sizeof *cells);

        if (!cells)
            return false;
        for (size_t i = 0; i < into->count; i++)
            cells[i] = (uint16_t)listed_bucket(into, i);
        free(into->cells);
        into->cells = cells;
    }
    for (size_t i = 0; i < from->count; i++)
        into->cells[into->count + i] = (uint16_t)listed_bucket(from, i);
    return true;
}

bool evlog_buckets_merge(struct bucket_counts *into, const struct bucket_counts *from)
{
    bool ok = !from->count || (into->width || into->count + from->count > MAX_LISTED
                                   ? make_cells(into, from) && count_all(into, from)
                                   : list_all(into, from));

    into->count += ok ? from->count : 0;
    return ok;
}

static int by_bucket(const void *a, const void *b)
{
    return *(const uint16_t *)a - *(const uint16_t *)b;
}

uint32_t evlog_buckets_at_rank(struct bucket_counts *counts, uint64_t rank)
{
    uint32_t cell = 0;

    if (!counts->width) {
        if (counts->cells)
            qsort(counts->cells, counts->count, sizeof *counts->cells, by_bucket);
        return listed_bucket(counts, rank - 1);
    }
    for (uint64_t seen = cell_count(counts, 0); seen < rank;)
        seen += cell_count(counts, ++cell);
    return counts->first + cell;
}

uint64_t evlog_buckets_between(const struct bucket_counts *counts, uint32_t low, uint32_t high)
{
    uint64_t sum = 0;

    for (uint32_t bucket = (uint32_t)larger(low, counts->first);
         bucket < high && bucket < counts->first + counts->width; bucket++)
        sum += cell_count(counts, bucket - counts->first);
    for (size_t i = 0; !counts->width && i < counts->count; i++)
        sum += listed_bucket(counts, i) >= low && listed_bucket(counts, i) < high;
    return sum;
}

void evlog_buckets_free(struct bucket_counts *counts)
{
    free(counts->cells);
    free(counts->carries);
    *counts = (struct bucket_counts){0};
}

bool evlog_histogram_merge(struct histogram *into, const struct histogram *from)
{
    if (from->buckets.count) {
        into->min = into->buckets.count ? smaller(into->min, from->min) : from->min;
        into->max = into->buckets.count ? larger(into->max, from->max) : from->max;
    }
    return evlog_buckets_merge(&into->buckets, &from->buckets);
}

static int64_t percentile(struct histogram *histogram, unsigned percent)
{
    uint64_t rank = percentile_rank(histogram->buckets.count, percent);
    double ns =
        evlog_bucket_middle(evlog_buckets_at_rank(&histogram->buckets, rank)) - DURATION_OFFSET;

    if (rank == histogram->buckets.count || ns >= (double)histogram->max)
        return histogram->max;
    return rank == 1 ? histogram->min : larger((int64_t)ns, histogram->min);
}

struct evlog_spread evlog_histogram_take(struct histogram *histogram)
{
    struct evlog_spread spread = {EVLOG_UNKNOWN, EVLOG_UNKNOWN, EVLOG_UNKNOWN, EVLOG_UNKNOWN};

    if (histogram->buckets.count)
        spread = (struct evlog_spread){histogram->min, percentile(histogram, 50),
                                       percentile(histogram, 99), histogram->max};
    evlog_buckets_free(&histogram->buckets);
    return spread;
}
