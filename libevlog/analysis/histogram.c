#include "analysis/histogram.h"

#include <evlog/reader.h>
#include <stdlib.h>

/* A list of this many buckets is as large as the counts for two powers of two. */
#define MAX_LISTED 128

/* A list has no cells while all its values are equal, as a single one is. */
static uint32_t listed_bucket(const struct histogram *histogram, size_t index)
{
    return histogram->cells ? histogram->cells[index] : histogram_bucket(histogram->min);
}

static uint64_t cell_count(const struct histogram *histogram, uint32_t cell)
{
    return histogram->cells[cell] + (histogram->carries ? histogram->carries[cell] << 16 : 0);
}

static bool count_in(struct histogram *histogram, uint32_t bucket, uint64_t count)
{
    uint32_t cell = bucket - histogram->first;
    uint64_t sum = histogram->cells[cell] + count;

    histogram->cells[cell] = (uint16_t)sum;
    if (sum <= UINT16_MAX)
        return true;
    if (!histogram->carries)
        histogram->carries = calloc(histogram->width, sizeof *histogram->carries);
    if (histogram->carries)
        histogram->carries[cell] += sum >> 16;
    return histogram->carries;
}

/* Adds the values of `from` to the counts of `into`, which has cells for them. */
static bool count_all(struct histogram *into, const struct histogram *from)
{
    bool ok = true;

    for (uint32_t cell = 0; cell < from->width; cell++)
        ok &= count_in(into, from->first + cell, cell_count(from, cell));
    for (size_t i = 0; !from->width && i < from->count; i++)
        ok &= count_in(into, listed_bucket(from, i), 1);
    return ok;
}

/* Turns to counts, if it has not yet, with cells for the buckets from `low` to `high`. */
static bool cover(struct histogram *histogram, uint32_t low, uint32_t high)
{
    const uint32_t octave = 1 << HISTOGRAM_BITS;
    struct histogram wider = *histogram;

    if (low >= histogram->first && high < histogram->first + histogram->width)
        return true;
    wider.first = low / octave * octave;
    wider.width = (high / octave + 1) * octave - wider.first;
    wider.carries = NULL;
    wider.cells = calloc(wider.width, sizeof *wider.cells);
    if (!wider.cells || !count_all(&wider, histogram)) {
        evlog_histogram_free(&wider);
        return false;
    }
    struct histogram narrower = *histogram;

    *histogram = wider;
    evlog_histogram_free(&narrower);
    return true;
}

static size_t list_capacity(size_t count)
{
    return count <= 8 ? 8 : count <= 32 ? 32 : MAX_LISTED;
}

static bool list_all(struct histogram *into, const struct histogram *from)
{
    size_t capacity = list_capacity(into->count + from->count);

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

bool evlog_histogram_merge(struct histogram *into, const struct histogram *from)
{
    if (!from->count)
        return true;

    int64_t min = into->count && into->min < from->min ? into->min : from->min;
    int64_t max = into->count && into->max > from->max ? into->max : from->max;

    if (into->count + from->count > MAX_LISTED) {
        if (!cover(into, histogram_bucket(min), histogram_bucket(max)) || !count_all(into, from))
            return false;
    } else if (min != max && !list_all(into, from)) {
        return false;
    }
    into->count += from->count;
    into->min = min;
    into->max = max;
    into->range = into->width ? (uint64_t)(max - min) + 1 : 0;
    return true;
}

bool evlog_histogram_add_slowly(struct histogram *histogram, int64_t value)
{
    const struct histogram one = {.count = 1, .min = value, .max = value};

    return evlog_histogram_merge(histogram, &one);
}

static double bucket_middle(uint32_t bucket)
{
    uint64_t bits = (2 * ((uint64_t)bucket + HISTOGRAM_BIAS) + 1) << (HISTOGRAM_SHIFT - 1);
    double number;

    memcpy(&number, &bits, sizeof number);
    return number - HISTOGRAM_OFFSET;
}

/* A list is sorted by now. */
static uint32_t bucket_at_rank(const struct histogram *histogram, uint64_t rank)
{
    uint32_t cell = 0;

    if (!histogram->width)
        return listed_bucket(histogram, rank - 1);
    for (uint64_t seen = cell_count(histogram, 0); seen < rank;)
        seen += cell_count(histogram, ++cell);
    return histogram->first + cell;
}

static int64_t percentile(const struct histogram *histogram, unsigned percent)
{
    uint64_t rank = (histogram->count * percent + 99) / 100;
    double value = bucket_middle(bucket_at_rank(histogram, rank));

    if (rank == histogram->count || value >= (double)histogram->max)
        return histogram->max;
    return rank == 1 || (int64_t)value < histogram->min ? histogram->min : (int64_t)value;
}

static int by_bucket(const void *a, const void *b)
{
    return *(const uint16_t *)a - *(const uint16_t *)b;
}

struct evlog_spread evlog_histogram_spread(struct histogram *histogram)
{
    if (!histogram->count)
        return (struct evlog_spread){EVLOG_UNKNOWN, EVLOG_UNKNOWN, EVLOG_UNKNOWN, EVLOG_UNKNOWN};
    if (!histogram->width && histogram->cells)
        qsort(histogram->cells, histogram->count, sizeof *histogram->cells, by_bucket);
    return (struct evlog_spread){histogram->min, percentile(histogram, 50),
                                 percentile(histogram, 99), histogram->max};
}

void evlog_histogram_free(struct histogram *histogram)
{
    free(histogram->cells);
    free(histogram->carries);
    *histogram = (struct histogram){0};
}
