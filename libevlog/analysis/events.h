/* What several modules read from an event. */
#ifndef EVLOG_ANALYSIS_EVENTS_H
#define EVLOG_ANALYSIS_EVENTS_H

#include "base/bytes.h"
#include "base/figures.h"

#include <evlog/summary.h>

/* Whether the event ends something that an event of that kind opened. It is not for tasks. */
static inline bool closes(const struct evlog_event *event, enum evlog_kind opener)
{
    return event->opener && event->opener->kind == opener;
}

/* How long that was seen to last which the event closes, or EVLOG_UNKNOWN if it ran into a loss. */
static inline int64_t time_open(const struct evlog_event *event)
{
    return event->kind == EVLOG_UNFINISHED ? event->value : evlog_event_duration(event);
}

/* When that began which the event closes, or else the event's own time. */
static inline int64_t start_of(const struct evlog_event *event)
{
    if (event->kind == EVLOG_END && event->value != EVLOG_UNKNOWN)
        return event->time_ns - event->value;
    return event->opener ? event->opener->time_ns : event->time_ns;
}

/* Whether the time window has cut off the start or the end of what the event closes. */
static inline bool is_cut(const struct evlog_event *event)
{
    return (event->flags | (event->opener ? event->opener->flags : 0)) & EVLOG_CLIPPED;
}

/* A size from a trace, cut to what no machine exceeds so that sums of many do not overflow. */
static inline int64_t block_size(uint64_t bytes)
{
    const int64_t most = ((int64_t)1 << 46) - 1;

    return bytes < (uint64_t)most ? (int64_t)bytes : most;
}

/* The CPU time that a sample stands for, likewise cut. */
static inline int64_t sample_time(const struct evlog_event *sample)
{
    return smaller(larger(sample->value, 0), INT64_C(1) << 42);
}

static inline enum evlog_wait wait_of_call(const struct evlog_event *begin)
{
    return begin->value > 0 && begin->value < EVLOG_WAIT_KINDS ? (enum evlog_wait)begin->value
                                                               : EVLOG_WAIT_OTHER;
}

/* Whether load_integer() can read the field, which is much faster than evlog_event_field(). */
static inline bool is_whole_integer(const struct evlog_field *field)
{
    return (field->type == EVLOG_FIELD_UNSIGNED || field->type == EVLOG_FIELD_SIGNED) &&
           !field->bit_count;
}

/* The payload fits the field's layout. A signed value is extended to 64 bits. */
static inline uint64_t load_integer(const struct evlog_field *field, const uint8_t *payload)
{
    const uint8_t *bytes = payload + field->offset;
    unsigned unused = 64 - 8 * field->size;
    uint64_t bits = field->size == 8   ? load64(bytes)
                    : field->size == 4 ? load32(bytes)
                    : field->size == 2 ? (uint64_t)(bytes[0] | bytes[1] << 8)
                                       : bytes[0];

    return field->type == EVLOG_FIELD_SIGNED ? (uint64_t)((int64_t)(bits << unused) >> unused)
                                             : bits;
}

/* As evlog_event_word(), for the paths that take millions of events. */
static inline uint64_t payload_word(const struct evlog_event *event, size_t index)
{
    return event->size / 8 > index ? load64(event->payload + 8 * index) : 0;
}

#endif
