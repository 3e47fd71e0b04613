#include "common/details.h"

#include "base/level.h"

#include <evlog.h>
#include <math.h>

/* These fill a detail in its place: a copy of a struct that was just filled stalls the processor.
 */
static struct detail *add_number(struct detail *to, const char *key, enum evlog_field_type type,
                                 uint64_t value)
{
    to->key = key;
    to->type = type;
    to->value.unsigned_value = value;
    to->value.signed_value = (int64_t)value;
    to->value.size = 0;
    to->value.is_single = false;
    to->unknown = false;
    return to + 1;
}

static struct detail *add_figure(struct detail *to, const char *key, uint64_t value, bool unknown)
{
    add_number(to, key, EVLOG_FIELD_UNSIGNED, value);
    to->unknown = unknown;
    return to + 1;
}

static struct detail *add_bytes(struct detail *to, const char *key, enum evlog_field_type type,
                                struct span bytes)
{
    add_number(to, key, type, 0);
    to->value.bytes = bytes.data;
    to->value.size = bytes.size;
    return to + 1;
}

struct detail number_detail(const char *key, enum evlog_field_type type, uint64_t value)
{
    struct detail detail = {0};

    add_number(&detail, key, type, value);
    return detail;
}

struct detail flag_detail(const char *key)
{
    return number_detail(key, EVLOG_FIELD_BOOL, true);
}

struct detail text_detail(const char *key, const char *text)
{
    struct detail detail = {0};

    add_bytes(&detail, key, EVLOG_FIELD_CHARS, span_of(text));
    return detail;
}

struct span event_text(const struct evlog_event *event)
{
    static _Thread_local char text[EVLOG_MAX_TEXT];

    return (struct span){(const uint8_t *)text, evlog_event_text(event, text)};
}

static const char *wait_name(int64_t wait)
{
    static const char *const names[] = {
        [EVLOG_WAIT_OTHER] = "other",
        [EVLOG_WAIT_IO] = "io",
        [EVLOG_WAIT_SLEEP] = "sleep",
        [EVLOG_WAIT_LOCK] = "lock",
    };

    return names[wait > 0 && wait <= EVLOG_WAIT_LOCK ? wait : 0];
}

/* Returns the place after the details that the event's kind has. */
static struct detail *add_own_details(struct detail *to, const struct evlog_event *event)
{
    uint64_t value = (uint64_t)event->value;

    switch (event->kind) {
    case EVLOG_MESSAGE:
    case EVLOG_BEGIN:
        if (event->size || event->kind == EVLOG_MESSAGE)
            to = add_bytes(to, "payload", EVLOG_FIELD_BYTES,
                           (struct span){event->payload, event->size});
        break;
    case EVLOG_END:
        to = add_figure(to, "duration_ns", value, event->value == EVLOG_UNKNOWN);
        break;
    case EVLOG_COUNTER:
        add_number(to, "value", EVLOG_FIELD_SIGNED, value);
        if (evlog_event_real(event, &to->value.float_value))
            to->type = EVLOG_FIELD_FLOAT;
        to++;
        break;
    case EVLOG_TEXT:
        to = add_bytes(to, "text", EVLOG_FIELD_CHARS, event_text(event));
        if (level_name(event->name->level))
            to = add_bytes(to, "level", EVLOG_FIELD_CHARS, span_of(level_name(event->name->level)));
        break;
    case EVLOG_TASK_BEGIN:
    case EVLOG_TASK_STEP:
    case EVLOG_TASK_END:
        to = add_number(to, "id", EVLOG_FIELD_POINTER, value);
        break;
    case EVLOG_LOCK_WAIT:
    case EVLOG_LOCK_ACQUIRED:
    case EVLOG_LOCK_FAILED:
    case EVLOG_LOCK_RELEASED:
    case EVLOG_FREE:
        to = add_number(to, "address", EVLOG_FIELD_POINTER, value);
        break;
    case EVLOG_ALLOC:
        to = add_number(to, "address", EVLOG_FIELD_POINTER, value);
        to = add_number(to, "requested_bytes", EVLOG_FIELD_UNSIGNED, evlog_event_word(event, 1));
        to = add_number(to, "usable_bytes", EVLOG_FIELD_UNSIGNED, evlog_event_word(event, 2));
        break;
    case EVLOG_CALL_BEGIN:
        to = add_bytes(to, "wait", EVLOG_FIELD_CHARS, span_of(wait_name(event->value)));
        break;
    case EVLOG_CALL_END:
        to = add_number(to, "errno", EVLOG_FIELD_SIGNED, value);
        break;
    case EVLOG_MEMORY:
        to = add_figure(to, "heap_bytes", value, !value);
        to = add_figure(to, "rss_bytes", evlog_event_word(event, 1), !evlog_event_word(event, 1));
        break;
    case EVLOG_SAMPLE:
        to = add_number(to, "cpu_ns", EVLOG_FIELD_SIGNED, value);
        break;
    case EVLOG_LOST:
        to = add_figure(to, "count", value, event->value == EVLOG_UNKNOWN);
        break;
    default:
        break;
    }
    return to;
}

size_t event_details(const struct evlog_event *event, struct detail details[MAX_DETAILS])
{
    struct detail *to = add_own_details(details, event);

    if (event->flags & EVLOG_CLIPPED)
        *to++ = flag_detail("clipped");
    if (event->flags & EVLOG_UNSEEN)
        *to++ = flag_detail("unseen");
    if (event->flags & EVLOG_CROSSED)
        *to++ = flag_detail("crossed");
    if (event->flags & EVLOG_UNMATCHED)
        *to++ = flag_detail("unmatched");
    return (size_t)(to - details);
}

