/* One JSON object an event. */
#include "dump/dump.h"

static void label_thread(struct buffer *text, const struct evlog_thread *thread,
                         struct labels *labels)
{
    struct json json = {.buffer = text, .after_value = true};

    (void)labels;
    json_unsigned(&json, "pid", thread->process->pid);
    json_unsigned(&json, "tid", thread->tid);
    json_string(&json, "thread", thread->name);
}

static void label_name(struct buffer *text, const struct evlog_name *name)
{
    struct json json = {.buffer = text, .after_value = true};

    json_text(&json, "name", name->text, name->length);
}

static void label_source(struct buffer *text, const struct evlog_name *name)
{
    struct json json = {.buffer = text, .after_value = true};

    if (!*name->file)
        return;
    json_string(&json, "file", name->file);
    json_unsigned(&json, "line", name->line);
}

static char *put_key(char *to, const char *key, bool is_first)
{
    to = put_text(to, is_first ? ",\"fields\":{\"" : ",\"");
    return put_text(put_escaped(to, ESCAPE_JSON, key, strlen(key)), "\":");
}

static char *put_date_member(char *to, struct dump *dump, const struct evlog_event *event)
{
    to = put_text(to, ",\"date\":\"");

    char *end = put_date(to, &dump->clock, event);
    return end > to ? put_text(end, "\"") : put_text(to - 1, "null");
}

static void write_stack(struct buffer *text, const struct dump *dump,
                        const struct evlog_event *event, const struct evlog_frame *stack)
{
    struct json json = {.buffer = text, .after_value = true};

    json_string(&json, "function", event_frame(event, stack)->function);
    if (dump->with_stacks || event->kind == EVLOG_SAMPLE)
        json_stack(&json, "stack", stack);
}

static ALWAYS_INLINE char *put_line(char *to, struct dump *dump, struct line line)
{
    const struct evlog_event *event = line.event;
    struct detail details[MAX_DETAILS];

    to = put_integer(put_text(to, "{\"time_ns\":"), event->time_ns);
    if (dump->with_date)
        to = put_date_member(to, dump, event);
    to = put_text(put_thread(to, line.thread), ",\"kind\":\"");
    to = put_text(put_text(to, evlog_kind_name(event->kind)), "\"");
    to = put_small(put_text(put_label(to, line.name->own), ",\"depth\":"), event->depth);
    for (size_t i = 0, count = event_details(event, details); i < count; i++)
        to = put_json_member(put_text(to, ","), &details[i]);
    if (has_fields(line))
        to = put_text(put_fields(to, line, put_key, put_json_detail), "}");
    return put_text(put_label(put_stack(to, dump), line.name->source), "}\n");
}

static void write_events(struct dump *dump, const struct evlog_event *events, size_t count)
{
    write_lines(dump, events, count, is_shown, put_line, write_stack);
}

const struct dump_format jsonl_format = {
    .labels = {label_thread, label_name, label_source, put_key},
    .write_events = write_events,
};
