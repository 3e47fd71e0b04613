/* Messages and texts, by name. */
#include "analysis/figures/rows.h"
#include "analysis/module.h"

struct messages {
    struct buffer messages;
    struct buffer texts;
};

/* A burst of one name is summed first, or each addition would wait for the last one's store. */
static const struct evlog_event *add_burst(struct buffer *table, const struct event_run *run,
                                           const struct evlog_event *first)
{
    struct evlog_message_summary *row = row_of(run->context, table, first->name, sizeof *row);
    const struct evlog_event *event = first;
    uint64_t bytes = 0;

    do
        bytes += event->size;
    while (++event < run->end && event->kind == first->kind && event->name == first->name);
    if (row) {
        row->count += (uint64_t)(event - first);
        row->bytes += bytes;
    }
    return event;
}

static void add(void *state, const struct event_run *run)
{
    struct messages *all = state;

    for (const struct evlog_event *event = run->first; event < run->end;) {
        if (event->kind == EVLOG_MESSAGE)
            event = add_burst(&all->messages, run, event);
        else if (event->kind == EVLOG_TEXT)
            event = add_burst(&all->texts, run, event);
        else
            event++;
    }
}

static void merge_row(struct analysis_context *context, void *into, void *from)
{
    struct evlog_message_summary *sum = into, *part = from;

    (void)context;
    sum->count += part->count;
    sum->bytes += part->bytes;
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    struct messages *sum = into, *part = from;
    const size_t size = sizeof(struct evlog_message_summary);

    evlog_rows_merge(context, &sum->messages, &part->messages, size, merge_row);
    evlog_rows_merge(context, &sum->texts, &part->texts, size, merge_row);
}

static int by_count(const void *first, const void *second)
{
    const struct evlog_message_summary *a = first, *b = second;

    return a->count != b->count ? larger_first((int64_t)a->count, (int64_t)b->count)
                                : evlog_name_order(a->name, b->name);
}

static void finish(void *state, struct analysis_context *context)
{
    struct messages *all = state;

    TAKE_ROWS(context, context->summary.messages, &all->messages, by_count);
    TAKE_ROWS(context, context->summary.texts, &all->texts, by_count);
}

const struct analysis_module evlog_messages_module = {
    .kinds = KIND_BIT(EVLOG_MESSAGE) | KIND_BIT(EVLOG_TEXT),
    .state_size = sizeof(struct messages),
    .add = add,
    .merge = merge,
    .finish = finish,
};