/* The size of the payload's text, less a final NUL; 0 if it is not text. */
static size_t payload_text_size(const struct evlog_event *event)
{
    /* A C string is often emitted with its NUL, but two such bytes are more likely a number. */
    size_t size = event->size - (event->size > 2 && !event->payload[event->size - 1]);

    /* Binary payloads mostly start with a small number, which settles it at once. */
    if (size >= 8 && !event->payload[7])
        return 0;
    return is_printable(event->payload, size) ? size : 0;
}

size_t field_details(const struct evlog_event *event, struct detail details[EVLOG_MAX_FIELDS])
{
    struct evlog_value values[EVLOG_MAX_FIELDS];
    size_t count = evlog_event_fields(event, values);

    for (size_t i = 0; i < count; i++)
        details[i] = value_detail(&values[i]);
    return count;
}

bool element_detail(const struct detail *array, size_t index, struct detail *element)
{
    if (!evlog_value_element(&array->value, index, &element->value))
        return false;
    complete_detail(element);
    return true;
}

size_t shown_details(const struct evlog_event *event, struct detail details[MAX_SHOWN_DETAILS])
{
    struct detail own[MAX_DETAILS];
    size_t fields =
        field_count(event) || inherits_fields(event) ? field_details(event, details) : 0;
    size_t count = fields;

    for (size_t i = 0, own_count = event_details(event, own); i < own_count; i++) {
        bool is_payload = own[i].type == EVLOG_FIELD_BYTES;
        size_t text_size = is_payload && !fields ? payload_text_size(event) : 0;

        if (text_size)
            add_bytes(&details[count++], "text", EVLOG_FIELD_CHARS,
                      (struct span){event->payload, text_size});
        else if (is_payload ? !fields && event->size : !own[i].unknown)
            details[count++] = own[i];
    }
    return count;
}

static char *put_array(char *to, const struct detail *array, bool as_json)
{
    struct detail element;

    *to++ = '[';
    for (size_t i = 0; element_detail(array, i, &element); i++)
        to = (as_json ? put_json_detail : put_quoted_detail)(put_text(to, i ? "," : ""), &element);
    return put_text(to, "]");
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
        return value->is_single ? put_float(to, (float)value->float_value)
                                : put_double(to, value->float_value);
    case EVLOG_FIELD_BOOL:
        return put_text(to, value->unsigned_value ? "true" : "false");
    case EVLOG_FIELD_POINTER:
        return put_hex(to, value->unsigned_value);
    case EVLOG_FIELD_CHARS:
        return put_escaped(to, escape, value->bytes, value->size);
    case EVLOG_FIELD_BYTES:
        return put_hex_bytes(to, value->bytes, value->size);
    case EVLOG_FIELD_ARRAY:
        return put_array(to, detail, escape >= ESCAPE_UTF8);
    }
    return to;
}

static size_t value_room(const struct detail *detail)
{
    size_t room = NUMBER_ROOM;
    struct detail element;

    if (detail->type != EVLOG_FIELD_ARRAY)
        return room + ESCAPED_SIZE(detail->value.size);
    for (size_t i = 0; element_detail(detail, i, &element); i++)
        room += value_room(&element);
    return room;
}

size_t detail_room(const struct detail *detail)
{
    return ESCAPED_SIZE(strlen(detail->key)) + value_room(detail);
}

void append_detail(struct buffer *buffer, const struct detail *detail, enum escape escape)
{
    char *to = buffer_reserve(buffer, value_room(detail));

    if (to)
        buffer_advance(buffer, put_detail(to, detail, escape));
}

static char *put_in_quotes(char *to, const struct detail *detail, enum escape escape)
{
    return put_text(put_detail(put_text(to, "\""), detail, escape), "\"");
}

char *put_quoted_detail(char *to, const struct detail *detail)
{
    if (detail->unknown)
        return put_text(to, "?");
    if (detail->type == EVLOG_FIELD_CHARS)
        return put_in_quotes(to, detail, ESCAPE_QUOTED);
    return put_detail(to, detail, ESCAPE_QUOTED);
}

char *put_pair(char *to, const struct detail *detail)
{
    to = put_escaped(to, ESCAPE_TERMINAL, detail->key, strlen(detail->key));
    return put_quoted_detail(put_text(to, "="), detail);
}

char *put_bytes_or_text(char *to, const struct evlog_event *event)
{
    size_t size = payload_text_size(event);

    if (!size)
        return put_hex_bytes(to, event->payload, event->size);
    to = put_escaped(put_text(to, "\""), ESCAPE_QUOTED, event->payload, size);
    return put_text(to, size < event->size ? "\\0\"" : "\"");
}

char *put_json_detail(char *to, const struct detail *detail)
{
    enum evlog_field_type type = detail->type;

    if (detail->unknown)
        return put_text(to, "null");
    if (type == EVLOG_FIELD_POINTER || type == EVLOG_FIELD_CHARS || type == EVLOG_FIELD_BYTES ||
        (type == EVLOG_FIELD_FLOAT && !isfinite(detail->value.float_value)))
        return put_in_quotes(to, detail, ESCAPE_JSON);
    return put_detail(to, detail, ESCAPE_JSON);
}

char *put_json_member(char *to, const struct detail *detail)
{
    return put_json_detail(put_text(put_text(put_text(to, "\""), detail->key), "\":"), detail);
}

void json_detail(struct json *json, const char *key, const struct detail *detail)
{
    json_member(json, key);

    char *to = buffer_reserve(json->buffer, value_room(detail));
    if (to)
        buffer_advance(json->buffer, put_json_detail(to, detail));
}
