/*
 * The path of most events: begins, ends and allocations that only add to figures which are there
 * already. It calls nothing, so its state stays in registers. It stops at any other event that the
 * module takes, and must leave the figures as phases.c would.
 */
#include "analysis/modules/time/thread_time.h"

/* The thread's state of the same names. `current` has been touched. */
struct position {
    struct node *current;
    int64_t last_ns;
    int64_t slice_end_ns;
    int64_t charged_ns; /* the current node is owed the time from here to last_ns */
};

static inline bool is_plain(const struct evlog_event *event, enum evlog_kind kind)
{
    return event->kind == kind && !event->flags;
}

static inline bool is_in_slice(const struct position *position, int64_t time_ns)
{
    return time_ns >= position->last_ns && time_ns < position->slice_end_ns;
}

static inline void charge(struct position *position, int64_t now)
{
    position->current->tally.phase.self_ns += now - position->charged_ns;
    position->charged_ns = position->last_ns = now;
}

/* A phase with nothing inside, as most are, need never be the current one. */
static inline bool try_leaf(struct position *position, struct node *leaf,
                            const struct evlog_event *begin)
{
    const struct evlog_event *end = begin + 1;

    if (!is_plain(end, EVLOG_END) || UNLIKELY(!is_in_slice(position, end->time_ns)))
        return false;

    /* A histogram has no room for a negative duration. */
    int64_t duration = end->time_ns - begin->time_ns;

    if (UNLIKELY(!histogram_try_add(&leaf->tally.durations, duration)))
        return false;
    leaf->tally.phase.total_ns += duration;
    leaf->tally.phase.self_ns += duration;
    position->charged_ns += duration;
    position->last_ns = end->time_ns;
    return true;
}

/* These three return how many events they took. */
static inline size_t take_begin(struct time_totals *totals, struct position *position,
                                const struct evlog_event *event, bool has_next)
{
    struct node *node = *recent_place(totals, position->current, event->name->index);

    if (UNLIKELY(!node || node->parent != position->current ||
                 node->name_index != event->name->index || !node->touched ||
                 !is_in_slice(position, event->time_ns)))
        return 0;
    node->tally.phase.count++;
    if (has_next && try_leaf(position, node, event))
        return 2;
    charge(position, event->time_ns);
    node->begin_ns = position->last_ns;
    position->current = node;
    return 1;
}

static inline size_t take_end(struct position *position, int64_t now)
{
    struct node *node = position->current;

    if (UNLIKELY(!node->parent || !node->parent->touched || node->resumed ||
                 !is_in_slice(position, now) ||
                 !histogram_try_add(&node->tally.durations, now - node->begin_ns)))
        return 0;
    charge(position, now);
    node->tally.phase.total_ns += now - node->begin_ns;
    position->current = node->parent;
    return 1;
}

static inline size_t take_allocation(struct node *node, const struct evlog_event *event)
{
    node->tally.phase.self_allocations++;
    node->tally.phase.self_alloc_bytes += (uint64_t)block_size(payload_word(event, 1));
    return 1;
}

const struct evlog_event *evlog_add_plain_phases(struct thread_time *thread,
                                                 const struct evlog_event *event,
                                                 const struct evlog_event *end)
{
    struct position position = {thread->current, thread->last_ns, thread->timeline.end_ns,
                                thread->last_ns};
    struct time_totals *totals = thread->totals;

    touch(thread, position.current);
    for (size_t taken = 1; taken && event < end; event += taken) {
        if (is_plain(event, EVLOG_BEGIN))
            taken = take_begin(totals, &position, event, event + 1 < end);
        else if (is_plain(event, EVLOG_END))
            taken = take_end(&position, event->time_ns);
        else if (event->kind == EVLOG_ALLOC)
            taken = take_allocation(position.current, event);
        else
            taken = !(KIND_BIT(event->kind) & TIME_KINDS);
    }
    charge(&position, position.last_ns);
    thread->current = position.current;
    thread->last_ns = position.last_ns;
    return event;
}
