/*
 * Where the time went, by phase. Each living thread has a tree of its own, in which the way up from
 * the current node is the stack of open phases. The tree is merged into the results when its thread
 * ends, or sooner if the trees grow large. The inline functions are the path of most events.
 */
#ifndef EVLOG_ANALYSIS_PHASES_H
#define EVLOG_ANALYSIS_PHASES_H

#include "analysis/state.h"

/* The node for `name` inside the current one. Returns NULL if there is no memory. */
struct node *evlog_phases_child(struct thread_state *thread, const struct evlog_name *name);

/* A begin or an end that has flags. */
void evlog_phases_add_unusual(struct thread_state *thread, const struct evlog_event *event);

/* Merges the thread's tree if it is too large. Call it when its CPU time has just been settled. */
void evlog_phases_trim(struct thread_state *thread);

/* Merges the tree of a thread that has ended and fills in its row. Returns the bytes kept. */
size_t evlog_phases_report(struct thread_state *thread);

void evlog_phases_finish(struct analysis *analysis);

static inline void touch(struct thread_state *thread, struct node *node)
{
    if (UNLIKELY(!node->touched)) {
        node->touched = true;
        node->next = thread->touched;
        thread->touched = node;
    }
}

/* Gives the current phase the time up to `now`. Returns `now`, which never steps back. */
static inline int64_t phases_charge(struct thread_state *thread, int64_t now)
{
    struct node *node = thread->current;

    now = larger(now, thread->last_ns);
    if (UNLIKELY(now >= thread->slice_end_ns))
        evlog_slices_advance(thread, now);
    node->tally.phase.self_ns += now - thread->last_ns;
    thread->last_ns = now;
    touch(thread, node);
    return now;
}

static inline void phases_begin(struct analysis *analysis, struct thread_state *thread,
                                const struct evlog_event *event)
{
    int64_t now = phases_charge(thread, event->time_ns);
    struct node *node = row_find(&analysis->recent_nodes, event->name);

    if (UNLIKELY(!node || node->parent != thread->current) &&
        !(node = evlog_phases_child(thread, event->name)))
        return;
    node->tally.phase.count++;
    node->begin_ns = now;
    thread->current = node;
}

/* Closes the current phase, and returns how long it was seen to be open. */
static inline int64_t phases_leave(struct thread_state *thread, int64_t now)
{
    struct node *node = thread->current;
    int64_t duration = phases_charge(thread, now) - node->begin_ns;

    node->tally.phase.total_ns += duration;
    thread->current = node->parent;
    return duration;
}

static inline void phases_end(struct analysis *analysis, struct thread_state *thread,
                              const struct evlog_event *event)
{
    struct node *node = thread->current;

    if (UNLIKELY(!node->parent || node->resumed)) {
        evlog_phases_add_unusual(thread, event);
        return;
    }

    int64_t duration = phases_leave(thread, event->time_ns);

    if (UNLIKELY(duration > node->tally.durations.max || !node->tally.durations.count)) {
        node->tally.phase.slowest_start_ns = node->begin_ns;
        node->tally.phase.slowest_thread = thread->row;
    }
    require(analysis, histogram_add(&node->tally.durations, duration));
}

#endif
