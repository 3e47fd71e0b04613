/*
 * Compares the slowest 1% of a phase with the rest, one attribute at a time: each field, the
 * thread, the main inner part, and being off the CPU. A cause is the value, or the range of values,
 * whose share among the slow phases exceeds its share among the rest by most. It counts only if
 * that gap is wide, and too wide for chance in view of how many values and ranges were tried.
 */
#include "analysis/modules/outliers/samples.h"

#define LEAST_PHASES 200
#define LEAST_GAP 0.4         /* between the two shares */
#define CHANCE 0.002          /* the accepted chance of a false cause in a summary */
#define SIMPLER_IS_WORTH 0.03 /* of the gap: a value beats a bound, and a bound an interval */
#define MAX_FIELDS 32

/* A sample, with the shares of the slow phases and of the rest that it stands for. */
struct weighed {
    const struct sample *sample;
    double slow;
    double rest;

    /* Its value of the attribute at hand. Both parts together identify that. */
    struct evlog_number number;
    struct span text;
    bool has_value;
};

struct search {
    struct analysis_context *context;
    struct weighed *items;
    size_t count;
    double slow_size; /* how many equal samples the two sides are worth */
    double rest_size;
    double attempts;              /* names times attributes */
    struct evlog_outlier outlier; /* what all causes of this name share */
    struct buffer *outliers;
};

/* The items from `first` up to `end`, once they are sorted by value. */
struct candidate {
    size_t first;
    size_t end;
    double slow;
    double rest;
};

static double gap_of(struct candidate candidate)
{
    return candidate.slow - candidate.rest;
}

static int by_value(const void *first, const void *second)
{
    const struct weighed *a = first, *b = second;

    if (a->has_value != b->has_value)
        return b->has_value - a->has_value;

    int order = number_is_less(&b->number, &a->number) - number_is_less(&a->number, &b->number);

    if (order || a->text.size != b->text.size)
        return order ? order : larger_first((int64_t)b->text.size, (int64_t)a->text.size);
    return a->text.size ? memcmp(a->text.data, b->text.data, a->text.size) : 0;
}

static double term(double observed, double expected)
{
    return observed > 1e-9 && expected > 0 ? observed * log(observed / expected) : 0;
}

/* A G-test. The chance of so large a difference is below e to the minus this. */
static double evidence(const struct search *search, struct candidate candidate)
{
    double slow = search->slow_size, rest = search->rest_size;
    double share = (candidate.slow * slow + candidate.rest * rest) / (slow + rest);

    return term(candidate.slow * slow, share * slow) +
           term((1 - candidate.slow) * slow, (1 - share) * slow) +
           term(candidate.rest * rest, share * rest) +
           term((1 - candidate.rest) * rest, (1 - share) * rest);
}

static bool is_clear(const struct search *search, struct candidate candidate, double tried)
{
    return gap_of(candidate) >= LEAST_GAP &&
           evidence(search, candidate) >= log(tried * search->attempts / CHANCE);
}

static void keep_wider(struct candidate *best, struct candidate other)
{
    if (gap_of(other) > gap_of(*best))
        *best = other;
}

static struct candidate joined(struct candidate first, struct candidate next)
{
    return (struct candidate){first.first, next.end, first.slow + next.slow,
                              first.rest + next.rest};
}

/* The best of each shape for one attribute. */
struct candidates {
    struct candidate value, below, above, between;
    double value_count;
};

static struct candidates survey(struct search *search)
{
    const struct weighed *items = search->items;
    struct candidates best = {0};
    struct candidate from_start = {0}, to_here = {0};

    qsort(search->items, search->count, sizeof *items, by_value);
    for (size_t i = 0; i < search->count && items[i].has_value;) {
        struct candidate value = {.first = i};

        best.value_count++;
        for (; i < search->count && by_value(&items[value.first], &items[i]) == 0; i++)
            value = joined(value, (struct candidate){i, i + 1, items[i].slow, items[i].rest});
        from_start = joined(from_start, value);
        to_here = gap_of(to_here) > 0 ? joined(to_here, value) : value;
        keep_wider(&best.value, value);
        keep_wider(&best.below, from_start);
        keep_wider(&best.between, to_here);
    }
    best.above = to_here;
    return best;
}

