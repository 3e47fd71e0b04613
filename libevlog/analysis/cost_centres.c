#include "analysis/cost_centres.h"

#include "analysis/rows.h"
#include "reader/ghc/names.h"

#include <stdlib.h>

static struct span text_field(const struct evlog_event *event, const char *name)
{
    struct evlog_value value = ghc_field(event, name);

    if (!value.size)
        return span_of("");
    return (struct span){value.bytes, strnlen((const char *)value.bytes, value.size)};
}

/* Adds it if it is new. The result lasts until the next call; NULL if there is no memory. */
static struct cost_centre *find_centre(struct cost_analysis *costs, struct span name)
{
    uint64_t hash = hash_bytes(name.data, name.size);
    uint64_t rank = 0;
    struct map_entry *entry;
    struct cost_centre *centre;

    for (; (entry = map_find(&costs->places, hash, rank)); rank++) {
        centre = BUFFER_ITEMS(&costs->centres, struct cost_centre) + entry->number;
        if (strlen(centre->name) == name.size && memcmp(centre->name, name.data, name.size) == 0)
            return centre;
    }

    char *text = strndup((const char *)name.data, name.size);

    if (!text || !(centre = BUFFER_PUSH(&costs->centres, struct cost_centre))) {
        free(text);
        return NULL;
    }
    *centre =
        (struct cost_centre){.name = text, .total_ns = EVLOG_UNKNOWN, .self_ns = EVLOG_UNKNOWN};
    if (!(entry = evlog_map_put(&costs->places, hash, rank)))
        return NULL;
    entry->number = BUFFER_COUNT(&costs->centres, struct cost_centre) - 1;
    return centre;
}

static bool add_definition(struct cost_analysis *costs, const struct evlog_event *event)
{
    struct cost_centre *centre = find_centre(costs, text_field(event, "name"));
    struct span source = text_field(event, "source");

    if (centre && !centre->source)
        centre->source = strndup((const char *)source.data, source.size);
    return centre && centre->source;
}

static bool add_sample(struct cost_analysis *costs, const struct evlog_event *event)
{
    struct cursor stack = cursor_over(text_field(event, "stack"));
    uint64_t interval = ghc_field(event, "interval_ns").unsigned_value;
    int64_t interval_ns = interval && interval <= INT64_MAX ? (int64_t)interval : EVLOG_UNKNOWN;

    costs->samples++;
    for (bool innermost = true; cursor_left(&stack); innermost = false) {
        const uint8_t *end = memchr(stack.at, GHC_STACK_SEPARATOR, cursor_left(&stack));
        struct cost_centre *centre =
            find_centre(costs, take_bytes(&stack, (size_t)((end ? end : stack.end) - stack.at)));

        if (!centre)
            return false;
        centre->self_samples += innermost;
        add_figure(&centre->self_ns, innermost ? interval_ns : smaller(interval_ns, 0));
        if (centre->last_sample != costs->samples) {
            centre->last_sample = costs->samples;
            centre->samples++;
            add_figure(&centre->total_ns, interval_ns);
        }
        take_bytes(&stack, end != NULL);
    }
    return true;
}

bool evlog_costs_add(struct cost_analysis *costs, const struct evlog_event *event)
{
    if (event->kind != EVLOG_MESSAGE)
        return true;
    if (ghc_is_named(event, GHC_NAME_TIME_SAMPLE))
        return add_sample(costs, event);
    return !ghc_is_named(event, GHC_NAME_COST_CENTRE) || add_definition(costs, event);
}

static int compare_centres(const void *left, const void *right)
{
    const struct cost_centre *a = left;
    const struct cost_centre *b = right;

    if (a->self_samples != b->self_samples)
        return a->self_samples > b->self_samples ? -1 : 1;
    if (a->samples != b->samples)
        return a->samples > b->samples ? -1 : 1;
    return strcmp(a->name, b->name);
}

void evlog_costs_finish(struct cost_analysis *costs)
{
    struct cost_centre *centres = BUFFER_ITEMS(&costs->centres, struct cost_centre);
    size_t count = BUFFER_COUNT(&costs->centres, struct cost_centre);

    if (count)
        qsort(centres, count, sizeof *centres, compare_centres);
    costs->rows = centres;
    while (costs->row_count < count && centres[costs->row_count].samples)
        costs->row_count++;
}

void evlog_costs_free(struct cost_analysis *costs)
{
    struct cost_centre *centres = BUFFER_ITEMS(&costs->centres, struct cost_centre);

    for (size_t i = 0; i < BUFFER_COUNT(&costs->centres, struct cost_centre); i++) {
        free(centres[i].name);
        free(centres[i].source);
    }
    evlog_buffer_free(&costs->centres);
    evlog_map_free(&costs->places);
}
