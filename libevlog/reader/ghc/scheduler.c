#include "reader/ghc/scheduler.h"

#include "format/ghc.h"
#include "format/row.h"

#include <stdio.h>
#include <stdlib.h>

#define OWN_TIMELINES 1000
#define OWN_TIMELINES_IF_LABELLED 2000
#define LONG_RUN_NS 10000000
#define THREAD_FINISHED 5

struct ghc_thread {
    struct ghc_timeline timeline;
    bool shared;
    struct ghc_cap *running_on;
    uint16_t home; /* the capability that it last ran on or was sent to */
};

/* By the status in a record: a way to leave the scheduler, or 6 plus a reason to block. */
static const char *const stop_names[GHC_STOP_REASONS] = {
    [0] = "stop",
    [1] = "stop: heap overflow",
    [2] = "stop: stack overflow",
    [3] = "stop: yield",
    [4] = "stop: blocked",
    [THREAD_FINISHED] = "stop: finished",
    [6] = "stop: foreign call",
    [7] = "stop: blocked on MVar",
    [8] = "stop: blocked on black hole",
    [9] = "stop: blocked on read",
    [10] = "stop: blocked on write",
    [11] = "stop: blocked on delay",
    [12] = "stop: blocked on STM",
    [13] = "stop: blocked on DoProc",
    [18] = "stop: blocked on throwTo",
    [19] = "stop: migrating",
    [20] = "stop: blocked on readMVar",
    [21] = "stop: blocked on I/O completion",
};

static void name_timeline(struct ghc_scheduler *scheduler, uint32_t tid, const char *name)
{
    ghc_push_named(scheduler->queue, tid, SOURCE_THREAD_NAME, NULL, span_of(name));
}

static struct ghc_thread *find_thread(const struct ghc_scheduler *scheduler, uint32_t id)
{
    const struct map_entry *entry = map_find(&scheduler->threads, id, 0);

    return entry ? entry->pointer : NULL;
}

static void free_thread(struct ghc_thread *thread)
{
    if (thread)
        evlog_buffer_free(&thread->timeline.phases);
    free(thread);
}

/* Takes over `thread`, which may be NULL for want of memory. Returns it, or NULL. */
static struct ghc_thread *keep_thread(struct ghc_scheduler *scheduler, uint32_t id,
                                      struct ghc_thread *thread)
{
    struct map_entry *entry = thread ? evlog_map_put(&scheduler->threads, id, 0) : NULL;

    if (!entry) {
        free_thread(thread);
        scheduler->queue->failed = true;
        return NULL;
    }
    entry->pointer = thread;
    return thread;
}

static void forget_label(struct ghc_scheduler *scheduler, uint32_t id)
{
    struct map_entry *entry = map_find(&scheduler->labels, id, 0);

    if (entry) {
        free(entry->pointer);
        evlog_map_remove(&scheduler->labels, entry);
    }
}

static struct ghc_recent_thread *recall(struct ghc_scheduler *scheduler, uint32_t id)
{
    struct ghc_recent_thread *recent = &scheduler->recent[id % GHC_RECENT_THREADS];

    if (recent->id != id)
        *recent = (struct ghc_recent_thread){.id = id};
    return recent;
}

/*
 * Only the first threads, and those that have run for long, get a timeline of their own. Returns
 * NULL for any other.
 */
static struct ghc_thread *give_own_timeline(struct ghc_scheduler *scheduler, uint32_t id)
{
    const struct map_entry *label = map_find(&scheduler->labels, id, 0);
    bool early = scheduler->own_count < (label ? OWN_TIMELINES_IF_LABELLED : OWN_TIMELINES);
    char numbered[32];

    if (id >= GHC_RUNTIME_TID || (!early && recall(scheduler, id)->ran_ns < LONG_RUN_NS))
        return NULL;

    struct ghc_thread *thread = keep_thread(scheduler, id, calloc(1, sizeof *thread));

    if (!thread)
        return NULL;
    thread->timeline.tid = id;
    scheduler->own_count++;
    snprintf(numbered, sizeof numbered, "thread %u", id);
    name_timeline(scheduler, id, label ? label->pointer : numbered);
    forget_label(scheduler, id);
    return thread;
}

static struct ghc_thread *take_shared_timeline(struct ghc_scheduler *scheduler)
{
    struct ghc_thread *thread;
    char name[32];