/* Returns NULL if there is no memory. */
static struct evlog_outlier *add_cause(struct search *search, enum evlog_outlier_cause cause,
                                       const char *subject, struct candidate candidate)
{
    struct evlog_outlier *outlier =
        evlog_row_append(search->context, search->outliers, sizeof *outlier);

    if (outlier) {
        *outlier = search->outlier;
        outlier->cause = cause;
        outlier->subject = subject;
        outlier->slow_share = round(candidate.slow * 1e4) / 1e4;
        outlier->rest_share = round(candidate.rest * 1e4) / 1e4;
    }
    return outlier;
}

static bool find_field(const struct weighed *item, const char *name, struct evlog_value *value)
{
    struct evlog_event events[2];

    return evlog_event_find(evlog_phase_events(&item->sample->phase, events), name, value);
}

static const char *text_of_field(struct search *search, size_t index, const char *name)
{
    struct evlog_value value;

    return evlog_label_of(search->context, name,
                          find_field(&search->items[index], name, &value) ? &value : NULL)
        .text;
}

/* Sets each item's value to that of a field. Returns whether the values have an order. */
static bool load_field(struct search *search, const char *name)
{
    bool has_order = true;

    for (struct weighed *item = search->items; item < search->items + search->count; item++) {
        struct evlog_value value;

        item->number = number_of_integer(0);
        item->text = (struct span){0};
        if (!(item->has_value = find_field(item, name, &value)))
            continue;

        struct evlog_number number = number_of_value(&value);

        if (number_is_known(&number))
            item->number = number;
        else
            item->text = (struct span){value.bytes, value.size};
        has_order &= number_is_known(&number) && !value.label && value.type != EVLOG_FIELD_BOOL;
    }
    return has_order;
}

static void try_field(struct search *search, const char *name)
{
    bool has_order = load_field(search, name);
    struct candidates best = survey(search);
    const struct {
        enum evlog_outlier_cause cause;
        struct candidate candidate;
        double tried;
    } shapes[] = {
        {EVLOG_OUTLIER_VALUE, best.value, best.value_count},
        {EVLOG_OUTLIER_ABOVE, best.above, best.value_count},
        {EVLOG_OUTLIER_BELOW, best.below, best.value_count},
        {EVLOG_OUTLIER_BETWEEN, best.between, best.value_count * best.value_count},
    };

    for (size_t i = 0; i < (has_order ? sizeof shapes / sizeof *shapes : 1); i++) {
        struct candidate candidate = shapes[i].candidate;

        if ((has_order && gap_of(candidate) < gap_of(best.between) - SIMPLER_IS_WORTH) ||
            !is_clear(search, candidate, shapes[i].tried))
            continue;

        struct evlog_outlier *outlier = add_cause(search, shapes[i].cause, name, candidate);

        if (outlier) {
            outlier->value = text_of_field(search, candidate.first, name);
            outlier->highest_value = text_of_field(search, candidate.end - 1, name);
        }
        return;
    }
}

/* The fields that the slow phases have. Returns how many there are. */
static size_t list_fields(const struct search *search, const char *names[MAX_FIELDS])
{
    size_t count = 0;

    for (const struct weighed *item = search->items; item < search->items + search->count; item++) {
        for (size_t side = 0; side < 2 && item->slow > 0; side++) {
            const struct evlog_name *name = item->sample->phase.names[side];

            for (size_t i = 0; item->sample->phase.sizes[side] && i < name->field_count; i++) {
                size_t place = 0;

                while (place < count && strcmp(names[place], name->fields[i].name) != 0)
                    place++;
                if (place == count && count < MAX_FIELDS)
                    names[count++] = name->fields[i].name;
            }
        }
    }
    return count;
}

/* Each of these gives a number that identifies the sample's value, or a negative one for none. */
static int64_t thread_of(const struct sample *sample)
{
    const struct evlog_thread_summary *thread = sample->phase.thread;

    return thread->process ? (int64_t)thread->process->index << 32 | thread->tid : -1;
}

static int64_t main_part_of(const struct sample *sample)
{
    const struct inner_part *part = &sample->main_part;

    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no sample is NULL */
    return part->name ? (int64_t)part->cause << 32 | part->name->index : -1;
}

static int64_t off_cpu_of(const struct sample *sample)
{
    return sample->was_off_cpu ? 0 : -1;
}

/* Returns a sample with the value that is a cause, or NULL. */
static const struct sample *try_attribute(struct search *search,
                                          int64_t (*value_of)(const struct sample *),
                                          struct candidate *found)
{
    for (struct weighed *item = search->items; item < search->items + search->count; item++) {
        item->number = number_of_integer(value_of(item->sample));
        item->text = (struct span){0};
        item->has_value = item->number.value >= 0;
    }

