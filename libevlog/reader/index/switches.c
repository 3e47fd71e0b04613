#include "reader/index/switches.h"

#include "base/level.h"

#include <stdlib.h>

#define MOST_REMARKS 5

/* Its time counts from the start of its trace. */
struct stored_switch {
    struct evlog_switch rules;
    const char *off; /* in words, or NULL if all was on; the same words have the same address */
};

static const char *keep(struct catalog *catalog, struct span text)
{
    const struct evlog_name *name = evlog_names_get(catalog->names, text, span_of(""));

    return name ? name->text : NULL;
}

/* As "lru_*, debug_* except debug_io, log lines below warn". */
static const char *describe(struct catalog *catalog, const struct switch_info *info)
{
    struct cursor list = cursor_over(info->list);
    struct buffer text = {0};
    bool was_on = false;

    if (info->is_paused)
        return "everything";
    for (struct rule rule; evlog_rules_next(&list, &rule);) {
        const char *link = !rule.is_on ? ", " : was_on ? " and " : " except ";

        if (text.size || !rule.is_on)
            evlog_buffer_printf(&text, "%s%s", text.size ? link : "", (const char *)rule.glob.data);
        was_on = rule.is_on;
    }
    if (info->log_level > 1 && level_name(info->log_level))
        evlog_buffer_printf(&text, "%slog lines below %s", text.size ? ", " : "",
                            level_name(info->log_level));

    struct span words = {(const uint8_t *)text.data, smaller(text.size, MAX_NAME_SIZE)};
    const char *kept = words.size ? keep(catalog, words) : NULL;
    evlog_buffer_free(&text);
    return kept;
}

/* A text has no NUL, so this keeps a copy of the list, for the trace's life. */
static const char *keep_list(struct catalog *catalog, struct trace *trace, struct span list)
{
    size_t count = BUFFER_COUNT(&trace->rule_lists, char *);
    char **lists = BUFFER_ITEMS(&trace->rule_lists, char *);

    for (size_t i = count; i && count - i < 8; i--)
        if (load32(lists[i - 1]) == list.size && !memcmp(lists[i - 1] + 4, list.data, list.size))
            return lists[i - 1] + 4;

    char **place = APPEND(catalog->context, &trace->rule_lists, char *);
    if (!place || !(*place = evlog_allocate(catalog->context, 4 + list.size + 2)))
        return "";
    store32(*place, (uint32_t)list.size);
    put_bytes((uint8_t *)*place + 4, list.data, list.size);
    return *place + 4;
}

void evlog_switches_note(struct catalog *catalog, struct trace *trace,
                         const struct switch_info *info)
{
    struct stored_switch *all = BUFFER_ITEMS(&trace->switches, struct stored_switch);
    size_t count = BUFFER_COUNT(&trace->switches, struct stored_switch), place = 0;

    for (size_t end = count; place < end;) {
        size_t middle = (place + end) / 2;

        if (all[middle].rules.time_ns < info->time_ns)
            place = middle + 1;
        else
            end = middle;
    }
    if (place == count || all[place].rules.time_ns != info->time_ns) {
        if (!APPEND(catalog->context, &trace->switches, struct stored_switch))
            return;
        all = BUFFER_ITEMS(&trace->switches, struct stored_switch);
        memmove(all + place + 1, all + place, (count - place) * sizeof *all);
    }
    all[place] = (struct stored_switch){
        {info->time_ns, keep_list(catalog, trace, info->list), info->log_level, info->is_paused},
        describe(catalog, info)};
}

bool evlog_switches_get(const struct catalog *catalog, const struct evlog_process *process,
                        size_t index, struct evlog_switch *found)
{
    for (size_t i = 0; i < trace_count(catalog); i++) {
        const struct trace *trace = trace_at(catalog, i);

        if (trace->process.index != process->index ||
            index >= BUFFER_COUNT(&trace->switches, struct stored_switch))
            continue;
        *found = BUFFER_ITEMS(&trace->switches, struct stored_switch)[index].rules;
        found->time_ns += trace->process.offset_ns;
        return true;
    }
    return false;
}

