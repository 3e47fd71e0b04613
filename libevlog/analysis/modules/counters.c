/* The least, the greatest and the last reading of each counter. */
#include "analysis/figures/number.h"
#include "analysis/figures/rows.h"
#include "analysis/module.h"

struct counter {
    struct evlog_counter_summary row;
    int64_t last_ns;
};

static inline void merge_row(struct analysis_context *context, void *into, void *from)
{
    struct counter *sum = into, *part = from;

    (void)context;
    if (!sum->row.count) {
        *sum = *part;
        return;
    }
    sum->row.count += part->row.count;
    number_lower(&sum->row.min, &part->row.min);
    number_raise(&sum->row.max, &part->row.max);
    if (part->last_ns >= sum->last_ns) {
        sum->last_ns = part->last_ns;
        sum->row.last = part->row.last;
    }
}

static void add(void *state, const struct event_run *run)
{
    for (const struct evlog_event *event = run->first; event < run->end; event++) {
        if (event->kind != EVLOG_COUNTER)
            continue;

        struct evlog_number reading = number_of_reading(event);
        struct counter one = {{event->name, 1, reading, reading, reading}, event->time_ns};
        struct counter *counter = row_of(run->context, state, event->name, sizeof one);

        if (counter)
            merge_row(run->context, counter, &one);
    }
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    evlog_rows_merge(context, into, from, sizeof(struct counter), merge_row);
}

static int by_name(const void *first, const void *second)
{
    const struct evlog_counter_summary *a = first, *b = second;

    return evlog_name_order(a->name, b->name);
}

static void finish(void *state, struct analysis_context *context)
{
    TAKE_ROWS(context, context->summary.counters, state, by_name);
}

const struct analysis_module evlog_counters_module = {
    .kinds = KIND_BIT(EVLOG_COUNTER),
    .state_size = sizeof(struct buffer), /* of counters, by name */
    .add = add,
    .merge = merge,
    .finish = finish,
};