    if (scheduler->spare.size) {
        scheduler->spare.size -= sizeof(void *);
        return BUFFER_ITEMS(&scheduler->spare, void *)[BUFFER_COUNT(&scheduler->spare, void *)];
    }
    if (!(thread = calloc(1, sizeof *thread)))
        return NULL;
    thread->shared = true;
    thread->timeline.tid = GHC_FIRST_SHARED_TID + scheduler->shared_count;
    snprintf(name, sizeof name, "short threads %u", scheduler->shared_count++);
    name_timeline(scheduler, thread->timeline.tid, name);
    return thread;
}

/*
 * A shared timeline is kept for the next thread, unless this thread left a phase open on it. Then
 * it is ended, so that the next thread does not inherit the phase.
 */
static void drop_timeline(struct ghc_scheduler *scheduler, uint32_t id, struct ghc_thread *thread)
{
    void *spare = thread;

    evlog_map_remove(&scheduler->threads, map_find(&scheduler->threads, id, 0));
    if (thread->shared && !thread->timeline.phases.size) {
        buffer_append(&scheduler->spare, &spare, sizeof spare);
        if (!scheduler->spare.failed)
            return;
        scheduler->queue->failed = true;
    }
    if (thread->timeline.read_ns < scheduler->queue->time_ns)
        evlog_ghc_timeline_read_clock(&thread->timeline, scheduler->queue);
    ghc_push_value(scheduler->queue, thread->timeline.tid, EVLOG_THREAD_END, NULL, 0);
    free_thread(thread);
}

static void attach(struct ghc_scheduler *scheduler, struct ghc_cap *cap, struct ghc_thread *thread)
{
    /* Its stop on the other capability has this same time, and has not been read yet. */
    if (thread->running_on) {
        thread->running_on->thread = NULL;
        evlog_ghc_timeline_stop(&thread->timeline, scheduler->queue);
    }
    cap->thread = thread;
    thread->running_on = cap;
    thread->home = cap->number;
    evlog_ghc_timeline_run(&thread->timeline, scheduler->queue);
}

static void detach(struct ghc_scheduler *scheduler, struct ghc_cap *cap)
{
    struct ghc_thread *thread = cap->thread;

    if (cap->running && (!thread || thread->shared))
        recall(scheduler, cap->thread_id)->ran_ns += scheduler->queue->time_ns - cap->run_ns;
    cap->running = false;
    cap->thread = NULL;
    if (!thread)
        return;
    thread->running_on = NULL;
    evlog_ghc_timeline_stop(&thread->timeline, scheduler->queue);
    if (thread->shared && !thread->timeline.phases.size)
        drop_timeline(scheduler, cap->thread_id, thread);
}

static void leave_mutator(struct ghc_scheduler *scheduler, struct ghc_cap *cap)
{
    if (cap->running)
        ghc_push_value(scheduler->queue, cap->tid, EVLOG_END, scheduler->mutator, 0);
    detach(scheduler, cap);
}

static const struct evlog_name *loss_reason(struct ghc_scheduler *scheduler)
{
    bool cut = scheduler->types->log->status == EVLOG_TRUNCATED;

    return ghc_name(scheduler->queue, cut ? "truncated" : "damaged", "");
}

/* Whether the thread may have run, since it was last seen, where records are missing. */
static bool was_out_of_sight(const struct ghc_scheduler *scheduler, const struct ghc_thread *thread)
{
    if (scheduler->types->log->status == EVLOG_COMPLETE || thread->home >= GHC_MAX_CAPS)
        return false;

    const struct ghc_cap *home = scheduler->caps[thread->home];

    return !home || home->in_gap || home->gap_end_ns > thread->timeline.changed_ns;
}

static void run_thread(struct ghc_scheduler *scheduler, struct ghc_cap *cap, uint32_t id)
{
    if (!scheduler->mutator)
        scheduler->mutator = ghc_name(scheduler->queue, "mutator", "u32 thread");
    leave_mutator(scheduler, cap);
    ghc_push_named(scheduler->queue, cap->tid, EVLOG_BEGIN, scheduler->mutator,
                   (struct span){(const uint8_t *)&id, sizeof id});
    cap->running = true;
    cap->thread_id = id;
    cap->run_ns = scheduler->queue->time_ns;

    struct ghc_thread *thread = find_thread(scheduler, id);

    if (!thread)
        thread = give_own_timeline(scheduler, id);
    else if (was_out_of_sight(scheduler, thread))
        evlog_ghc_timeline_lose(&thread->timeline, scheduler->queue, loss_reason(scheduler));
    if (thread)
        attach(scheduler, cap, thread);
}

