#include "reader/pairing.h"

#define MAX_OPEN_TASKS 500000

/* A lock that a thread waits for or holds, or a call that it is in. */
struct activity {
    const struct evlog_name *name;
    int64_t value;
    uint32_t slot; /* NO_SLOT while the thread is out of view */
    uint8_t kind;
    bool is_recursive;
};

static size_t activity_count(const struct lane *lane)
{
    return BUFFER_COUNT(&lane->activities, struct activity);
}

static struct activity *activity_at(const struct lane *lane, size_t index)
{
    return &BUFFER_ITEMS(&lane->activities, struct activity)[index];
}

/* The newest of this kind. With a lock's address, it has to be of that lock. */
static struct activity *find(const struct lane *lane, enum evlog_kind kind, const int64_t *lock)
{
    for (size_t i = activity_count(lane); i--;)
        if (activity_at(lane, i)->kind == kind && (!lock || activity_at(lane, i)->value == *lock))
            return activity_at(lane, i);
    return NULL;
}

static void forget(struct lane *lane, struct activity *activity)
{
    lane->activities.size -= sizeof *activity;

    size_t newer = (size_t)(activity_at(lane, activity_count(lane)) - activity);
    if (newer)
        memmove(activity, activity + 1, newer * sizeof *activity);
}

static void leave_unfinished(struct lanes *lanes, struct lane *lane, int64_t time_ns, uint32_t slot,
                             unsigned flags)
{
    const struct evlog_event *opener =
        slot == NO_SLOT ? NULL : evlog_slot_close(&lanes->openers, slot);

    if (!opener || !lanes->wants_unfinished)
        return;

    struct evlog_event *event = lane_emit(lanes, lane, time_ns, EVLOG_UNFINISHED);
    event->opener = opener;
    event->name = opener->name;
    event->value = flags & EVLOG_RESUMED ? EVLOG_UNKNOWN : later(time_ns - opener->time_ns, 0);
    event->flags = (uint16_t)(flags & ~(unsigned)EVLOG_RESUMED);
}

static uint32_t take_slot(struct lanes *lanes, const struct lane *lane, struct evlog_event *event)
{
    return lane->visible && evlog_slot_take(&lanes->openers, event) ? event->slot : NO_SLOT;
}

/* The open activity that the event puts an end to without closing it, if there is one. */
static struct activity *displaced_by(const struct lane *lane, enum evlog_kind kind)
{
    struct activity *wait = kind == EVLOG_LOCK_WAIT ? find(lane, EVLOG_LOCK_WAIT, NULL) : NULL;

    return !wait && kind_of(kind)->opens && activity_count(lane) == MAX_ACTIVITIES
               ? activity_at(lane, 0)
               : wait;
}

static struct evlog_event *pair_on_thread(struct lanes *lanes, struct lane *lane,
                                          const struct raw_event *raw)
{
    const struct kind *kind = kind_of(raw->kind);
    const int64_t *lock = kind->group == GROUP_LOCK ? &raw->value : NULL;
    struct activity *closed = kind->opener ? find(lane, kind->opener, lock) : NULL;
    struct activity *displaced = closed ? NULL : displaced_by(lane, raw->kind);

    if (displaced) {
        leave_unfinished(lanes, lane, raw->time_ns, displaced->slot, 0);
        forget(lane, displaced);
    }

    struct evlog_event *event = lane_emit_raw(lanes, lane, raw);
    if (closed) {
        if (closed->slot != NO_SLOT)
            event->opener = evlog_slot_close(&lanes->openers, closed->slot);
        if (!event->name->length)
            event->name = closed->name;
        forget(lane, closed);
    }
    if (!kind->opens)
        return event;

    bool is_recursive = raw->kind == EVLOG_LOCK_ACQUIRED && find(lane, raw->kind, lock);
    struct activity *opened = APPEND(lanes->context, &lane->activities, struct activity);

    event->flags = is_recursive ? EVLOG_RECURSIVE : 0;
    if (opened)
        *opened = (struct activity){event->name, event->value, take_slot(lanes, lane, event),
                                    event->kind, is_recursive};
    return event;
}

