#include "analysis/modules/groups/distribution.h"

/* About this many on each side of zero. */
#define MAX_BARS 24

bool evlog_distribution_merge(struct distribution *into, const struct distribution *from)
{
    into->zeros += from->zeros;
    return evlog_buckets_merge(&into->negative, &from->negative) &&
           evlog_buckets_merge(&into->positive, &from->positive);
}

static struct evlog_number percentile(struct distribution *values, const struct evlog_group *group,
                                      unsigned percent)
{
    uint64_t below = values->negative.count, count = below + values->zeros + values->positive.count;
    uint64_t rank = percentile_rank(count, percent);
    double value = 0;

    if (rank <= below)
        value = -evlog_bucket_middle(evlog_buckets_at_rank(&values->negative, below + 1 - rank));
    else if (rank > below + values->zeros)
        value = evlog_bucket_middle(
            evlog_buckets_at_rank(&values->positive, rank - below - values->zeros));
    if (rank == count || value >= group->max.value)
        return group->max;
    if (rank == 1 || value <= group->min.value)
        return group->min;
    return group->sum.is_integer ? number_of_integer((int128)value) : number_of_double(value);
}

/* Within a power of two, buckets are equally wide. This spaces them on a logarithmic scale. */
static uint32_t logarithmic_edge(uint32_t position)
{
    const uint32_t octave = 1 << BUCKET_BITS;
    double within = exp2((double)(position % octave) / octave) - 1;

    return position - position % octave + (uint32_t)lround(within * octave);
}

/* Appends the bars of one side, by rising magnitude. Each is as wide on a logarithmic scale. */
static void append_side(struct buffer *bars, struct bucket_counts *counts, bool of_integers)
{
    uint32_t low = counts->count ? evlog_buckets_at_rank(counts, 1) : 1;
    uint32_t high = counts->count ? evlog_buckets_at_rank(counts, counts->count) : 0, step = 1;

    while (counts->count && high / step - low / step >= MAX_BARS)
        step *= 2;
    for (uint32_t at = low / step * step; counts->count && logarithmic_edge(at) <= high;
         at += step) {
        uint32_t start = logarithmic_edge(at), end = logarithmic_edge(at + step);
        struct evlog_bucket bar = {evlog_bucket_start(start), evlog_bucket_start(end),
                                   evlog_buckets_between(counts, start, end)};

        if (of_integers) {
            bar.low = ceil(bar.low);
            bar.high = ceil(bar.high);
        }
        if (bar.low < bar.high && end > low)
            buffer_append(bars, &bar, sizeof bar);
    }
}

static void take_bars(struct analysis_context *context, struct distribution *values,
                      struct evlog_group *group)
{
    struct buffer negative = {0}, positive = {0}, bars = {0};
    double unit = group->sum.is_integer;
    struct evlog_bucket zero = {0, unit, values->zeros};

    append_side(&negative, &values->negative, group->sum.is_integer);
    append_side(&positive, &values->positive, group->sum.is_integer);
    for (size_t i = BUFFER_COUNT(&negative, struct evlog_bucket); i-- > 0;) {
        struct evlog_bucket bar = BUFFER_ITEMS(&negative, struct evlog_bucket)[i];

        bar = (struct evlog_bucket){unit - bar.high, unit - bar.low, bar.count};
        buffer_append(&bars, &bar, sizeof bar);
        zero.low = bar.high;
    }
    if (positive.size)
        zero.high = BUFFER_ITEMS(&positive, struct evlog_bucket)->low;
    if (zero.count || (negative.size && positive.size))
        buffer_append(&bars, &zero, sizeof zero);
    buffer_append(&bars, positive.data, positive.size);
    require(context, !negative.failed && !positive.failed && !bars.failed);
    group->buckets = evlog_keep_copy(context, bars.data, bars.size);
    group->bucket_count = BUFFER_COUNT(&bars, struct evlog_bucket);
    evlog_buffer_free(&negative);
    evlog_buffer_free(&positive);
    evlog_buffer_free(&bars);
}

void evlog_distribution_take(struct analysis_context *context, struct distribution *values,
                             struct evlog_group *group)
{
    if (number_is_known(&group->max) && !context->failed) {
        group->p50 = percentile(values, group, 50);
        group->p99 = percentile(values, group, 99);
        if (context->options.histogram)
            take_bars(context, values, group);
    }
    evlog_buckets_free(&values->negative);
    evlog_buckets_free(&values->positive);
}