static void add_spans(const struct trace *trace, struct context *context, struct buffer *spans)
{
    const struct stored_switch *all = BUFFER_ITEMS(&trace->switches, struct stored_switch);
    size_t count = BUFFER_COUNT(&trace->switches, struct stored_switch);
    const struct evlog_process *process = &trace->process;
    int64_t first_ns = later(process->start_ns, context->overview.from_ns);
    int64_t last_ns = earlier(process->end_ns, context->overview.to_ns);

    for (size_t i = 0; i < count; i++) {
        int64_t end_ns = i + 1 < count ? process->offset_ns + all[i + 1].rules.time_ns : last_ns;
        struct evlog_off span = {all[i].off,
                                 later(process->offset_ns + all[i].rules.time_ns, first_ns),
                                 earlier(end_ns, last_ns), all[i].rules.is_paused};
        /* A trace that was never closed ends with its last event, before the switch that followed.
         */
        bool is_at_end = i + 1 == count && last_ns == process->end_ns && span.from_ns >= last_ns &&
                         trace->ending != ENDING_CLOSED;

        span.from_ns = is_at_end ? last_ns : span.from_ns;

        struct evlog_off *place = span.what && (is_at_end || span.from_ns < span.to_ns)
                                      ? APPEND(context, spans, struct evlog_off)
                                      : NULL;

        if (place)
            *place = span;
    }
}

static int by_start(const void *first, const void *second)
{
    const struct evlog_off *a = first, *b = second;

    return a->from_ns != b->from_ns ? (a->from_ns > b->from_ns) - (a->from_ns < b->from_ns)
                                    : strcmp(a->what, b->what);
}

static int by_words(const void *first, const void *second)
{
    int order =
        strcmp(((const struct evlog_off *)first)->what, ((const struct evlog_off *)second)->what);

    return order ? order : by_start(first, second);
}

void evlog_switches_list_off(const struct catalog *catalog, struct context *context,
                             struct buffer *spans)
{
    size_t kept = 0;

    spans->size = 0;
    for (size_t i = 0; i < trace_count(catalog); i++)
        add_spans(trace_at(catalog, i), context, spans);

    struct evlog_off *all = BUFFER_ITEMS(spans, struct evlog_off);
    size_t count = BUFFER_COUNT(spans, struct evlog_off);
    if (!count)
        return;
    /* The processes of a recording are switched together, and get one span between them. */
    qsort(all, count, sizeof *all, by_words);
    for (size_t i = 1; i < count; i++) {
        if (all[i].what == all[kept].what && all[i].from_ns <= all[kept].to_ns)
            all[kept].to_ns = later(all[kept].to_ns, all[i].to_ns);
        else
            all[++kept] = all[i];
    }
    spans->size = ++kept * sizeof *all;
    qsort(all, kept, sizeof *all, by_start);
}

void evlog_switches_remark(struct context *context, const struct buffer *spans)
{
    const struct evlog_off *all = BUFFER_ITEMS(spans, struct evlog_off);
    size_t count = BUFFER_COUNT(spans, struct evlog_off);

    for (size_t i = 0; i < count && i < MOST_REMARKS; i++)
        evlog_remark(context, "%s from %.6f s to %.6f s%s%s",
                     all[i].is_pause ? "tracing was paused" : "switched off",
                     (double)all[i].from_ns / 1e9, (double)all[i].to_ns / 1e9,
                     all[i].is_pause ? "" : ": ", all[i].is_pause ? "" : all[i].what);
    if (count > MOST_REMARKS)
        evlog_remark(context, "events were switched off %zu more time%s; evlog-summary lists them",
                     count - MOST_REMARKS, count == MOST_REMARKS + 1 ? "" : "s");
}
