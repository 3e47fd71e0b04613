/* What an event holds beyond its time, thread and name, in the words of every output format. */
#ifndef EVLOG_TOOLS_DETAILS_H
#define EVLOG_TOOLS_DETAILS_H

#include "common/json.h"
#include "format/kinds.h"

#include <evlog/reader.h>

#define MAX_DETAILS 5
#define MAX_SHOWN_DETAILS (MAX_DETAILS + EVLOG_MAX_FIELDS)

struct detail {
    const char *key;
    enum evlog_field_type type;
    struct evlog_value value;
    bool unknown; /* it has no value */
};

/* Whether the event stands for something that happened, as opposed to the reader's bookkeeping. */
static inline bool is_shown(const struct evlog_event *event)
{
    if (!kind_is_emitted(event->kind))
        return event->kind == EVLOG_LOST;
    return !(event->flags & EVLOG_IMPLIED) || event->flags & EVLOG_CLIPPED;
}

struct detail number_detail(const char *key, enum evlog_field_type type, uint64_t value);
struct detail flag_detail(const char *key);
struct detail text_detail(const char *key, const char *text);

/* An EVLOG_TEXT event, formatted. It lasts until the next call of this or of the two below. */
struct span event_text(const struct evlog_event *event);

/* Returns how many it gave. Described fields are not among them. */
size_t event_details(const struct evlog_event *event, struct detail details[MAX_DETAILS]);

/*
 * The same for a viewer. A payload is its fields, or else text if it is printable, or else bytes.
 * What is unknown or empty is left out. An end has its begin's fields too.
 */
size_t shown_details(const struct evlog_event *event, struct detail details[MAX_SHOWN_DETAILS]);

/* 0 unless the event has a payload that fits its layout. */
static inline size_t field_count(const struct evlog_event *event)
{
    return event->name->field_count && evlog_event_has_fields(event) ? event->name->field_count : 0;
}

/* Whether the event is an end that has fields of its begin. */
static inline bool inherits_fields(const struct evlog_event *event)
{
    return (event->kind == EVLOG_END || event->kind == EVLOG_CALL_END) && event->opener &&
           field_count(event->opener);
}

/* Fills in the rest of a detail that has its value. An enum becomes its name, if it has one. */
static inline void complete_detail(struct detail *detail)
{
    struct evlog_value *value = &detail->value;

    detail->key = value->name;
    detail->type = value->label ? EVLOG_FIELD_CHARS : value->type;
    detail->unknown = false;
    if (value->label) {
        value->bytes = (const uint8_t *)value->label;
        value->size = strlen(value->label);
    }
}

static inline struct detail value_detail(const struct evlog_value *value)
{
    struct detail detail = {.value = *value};

    complete_detail(&detail);
    return detail;
}

static inline void field_detail(const struct evlog_event *event, size_t index,
                                struct detail *detail)
{
    evlog_event_field(event, index, &detail->value);
    complete_detail(detail);
}

/* The fields as evlog_event_fields() lists them. Returns how many. */
size_t field_details(const struct evlog_event *event, struct detail details[EVLOG_MAX_FIELDS]);

/* Returns false if an array has no such element. */
bool element_detail(const struct detail *array, size_t index, struct detail *element);

/* The room for a detail with its key, in any format. */
size_t detail_room(const struct detail *detail);

/* The value as text, with no quotes. Pointers and bytes are in hex. An array is like [1,2]. */
char *put_detail(char *to, const struct detail *detail, enum escape escape);
void append_detail(struct buffer *buffer, const struct detail *detail, enum escape escape);

/* For a terminal: text is in quotes, and a pair is like bytes=12 or path="a b". */
char *put_quoted_detail(char *to, const struct detail *detail);
char *put_pair(char *to, const struct detail *detail);

/* A payload for a terminal: quoted text if it is printable, or else hex. */
char *put_bytes_or_text(char *to, const struct evlog_event *event);

/* As JSON that is not for the inside of a page. A member has the detail's key too. */
char *put_json_detail(char *to, const struct detail *detail);
char *put_json_member(char *to, const struct detail *detail);
void json_detail(struct json *json, const char *key, const struct detail *detail);

#endif
