/*
 * Writes JSON into a buffer, and places the commas.
 *
 *     struct json json = {.buffer = &output.buffer};
 *
 *     json_begin_object(&json, NULL);
 *     json_string(&json, "name", name);
 *     json_end_object(&json);
 *
 * `key` is NULL at the top and in an array. It is the program's own text and is not escaped; for an
 * untrusted key, call json_key() and then pass NULL.
 */
#ifndef EVLOG_TOOLS_JSON_H
#define EVLOG_TOOLS_JSON_H

#include "common/escape.h"
#include "common/number.h"

struct json {
    struct buffer *buffer;
    bool in_html;   /* it goes inside a <script> element */
    unsigned lines; /* members up to this depth each get an indented line */

    unsigned depth;
    bool after_value;
    bool after_key;
};

/* Writes what comes before a value, such as its key. The caller then appends the value. */
void json_member(struct json *json, const char *key);

void json_key(struct json *json, const char *key);

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

void json_null(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
void json_unsigned(struct json *json, const char *key, uint64_t value);
void json_integer(struct json *json, const char *key, int64_t value);

/* NaN and the infinities are strings. */
void json_double(struct json *json, const char *key, double value);

/* Untrusted bytes. A NULL string is null. */
void json_string(struct json *json, const char *key, const char *text);
void json_text(struct json *json, const char *key, const void *text, size_t size);

/* A string like "0x1f". */
void json_hex(struct json *json, const char *key, uint64_t value);

/* A value, or several members of an object, that is JSON already. */
void json_raw(struct json *json, const char *key, const char *text, size_t size);

/* Ends the line after a whole value. Another may follow. */
void json_end_line(struct json *json);

#endif
