#include "common/json.h"

#include <math.h>

static void start_line(struct json *json, unsigned depth)
{
    append_char(json->buffer, '\n');
    for (unsigned i = 0; i < depth; i++)
        append_text(json->buffer, "  ");
}

static bool has_lines(const struct json *json)
{
    return json->depth && json->depth <= json->lines;
}

/* Writes what comes before a value and makes room for it. Returns its place, or NULL. */
static char *start_value(struct json *json, const char *key, size_t room)
{
    size_t key_size = key ? strlen(key) : 0;

    if (!json->after_key) {
        if (json->after_value)
            append_char(json->buffer, ',');
        if (has_lines(json))
            start_line(json, json->depth);
    }
    json->after_key = false;
    json->after_value = true;

    char *to = buffer_reserve(json->buffer, key_size + sizeof "\"\": " + room);
    if (to && key) {
        *to++ = '"';
        to = put_text(__builtin_mempcpy(to, key, key_size), "\":");
        if (has_lines(json))
            *to++ = ' ';
    }
    return to;
}

void json_member(struct json *json, const char *key)
{
    char *to = start_value(json, key, 0);

    if (to)
        buffer_advance(json->buffer, to);
}

void json_raw(struct json *json, const char *key, const char *text, size_t size)
{
    char *to = start_value(json, key, size);

    if (to)
        buffer_advance(json->buffer, size ? mempcpy(to, text, size) : to);
}

void json_key(struct json *json, const char *key)
{
    json_string(json, NULL, key);
    append_text(json->buffer, has_lines(json) ? ": " : ":");
    json->after_key = true;
}

static void open_container(struct json *json, const char *key, char bracket)
{
    json_raw(json, key, &bracket, 1);
    json->depth++;
    json->after_value = false;
}

static void close_container(struct json *json, char bracket)
{
    if (json->after_value && has_lines(json))
        start_line(json, json->depth - 1);
    append_char(json->buffer, bracket);
    json->depth--;
    json->after_value = true;
}

void json_begin_object(struct json *json, const char *key)
{
    open_container(json, key, '{');
}

void json_end_object(struct json *json)
{
    close_container(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
    open_container(json, key, '[');
}

void json_end_array(struct json *json)
{
    close_container(json, ']');
}

void json_null(struct json *json, const char *key)
{
    json_raw(json, key, "null", strlen("null"));
}

void json_bool(struct json *json, const char *key, bool value)
{
    const char *text = value ? "true" : "false";

    json_raw(json, key, text, strlen(text));
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
    char *to = start_value(json, key, NUMBER_ROOM);

    if (to)
        buffer_advance(json->buffer, put_unsigned(to, value));
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    char *to = start_value(json, key, NUMBER_ROOM);

    if (to)
        buffer_advance(json->buffer, put_integer(to, value));
}

void json_double(struct json *json, const char *key, double value)
{
    char text[NUMBER_ROOM];
    size_t size = (size_t)(put_double(text, value) - text);

    if (isfinite(value))
        json_raw(json, key, text, size);
    else
        json_text(json, key, text, size);
}

static char *start_string(struct json *json, const char *key, size_t room)
{
    char *to = start_value(json, key, room + 2);

    return to ? put_text(to, "\"") : NULL;
}

static void end_string(struct json *json, char *end)
{
    buffer_advance(json->buffer, put_text(end, "\""));
}

void json_text(struct json *json, const char *key, const void *text, size_t size)
{
    enum escape escape = json->in_html ? ESCAPE_JSON_IN_HTML : ESCAPE_JSON;
    char *to = start_string(json, key, ESCAPED_SIZE(size));

    if (to)
        end_string(json, put_escaped(to, escape, text, size));
}

void json_string(struct json *json, const char *key, const char *text)
{
    if (text)
        json_text(json, key, text, strlen(text));
    else
        json_null(json, key);
}

void json_hex(struct json *json, const char *key, uint64_t value)
{
    char *to = start_string(json, key, NUMBER_ROOM);

    if (to)
        end_string(json, put_hex(to, value));
}

void json_end_line(struct json *json)
{
    append_char(json->buffer, '\n');
    json->after_value = false;
}
