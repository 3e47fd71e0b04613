#include "reader/filter/selection.h"

#include <stdlib.h>

/* This is no event. Its payload is the thread's name from here on. */
#define KIND_RENAME 0

/* An event that is held back, with copies of its payload, its opener and its opener's payload. */
struct held {
    struct evlog_event event;
    struct evlog_event opener;
    enum verdict verdict;
    struct held *task; /* the begin whose verdict a step shares, or NULL */
    unsigned uses;     /* by a list, by a decision, and by steps */
    bool is_listed;    /* among those that are held back */
    TAILQ_ENTRY(held) link;
    uint8_t payloads[];
};

/* What became of an opener. */
struct decision {
    struct held *held; /* NULL if the verdict was clear at once */
    bool stays;
};

static struct traced_thread *thread_of(const struct evlog_event *event)
{
    return (struct traced_thread *)event->thread;
}

bool evlog_selection_init(struct selection *selection, struct context *context,
                          struct filter *filter)
{
    *selection = (struct selection){.context = context, .filter = filter};
    TAILQ_INIT(&selection->held);
    TAILQ_INIT(&selection->given);
    selection->events = malloc(BATCH_CAPACITY * sizeof *selection->events);
    selection->closers = malloc(BATCH_CAPACITY * sizeof *selection->closers);
    return selection->events && selection->closers;
}

static void let_go(struct selection *selection, struct held *held)
{
    while (held && !--held->uses) {
        struct held *task = held->task;

        evlog_release(selection->context, held);
        held = task;
    }
}

static struct held *append(struct selection *selection, const struct evlog_event *event,
                           enum verdict verdict)
{
    const struct evlog_event *opener = event->opener;
    struct held *held = evlog_allocate(selection->context,
                                       sizeof *held + event->size + (opener ? opener->size : 0));

    if (!held)
        return NULL;
    held->event = *event;
    held->event.payload = memcpy(held->payloads, event->payload, event->size);
    if (opener) {
        held->event.opener = &held->opener;
        held->opener = *opener;
        held->opener.payload = memcpy(held->payloads + event->size, opener->payload, opener->size);
    }
    held->verdict = verdict;
    held->uses = 1;
    held->is_listed = true;
    TAILQ_INSERT_TAIL(&selection->held, held, link);
    thread_of(event)->selection.held++;
    return held;
}

static struct held *hold(struct selection *selection, const struct evlog_event *event,
                         enum verdict verdict)
{
    struct traced_thread *thread = thread_of(event);

    if (thread->selection.renamed)
        append(selection,
               &(struct evlog_event){.thread = event->thread,
                                     .payload = (const uint8_t *)thread->name,
                                     .size = sizeof thread->name,
                                     .kind = KIND_RENAME},
               VERDICT_YES);
    thread->selection.renamed = false;
    return append(selection, event, verdict);
}

static void unlist(struct selection *selection, struct held *held)
{
    TAILQ_REMOVE(&selection->held, held, link);
    held->is_listed = false;
    thread_of(&held->event)->selection.held--;
}

/* Returns NULL if there is no memory. */
static inline struct decision *decision_on(struct selection *selection,
                                           const struct evlog_event *opener)
{
    bool is_phase = opener->kind == EVLOG_BEGIN;
    struct buffer *decisions = is_phase ? &thread_of(opener)->selection.phases : &selection->slots;
    size_t index = is_phase ? opener->depth : opener->slot;
    size_t size = (index + 1) * sizeof(struct decision);

    if (size > decisions->size &&
        !evlog_append(selection->context, decisions, size - decisions->size))
        return NULL;
    return &BUFFER_ITEMS(decisions, struct decision)[index];
}

static bool closes(const struct evlog_event *event)
{
    return event->opener && event->kind != EVLOG_TASK_STEP;
}

/* What has no duration is known only to have lasted until its closer. */
static enum verdict test_closed(struct selection *selection, const struct evlog_event *opener,
                                const struct evlog_event *closer)
{
    int64_t ns = closer->kind == EVLOG_UNFINISHED ? EVLOG_UNKNOWN : evlog_event_duration(closer);
    struct duration_range range = {ns, ns};

    if (ns == EVLOG_UNKNOWN)
        range = (struct duration_range){later(closer->time_ns - opener->time_ns, 0), NEVER};
    return evlog_filter_test(selection->filter, opener, range) == VERDICT_YES ? VERDICT_YES
                                                                              : VERDICT_NO;
}

