/*
 * What the files of the time module share. It says where each thread's time went: by phase, on and
 * off the CPU, and along its timeline.
 *
 * Each living thread has a tree of its own, in which the way up from the current node is the stack
 * of open phases. The tree is merged into the totals when its thread ends, or sooner if the trees
 * grow large.
 */
#ifndef EVLOG_ANALYSIS_MODULES_TIME_THREAD_TIME_H
#define EVLOG_ANALYSIS_MODULES_TIME_THREAD_TIME_H

#include "analysis/figures/divider.h"
#include "analysis/module.h"
#include "analysis/modules/time/tree.h"

#define TIME_KINDS                                                                             \
    (KIND_BIT(EVLOG_BEGIN) | KIND_BIT(EVLOG_END) | KIND_BIT(EVLOG_ALLOC) |                     \
     KIND_BIT(EVLOG_LOCK_WAIT) | KIND_BIT(EVLOG_LOCK_ACQUIRED) | KIND_BIT(EVLOG_LOCK_FAILED) | \
     KIND_BIT(EVLOG_CALL_BEGIN) | KIND_BIT(EVLOG_CALL_END) | KIND_BIT(EVLOG_UNFINISHED) |      \
     KIND_BIT(EVLOG_CPU) | KIND_BIT(EVLOG_LOST) | KIND_BIT(EVLOG_THREAD_START) |               \
     KIND_BIT(EVLOG_THREAD_END))

#define RECENT_NODE_BITS 12

/* The module's state. */
struct time_totals {
    struct node *recent_nodes[1 << RECENT_NODE_BITS]; /* of any thread, by parent and name */
    size_t living_threads;
    size_t living_nodes;
    struct buffer phases; /* of struct tally, by name */
    struct tree paths;
    struct evlog_overhead overhead;
    struct buffer votes;       /* of int64_t, by name; all zeros between uses */
    struct buffer outer_calls; /* of struct open_call: the call around each open one, by slot */
};

struct open_call {
    const struct evlog_name *name; /* NULL for no call */
    enum evlog_wait wait;
    uint32_t slot;
};

struct cpu_clock {
    bool has_reading;
    int64_t reading;
    int64_t reading_ns;
    int64_t measured_ns;
    int64_t cpu_ns;
    int64_t first_delay_ns; /* the least and the greatest total of its waits for a core */
    int64_t last_delay_ns;

    struct open_call call;            /* the innermost */
    const struct evlog_name *awaited; /* a lock */
    int64_t wait_changed_ns;
    int64_t
        stretch_ns[EVLOG_WAIT_KINDS]; /* the time since the reading, by what it would wait for */
    int64_t off_cpu_ns[EVLOG_WAIT_KINDS];
    struct shares waits_by_name; /* the part in long gaps, by lock or call instead of by phase */
};

struct timeline {
    struct buffer slices;
    uint32_t first;
    uint32_t current;
    int64_t end_ns; /* of the current slice */
    int64_t votes;  /* the running time of the phase that leads in it */
};

struct thread_time {
    struct analysis_context *context; /* NULL before its first event */
    struct time_totals *totals;
    struct evlog_thread_summary *row;
    int64_t start_ns;

    struct node *current; /* the innermost open phase, or the root */
    int64_t last_ns;      /* self times are counted up to here */
    struct node *touched; /* the nodes that ran since the last CPU reading */
    struct tree tree;     /* what has not been merged into the totals yet */
    size_t kept_nodes;    /* those that the last merge left in it */

    struct map phases_by_name; /* these two have merged tallies, with the option thread_phases */
    struct buffer phases;
    struct tree paths; /* merged nodes, with the option thread_trees */

    struct cpu_clock cpu;
    struct timeline timeline;
};

/* phases.c */
void evlog_phases_add(struct thread_time *thread, const struct evlog_event *event);
void evlog_phases_report(struct thread_time *thread);
evlog_phase_rows evlog_phases_take(struct analysis_context *context, struct buffer *tallies);

/* Merges the thread's tree if it is too large. Call it when its CPU time has just been settled. */
void evlog_phases_trim(struct thread_time *thread);

/* plain_phases.c: returns the first event that it did not take, which may be `event`. */
const struct evlog_event *evlog_add_plain_phases(struct thread_time *thread,
                                                 const struct evlog_event *event,
                                                 const struct evlog_event *end);

/* cpu.c */
void evlog_cpu_start(struct thread_time *thread, const struct evlog_event *first);
void evlog_cpu_add_reading(struct thread_time *thread, const struct evlog_event *event);
void evlog_cpu_add_wait(struct thread_time *thread, const struct evlog_event *event);
void evlog_cpu_release_nodes(struct thread_time *thread);
void evlog_cpu_stop(struct thread_time *thread, int64_t now);
void evlog_cpu_report(struct thread_time *thread);

/* slices.c */
void evlog_slices_start(struct thread_time *thread);
void evlog_slices_advance(struct thread_time *thread, int64_t now, int64_t off_cpu_ns);
void evlog_slices_vote(struct thread_time *thread, int64_t extra_ns);
void evlog_slices_add_cpu(struct thread_time *thread, int64_t from, int64_t to, int64_t cpu_ns);
void evlog_slices_add_lock_wait(struct thread_time *thread, int64_t from, int64_t to);
void evlog_slices_add_loss(struct thread_time *thread, int64_t now);
void evlog_slices_report(struct thread_time *thread);

static inline void touch(struct thread_time *thread, struct node *node)
{
    if (UNLIKELY(!node->touched)) {
        node->touched = true;
        node->next = thread->touched;
        thread->touched = node;
    }
}

/* Gives the current phase the time up to `now`. Returns `now`, which never steps back. */
static inline int64_t phases_charge(struct thread_time *thread, int64_t now)
{
    struct node *node = thread->current;

    now = larger(now, thread->last_ns);
    if (UNLIKELY(now >= thread->timeline.end_ns))
        evlog_slices_advance(thread, now, 0);
    node->tally.phase.self_ns += now - thread->last_ns;
    thread->last_ns = now;
    touch(thread, node);
    return now;
}

static inline struct node **recent_place(struct time_totals *totals, const struct node *parent,
                                         uint32_t name_index)
{
    uint64_t start = (uintptr_t)parent * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_NODE_BITS);

    return &totals->recent_nodes[(start + name_index) % (1 << RECENT_NODE_BITS)];
}

#endif
