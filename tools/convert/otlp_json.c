#include "convert/otlp_json.h"

#include "format/row.h"

#include <evlog.h>

/* For a span apart from its name, or for a step with its link. */
#define ITEM_ROOM (512 + ESCAPED_SIZE(MAX_THREAD_NAME_SIZE))

/*
 * A collector that reads a file silently drops each line of over 1 MiB. A request ends once it has
 * the first size, and its last span may add the second, or 100 KiB of steps in place of fields.
 */
#define FULL_REQUEST_SIZE (448 << 10)
#define MAX_SPAN_SIZE (512 << 10)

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

static char *put_thread(char *to, uint32_t tid, const char *name)
{
    to = put_text(to, "\"attributes\":[{\"key\":\"thread.id\",\"value\":{\"intValue\":\"");
    to = put_text(put_unsigned(to, tid),
                  "\"}},{\"key\":\"thread.name\",\"value\":{\"stringValue\":\"");
    return put_text(put_escaped(to, ESCAPE_JSON, name, strlen(name)), "\"}}");
}

static char *put_context(char *to, const struct span_context *context)
{
    to = put_hex_bytes(put_text(to, "\"traceId\":\""), context->trace_id, sizeof context->trace_id);
    to =
        put_hex_bytes(put_text(to, "\",\"spanId\":\""), &context->span_id, sizeof context->span_id);
    return put_text(to, "\"");
}

void otlp_add_attribute(struct otlp_writer *writer, const struct detail *detail)
{
    struct buffer *buffer = writer->json.buffer;
    size_t size = buffer->size;

    write_attribute(&(struct json){.buffer = buffer, .after_value = true}, *detail);
    if (!writer->is_one_request && buffer->size - writer->span_start > MAX_SPAN_SIZE) {
        buffer->size = size;
        writer->dropped_attributes++;
    }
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
    writer->request_size = 0;
    writer->requests++;
}

/* The encoding has 64-bit integers as strings, and 1 is the kind of an internal span. */
static char *put_span(char *to, const struct otlp_span *span)
{
    struct span name = span->name->length
                           ? (struct span){(const uint8_t *)span->name->text, span->name->length}
                           : span_of("(no name)");

    to = put_context(put_text(to, "{"), &span->context);
    if (span->parent_id) {
        to = put_text(to, ",\"parentSpanId\":\"");
        to = put_text(put_hex_bytes(to, &span->parent_id, sizeof span->parent_id), "\"");
    }
    to = put_escaped(put_text(to, ",\"name\":\""), ESCAPE_JSON, name.data, name.size);
    to = put_unsigned(put_text(to, "\",\"kind\":1,\"startTimeUnixNano\":\""), span->start_date_ns);
    to = put_unsigned(put_text(to, "\",\"endTimeUnixNano\":\""), span->end_date_ns);
    return put_thread(put_text(to, "\","), span->tid, span->thread_name);
}

void otlp_begin_span(struct otlp_writer *writer, const struct otlp_span *span)
{
    struct json *json = &writer->json;

    writer->span_start = json->buffer->size;
    writer->dropped_attributes = 0;
    if (!writer->process)
        begin_request(json);
    else if (writer->process != span->process)
        end_levels(json, 2);
    if (writer->process != span->process)
        begin_resource(json, span->process);
    writer->process = span->process;
    json_member(json, NULL);

    char *to = buffer_reserve(json->buffer, ITEM_ROOM + ESCAPED_SIZE(span->name->length));
    if (to)
        buffer_advance(json->buffer, put_span(to, span));
    if (span->name->line) {
        const struct detail file = text_detail("code.file.path", span->name->file);
        const struct detail line =
            number_detail("code.line.number", EVLOG_FIELD_SIGNED, span->name->line);

        otlp_add_attribute(writer, &file);
        otlp_add_attribute(writer, &line);
    }
}

static char *put_steps(char *to, const struct otlp_step *steps, size_t count, uint32_t dropped)
{
    bool has_links = false;

    for (size_t i = 0; i < count; i++) {
        to = put_text(put_text(to, i ? "," : ",\"events\":["), "{\"timeUnixNano\":\"");
        to = put_text(put_unsigned(to, steps[i].date_ns), "\",\"name\":\"");
        to = put_text(put_text(to, evlog_kind_name(steps[i].kind)), "\",");
        to = put_text(put_thread(to, steps[i].tid, steps[i].thread_name), "]}");
    }
    to = put_text(to, "]");
    if (dropped)
        to = put_unsigned(put_text(to, ",\"droppedEventsCount\":"), dropped);
    for (size_t i = 0; i < count; i++) {
        if (steps[i].phase.span_id) {
            to = put_context(put_text(to, has_links ? ",{" : ",\"links\":[{"), &steps[i].phase);
            to = put_text(to, "}");
            has_links = true;
        }
    }
    return has_links ? put_text(to, "]") : to;
}

void otlp_end_span(struct otlp_writer *writer, const struct otlp_step *steps, size_t count,
                   uint32_t dropped_steps)
{
    struct buffer *buffer = writer->json.buffer;
    char *to = buffer_reserve(buffer, (count + 1) * ITEM_ROOM);

    if (!to)
        return;
    to = put_text(to, "]");
    if (writer->dropped_attributes)
        to = put_unsigned(put_text(to, ",\"droppedAttributesCount\":"), writer->dropped_attributes);
    buffer_advance(buffer, put_text(count ? put_steps(to, steps, count, dropped_steps) : to, "}"));
    writer->request_size += buffer->size - writer->span_start;
    if (++writer->spans == writer->batch ||
        (!writer->is_one_request && writer->request_size >= FULL_REQUEST_SIZE))
        end_request(writer);
}

void otlp_finish(struct otlp_writer *writer)
{
    if (!writer->process && writer->requests)
        return;
    if (!writer->process)
        begin_request(&writer->json);
    end_request(writer);
}