/* Gives a held opener its last verdict, now that its closer has come. */
static void settle(struct selection *selection, struct decision *decision,
                   const struct evlog_event *closer)
{
    struct held *opener = decision->held;

    if (opener->verdict == VERDICT_OPEN)
        opener->verdict = test_closed(selection, &opener->event, closer);
    *decision = (struct decision){.stays = opener->verdict == VERDICT_YES};
    if (!decision->stays && opener->is_listed) {
        unlist(selection, opener);
        opener->uses--;
    }
    let_go(selection, opener);
}

/* Whether the filters judge what this event opens as a whole. */
static bool is_judged_whole(const struct selection *selection, const struct evlog_event *opener)
{
    return opener->kind == EVLOG_BEGIN || (selection->timed && kind_of(opener->kind)->opens &&
                                           opener->kind != EVLOG_LOCK_ACQUIRED);
}

static enum verdict judge(struct selection *selection, const struct evlog_event *event,
                          const struct decision *on_opener, const struct evlog_event *closer)
{
    if (on_opener && (event->kind == EVLOG_UNFINISHED || is_judged_whole(selection, event->opener)))
        return on_opener->held ? VERDICT_OPEN : on_opener->stays ? VERDICT_YES : VERDICT_NO;
    if (kind_of(event->kind)->group == GROUP_READER)
        return VERDICT_YES;
    if (!is_judged_whole(selection, event))
        return evlog_filter_test(selection->filter, event, NO_DURATION);
    return closer ? test_closed(selection, event, closer)
                  : evlog_filter_test(selection->filter, event, (struct duration_range){0, NEVER});
}

/*
 * For a caller that was promised whole pairs: an event whose opener is removed has no opener, and
 * what loses its closer is unfinished. Returns the event's new verdict.
 */
static enum verdict mend_pair(const struct selection *selection, struct evlog_event *event,
                              enum verdict verdict, const struct decision *on_opener)
{
    const struct evlog_event *opener = event->opener;

    if (!(on_opener->stays || on_opener->held) ||
        !filter_wants_kind(selection->filter, opener->kind)) {
        event->opener = NULL;
        return event->kind == EVLOG_UNFINISHED ? VERDICT_NO : verdict;
    }
    if (!closes(event) ||
        (verdict != VERDICT_NO && filter_wants_kind(selection->filter, event->kind)))
        return verdict;
    event->value = evlog_event_duration(event);
    event->name = opener->name;
    event->kind = EVLOG_UNFINISHED;
    event->size = 0;
    event->flags &= EVLOG_CLIPPED | EVLOG_CUT_OFF;
    return VERDICT_YES;
}

/* Counts the depth anew, among the phases that stay. Returns whether the kind is wanted. */
static bool finish(const struct selection *selection, struct evlog_event *event)
{
    const struct filter *filter = selection->filter;
    struct thread_selection *thread = &thread_of(event)->selection;
    bool shows_phases =
        filter_wants_kind(filter, EVLOG_BEGIN) || filter_wants_kind(filter, EVLOG_END);

    thread->depth -= shows_phases && event->kind == EVLOG_END && event->opener;
    event->depth = (uint16_t)thread->depth;
    thread->depth += shows_phases && event->kind == EVLOG_BEGIN;
    if (event->kind == EVLOG_UNFINISHED)
        return selection->gives_unfinished;
    return kind_of(event->kind)->group == GROUP_READER || filter_wants_kind(filter, event->kind);
}

