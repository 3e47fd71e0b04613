#include "writer/emit/switching.h"

#include <evlog/recording.h>

/* Returns whether the hold was recorded. */
static bool remove_hold(struct activities *activities, uint32_t index)
{
    bool was_recorded = !(activities->holds[index] & HOLD_OFF);

    memmove(activities->holds + index, activities->holds + index + 1,
            (activities->hold_count-- - index) * sizeof *activities->holds);
    return was_recorded;
}

static void acquire(struct activities *activities, uint64_t lock, bool is_recorded)
{
    if (activities->hold_count == MOST_HOLDS)
        activities->forgotten_holds += remove_hold(activities, 1);
    hold_open(activities, lock, is_recorded);
}

static bool release(struct activities *activities, uint64_t lock)
{
    uint32_t index = hold_find(activities, lock);

    if (!index && !activities->forgotten_holds)
        return keeps_stray_ends();

    bool was_recorded = !index || remove_hold(activities, index);
    activities->forgotten_holds -= !index;
    activities->recorded_holds -= was_recorded;
    return was_recorded;
}

bool evlog_activities_follow(enum row_kind kind, bool is_on, uint64_t word)
{
    struct activities *activities = &evlog_self.stream->activities;

    switch (kind) {
    case ROW_LOCK_ACQUIRED:
        /* A wait that was recorded gets its outcome, and so its hold. */
        acquire(activities, word, is_on || evlog_self.waits);
        return is_on || evlog_self.waits;
    case ROW_LOCK_FAILED:
        return is_on || evlog_self.waits;
    case ROW_LOCK_RELEASED:
        return release(activities, word);
    case ROW_CALL_BEGIN:
        call_open(activities, is_on);
        return is_on;
    case ROW_CALL_END:
        return call_close(activities) || keeps_stray_ends();
    case ROW_MEMORY:
        return !evlog_switches_are_paused();
    default:
        return is_on;
    }
}

bool evlog_recording_holds_(const void *lock)
{
    uint32_t trace = (uint32_t)atomic_load_explicit(&evlog_process.epoch, memory_order_relaxed);
    const struct stream *stream = (uint32_t)evlog_self.epoch == trace ? evlog_self.stream : NULL;

    return stream &&
           (stream->activities.forgotten_holds || hold_find(&stream->activities, (uintptr_t)lock));
}
