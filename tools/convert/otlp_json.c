#include "convert/otlp_json.h"

#include <evlog.h>

#define SPAN_KIND_INTERNAL 1

/* The encoding has 64-bit integers as strings. */
static void write_decimal(struct json *json, const char *key, uint64_t value)
{
    char text[NUMBER_ROOM];

    json_text(json, key, text, (size_t)(put_unsigned(text, value) - text));
}

static void write_value(struct json *json, const struct detail *detail);

static void write_elements(struct json *json, const struct detail *array)
{
    struct detail element;

    json_begin_object(json, "arrayValue");
    json_begin_array(json, "values");
    for (size_t i = 0; element_detail(array, i, &element); i++) {
        json_begin_object(json, NULL);
        write_value(json, &element);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_value(struct json *json, const struct detail *detail)
{
    bool is_integer = detail->type == EVLOG_FIELD_SIGNED || detail->type == EVLOG_FIELD_UNSIGNED;
    bool fits = detail->type == EVLOG_FIELD_SIGNED || detail->value.unsigned_value <= INT64_MAX;
    char text[NUMBER_ROOM];

    if (is_integer)
        json_text(json, fits ? "intValue" : "stringValue", text,
                  (size_t)(put_detail(text, detail, ESCAPE_JSON) - text));
    else if (detail->type == EVLOG_FIELD_ARRAY)
        write_elements(json, detail);
    else if (detail->type == EVLOG_FIELD_FLOAT)
        json_detail(json, "doubleValue", detail);
    else
        json_detail(json, detail->type == EVLOG_FIELD_BOOL ? "boolValue" : "stringValue", detail);
}

static void write_attribute(struct json *json, struct detail detail)
{
    json_begin_object(json, NULL);
    json_string(json, "key", detail.key);
    json_begin_object(json, "value");
    write_value(json, &detail);
    json_end_object(json);
    json_end_object(json);
}

static void write_thread(struct json *json, const struct evlog_thread *thread)
{
    write_attribute(json, number_detail("thread.id", EVLOG_FIELD_UNSIGNED, thread->tid));
    write_attribute(json, text_detail("thread.name", thread->name));
}

static void write_context(struct json *json, const struct span_context *context)
{
    json_hex_bytes(json, "traceId", context->trace_id, sizeof context->trace_id);
    json_hex_bytes(json, "spanId", &context->span_id, sizeof context->span_id);
}

static struct json continue_array(struct buffer *members)
{
    return (struct json){.buffer = members, .after_value = members->size > 0};
}

void otlp_add_attribute(struct otlp_span *span, const struct detail *detail)
{
    struct json json = continue_array(&span->attributes);

    write_attribute(&json, *detail);
}

void otlp_add_thread(struct otlp_span *span, const struct evlog_thread *thread)
{
    struct json json = continue_array(&span->attributes);

    write_thread(&json, thread);
}

void otlp_add_event(struct otlp_span *span, const struct evlog_event *event, uint64_t date_ns)
{
    struct json json = continue_array(&span->events);

    json_begin_object(&json, NULL);
    write_decimal(&json, "timeUnixNano", date_ns);
    json_string(&json, "name", evlog_kind_name(event->kind));
    json_begin_array(&json, "attributes");
    write_thread(&json, event->thread);
    json_end_array(&json);
    json_end_object(&json);
}

void otlp_add_link(struct otlp_span *span, const struct span_context *context)
{
    struct json json = continue_array(&span->links);

    json_begin_object(&json, NULL);
    write_context(&json, context);
    json_end_object(&json);
}

static void begin_request(struct json *json)
{
    json_begin_object(json, NULL);
    json_begin_array(json, "resourceSpans");
}

/* The request, a resource and a scope each end with an array. */
static void end_levels(struct json *json, int count)
{
    for (int i = 0; i < count; i++) {
        json_end_array(json);
        json_end_object(json);
    }
}

static void begin_resource(struct json *json, const struct evlog_process *process)
{
    const char *service = *process->program ? process->program : "unknown_service";

    json_begin_object(json, NULL);
    json_begin_object(json, "resource");
    json_begin_array(json, "attributes");
    write_attribute(json, text_detail("service.name", service));
    write_attribute(json, number_detail("process.pid", EVLOG_FIELD_UNSIGNED, process->pid));
    if (*process->host)
        write_attribute(json, text_detail("host.name", process->host));
    json_end_array(json);
    json_end_object(json);

    json_begin_array(json, "scopeSpans");
    json_begin_object(json, NULL);
    json_begin_object(json, "scope");
    json_string(json, "name", "evlog");
    json_string(json, "version", EVLOG_VERSION);
    json_end_object(json);
    json_begin_array(json, "spans");
}

static void end_request(struct otlp_writer *writer)
{
    end_levels(&writer->json, writer->process ? 3 : 1);
    json_end_line(&writer->json);
    writer->process = NULL;
    writer->spans = 0;
    writer->wrote = true;
}

static void write_array(struct json *json, const char *key, const struct buffer *members)
{
    json->buffer->failed |= members->failed;
    if (!members->size)
        return;
    json_begin_array(json, key);
    json_raw(json, NULL, members->data, members->size);
    json_end_array(json);
}

void otlp_write_span(struct otlp_writer *writer, const struct otlp_span *span)
{
    struct json *json = &writer->json;

    if (!writer->process)
        begin_request(json);
    else if (writer->process != span->process)
        end_levels(json, 2);
    if (writer->process != span->process)
        begin_resource(json, span->process);
    writer->process = span->process;

    json_begin_object(json, NULL);
    write_context(json, &span->context);
    if (span->parent_id)
        json_hex_bytes(json, "parentSpanId", &span->parent_id, sizeof span->parent_id);
    json_string(json, "name", span->name->length ? span->name->text : "(no name)");
    json_unsigned(json, "kind", SPAN_KIND_INTERNAL);
    write_decimal(json, "startTimeUnixNano", span->start_date_ns);
    write_decimal(json, "endTimeUnixNano", span->end_date_ns);
    write_array(json, "attributes", &span->attributes);
    write_array(json, "events", &span->events);
    if (span->dropped_events)
        json_unsigned(json, "droppedEventsCount", span->dropped_events);
    write_array(json, "links", &span->links);
    json_end_object(json);

    if (++writer->spans == writer->batch)
        end_request(writer);
}

void otlp_finish(struct otlp_writer *writer)
{
    if (!writer->process && writer->wrote)
        return;
    if (!writer->process)
        begin_request(&writer->json);
    end_request(writer);
}
