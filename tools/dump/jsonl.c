/* One JSON object an event. */
#include "dump/dump.h"

static void label_thread(struct dump *dump, struct buffer *text, const struct evlog_thread *thread)
{
    struct json json = {.buffer = text};

    (void)dump;
    json_unsigned(&json, "pid", thread->process->pid);
    json_unsigned(&json, "tid", thread->tid);
    json_string(&json, "thread", thread->name);
}

static void label_name(struct buffer *text, const struct evlog_name *name)
{
    json_text(&(struct json){.buffer = text}, "name", name->text, name->length);
}

static void write_date(struct json *json, struct dump *dump, const struct evlog_event *event)
{
    char date[CLOCK_ROOM];

    *put_date(date, &dump->clock, event) = '\0';
    json_string(json, "date", *date ? date : NULL);
}

static void write_event(struct dump *dump, const struct evlog_event *event,
                        const struct buffer *thread, const struct name_label *name)
{
    struct json json = {.buffer = &dump->output.buffer};
    struct detail details[MAX_DETAILS];

    json_begin_object(&json, NULL);
    json_integer(&json, "time_ns", event->time_ns);
    if (dump->with_date)
        write_date(&json, dump, event);
    json_raw(&json, NULL, thread->data, thread->size);
    json_string(&json, "kind", evlog_kind_name(event->kind));
    json_raw(&json, NULL, name->text, name->size);
    json_unsigned(&json, "depth", event->depth);
    for (size_t i = 0, count = event_details(event, details); i < count; i++)
        json_detail(&json, details[i].key, &details[i]);
    if (field_count(event)) {
        json_begin_object(&json, "fields");
        json_fields(&json, event);
        json_end_object(&json);
    }
    json_end_object(&json);
    json_end_line(&json);
}

const struct dump_format jsonl_format = {
    .label_thread = label_thread,
    .label_name = label_name,
    .write_event = write_event,
};
