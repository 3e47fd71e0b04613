/*
 * The path of most events: a thread's begins, ends and messages that only add to figures which are
 * there already. It calls nothing, so its state stays in registers. It stops at any other event,
 * and must leave the figures as phases.c and messages.c would.
 */
#include "analysis/phases.h"

/* The thread's state of the same names. `current` has been touched. */
struct place {
    struct node *current;
    int64_t last_ns;
    int64_t slice_end_ns;
    int64_t charged_ns; /* the current node is owed the time from here to last_ns */
};

static inline bool is_plain(const struct evlog_event *event, enum evlog_kind kind)
{
    return event->kind == kind && !event->flags;
}

static inline bool is_in_slice(const struct place *place, int64_t time_ns)
{
    return time_ns >= place->last_ns && time_ns < place->slice_end_ns;
}

static inline void charge(struct place *place, int64_t now)
{
    place->current->tally.phase.self_ns += now - place->charged_ns;
    place->charged_ns = place->last_ns = now;
}

/* A phase with nothing inside, as most are, need never be the current one. */
static inline bool try_leaf(struct place *place, struct node *leaf, const struct evlog_event *begin)
{
    const struct evlog_event *end = begin + 1;

    if (!is_plain(end, EVLOG_END) || end->thread != begin->thread ||
        UNLIKELY(!is_in_slice(place, end->time_ns)))
        return false;

    /* A histogram has no room for a negative duration. */
    int64_t duration = end->time_ns - begin->time_ns;

    if (UNLIKELY(!histogram_try_add(&leaf->tally.durations, duration)))
        return false;
    leaf->tally.phase.total_ns += duration;
    leaf->tally.phase.self_ns += duration;
    place->charged_ns += duration;
    place->last_ns = end->time_ns;
    return true;
}

/* These three return how many events they took. */
static inline size_t take_begin(struct evlog_analysis *analysis, struct place *place,
                                const struct evlog_event *event, bool has_next)
{
    struct node *node = recent_child(analysis, place->current, event->name);

    if (UNLIKELY(!node || !node->touched || !is_in_slice(place, event->time_ns)))
        return 0;
    node->tally.phase.count++;
    if (has_next && try_leaf(place, node, event))
        return 2;
    charge(place, event->time_ns);
    node->begin_ns = place->last_ns;
    place->current = node;
    return 1;
}

static inline size_t take_end(struct place *place, int64_t now)
{
    struct node *node = place->current;

    if (UNLIKELY(!node->parent || !node->parent->touched || node->resumed ||
                 !is_in_slice(place, now) ||
                 !histogram_try_add(&node->tally.durations, now - node->begin_ns)))
        return 0;
    charge(place, now);
    node->tally.phase.total_ns += now - node->begin_ns;
    place->current = node->parent;
    return 1;
}

/* A burst of one name is summed first, or each addition would wait for the last one's store. */
static inline size_t take_messages(struct evlog_analysis *analysis, const struct evlog_event *first,
                                   const struct evlog_event *end)
{
    struct evlog_message_summary *row = row_find(&analysis->messages, first->name);
    const struct evlog_event *event = first;
    uint64_t bytes = 0;
    size_t count = 0;

    if (UNLIKELY(!row))
        return 0;
    do {
        bytes += event->size;
        count++;
    } while (++event < end && is_plain(event, EVLOG_MESSAGE) && event->name == first->name &&
             event->thread == first->thread);
    row->count += count;
    row->bytes += bytes;
    return count;
}

const struct evlog_event *evlog_add_plain_events(struct thread_state *thread,
                                                 const struct evlog_event *event,
                                                 const struct evlog_event *end)
{
    struct place place = {thread->current, thread->last_ns, thread->slice_end_ns, thread->last_ns};
    struct evlog_analysis *analysis = thread->analysis;
    const struct evlog_thread *source = thread->source;
    const struct evlog_event *first = event;

    touch(thread, place.current);
    for (size_t taken = 1; taken && event < end && event->thread == source; event += taken) {
        if (is_plain(event, EVLOG_BEGIN))
            taken = take_begin(analysis, &place, event, event + 1 < end);
        else if (is_plain(event, EVLOG_END))
            taken = take_end(&place, event->time_ns);
        else
            taken = is_plain(event, EVLOG_MESSAGE) ? take_messages(analysis, event, end) : 0;
    }
    charge(&place, place.last_ns);
    thread->current = place.current;
    thread->last_ns = place.last_ns;
    thread->events += (size_t)(event - first);
    return event;
}
