#include "reader/events/pairing.h"

#define MAX_OPEN_TASKS 500000

/* A lock that a thread waits for or holds, or a call that it is in. */
struct activity {
    const struct evlog_name *name;
    int64_t value;
    uint32_t slot; /* NO_SLOT while the thread is out of view */
    uint8_t kind;
    bool is_recursive;
};

static size_t activity_count(const struct traced_thread *thread)
{
    return BUFFER_COUNT(&thread->activities, struct activity);
}

static struct activity *activity_at(const struct traced_thread *thread, size_t index)
{
    return &BUFFER_ITEMS(&thread->activities, struct activity)[index];
}

/* The newest of this kind. With a lock's address, it has to be of that lock. */
static struct activity *find(const struct traced_thread *thread, enum evlog_kind kind,
                             const int64_t *lock)
{
    for (size_t i = activity_count(thread); i--;)
        if (activity_at(thread, i)->kind == kind &&
            (!lock || activity_at(thread, i)->value == *lock))
            return activity_at(thread, i);
    return NULL;
}

static void forget(struct traced_thread *thread, struct activity *activity)
{
    thread->activities.size -= sizeof *activity;

    size_t newer = (size_t)(activity_at(thread, activity_count(thread)) - activity);
    if (newer)
        memmove(activity, activity + 1, newer * sizeof *activity);
}

static void leave_unfinished(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                             uint32_t slot, unsigned flags)
{
    const struct evlog_event *opener =
        slot == NO_SLOT ? NULL : evlog_slot_close(&batch->openers, slot);

    if (!opener || !batch->wants_unfinished)
        return;

    struct evlog_event *event = batch_add(batch, thread, time_ns, EVLOG_UNFINISHED);
    event->opener = opener;
    event->name = opener->name;
    event->value = flags & EVLOG_RESUMED ? EVLOG_UNKNOWN : later(time_ns - opener->time_ns, 0);
    event->flags = (uint16_t)(flags & ~(unsigned)EVLOG_RESUMED);
}

static uint32_t take_slot(struct batch *batch, const struct traced_thread *thread,
                          struct evlog_event *event)
{
    return thread->visible && evlog_slot_take(&batch->openers, event) ? event->slot : NO_SLOT;
}

static void give_up(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                    struct activity *activity)
{
    leave_unfinished(batch, thread, time_ns, activity->slot, 0);
    forget(thread, activity);
}

static struct activity *closed_by(const struct traced_thread *thread, const struct raw_event *raw)
{
    const struct kind *kind = kind_of(raw->kind);

    return kind->opener ? find(thread, kind->opener, kind->group == GROUP_LOCK ? &raw->value : NULL)
                        : NULL;
}

void evlog_pair_give_up(struct batch *batch, struct traced_thread *thread,
                        const struct raw_event *raw)
{
    struct activity *closed = closed_by(thread, raw);

    if (closed)
        give_up(batch, thread, raw->time_ns, closed);
}

/* Calls always close from the innermost, so the oldest call takes all the others with it. */
static void make_room(struct batch *batch, struct traced_thread *thread,
                      const struct raw_event *raw)
{
    struct activity *old =
        raw->kind == EVLOG_LOCK_WAIT ? find(thread, EVLOG_LOCK_WAIT, NULL) : NULL;

    if (old)
        give_up(batch, thread, raw->time_ns, old);
    if (activity_count(thread) < MAX_ACTIVITIES)
        return;
    if (activity_at(thread, 0)->kind != EVLOG_CALL_BEGIN)
        give_up(batch, thread, raw->time_ns, activity_at(thread, 0));
    else
        while ((old = find(thread, EVLOG_CALL_BEGIN, NULL)))
            give_up(batch, thread, raw->time_ns, old);
}

/*
 * An event that closes something, and whose call takes no name, gets the text of its opener's name
 * together with its own file and line.
 */
static const struct evlog_name *name_of_closer(struct batch *batch, const struct evlog_name *opener,
                                               const struct evlog_name *own)
{
    if (!own->line && !opener->line)
        return opener;

    struct map_entry *entry =
        evlog_put(batch->context, &batch->placed_names, opener->index, (uintptr_t)own);
    if (entry && !entry->pointer)
        entry->pointer = (void *)evlog_names_get_like(batch->names, own, name_text(opener));
    return entry && entry->pointer ? entry->pointer : opener;
}

static struct evlog_event *pair_on_thread(struct batch *batch, struct traced_thread *thread,
                                          const struct raw_event *raw)
{
    const struct kind *kind = kind_of(raw->kind);
    struct activity *closed = closed_by(thread, raw);

    if (kind->opens && !closed)
        make_room(batch, thread, raw);

    struct evlog_event *event = batch_add_raw(batch, thread, raw);
    if (closed) {
        if (closed->slot != NO_SLOT)
            event->opener = evlog_slot_close(&batch->openers, closed->slot);
        if (!event->name->length)
            event->name = name_of_closer(batch, closed->name, event->name);
        forget(thread, closed);
    }
    if (!kind->opens)
        return event;

    bool is_recursive = raw->kind == EVLOG_LOCK_ACQUIRED && find(thread, raw->kind, &raw->value);
    struct activity *opened = APPEND(batch->context, &thread->activities, struct activity);

    event->flags = is_recursive ? EVLOG_RECURSIVE : 0;
    if (opened)
        *opened = (struct activity){event->name, event->value, take_slot(batch, thread, event),
                                    event->kind, is_recursive};
    return event;
}

