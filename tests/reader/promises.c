#include "promises.h"

#include "base/buffer.h"
#include "format/kinds.h"

#include <stdlib.h>

struct phase {
    int64_t begin_ns;
    uint32_t name;
};

struct thread_state {
    int64_t time_ns;
    struct buffer phases;
};

static void forget(struct thread_state *state)
{
    evlog_buffer_free(&state->phases);
    free(state);
}

static const char *check_phases(struct thread_state *state, const struct evlog_event *event)
{
    size_t depth = BUFFER_COUNT(&state->phases, struct phase);

    if (event->kind == EVLOG_END && !(event->flags & EVLOG_UNMATCHED)) {
        if (!depth--)
            return "an end closes a phase";

        struct phase phase = BUFFER_ITEMS(&state->phases, struct phase)[depth];
        state->phases.size -= sizeof phase;
        if (phase.name != event->name->index)
            return "an end has its begin's name";
        if (!event->opener || event->opener->time_ns != phase.begin_ns)
            return "an end knows its begin";
        if (event->value != EVLOG_UNKNOWN && !(event->flags & EVLOG_CROSSED) &&
            event->value != event->time_ns - phase.begin_ns)
            return "a duration runs from the begin to the end";
        if (event->value != EVLOG_UNKNOWN && event->flags & (EVLOG_UNCLOSED | EVLOG_RESUMED))
            return "an unclosed or resumed phase has no duration";
    }
    if (event->kind == EVLOG_BEGIN)
        *BUFFER_PUSH(&state->phases, struct phase) =
            (struct phase){event->time_ns, event->name->index};
    if (depth && (event->kind == EVLOG_LOST || event->kind == EVLOG_THREAD_END))
        return "no phase is open at a loss or at its thread's end";
    return event->depth == depth ? NULL : "the depth counts the open phases";
}

static bool is_ordered(const struct promises *promises, const struct evlog_event *event)
{
    if (promises->flags & EVLOG_READ_FOLLOW)
        return false;
    return !(promises->flags & EVLOG_READ_LOOSE_ORDER) || kind_of(event->kind)->is_shared;
}

const char *promises_check(struct promises *promises, const struct evlog_event *event)
{
    struct map_entry *entry = evlog_map_put(&promises->threads, event->thread->index, 0);

    if (!entry->pointer != (event->kind == EVLOG_THREAD_START)) {
        if (!entry->pointer)
            evlog_map_remove(&promises->threads, entry);
        return "a thread starts once, before its other events";
    }
    if (!entry->pointer) {
        entry->pointer = calloc(1, sizeof(struct thread_state));
        if (event->thread->index != promises->thread_count++)
            return "threads count up from 0";
    }

    struct thread_state *state = entry->pointer;
    if (event->time_ns < state->time_ns)
        return "time does not run backwards on a thread";
    if (is_ordered(promises, event) && event->time_ns < promises->time_ns)
        return "threads are merged by time";
    state->time_ns = event->time_ns;
    if (is_ordered(promises, event))
        promises->time_ns = event->time_ns;

    const char *broken = promises->one_sided ? NULL : check_phases(state, event);
    if (event->kind == EVLOG_THREAD_END) {
        forget(state);
        evlog_map_remove(&promises->threads, entry);
    }
    return broken;
}

const char *promises_finish(struct promises *promises)
{
    const char *broken = promises->threads.count ? "every thread ends" : NULL;

    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&promises->threads, entry));)
        forget(entry->pointer);
    evlog_map_free(&promises->threads);
    return broken;
}
