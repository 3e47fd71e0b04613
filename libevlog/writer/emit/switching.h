/* What the fast paths do about switches. A `skips` function returns false if a slow path is due.
 */
#ifndef EVLOG_WRITER_SWITCHING_H
#define EVLOG_WRITER_SWITCHING_H

#include "writer/buffers/thread.h"
#include "writer/emit/naming.h"
#include "writer/switches/switches.h"

/*
 * A thread that is not in the trace joins it all the same, since that is what opens the trace of a
 * child, through which alone it could be switched on again.
 */
ALWAYS_INLINE bool skips(const struct name *name)
{
    return name && name_is_off(name) &&
           (evlog_self.pass == atomic_load_explicit(&evlog_process.epoch, memory_order_relaxed) ||
            thread_is_busy());
}

ALWAYS_INLINE bool skips_event(uintptr_t site, const char *text)
{
    return skips(site_known_name(site, text));
}

/* The entry of a phase that is off keeps its end from closing an outer phase of the same name. */
ALWAYS_INLINE void phase_push_off(uintptr_t bare)
{
    struct phase_stack *stack = &evlog_self.phases;

    stack->top[1] = (struct open_phase){bare + KEY_OF_OFF, 0, 0, PHASE_OFF, 0};
    atomic_signal_fence(memory_order_seq_cst);
    stack->top++;
    stack->hidden_count++;
}

/* A scope needs no entry, since its end knows that nothing was begun. */
ALWAYS_INLINE bool skips_begin(uintptr_t site, const char *text, const struct evlog_scope_ *scope)
{
    const struct name *name = site_known_name(site, text);
    uint64_t pass;

    if (scope || !name || !name_is_off(name))
        return skips(name);
    if (!thread_try_enter(&pass))
        return thread_is_busy();

    /* A shallow stack's ceiling is its capacity, whatever is hidden. */
    bool has_room = evlog_self.phases.top != evlog_self.phases.ceiling &&
                    evlog_self.phases.capacity <= MAX_DEPTH;
    if (has_room)
        phase_push_off((uintptr_t)name->bare);
    thread_leave(pass);
    return has_room;
}

ALWAYS_INLINE bool skips_end(uintptr_t site, const char *text)
{
    const struct name *name = site_known_name(site, text);
    struct phase_stack *stack = &evlog_self.phases;
    uint64_t pass;

    if (!name)
        return false;
    if (!thread_try_enter(&pass))
        return thread_is_busy() && name_is_off(name);

    bool is_off = stack->hidden_count && stack->capacity <= MAX_DEPTH &&
                  stack->top->key == (uintptr_t)name->bare + KEY_OF_OFF;
    if (is_off) {
        stack->top--;
        stack->hidden_count--;
    }
    thread_leave(pass);
    return is_off;
}

/* Whether the thread has it at hand what to do with this event. It has entered, and has a stream.
 */
ALWAYS_INLINE bool is_expected(enum row_kind kind, uint64_t word, bool is_on)
{
    const struct activities *activities = &evlog_self.stream->activities;

    if (kind == ROW_LOCK_ACQUIRED)
        return activities->hold_count < MOST_HOLDS;
    if (kind == ROW_LOCK_RELEASED)
        return is_latest_hold(activities, is_on ? word : word | HOLD_OFF);
    if (kind == ROW_CALL_END)
        return is_on ? activities->calls & 1 : !(activities->calls & 1) && evlog_has_switched;
    return true;
}

ALWAYS_INLINE void follow_expected(enum row_kind kind, uint64_t word, bool is_on)
{
    struct activities *activities = &evlog_self.stream->activities;

    if (kind == ROW_LOCK_ACQUIRED) {
        hold_open(activities, word, is_on);
    } else if (kind == ROW_LOCK_RELEASED) {
        activities->hold_count--;
        activities->recorded_holds -= is_on;
    } else if (kind == ROW_CALL_BEGIN) {
        call_open(activities, is_on);
    } else if (kind == ROW_CALL_END) {
        call_close(activities);
    }
}

enum outcome {
    ROW_STARTED, /* and the thread has entered */
    SWITCHED_OFF,
    TAKES_SLOW_PATH
};

/*
 * As try_event(), for any kind but phases, and with the thread's holds and calls kept up to date.
 * The end of one of those may have no name, and is on if its begin was.
 */
ALWAYS_INLINE enum outcome try_following(struct row *row, uint64_t *pass, const struct name *name,
                                         enum row_kind kind, size_t size, enum edge edge,
                                         uint64_t word)
{
    bool is_end = kind == ROW_CALL_END || kind == ROW_LOCK_RELEASED;

    if (UNLIKELY(!thread_try_enter(pass)))
        return thread_is_busy() && skips(name) ? SWITCHED_OFF : TAKES_SLOW_PATH;
    /* A thread that has a limit has a stream. */
    if (LIKELY((is_end || (name && name_is_on(name))) && evlog_self.limit &&
               is_expected(kind, word, true) &&
               row_try(row, name ? name_tag(name, kind) : kind, size, edge))) {
        follow_expected(kind, word, true);
        return ROW_STARTED;
    }

    bool is_off = (is_end || (name && name_is_off(name))) && evlog_self.stream &&
                  is_expected(kind, word, false);
    if (is_off)
        follow_expected(kind, word, false);
    thread_leave(*pass);
    return is_off ? SWITCHED_OFF : TAKES_SLOW_PATH;
}

/*
 * activities.c: the slow path of the events in events.c, for a thread that has entered. It follows
 * the thread's waits, holds and calls, and returns whether the event is to be recorded. `is_on` is
 * the verdict on its name, if it has one, and `word` is the first of its payload.
 */
bool evlog_activities_follow(enum row_kind kind, bool is_on, uint64_t word);

#endif
