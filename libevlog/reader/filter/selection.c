#include "reader/filter/selection.h"

#include "reader/filter/held.h"

#include <stdlib.h>

/*
 * With this many events held back, a phase is judged by the fields of its begin. --inside waits
 * longer before it gives a phase up, since the events in it cannot be brought back.
 */
#define MOST_HELD 20000
#define MOST_MEMORY_INSIDE (READER_MEMORY_LIMIT / 4 * 3)

/* What became of an opener. */
struct decision {
    struct held *held; /* NULL if the verdict was clear at once */
    bool stays;

    /* With --inside, for a phase: the enclosure that its thread was in before the phase began. */
    struct enclosure outer;
};

bool evlog_selection_init(struct selection *selection, struct context *context,
                          struct filter *filter)
{
    *selection = (struct selection){.context = context, .filter = filter};
    selection->timed = evlog_filter_tests_durations(filter);
    selection->holds = selection->timed || filter->inside.size || evlog_filter_tests_fields(filter);
    TAILQ_INIT(&selection->held);
    TAILQ_INIT(&selection->given);
    selection->events = malloc(BATCH_CAPACITY * sizeof *selection->events);
    selection->closers = malloc(BATCH_CAPACITY * sizeof(const struct evlog_event *));
    return selection->events && selection->closers;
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

static bool is_end(const struct evlog_event *event)
{
    return event->kind == EVLOG_END || event->kind == EVLOG_CALL_END;
}

/* Whether it begins a phase, or a call that has fields, so that its end may bring more. */
static bool awaits_fields(const struct evlog_event *opener)
{
    return opener->kind == EVLOG_BEGIN ||
           (opener->kind == EVLOG_CALL_BEGIN && evlog_event_has_fields(opener));
}

/* What has no duration is known only to have lasted until its closer. */
static struct subject closed(const struct evlog_event *opener, const struct evlog_event *closer)
{
    int64_t ns = closer->kind == EVLOG_UNFINISHED ? EVLOG_UNKNOWN : evlog_event_duration(closer);
    struct duration_range range = {ns, ns};

    if (ns == EVLOG_UNKNOWN)
        range = (struct duration_range){later(closer->time_ns - opener->time_ns, 0), NEVER};
    return (struct subject){opener, range, is_end(closer) ? closer : NULL, false};
}

static struct subject still_open(const struct evlog_event *opener, int64_t lasted_ns)
{
    return (struct subject){opener, {lasted_ns, NEVER}, NULL, awaits_fields(opener)};
}

static enum verdict final(enum verdict verdict)
{
    return verdict == VERDICT_YES ? VERDICT_YES : VERDICT_NO;
}

static enum verdict test_closed(struct selection *selection, const struct evlog_event *opener,
                                const struct evlog_event *closer)
{
    struct subject subject = closed(opener, closer);

    return final(evlog_filter_test(selection->filter, &subject));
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
        evlog_held_unlist(selection, opener);
        opener->uses--;
    }
    evlog_held_let_go(selection, opener);
}

/* Whether the filters judge what this event opens as a whole. */
static bool is_judged_whole(const struct selection *selection, const struct evlog_event *opener)
{
    if (opener->kind == EVLOG_BEGIN)
        return true;
    if (!selection->holds || selection->filter->inside.size)
        return false;
    return awaits_fields(opener) || (selection->timed && kind_of(opener->kind)->opens &&
                                     opener->kind != EVLOG_LOCK_ACQUIRED);
}

static enum verdict judge(struct selection *selection, const struct evlog_event *event,
                          const struct decision *on_opener, const struct evlog_event *closer,
                          bool is_outside)
{
    if (on_opener && (event->kind == EVLOG_UNFINISHED || is_judged_whole(selection, event->opener)))
        return on_opener->held ? VERDICT_OPEN : on_opener->stays ? VERDICT_YES : VERDICT_NO;
    if (kind_of(event->kind)->group == GROUP_READER)
        return VERDICT_YES;
    if (is_outside)
        return VERDICT_NO;
    if (closer && is_judged_whole(selection, event))
        return test_closed(selection, event, closer);

    struct subject subject = is_judged_whole(selection, event)
                                 ? still_open(event, 0)
                                 : (struct subject){.event = event, .duration = NO_DURATION};
    return evlog_filter_test(selection->filter, &subject);
}