void evlog_pairs_show(struct batch *batch, struct traced_thread *thread, int64_t time_ns)
{
    for (size_t i = 0; i < activity_count(thread); i++) {
        struct activity *activity = activity_at(thread, i);
        struct evlog_event *event = batch_add(batch, thread, time_ns, activity->kind);

        event->name = activity->name;
        event->value = activity->value;
        event->flags =
            EVLOG_IMPLIED | EVLOG_CLIPPED | (activity->is_recursive ? EVLOG_RECURSIVE : 0);
        activity->slot = take_slot(batch, thread, event);
    }
}

void evlog_pairs_stop(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                      unsigned flags)
{
    for (size_t i = activity_count(thread); i--;) {
        leave_unfinished(batch, thread, time_ns, activity_at(thread, i)->slot, flags);
        activity_at(thread, i)->slot = NO_SLOT;
    }
}

/* With its id, this tells a task from every other. */
static uint64_t task_key(uint32_t process, const struct evlog_name *name)
{
    return (uint64_t)process << 32 | name->index;
}

/* After a loss, an end may belong to a later task with the same id. */
static unsigned flags_of_task(const struct batch *batch, uint32_t number)
{
    const struct slot *slot = slot_at(&batch->openers, number);
    const struct map_entry *last_loss = map_find(&batch->tasks.last_losses, slot->process, 0);

    return last_loss && last_loss->number > slot->losses ? EVLOG_RESUMED : 0;
}

/* Going round the slots finds the oldest tasks first if few of them end. */
static struct map_entry *find_old_task(struct batch *batch)
{
    struct open_tasks *tasks = &batch->tasks;

    for (;;) {
        const struct slot *slot = slot_at(&batch->openers, tasks->next_to_drop);
        const struct evlog_event *begin = slot->opener.event;

        if (++tasks->next_to_drop == BUFFER_COUNT(&batch->openers.slots, struct slot))
            tasks->next_to_drop = 0;
        if (begin && begin->kind == EVLOG_TASK_BEGIN)
            return map_find(&tasks->slots, task_key(slot->process, begin->name),
                            (uint64_t)begin->value);
    }
}

static struct evlog_event *pair_task(struct batch *batch, struct traced_thread *thread,
                                     const struct raw_event *raw)
{
    struct open_tasks *tasks = &batch->tasks;
    uint32_t process = thread->info.process->index;
    uint64_t key = task_key(process, raw->name ? raw->name : batch->names->empty);
    struct map_entry *entry = map_find(&tasks->slots, key, (uint64_t)raw->value);

    if (raw->kind == EVLOG_TASK_BEGIN && !entry && tasks->slots.count == MAX_OPEN_TASKS)
        entry = find_old_task(batch);

    uint32_t number = entry ? (uint32_t)entry->number : NO_SLOT;
    unsigned flags = entry ? flags_of_task(batch, number) : 0;

    if (entry && raw->kind != EVLOG_TASK_STEP)
        evlog_map_remove(&tasks->slots, entry);
    if (raw->kind == EVLOG_TASK_BEGIN)
        leave_unfinished(batch, thread, raw->time_ns, number, flags);

    struct evlog_event *event = batch_add_raw(batch, thread, raw);
    if (raw->kind == EVLOG_TASK_BEGIN) {
        struct slot *slot = evlog_slot_take(&batch->openers, event);

        if (slot && (entry = evlog_put(batch->context, &tasks->slots, key, (uint64_t)raw->value))) {
            entry->number = event->slot;
            slot->process = process;
            slot->losses = tasks->loss_count;
        }
    } else if (entry) {
        event->flags = (uint16_t)flags;
        event->opener = raw->kind == EVLOG_TASK_END
                            ? evlog_slot_close(&batch->openers, number)
                            : slot_at(&batch->openers, number)->opener.event;
    }
    return event;
}

void evlog_pairs_note_loss(struct batch *batch, const struct traced_thread *thread)
{
    struct map_entry *entry =
        evlog_put(batch->context, &batch->tasks.last_losses, thread->info.process->index, 0);

    if (entry)
        entry->number = ++batch->tasks.loss_count;
}

struct evlog_event *evlog_pair(struct batch *batch, struct traced_thread *thread,
                               const struct raw_event *raw)
{
    if (kind_of(raw->kind)->group != GROUP_TASK)
        return pair_on_thread(batch, thread, raw);
    return thread->visible ? pair_task(batch, thread, raw) : batch_add_raw(batch, thread, raw);
}