static void finish_thread(struct ghc_scheduler *scheduler, uint32_t id)
{
    struct ghc_thread *thread = find_thread(scheduler, id);

    if (thread && !thread->running_on)
        drop_timeline(scheduler, id, thread);
    forget_label(scheduler, id);
    recall(scheduler, id)->finished = true;
}

/* The detail is the owner of a black hole, or the size of a stack that overflowed. */
static bool stop_thread(struct ghc_scheduler *scheduler, struct ghc_cap *cap, uint32_t id,
                        struct cursor *cursor)
{
    static const char *const layouts[] = {"u32 thread", "u32 thread, u32 detail"};
    uint32_t status = (uint32_t)take_big(cursor, 2);
    uint32_t fields[] = {id, cursor_left(cursor) >= 4 ? (uint32_t)take_big(cursor, 4) : 0, status};
    size_t variant = fields[1] != 0;
    struct span payload = {(const uint8_t *)fields, sizeof fields};
    const struct evlog_name *name;

    if (cursor->failed)
        return false;
    if (status < GHC_STOP_REASONS && stop_names[status]) {
        const struct evlog_name **known = &scheduler->stops[status][variant];

        if (!*known)
            *known = ghc_name(scheduler->queue, stop_names[status], layouts[variant]);
        name = *known;
        payload.size = (1 + variant) * sizeof *fields;
    } else {
        name = ghc_name(scheduler->queue, "stop", "u32 thread, u32 detail, u32 status");
    }
    ghc_push_named(scheduler->queue, cap->tid, EVLOG_MESSAGE, name, payload);
    leave_mutator(scheduler, cap);
    if (status == THREAD_FINISHED)
        finish_thread(scheduler, id);
    return true;
}

static void label_thread(struct ghc_scheduler *scheduler, uint32_t id, struct span text)
{
    const struct ghc_thread *thread = find_thread(scheduler, id);
    char label[MAX_THREAD_NAME_SIZE + 1];
    size_t size = text.size < MAX_THREAD_NAME_SIZE ? text.size : MAX_THREAD_NAME_SIZE;

    while (size && size < text.size && (text.data[size] & 0xc0) == 0x80)
        size--; /* to the start of a UTF-8 character */
    *put_bytes((uint8_t *)label, text.data, size) = 0;
    if (!size || recall(scheduler, id)->finished)
        return;
    if (thread && !thread->shared) {
        name_timeline(scheduler, id, label);
        return;
    }
    forget_label(scheduler, id);

    struct map_entry *entry = evlog_map_put(&scheduler->labels, id, 0);

    if (!entry || !(entry->pointer = strdup(label)))
        scheduler->queue->failed = true;
}

static void enter_gap(struct ghc_scheduler *scheduler, struct ghc_cap *cap)
{
    const struct evlog_name *reason = loss_reason(scheduler);

    ghc_push_value(scheduler->queue, cap->tid, EVLOG_LOST, reason, EVLOG_UNKNOWN);
    if (cap->user_named)
        evlog_ghc_timeline_lose(&cap->user, scheduler->queue, reason);
    if (cap->thread) {
        evlog_ghc_timeline_stop(&cap->thread->timeline, scheduler->queue);
        evlog_ghc_timeline_lose(&cap->thread->timeline, scheduler->queue, reason);
        cap->thread->home = GHC_GLOBAL; /* so that it is not told twice */
    }
    detach(scheduler, cap);
    cap->in_gap = true;
}