/*
 * Restores a phase that was removed because of its begin alone, but whose end turns out to pass the
 * test. Earlier events have been given out already, so it is reported like a crossed scope, with
 * three events at the time of its end: a begin, an implied end, and the real end with the duration.
 */
static void bring_back(struct selection *selection, const struct evlog_event *end)
{
    struct evlog_event begin = *end->opener, set_aside = *end, late_end = *end;

    begin.time_ns = end->time_ns;
    begin.thread = end->thread;
    begin.opener = NULL;
    begin.flags = EVLOG_IMPLIED;
    set_aside.opener = &begin;
    set_aside.value = EVLOG_UNKNOWN;
    set_aside.size = 0;
    set_aside.flags = EVLOG_IMPLIED | EVLOG_CROSSED;
    evlog_hold(selection, &begin, VERDICT_YES);
    evlog_hold(selection, &set_aside, VERDICT_YES);

    begin.flags |= EVLOG_CROSSED;
    late_end.flags |= EVLOG_CROSSED;
    evlog_hold(selection, &begin, VERDICT_YES);
    evlog_hold(selection, &late_end, VERDICT_YES);
}

/*
 * Keeps pairs whole for EVLOG_READ_UNFINISHED. If an event's opener was removed, the event gets no
 * opener. If a closer is removed but its opener was kept, it becomes EVLOG_UNFINISHED instead.
 * Returns the event's new verdict.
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
                       const struct evlog_event *closer, bool is_outside, struct evlog_event *kept)
{
    struct decision *on_opener = event->opener ? decision_on(selection, event->opener) : NULL;
    bool may_hold = selection->holds && !selection->filter->inside.size, passes_late = false;

    if (on_opener && on_opener->held && closes(event)) {
        bool was_given_up = is_end(event) && on_opener->held->verdict == VERDICT_NO;

        settle(selection, on_opener, event);
        passes_late = was_given_up && test_closed(selection, event->opener, event) == VERDICT_YES;
        if (passes_late && event->kind == EVLOG_END)
            bring_back(selection, event);
    }

    /* Of a call that could not be waited for, only the end remains. */
    enum verdict verdict = passes_late && event->kind == EVLOG_CALL_END
                               ? VERDICT_YES
                               : judge(selection, event, on_opener, closer, is_outside);
    bool mends = on_opener && selection->gives_unfinished && event->kind != EVLOG_END;
    struct held *held = NULL;

    if (verdict != VERDICT_NO || mends)
        *kept = *event;
    if (mends)
        verdict = mend_pair(selection, kept, verdict, on_opener);

    /* An event that stays must not overtake others, nor the thread's change of name. */
    bool waits =
        may_hold && verdict != VERDICT_NO &&
        (verdict == VERDICT_OPEN || selection->held_count || thread_of(event)->selection.renamed);
    if (waits)
        held = evlog_hold(selection, kept, verdict);
    if (verdict == VERDICT_OPEN && on_opener)
        evlog_held_follow(held, on_opener->held);

    struct decision *own = kind_of(event->kind)->opens ? decision_on(selection, event) : NULL;
    if (own) {
        own->stays = verdict == VERDICT_YES && kept->kind == event->kind;
        if ((own->held = verdict == VERDICT_OPEN ? held : NULL))
            held->uses++;
    }
    return !waits && verdict == VERDICT_YES && finish(selection, kept);
}