void evlog_pairs_show(struct lanes *lanes, struct lane *lane, int64_t time_ns)
{
    for (size_t i = 0; i < activity_count(lane); i++) {
        struct activity *activity = activity_at(lane, i);
        struct evlog_event *event = lane_emit(lanes, lane, time_ns, activity->kind);

        event->name = activity->name;
        event->value = activity->value;
        event->flags =
            EVLOG_IMPLIED | EVLOG_CLIPPED | (activity->is_recursive ? EVLOG_RECURSIVE : 0);
        activity->slot = take_slot(lanes, lane, event);
    }
}

void evlog_pairs_stop(struct lanes *lanes, struct lane *lane, int64_t time_ns, unsigned flags)
{
    for (size_t i = activity_count(lane); i--;) {
        leave_unfinished(lanes, lane, time_ns, activity_at(lane, i)->slot, flags);
        activity_at(lane, i)->slot = NO_SLOT;
    }
}

/* With its id, this tells a task from every other. */
static uint64_t task_key(uint32_t process, const struct evlog_name *name)
{
    return (uint64_t)process << 32 | name->index;
}

/* After a loss, an end may belong to a later task with the same id. */
static unsigned flags_of_task(const struct lanes *lanes, uint32_t number)
{
    const struct slot *slot = slot_at(&lanes->openers, number);
    const struct map_entry *last_loss = map_find(&lanes->tasks.last_losses, slot->process, 0);

    return last_loss && last_loss->number > slot->losses ? EVLOG_RESUMED : 0;
}

/* Going round the slots finds the oldest tasks first if few of them end. */
static struct map_entry *find_old_task(struct lanes *lanes)
{
    struct open_tasks *tasks = &lanes->tasks;

    for (;;) {
        const struct slot *slot = slot_at(&lanes->openers, tasks->next_to_drop);
        const struct evlog_event *begin = slot->opener.event;

        if (++tasks->next_to_drop == BUFFER_COUNT(&lanes->openers.slots, struct slot))
            tasks->next_to_drop = 0;
        if (begin && begin->kind == EVLOG_TASK_BEGIN)
            return map_find(&tasks->slots, task_key(slot->process, begin->name),
                            (uint64_t)begin->value);
    }
}

static struct evlog_event *pair_task(struct lanes *lanes, struct lane *lane,
                                     const struct raw_event *raw)
{
    struct open_tasks *tasks = &lanes->tasks;
    uint32_t process = lane->thread.process->index;
    uint64_t key = task_key(process, raw->name ? raw->name : lanes->names->empty);
    struct map_entry *entry = map_find(&tasks->slots, key, (uint64_t)raw->value);

    if (raw->kind == EVLOG_TASK_BEGIN && !entry && tasks->slots.count == MAX_OPEN_TASKS)
        entry = find_old_task(lanes);

    uint32_t number = entry ? (uint32_t)entry->number : NO_SLOT;
    unsigned flags = entry ? flags_of_task(lanes, number) : 0;

    if (entry && raw->kind != EVLOG_TASK_STEP)
        evlog_map_remove(&tasks->slots, entry);
    if (raw->kind == EVLOG_TASK_BEGIN)
        leave_unfinished(lanes, lane, raw->time_ns, number, flags);

    struct evlog_event *event = lane_emit_raw(lanes, lane, raw);
    if (raw->kind == EVLOG_TASK_BEGIN) {
        struct slot *slot = evlog_slot_take(&lanes->openers, event);

        if (slot && (entry = evlog_put(lanes->context, &tasks->slots, key, (uint64_t)raw->value))) {
            entry->number = event->slot;
            slot->process = process;
            slot->losses = tasks->loss_count;
        }
    } else if (entry) {
        event->flags = (uint16_t)flags;
        event->opener = raw->kind == EVLOG_TASK_END
                            ? evlog_slot_close(&lanes->openers, number)
                            : slot_at(&lanes->openers, number)->opener.event;
    }
    return event;
}

void evlog_pairs_note_loss(struct lanes *lanes, const struct lane *lane)
{
    struct map_entry *entry =
        evlog_put(lanes->context, &lanes->tasks.last_losses, lane->thread.process->index, 0);

    if (entry)
        entry->number = ++lanes->tasks.loss_count;
}

struct evlog_event *evlog_pair(struct lanes *lanes, struct lane *lane, const struct raw_event *raw)
{
    if (kind_of(raw->kind)->group != GROUP_TASK)
        return pair_on_thread(lanes, lane, raw);
    return lane->visible ? pair_task(lanes, lane, raw) : lane_emit_raw(lanes, lane, raw);
}
