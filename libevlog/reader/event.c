/* The names of kinds and statuses, and what an event's payload holds. */
#include "base/bytes.h"
#include "format/kinds.h"

#include <evlog/reader.h>

const char *evlog_kind_name(enum evlog_kind kind)
{
    return kind_of(kind)->name ? kind_of(kind)->name : "unknown";
}

const char *evlog_status_name(enum evlog_status status)
{
    static const char *const names[] = {"complete", "live", "recovered", "truncated", "damaged"};

    return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown";
}

int64_t evlog_event_duration(const struct evlog_event *event)
{
    if (kind_of(event->kind)->value == VALUE_DURATION)
        return event->value;
    if (!event->opener || event->kind == EVLOG_TASK_STEP || event->flags & EVLOG_RESUMED)
        return EVLOG_UNKNOWN;
    return event->time_ns > event->opener->time_ns ? event->time_ns - event->opener->time_ns : 0;
}

uint64_t evlog_event_word(const struct evlog_event *event, size_t index)
{
    return index < event->size / 8 ? load64(event->payload + 8 * index) : 0;
}

static double float_of(uint64_t bits, size_t size)
{
    float narrow;
    double wide;

    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return size == sizeof narrow ? narrow : wide;
}

void evlog_event_field(const struct evlog_event *event, size_t index, struct evlog_value *value)
{
    const struct evlog_field *field = &event->name->fields[index];
    const uint8_t *bytes = event->payload + field->offset;
    size_t size = field->size ? field->size : event->size - field->offset;

    *value = (struct evlog_value){.bytes = bytes, .size = size};
    if (field->type == EVLOG_FIELD_CHARS)
        value->size = strnlen((const char *)bytes, size);
    if (field->type == EVLOG_FIELD_CHARS || field->type == EVLOG_FIELD_BYTES)
        return;

    uint64_t bits = size == 8   ? load64(bytes)
                    : size == 4 ? load32(bytes)
                    : size == 2 ? (uint64_t)(bytes[0] | bytes[1] << 8)
                                : bytes[0];
    unsigned unused = 64 - 8 * (unsigned)size;

    if (field->type == EVLOG_FIELD_SIGNED)
        value->signed_value = (int64_t)(bits << unused) >> unused;
    else if (field->type == EVLOG_FIELD_FLOAT)
        value->float_value = float_of(bits, size);
    else
        value->unsigned_value = field->type == EVLOG_FIELD_BOOL ? bits != 0 : bits;
}