    struct candidates best = survey(search);

    *found = best.value;
    return is_clear(search, best.value, best.value_count) ? search->items[best.value.first].sample
                                                          : NULL;
}

static void try_attributes(struct search *search, size_t name_count)
{
    const char *fields[MAX_FIELDS];
    size_t field_count = list_fields(search, fields);
    const struct sample *sample;
    struct evlog_outlier *outlier;
    struct candidate found;

    search->attempts = (double)name_count * (double)(field_count + 3);
    for (size_t i = 0; i < field_count; i++)
        try_field(search, fields[i]);
    if ((sample = try_attribute(search, thread_of, &found)) &&
        (outlier = add_cause(search, EVLOG_OUTLIER_THREAD, sample->phase.thread->name, found))) {
        const struct evlog_value tid = {.unsigned_value = sample->phase.thread->tid,
                                        .type = EVLOG_FIELD_UNSIGNED};

        outlier->value = outlier->highest_value = evlog_label_of(search->context, "", &tid).text;
    }
    if ((sample = try_attribute(search, main_part_of, &found)))
        add_cause(search, sample->main_part.cause, sample->main_part.name->text, found);
    if (try_attribute(search, off_cpu_of, &found))
        add_cause(search, EVLOG_OUTLIER_OFF_CPU, "", found);
}

/* The phases of a stratum are about equally slow, so one that the 1% ends in is on both sides. */
static void weigh(struct buffer *items, const struct sampled_phases *phases, double total)
{
    double slow_total = total / 100, slow_left = slow_total;

    for (size_t i = BUFFER_COUNT(&phases->strata, struct stratum); i-- > 0;) {
        const struct stratum *stratum = &BUFFER_ITEMS(&phases->strata, struct stratum)[i];
        size_t size = BUFFER_COUNT(&stratum->samples, struct sample);
        double slow = fmin(slow_left, (double)stratum->count);

        for (size_t j = 0; j < size; j++) {
            const struct weighed item = {
                .sample = &BUFFER_ITEMS(&stratum->samples, struct sample)[j],
                .slow = slow / (double)size / slow_total,
                .rest = ((double)stratum->count - slow) / (double)size / (total - slow_total),
            };

            buffer_append(items, &item, sizeof item);
        }
        slow_left -= size ? slow : 0;
    }
}

/* Works out the sides' sizes and times. Returns whether the slow phases stand out at all. */
static bool has_tail(struct search *search, double total)
{
    double slow_squares = 0, rest_squares = 0, slow_mean_ns = 0, rest_above = 0, fast_ns = 0;

    for (const struct weighed *item = search->items; item < search->items + search->count; item++) {
        double ns = (double)item->sample->phase.duration_ns;

        slow_squares += item->slow * item->slow;
        rest_squares += item->rest * item->rest;
        slow_mean_ns += item->slow * ns;
        if (rest_above < 0.75)
            fast_ns = ns;
        rest_above += item->rest;
    }
    if (!(slow_squares > 0 && rest_squares > 0))
        return false;
    search->slow_size = 1 / slow_squares;
    search->rest_size = 1 / rest_squares;
    search->outlier.slow_ns = (int64_t)fmin(slow_mean_ns, 0x1p62);
    search->outlier.excess_ns = (int64_t)fmin((slow_mean_ns - fast_ns) * total / 100, 0x1p62);
    return slow_mean_ns >= 2 * fast_ns;
}

void evlog_find_causes(struct analysis_context *context, const struct sampled_phases *phases,
                       size_t name_count, struct buffer *outliers)
{
    struct buffer items = {0};
    uint64_t total = 0;

    for (size_t i = 0; i < BUFFER_COUNT(&phases->strata, struct stratum); i++)
        total += BUFFER_ITEMS(&phases->strata, struct stratum)[i].count;
    if (total < LEAST_PHASES || context->failed)
        return;
    weigh(&items, phases, (double)total);
    require(context, !items.failed);

    struct search search = {
        .context = context,
        .items = BUFFER_ITEMS(&items, struct weighed),
        .count = BUFFER_COUNT(&items, struct weighed),
        .outlier = {.name = phases->name, .value = "", .highest_value = ""},
        .outliers = outliers,
    };

    if (search.count && has_tail(&search, (double)total))
        try_attributes(&search, name_count);
    evlog_buffer_free(&items);
}
