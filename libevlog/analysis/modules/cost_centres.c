/* A GHC time profile by cost centre. Centres of one name in several processes are summed. */
#include "analysis/figures/rows.h"
#include "analysis/module.h"
#include "format/ghc.h"

struct cost_centre {
    struct evlog_cost_centre row;
    uint64_t last_sample; /* the number of the last that it was in */
};

struct profile {
    struct map by_name;
    struct buffer centres;
    uint64_t samples;
};

static bool start(void *state, struct analysis_context *context)
{
    (void)state;
    return ghc_is_among_inputs(context->reader);
}

/* Adds it if it is new. Returns NULL if there is no memory. */
static struct cost_centre *centre_of(struct profile *profile, struct analysis_context *context,
                                     struct span name)
{
    size_t known = profile->centres.size;
    struct cost_centre *centre =
        evlog_row_by_text(context, &profile->by_name, name, &profile->centres, sizeof *centre);

    if (centre && profile->centres.size != known)
        centre->row.total_ns = centre->row.self_ns = EVLOG_UNKNOWN;
    return centre;
}

static void add_definition(struct profile *profile, struct analysis_context *context,
                           const struct evlog_event *event)
{
    struct cost_centre *centre = centre_of(profile, context, ghc_text_field(event, "name"));
    struct span source = ghc_text_field(event, "source");

    if (centre && !centre->row.source)
        centre->row.source = evlog_keep_text(context, source.data, source.size);
}

static void add_sample(struct profile *profile, struct analysis_context *context,
                       const struct evlog_event *event)
{
    struct cursor stack = cursor_over(ghc_text_field(event, "stack"));
    uint64_t interval = ghc_field(event, "interval_ns").unsigned_value;
    int64_t interval_ns = interval && interval <= INT64_MAX ? (int64_t)interval : EVLOG_UNKNOWN;

    profile->samples++;
    for (bool innermost = true; cursor_left(&stack); innermost = false) {
        const uint8_t *end = memchr(stack.at, GHC_STACK_SEPARATOR, cursor_left(&stack));
        struct cost_centre *centre = centre_of(
            profile, context, take_bytes(&stack, (size_t)((end ? end : stack.end) - stack.at)));

        if (!centre)
            return;
        centre->row.self_samples += innermost;
        add_figure(&centre->row.self_ns, innermost ? interval_ns : smaller(interval_ns, 0));
        if (centre->last_sample != profile->samples) {
            centre->last_sample = profile->samples;
            centre->row.samples++;
            add_figure(&centre->row.total_ns, interval_ns);
        }
        take_bytes(&stack, end != NULL);
    }
}

static void add(void *state, const struct event_run *run)
{
    if (!ghc_is_runtime(run->first->thread))
        return;
    for (const struct evlog_event *event = run->first; event < run->end; event++) {
        if (event->kind == EVLOG_MESSAGE && ghc_is_named(event, GHC_NAME_TIME_SAMPLE))
            add_sample(state, run->context, event);
        else if (event->kind == EVLOG_MESSAGE && ghc_is_named(event, GHC_NAME_COST_CENTRE))
            add_definition(state, run->context, event);
    }
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    struct profile *sum = into, *part = from;

    sum->samples += part->samples;
    for (EACH_ROW(struct evlog_cost_centre, row, &part->centres)) {
        struct cost_centre *centre = centre_of(sum, context, span_of(row->name));

        if (!centre)
            return;
        centre->row.source = centre->row.source ? centre->row.source : row->source;
        centre->row.samples += row->samples;
        centre->row.self_samples += row->self_samples;
        add_figure(&centre->row.total_ns, row->total_ns);
        add_figure(&centre->row.self_ns, row->self_ns);
    }
}

static int by_samples(const void *first, const void *second)
{
    const struct evlog_cost_centre *a = first, *b = second;

    if (a->self_samples != b->self_samples)
        return a->self_samples > b->self_samples ? -1 : 1;
    if (a->samples != b->samples)
        return a->samples > b->samples ? -1 : 1;
    return a->samples ? strcmp(a->name, b->name) : 0;
}

/* Centres that no sample has get no row. */
static void finish(void *state, struct analysis_context *context)
{
    struct evlog_summary *summary = &context->summary;
    struct profile *profile = state;

    TAKE_ROWS(context, summary->cost_centres, &profile->centres, by_samples);
    while (summary->cost_centres.count &&
           !summary->cost_centres.at[summary->cost_centres.count - 1]->samples)
        summary->cost_centres.count--;
    summary->time_samples = profile->samples;
    evlog_map_free(&profile->by_name);
}

const struct analysis_module evlog_cost_centres_module = {
    .kinds = KIND_BIT(EVLOG_MESSAGE),
    .state_size = sizeof(struct profile),
    .start = start,
    .add = add,
    .merge = merge,
    .finish = finish,
};
