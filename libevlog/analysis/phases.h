/*
 * Where the time went, by phase. Each living thread has a tree of its own, in which the way up from
 * the current node is the stack of open phases. The tree is merged into the results when its thread
 * ends, or sooner if the trees grow large.
 */
#ifndef EVLOG_ANALYSIS_PHASES_H
#define EVLOG_ANALYSIS_PHASES_H

#include "analysis/state.h"

/* Any begin or end. */
void evlog_phases_add(struct thread_state *thread, const struct evlog_event *event);

/* Merges the thread's tree if it is too large. Call it when its CPU time has just been settled. */
void evlog_phases_trim(struct thread_state *thread);

/* Merges the tree of a thread that has ended and fills in its row. Returns the bytes kept. */
size_t evlog_phases_report(struct thread_state *thread);

void evlog_phases_finish(struct evlog_analysis *analysis);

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
        evlog_slices_advance(thread, now, 0);
    node->tally.phase.self_ns += now - thread->last_ns;
    thread->last_ns = now;
    touch(thread, node);
    return now;
}

static inline struct node **recent_slot(struct evlog_analysis *analysis, const struct node *parent,
                                        uint32_t name_index)
{
    uint64_t start = (uintptr_t)parent * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_NODE_BITS);

    return &analysis->recent_nodes[(start + name_index) % (1 << RECENT_NODE_BITS)];
}

/* The node for `name` inside `parent` if it is at hand, or NULL. */
static inline struct node *recent_child(struct evlog_analysis *analysis, const struct node *parent,
                                        const struct evlog_name *name)
{
    struct node *node = *recent_slot(analysis, parent, name->index);

    return node && node->parent == parent && node->name_index == name->index ? node : NULL;
}

#endif
