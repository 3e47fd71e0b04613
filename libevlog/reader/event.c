/* The names of kinds and statuses, and what an event's payload holds. */
#include "base/bytes.h"
#include "format/kinds.h"
#include "format/reading.h"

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

bool evlog_event_real(const struct evlog_event *event, double *reading)
{
    if (event->kind != EVLOG_COUNTER || event->size < sizeof(int64_t) + sizeof *reading)
        return false;
    memcpy(reading, event->payload + sizeof(int64_t), sizeof *reading);
    /* Other bytes after an integer are those of a later version, which a reader skips. */
    return nearest_integer(*reading) == event->value;
}

uint64_t evlog_event_word(const struct evlog_event *event, size_t index)
{
    return index < event->size / 8 ? load64(event->payload + 8 * index) : 0;
}

/* The reader has put the frame's address in the place of the stack's id: see stacks/frames.h. */
const struct evlog_frame *evlog_event_stack(const struct evlog_event *event)
{
    size_t at = kind_of(event->kind)->stack_at;

    return at ? (const struct evlog_frame *)(uintptr_t)evlog_event_word(event, at / 8) : NULL;
}