void evlog_ghc_schedule(struct ghc_scheduler *scheduler, struct ghc_cap *cap,
                        const struct ghc_record *record)
{
    struct cursor cursor = cursor_over((struct span){record->payload, record->size});
    uint32_t id = (uint32_t)take_big(&cursor, 4);
    struct ghc_thread *thread;

    if (record->type == GHC_GAP) {
        enter_gap(scheduler, cap);
    } else if (cursor.failed) {
        evlog_ghc_push_unknown(scheduler->types, cap->tid, record);
    } else if (record->type == GHC_RUN_THREAD) {
        run_thread(scheduler, cap, id);
    } else if (record->type == GHC_STOP_THREAD) {
        if (!stop_thread(scheduler, cap, id, &cursor))
            evlog_ghc_push_unknown(scheduler->types, cap->tid, record);
    } else {
        evlog_ghc_push_record(scheduler->types, cap->tid, record);
        if (record->type == GHC_THREAD_LABEL)
            label_thread(scheduler, id, take_terminated(&cursor));
        else if ((thread = find_thread(scheduler, id)) && !was_out_of_sight(scheduler, thread))
            thread->home = (uint16_t)take_big(&cursor, 2);
    }
}

static void borrow_timeline(struct ghc_scheduler *scheduler, struct ghc_cap *cap)
{
    uint32_t id = cap->thread_id;

    if (find_thread(scheduler, id))
        return; /* it runs elsewhere too, which no whole log says */

    struct ghc_thread *thread = keep_thread(scheduler, id, take_shared_timeline(scheduler));

    if (!thread)
        return;
    if (!scheduler->borrower)
        scheduler->borrower = ghc_name(scheduler->queue, "switch to thread", "u32 thread");
    attach(scheduler, cap, thread);
    ghc_push_named(scheduler->queue, thread->timeline.tid, EVLOG_MESSAGE, scheduler->borrower,
                   (struct span){(const uint8_t *)&id, sizeof id});
}

static struct ghc_timeline *cap_user_timeline(struct ghc_scheduler *scheduler, struct ghc_cap *cap)
{
    bool global = cap->number == GHC_GLOBAL;
    char name[32];

    if (!cap->user_named) {
        cap->user.tid = global ? GHC_RUNTIME_USER_TID : GHC_FIRST_CAP_USER_TID + cap->number;
        snprintf(name, sizeof name, "threads on cap %u", cap->number);
        name_timeline(scheduler, cap->user.tid, global ? "threads" : name);
        cap->user_named = true;
    }
    return &cap->user;
}

void evlog_ghc_add_user_event(struct ghc_scheduler *scheduler, struct ghc_cap *cap,
                              const struct ghc_record *record)
{
    if (!cap->thread && cap->running)
        borrow_timeline(scheduler, cap);
    evlog_ghc_timeline_add(cap->thread ? &cap->thread->timeline : cap_user_timeline(scheduler, cap),
                           scheduler->queue, &scheduler->user_names, record);
}

static int compare_timelines(const void *left, const void *right)
{
    const struct ghc_thread *a = *(void *const *)left;
    const struct ghc_thread *b = *(void *const *)right;

    return (a->timeline.tid > b->timeline.tid) - (a->timeline.tid < b->timeline.tid);
}

void evlog_ghc_scheduler_finish(struct ghc_scheduler *scheduler)
{
    struct buffer left = {0};

    buffer_append(&left, scheduler->spare.data, scheduler->spare.size);
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&scheduler->threads, entry));)
        buffer_append(&left, &entry->pointer, sizeof entry->pointer);
    if (left.size)
        qsort(left.data, BUFFER_COUNT(&left, void *), sizeof(void *), compare_timelines);
    for (size_t i = 0; i < BUFFER_COUNT(&left, void *); i++) {
        struct ghc_thread *thread = BUFFER_ITEMS(&left, void *)[i];

        if (scheduler->types->log->status == EVLOG_COMPLETE)
            evlog_ghc_timeline_read_clock(&thread->timeline, scheduler->queue);
        ghc_push_value(scheduler->queue, thread->timeline.tid, EVLOG_THREAD_END, NULL, 0);
    }
    scheduler->queue->failed |= left.failed;
    evlog_buffer_free(&left);
}

void evlog_ghc_scheduler_free(struct ghc_scheduler *scheduler)
{
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&scheduler->threads, entry));)
        free_thread(entry->pointer);
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&scheduler->labels, entry));)
        free(entry->pointer);
    for (size_t i = 0; i < BUFFER_COUNT(&scheduler->spare, void *); i++)
        free_thread(BUFFER_ITEMS(&scheduler->spare, void *)[i]);
    evlog_map_free(&scheduler->threads);
    evlog_map_free(&scheduler->labels);
    evlog_ghc_user_names_free(&scheduler->user_names);
    evlog_buffer_free(&scheduler->spare);
}
