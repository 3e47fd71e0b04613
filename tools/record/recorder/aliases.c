#include "record/recorder/aliases.h"

#include "base/system.h"
#include "record/protocol.h"

#include <stdio.h>

static void add_alias(struct aliases *aliases, struct trace_aliases *trace, uint64_t trace_id,
                      struct span from)
{
    char places[MAX_NAME_SIZE + 1];
    struct buffer name = {0};
    bool had_none = !trace->records.size;

    snprintf(places, sizeof places, "%.*s", (int)from.size, (const char *)from.data);

    char *to = symbols_name_lock(&aliases->symbols, places, clock_ns(CLOCK_REALTIME), &name) &&
                       !name.failed
                   ? buffer_reserve(&trace->records, RECORD_MAX_HEADER)
                   : NULL;
    if (to)
        trace->records.size += evlog_record_put(
            (uint8_t *)to,
            &(struct record){.type = RECORD_ALIAS,
                             .trace_id = trace_id,
                             .alias = {from, {(const uint8_t *)name.data, name.size}}});
    if (to && had_none) {
        trace->next = aliases->traces;
        aliases->traces = trace;
    }
    evlog_buffer_free(&name);
}

static int append(struct output *output, const struct trace_aliases *trace, size_t from, size_t to)
{
    struct span records = {(const uint8_t *)trace->records.data + from, to - from};

    return evlog_output_append(output, records, OUTPUT_RESERVE);
}

void aliases_write_new(struct aliases *aliases, struct trace_aliases *trace, uint64_t trace_id,
                       const struct process_names *names, struct output *output)
{
    for (const struct copied_name *copy = trace->last_seen ? trace->last_seen->next : names->first;
         copy; copy = copy->next) {
        trace->last_seen = copy;
        if (copy->name.text.size && copy->name.text.data[0] == PLACE_MARK)
            add_alias(aliases, trace, trace_id, copy->name.text);
    }
    if (trace->records.size > trace->written &&
        !append(output, trace, trace->written, trace->records.size))
        trace->written = trace->records.size;
}

void aliases_repeat(struct output *output, void *aliases)
{
    for (const struct trace_aliases *trace = ((struct aliases *)aliases)->traces; trace;
         trace = trace->next)
        if (trace->written)
            append(output, trace, 0, trace->written);
}

void aliases_forget(struct aliases *aliases, struct trace_aliases *trace)
{
    struct trace_aliases **link = &aliases->traces;

    while (*link && *link != trace)
        link = &(*link)->next;
    if (*link)
        *link = trace->next;
    evlog_buffer_free(&trace->records);
}