/* Puts a copy of the event at `kept`, and returns whether that is to be given out now. */
static bool pass_event(struct selection *selection, const struct evlog_event *event,
                       const struct evlog_event *closer, struct evlog_event *kept)
{
    struct decision *on_opener = event->opener ? decision_on(selection, event->opener) : NULL;

    if (on_opener && on_opener->held && closes(event))
        settle(selection, on_opener, event);

    enum verdict verdict = judge(selection, event, on_opener, closer);
    bool mends = on_opener && selection->gives_unfinished && event->kind != EVLOG_END;
    struct held *held = NULL;

    if (verdict != VERDICT_NO || mends)
        *kept = *event;
    if (mends)
        verdict = mend_pair(selection, kept, verdict, on_opener);
    if (selection->timed && verdict != VERDICT_NO)
        held = hold(selection, kept, verdict);
    if (held && verdict == VERDICT_OPEN && on_opener)
        (held->task = on_opener->held)->uses++;

    struct decision *own = kind_of(event->kind)->opens ? decision_on(selection, event) : NULL;
    if (own) {
        own->stays = verdict == VERDICT_YES && kept->kind == event->kind;
        if ((own->held = verdict == VERDICT_OPEN ? held : NULL))
            held->uses++;
    }
    return !selection->timed && verdict == VERDICT_YES && finish(selection, kept);
}

/* What closes within its own batch is judged at once, and need not be held back. */
static void find_closers(struct selection *selection, const struct evlog_event *events,
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t opener = ((uintptr_t)events[i].opener - (uintptr_t)events) / sizeof *events;

        selection->closers[i] = NULL;
        if (opener < i && closes(&events[i]))
            selection->closers[opener] = &events[i];
    }
}

size_t evlog_selection_pass(struct selection *selection, const struct evlog_event *events,
                            size_t count)
{
    size_t kept = 0;

    if (selection->timed)
        find_closers(selection, events, count);
    for (size_t i = 0; i < count && !selection->context->failure; i++)
        kept += pass_event(selection, &events[i], selection->timed ? selection->closers[i] : NULL,
                           &selection->events[kept]);
    if (count)
        selection->now_ns = later(selection->now_ns, events[count - 1].time_ns);
    return kept;
}

static enum verdict verdict_by_now(struct selection *selection, struct held *held, bool at_end)
{
    struct held *opener = held->task ? held->task : held;

    if (opener->verdict == VERDICT_OPEN)
        opener->verdict = evlog_filter_test(
            selection->filter, &opener->event,
            (struct duration_range){selection->now_ns - opener->event.time_ns, NEVER});
    if (opener->verdict == VERDICT_OPEN && at_end)
        opener->verdict = VERDICT_NO;
    return opener->verdict;
}

static void free_list(struct selection *selection, struct held_list *list)
{
    for (struct held *held; (held = TAILQ_FIRST(list));) {
        TAILQ_REMOVE(list, held, link);
        held->is_listed = false;
        let_go(selection, held);
    }
}

size_t evlog_selection_release(struct selection *selection, bool at_end)
{
    size_t count = 0;

    free_list(selection, &selection->given);
    for (struct held *held; count < BATCH_SIZE && (held = TAILQ_FIRST(&selection->held));) {
        struct traced_thread *thread = thread_of(&held->event);
        enum verdict verdict = verdict_by_now(selection, held, at_end);
        bool renames = held->event.kind == KIND_RENAME;

        if (verdict == VERDICT_OPEN || (renames && count))
            break;
        unlist(selection, held);
        TAILQ_INSERT_TAIL(&selection->given, held, link);
        if (renames) {
            memcpy(thread->selection.name, held->payloads, sizeof thread->selection.name);
        } else if (verdict == VERDICT_YES) {
            thread->info.name = thread->selection.name;
            selection->events[count] = held->event;
            count += finish(selection, &selection->events[count]);
        }
    }
    return count;
}

static void forget_decisions(struct selection *selection, const struct buffer *decisions)
{
    for (size_t i = 0; i < BUFFER_COUNT(decisions, struct decision); i++)
        let_go(selection, BUFFER_ITEMS(decisions, struct decision)[i].held);
}

void evlog_selection_free(struct selection *selection, struct batch *batch)
{
    free_list(selection, &selection->held);
    free_list(selection, &selection->given);
    for (struct traced_thread *thread = TAILQ_FIRST(&batch->alive); thread;
         thread = TAILQ_NEXT(thread, link))
        forget_decisions(selection, &thread->selection.phases);
    for (struct traced_thread *thread = TAILQ_FIRST(&batch->ended); thread;
         thread = TAILQ_NEXT(thread, link))
        forget_decisions(selection, &thread->selection.phases);
    forget_decisions(selection, &selection->slots);
    evlog_release_buffer(selection->context, &selection->slots);
    free(selection->events);
    free(selection->closers);
}
