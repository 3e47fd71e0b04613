/* Messages, texts and counters, by name. */
#include "analysis/number.h"
#include "analysis/state.h"

void evlog_messages_add(struct evlog_analysis *analysis, struct buffer *table,
                        const struct evlog_event *event)
{
    struct evlog_message_summary *row =
        allocated(analysis, row_of(table, event->name, sizeof *row));

    if (row) {
        row->count++;
        row->bytes += event->size;
    }
}

void evlog_counters_add(struct evlog_analysis *analysis, const struct evlog_event *event)
{
    struct evlog_counter_summary *row =
        allocated(analysis, row_of(&analysis->counters, event->name, sizeof *row));

    if (!row)
        return;

    row->last = number_of_integer(event->value);
    if (!row->count)
        row->min = row->max = row->last;
    number_lower(&row->min, &row->last);
    number_raise(&row->max, &row->last);
    row->count++;
}

static int by_count(const void *first, const void *second)
{
    const struct evlog_message_summary *a = first, *b = second;

    return a->count != b->count ? larger_first((int64_t)a->count, (int64_t)b->count)
                                : evlog_name_order(a->name, b->name);
}

static int by_name(const void *first, const void *second)
{
    const struct evlog_counter_summary *a = first, *b = second;

    return evlog_name_order(a->name, b->name);
}

void evlog_messages_finish(struct evlog_analysis *analysis)
{
    TAKE_ROWS(analysis->summary.messages, &analysis->messages, by_count);
    TAKE_ROWS(analysis->summary.texts, &analysis->texts, by_count);
    TAKE_ROWS(analysis->summary.counters, &analysis->counters, by_name);
}

void evlog_messages_free(struct evlog_summary *summary)
{
    FREE_ROWS(summary->messages);
    FREE_ROWS(summary->texts);
    FREE_ROWS(summary->counters);
}
