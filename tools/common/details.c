#include "common/details.h"

#include <evlog.h>

struct detail number_detail(const char *key, enum evlog_field_type type, uint64_t value)
{
    return (struct detail){
        .key = key,
        .type = type,
        .value = {.unsigned_value = value, .signed_value = (int64_t)value},
    };
}

static struct detail figure(const char *key, uint64_t value, bool unknown)
{
    struct detail detail = number_detail(key, EVLOG_FIELD_UNSIGNED, value);

    detail.unknown = unknown;
    return detail;
}

static struct detail bytes(const char *key, enum evlog_field_type type, const void *data,
                           size_t size)
{
    return (struct detail){.key = key, .type = type, .value = {.bytes = data, .size = size}};
}

struct detail flag_detail(const char *key)
{
    return number_detail(key, EVLOG_FIELD_BOOL, true);
}

struct detail text_detail(const char *key, const char *text)
{
    return bytes(key, EVLOG_FIELD_CHARS, text, strlen(text));
}

static struct detail formatted_text(const struct evlog_event *event)
{
    static char text[EVLOG_MAX_TEXT];

    return bytes("text", EVLOG_FIELD_CHARS, text, evlog_event_text(event, text));
}

static struct detail wait_kind(int64_t wait)
{
    static const char *const names[] = {
        [EVLOG_WAIT_OTHER] = "other",
        [EVLOG_WAIT_IO] = "io",
        [EVLOG_WAIT_SLEEP] = "sleep",
        [EVLOG_WAIT_LOCK] = "lock",
    };

    return text_detail("wait", names[wait > 0 && wait <= EVLOG_WAIT_LOCK ? wait : 0]);
}

/* Returns the place after the details that the event's kind has. */
static struct detail *put_own_details(struct detail *to, const struct evlog_event *event)
{
    uint64_t value = (uint64_t)event->value;

    switch (event->kind) {
    case EVLOG_MESSAGE:
    case EVLOG_BEGIN:
        if (event->size || event->kind == EVLOG_MESSAGE)
            *to++ = bytes("payload", EVLOG_FIELD_BYTES, event->payload, event->size);
        break;
    case EVLOG_END:
        *to++ = figure("duration_ns", value, event->value == EVLOG_UNKNOWN);
        break;
    case EVLOG_COUNTER:
        *to++ = number_detail("value", EVLOG_FIELD_SIGNED, value);
        break;
    case EVLOG_TEXT:
        *to++ = formatted_text(event);
        break;
    case EVLOG_TASK_BEGIN:
    case EVLOG_TASK_STEP:
    case EVLOG_TASK_END:
        *to++ = number_detail("id", EVLOG_FIELD_POINTER, value);
        break;
    case EVLOG_LOCK_WAIT:
    case EVLOG_LOCK_ACQUIRED:
    case EVLOG_LOCK_FAILED:
    case EVLOG_LOCK_RELEASED:
    case EVLOG_FREE:
        *to++ = number_detail("address", EVLOG_FIELD_POINTER, value);
        break;
    case EVLOG_ALLOC:
        *to++ = number_detail("address", EVLOG_FIELD_POINTER, value);
        *to++ = number_detail("requested_bytes", EVLOG_FIELD_UNSIGNED, evlog_event_word(event, 1));
        *to++ = number_detail("usable_bytes", EVLOG_FIELD_UNSIGNED, evlog_event_word(event, 2));
        break;
    case EVLOG_CALL_BEGIN:
        *to++ = wait_kind(event->value);
        break;
    case EVLOG_CALL_END:
        *to++ = number_detail("errno", EVLOG_FIELD_SIGNED, value);
        break;
    case EVLOG_MEMORY:
        *to++ = figure("heap_bytes", value, !value);
        *to++ = figure("rss_bytes", evlog_event_word(event, 1), !evlog_event_word(event, 1));
        break;
    case EVLOG_LOST:
        *to++ = figure("count", value, event->value == EVLOG_UNKNOWN);
        break;
    default:
        break;
    }
    return to;
}

size_t event_details(const struct evlog_event *event, struct detail details[MAX_DETAILS])
{
    struct detail *to = put_own_details(details, event);

    if (event->flags & EVLOG_CLIPPED)
        *to++ = flag_detail("clipped");
    if (event->flags & EVLOG_UNMATCHED)
        *to++ = flag_detail("unmatched");
    return (size_t)(to - details);
}

/* The size of the payload's text, less a final NUL; 0 if it is not text. */
static size_t payload_text_size(const struct evlog_event *event)
{
    /* A C string is often emitted with its NUL, but two such bytes are more likely a number. */
    size_t size = event->size - (event->size > 2 && !event->payload[event->size - 1]);

    return is_printable(event->payload, size) ? size : 0;
}