static void enter_phase(struct selection *selection, const struct evlog_event *begin,
                        const struct evlog_event *end)
{
    struct enclosure *enclosure = &thread_of(begin)->selection.enclosure;
    struct decision *decision = decision_on(selection, begin);
    struct subject phase = end ? closed(begin, end) : still_open(begin, 0);
    enum verdict verdict = evlog_filter_choose(selection->filter, &phase);
    struct held *undecided;

    if (decision)
        decision->outer = *enclosure;
    if (verdict == VERDICT_YES) {
        *enclosure = (struct enclosure){VERDICT_YES, NULL};
    } else if (verdict == VERDICT_OPEN && !end && enclosure->verdict != VERDICT_YES && decision &&
               (undecided = evlog_held_copy(selection, begin, verdict))) {
        evlog_held_follow(undecided, enclosure->phase);
        *enclosure = (struct enclosure){VERDICT_OPEN, undecided};
    }
}

/* An undecided phase belongs to its thread's enclosure until it ends. */
static void leave_phase(struct selection *selection, const struct evlog_event *end)
{
    struct enclosure *enclosure = &thread_of(end)->selection.enclosure;
    struct decision *decision = decision_on(selection, end->opener);
    struct held *phase = enclosure->phase;

    if (!decision)
        return;
    if (phase && phase != decision->outer.phase) {
        struct subject subject = closed(&phase->event, end);
        enum verdict verdict = final(evlog_filter_choose(selection->filter, &subject));

        selection->filter->has_missed_phase |=
            phase->verdict == VERDICT_NO && verdict == VERDICT_YES;
        phase->verdict = phase->verdict == VERDICT_OPEN ? verdict : phase->verdict;
        evlog_held_let_go(selection, phase);
    }
    *enclosure = decision->outer;
    decision->outer = (struct enclosure){0};
}

/*
 * For --inside, and with the result of pass_event(). What lies outside matters only if it may have
 * to mend a pair. An event is held back only while a phase around it, or before it, is undecided.
 */
static bool enclose(struct selection *selection, const struct evlog_event *event,
                    const struct evlog_event *closer, struct evlog_event *kept)
{
    const struct thread_selection *thread = &thread_of(event)->selection;
    enum kind_group group = kind_of(event->kind)->group;
    bool is_given = false;

    if (event->kind == EVLOG_BEGIN)
        enter_phase(selection, event, closer);

    struct enclosure enclosure =
        group == GROUP_READER ? (struct enclosure){VERDICT_YES, NULL} : thread->enclosure;
    if (enclosure.verdict != VERDICT_NO ||
        (group != GROUP_PHASE && (event->opener || kind_of(event->kind)->opens))) {
        if (enclosure.verdict == VERDICT_OPEN || selection->held_count || thread->renamed)
            evlog_held_follow(evlog_hold(selection, event, enclosure.verdict), enclosure.phase);
        else
            is_given = pass_event(selection, event, NULL, enclosure.verdict == VERDICT_NO, kept);
    }
    if (event->kind == EVLOG_END && event->opener)
        leave_phase(selection, event);
    return is_given;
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

/* The commonest event that a filter removes needs no judging of its own. */
static inline bool ends_removed_phase(struct selection *selection, const struct evlog_event *event)
{
    const struct decision *decision =
        event->kind == EVLOG_END && event->opener ? decision_on(selection, event->opener) : NULL;

    return decision && !decision->held && !decision->stays;
}

size_t evlog_selection_pass(struct selection *selection, const struct evlog_event *events,
                            size_t count)
{
    size_t kept = 0;

    if (selection->holds)
        find_closers(selection, events, count);
    for (size_t i = 0; i < count && !selection->context->failure; i++) {
        const struct evlog_event *closer = selection->holds ? selection->closers[i] : NULL;

        if (selection->filter->inside.size)
            kept += enclose(selection, &events[i], closer, &selection->events[kept]);
        else if (!ends_removed_phase(selection, &events[i]))
            kept += pass_event(selection, &events[i], closer, false, &selection->events[kept]);
    }
    if (count)
        selection->now_ns = later(selection->now_ns, events[count - 1].time_ns);
    return kept;
}

/* Judges an opener anew by how long it has lasted, and by its own fields if patience has run out.
 */
static enum verdict review(struct selection *selection, struct held *opener, enum patience patience)
{
    struct subject subject =
        still_open(&opener->event, later(selection->now_ns - opener->event.time_ns, 0));
    struct filter *filter = selection->filter;

    if (opener->verdict != VERDICT_OPEN)
        return opener->verdict;
    subject.awaits_end &= patience == PATIENCE_FULL && selection->held_count < MOST_HELD;
    opener->verdict = filter->inside.size ? evlog_filter_choose(filter, &subject)
                                          : evlog_filter_test(filter, &subject);
    if (patience == PATIENCE_NONE)
        return opener->verdict = final(opener->verdict);
    if (filter->inside.size && opener->verdict == VERDICT_NO &&
        selection->context->memory < MOST_MEMORY_INSIDE) {
        subject.awaits_end = true;
        opener->verdict = evlog_filter_choose(filter, &subject);
    }
    return opener->verdict;
}

/* A leader is an undecided phase around the event. The event stays if any of its leaders does. */
static enum verdict verdict_by_now(struct selection *selection, struct held *held,
                                   enum patience patience)
{
    enum verdict best = held->leader ? VERDICT_NO : review(selection, held, patience);

    for (struct held *leader = held->leader; leader && best != VERDICT_YES;
         leader = leader->leader) {
        enum verdict verdict = review(selection, leader, patience);

        best = verdict > best ? verdict : best;
    }
    return best;
}

size_t evlog_selection_release(struct selection *selection, enum patience patience)
{
    size_t count = 0;

    evlog_held_free_list(selection, &selection->given);
    for (struct held *held; count < BATCH_SIZE && (held = TAILQ_FIRST(&selection->held));) {
        struct traced_thread *thread = thread_of(&held->event);
        enum verdict verdict = verdict_by_now(selection, held, patience);
        bool renames = held->event.kind == KIND_RENAME;

        if (verdict == VERDICT_OPEN || (renames && count))
            break;
        evlog_held_unlist(selection, held);
        TAILQ_INSERT_TAIL(&selection->given, held, link);
        thread->info.name = thread->selection.name;
        if (renames) {
            memcpy(thread->selection.name, held->payloads, sizeof thread->selection.name);
        } else if (selection->filter->inside.size) {
            count += pass_event(selection, &held->event, NULL, verdict == VERDICT_NO,
                                &selection->events[count]);
        } else if (verdict == VERDICT_YES) {
            selection->events[count] = held->event;
            count += finish(selection, &selection->events[count]);
        }
    }
    return count;
}

static void forget_decisions(struct selection *selection, const struct buffer *decisions)
{
    for (size_t i = 0; i < BUFFER_COUNT(decisions, struct decision); i++)
        evlog_held_let_go(selection, BUFFER_ITEMS(decisions, struct decision)[i].held);
}

/* Each undecided phase is held once for its thread, and once by each phase directly inside it. */
static void forget_thread(struct selection *selection, struct thread_selection *thread)
{
    const struct held *phase = thread->enclosure.phase;

    evlog_held_let_go(selection, thread->enclosure.phase);
    for (size_t i = BUFFER_COUNT(&thread->phases, struct decision); i--;) {
        struct held *outer = BUFFER_ITEMS(&thread->phases, struct decision)[i].outer.phase;

        if (outer && outer != phase) {
            phase = outer;
            evlog_held_let_go(selection, outer);
        }
    }
    forget_decisions(selection, &thread->phases);
}

void evlog_selection_free(struct selection *selection, struct batch *batch)
{
    evlog_held_free_list(selection, &selection->held);
    evlog_held_free_list(selection, &selection->given);
    for (struct traced_thread *thread = TAILQ_FIRST(&batch->alive); thread;
         thread = TAILQ_NEXT(thread, link))
        forget_thread(selection, &thread->selection);
    for (struct traced_thread *thread = TAILQ_FIRST(&batch->ended); thread;
         thread = TAILQ_NEXT(thread, link))
        forget_thread(selection, &thread->selection);
    forget_decisions(selection, &selection->slots);
    evlog_release_buffer(selection->context, &selection->slots);
    free(selection->events);
    free(selection->closers);
}