size_t shown_details(const struct evlog_event *event, struct detail details[MAX_SHOWN_DETAILS])
{
    struct detail own[MAX_DETAILS];
    size_t fields = field_count(event);
    size_t count = fields;

    for (size_t i = 0; i < fields; i++)
        field_detail(event, i, &details[i]);
    for (size_t i = 0, own_count = event_details(event, own); i < own_count; i++) {
        bool is_payload = own[i].type == EVLOG_FIELD_BYTES;
        size_t text_size = is_payload && !fields ? payload_text_size(event) : 0;

        if (text_size)
            details[count++] = bytes("text", EVLOG_FIELD_CHARS, event->payload, text_size);
        else if (is_payload ? !fields && event->size : !own[i].unknown)
            details[count++] = own[i];
    }
    return count;
}

char *put_detail(char *to, const struct detail *detail, enum escape escape)
{
    const struct evlog_value *value = &detail->value;

    switch (detail->type) {
    case EVLOG_FIELD_UNSIGNED:
        return put_unsigned(to, value->unsigned_value);
    case EVLOG_FIELD_SIGNED:
        return put_integer(to, value->signed_value);
    case EVLOG_FIELD_FLOAT:
        return detail->single ? put_float(to, (float)value->float_value)
                              : put_double(to, value->float_value);
    case EVLOG_FIELD_BOOL:
        return put_text(to, value->unsigned_value ? "true" : "false");
    case EVLOG_FIELD_POINTER:
        return put_hex(to, value->unsigned_value);
    case EVLOG_FIELD_CHARS:
        return put_escaped(to, escape, value->bytes, value->size);
    case EVLOG_FIELD_BYTES:
        return put_hex_bytes(to, value->bytes, value->size);
    }
    return to;
}

void append_detail(struct buffer *buffer, const struct detail *detail, enum escape escape)
{
    bool has_bytes = detail->type == EVLOG_FIELD_CHARS || detail->type == EVLOG_FIELD_BYTES;
    char *to = buffer_reserve(buffer, has_bytes ? ESCAPED_SIZE(detail->value.size) : NUMBER_ROOM);

    if (to)
        buffer_advance(buffer, put_detail(to, detail, escape));
}

/* Keys are identifiers, or else the layout would have been refused. */
char *put_pair(char *to, const struct detail *detail)
{
    for (const char *key = detail->key; *key; key++)
        *to++ = *key;
    *to++ = '=';
    if (detail->unknown)
        return put_text(to, "?");
    if (detail->type == EVLOG_FIELD_UNSIGNED)
        return put_unsigned(to, detail->value.unsigned_value);
    if (detail->type != EVLOG_FIELD_CHARS)
        return put_detail(to, detail, ESCAPE_QUOTED);
    return put_text(put_detail(put_text(to, "\""), detail, ESCAPE_QUOTED), "\"");
}

static char *put_bytes_or_text(char *to, const struct evlog_event *event)
{
    size_t size = payload_text_size(event);

    if (!size)
        return put_hex_bytes(to, event->payload, event->size);
    to = put_escaped(put_text(to, "\""), ESCAPE_QUOTED, event->payload, size);
    return put_text(to, size < event->size ? "\\0\"" : "\"");
}

char *put_payload(char *to, const struct evlog_event *event)
{
    size_t count = field_count(event);

    if (!count)
        return put_bytes_or_text(to, event);
    for (size_t i = 0; i < count; i++) {
        struct detail field;

        field_detail(event, i, &field);
        to = put_text(put_pair(to, &field), " ");
    }
    return to - 1;
}

void append_payload(struct buffer *buffer, const struct evlog_event *event)
{
    char *to = buffer_reserve(buffer, payload_room(event));

    if (to)
        buffer_advance(buffer, put_payload(to, event));
}

void json_detail(struct json *json, const char *key, const struct detail *detail)
{
    const struct evlog_value *value = &detail->value;

    if (detail->unknown)
        json_null(json, key);
    else if (detail->type == EVLOG_FIELD_UNSIGNED)
        json_unsigned(json, key, value->unsigned_value);
    else if (detail->type == EVLOG_FIELD_SIGNED)
        json_integer(json, key, value->signed_value);
    else if (detail->type == EVLOG_FIELD_FLOAT && detail->single)
        json_float(json, key, (float)value->float_value);
    else if (detail->type == EVLOG_FIELD_FLOAT)
        json_double(json, key, value->float_value);
    else if (detail->type == EVLOG_FIELD_BOOL)
        json_bool(json, key, value->unsigned_value);
    else if (detail->type == EVLOG_FIELD_POINTER)
        json_hex(json, key, value->unsigned_value);
    else if (detail->type == EVLOG_FIELD_CHARS)
        json_text(json, key, value->bytes, value->size);
    else
        json_hex_bytes(json, key, value->bytes, value->size);
}

void json_fields(struct json *json, const struct evlog_event *event)
{
    for (size_t i = 0, count = field_count(event); i < count; i++) {
        struct detail field;

        field_detail(event, i, &field);
        json_key(json, field.key);
        json_detail(json, NULL, &field);
    }
}
