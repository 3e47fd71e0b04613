/*
 * The numbers of a summary. Names and processes are the reader's, so it must outlive them.
 * A signed figure that is not known is EVLOG_UNKNOWN. A NULL phase name means "(no phase)".
 */
#ifndef EVLOG_ANALYSIS_RESULTS_H
#define EVLOG_ANALYSIS_RESULTS_H

#include "analysis/histogram.h"

#include <evlog.h>
#include <evlog/reader.h>

/* A table, with the row that matters most first unless stated otherwise. */
#define ROWS(type)    \
    struct {          \
        type **at;    \
        size_t count; \
    }

#define WAIT_KINDS (EVLOG_WAIT_LOCK + 1)

struct thread_summary;

/* All phases of one name, or in a tree, those of one name under one path. */
struct phase {
    const struct evlog_name *name;
    const struct phase *parent; /* in a tree; NULL at its top */
    uint32_t depth;
    uint64_t count; /* begun */
    uint64_t unclosed;
    uint64_t unmatched;
    uint64_t resumed; /* found open after a gap */
    int64_t total_ns; /* with the phases inside, as are cpu_ns and alloc_bytes */
    int64_t cpu_ns;
    int64_t self_ns;
    int64_t self_cpu_ns;
    uint64_t alloc_bytes;
    uint64_t self_alloc_bytes;
    uint64_t self_allocations;
    struct spread durations;
    int64_t slowest_start_ns;
    const struct thread_summary *slowest_thread;
};

/* In a tree, each row is followed by those inside it. */
typedef ROWS(struct phase) phase_rows;

/* One of the equal parts of the time window, on one thread. */
struct slice {
    const struct evlog_name *phase; /* the innermost phase that ran most, or else that waited */
    int64_t cpu_ns;
    int64_t measured_ns; /* the time that cpu_ns is out of; 0 if the CPU time is not known */
    int64_t lock_wait_ns;
    bool lost;
};

enum open_kind {
    OPEN_PHASE,
    OPEN_CALL,
    OPEN_LOCK_WAIT,
    OPEN_LOCK_HOLD
};

/* Something that a thread was inside where a trace that was never closed stops. */
struct open_item {
    enum open_kind kind;
    const struct evlog_name *name;
    int64_t since_ns;
    uint64_t address;                    /* of a lock */
    const struct thread_summary *holder; /* of a lock that is waited for, or NULL */
};

struct thread_summary {
    const struct evlog_process *process; /* NULL in the one row for threads past the limit */
    uint32_t tid;
    uint64_t index; /* the reader's */
    char *name;
    uint64_t thread_count; /* 1, but for that row */
    uint64_t events;
    uint64_t dropped;
    int64_t start_ns;
    int64_t elapsed_ns; /* cpu_ns + off_cpu_ns + unmeasured_ns, but for the clocks' noise */
    int64_t cpu_ns;
    int64_t off_cpu_ns;
    int64_t unmeasured_ns;                 /* not between two readings of its CPU clock */
    int64_t wait_ns[WAIT_KINDS];           /* off_cpu_ns, split by enum evlog_wait */
    const struct evlog_name *most_awaited; /* the lock or call with most of that, or NULL */
    int64_t most_awaited_ns;
    struct phase no_phase; /* only the self figures count */
    phase_rows phases;     /* with summary_options.thread_phases */
    phase_rows tree;       /* with summary_options.thread_trees */
    struct slice *slices;  /* those in which it lived */
    uint32_t first_slice;
    uint32_t slice_count;
    bool cut_off;                /* it was running where a trace that was never closed stops */
    ROWS(struct open_item) open; /* if so; phases first, from the outermost */
};

struct message_summary {
    const struct evlog_name *name;
    uint64_t count;
    uint64_t bytes;
};

typedef ROWS(struct message_summary) message_rows;

struct counter_summary {
    const struct evlog_name *name;
    uint64_t count;
    int64_t min;
    int64_t max;
    int64_t last;
};

/* A phase's part in a lock's or a call's time. */
struct share {
    const struct evlog_name *phase;
    uint64_t count; /* 0 among a lock's blockers */
    int64_t ns;
};

typedef ROWS(struct share) share_rows;

struct lock_summary {
    const struct evlog_name *name;
    const struct evlog_process *process; /* of an instance, as is the address */
    uint64_t address;
    uint64_t tries; /* acquisitions, failures, and waits that never ended */
    uint64_t collisions;
    uint64_t failures;
    int64_t wait_ns;
    int64_t max_wait_ns;
    int64_t hold_ns;
    int64_t max_hold_ns;
    share_rows waiters;  /* wait_ns, by the phase that waited */
    share_rows holders;  /* hold_ns, by the phase that took the lock */
    share_rows blockers; /* wait_ns, by the phase that had taken the lock meanwhile */
};

typedef ROWS(struct lock_summary) lock_rows;

struct call_error {
    int number;
    uint64_t count;
};

struct call_summary {
    const struct evlog_name *name;
    enum evlog_wait wait;
    uint64_t calls;
    uint64_t errors;
    int64_t total_ns;
    struct spread durations;
    ROWS(struct call_error) by_errno;
    share_rows phases;
};

struct task_step {
    int64_t time_ns;
    const struct thread_summary *thread;
    const struct evlog_name *phase;
};

struct task {
    uint64_t id;
    int64_t duration_ns;
    struct task_step *steps; /* the first is its begin and the last its end */
    uint32_t step_count;
    uint64_t steps_omitted; /* just before the last */
};

#define SLOWEST_TASKS 5

struct task_summary {
    const struct evlog_name *name;
    uint64_t count; /* begun */
    uint64_t unclosed;
    uint64_t unmatched;
    int64_t total_ns;
    struct spread durations;
    struct task *slowest[SLOWEST_TASKS];
    size_t slowest_count;
};

struct allocator_summary {
    const struct evlog_name *name;
    uint64_t allocations;
    uint64_t frees;
    uint64_t allocated_bytes;
    int64_t live_bytes; /* at the end */
    int64_t peak_live_bytes;
};

/* The most that each was during a slice. */
struct memory_slice {
    int64_t live_bytes;
    int64_t rss_bytes;
};

/* Of all processes together. Sizes are those requested. */
struct memory_summary {
    uint64_t allocations;
    uint64_t frees;
    uint64_t allocated_bytes;
    int64_t peak_live_bytes;
    int64_t peak_time_ns;
    int64_t slop_bytes; /* at that peak, as are the next three */
    int64_t heap_bytes;
    int64_t rest_of_heap_bytes;
    int64_t rss_bytes;
    int64_t peak_rss_bytes;
    ROWS(struct allocator_summary) allocators;
    struct memory_slice *slices; /* summary.slice_count of them, or NULL with no memory event */
};

/* The losses of one thread for one reason. */
struct loss {
    const struct thread_summary *thread;
    const struct evlog_name *reason;
    bool missing; /* from the file, as opposed to dropped by the writer */
    uint64_t gaps;
    int64_t events;
    int64_t first_ns;
    int64_t last_ns;
};

/* The time inside phases that summary_options.overhead names, summed over the threads. */
struct overhead {
    uint64_t count;
    int64_t elapsed_ns; /* out of summary.thread_ns */
    int64_t cpu_ns;     /* out of summary.cpu_ns */
};

struct summary {
    enum evlog_status status;
    uint64_t events;       /* the program's messages, begins, ends, counters, texts and tasks */
    uint64_t probe_events; /* its lock, memory and call events */
    uint64_t dropped;
    int64_t from_ns;
    int64_t elapsed_ns;
    int64_t slice_ns;
    uint32_t slice_count;
    uint64_t thread_count;
    int64_t thread_ns; /* the sum of the threads' elapsed time */
    int64_t cpu_ns;    /* of the threads: the sum of every self_cpu_ns, no_phase's too */
    ROWS(struct thread_summary) threads; /* in order of their starts */
    struct phase no_phase;               /* only the self figures count */
    phase_rows phases;
    phase_rows tree; /* past its limit, paths are summed in one top row, "(other paths)" */
    message_rows messages;
    message_rows texts; /* by format; `bytes` are those of the arguments */
    ROWS(struct counter_summary) counters;
    ROWS(struct task_summary) tasks;
    lock_rows locks; /* by name */
    lock_rows lock_instances;
    bool more_lock_instances; /* past the limit, they count under their names only */
    ROWS(struct call_summary) calls;
    struct memory_summary memory;
    ROWS(struct loss) losses; /* in order of time */
    struct overhead overhead;
};

#endif
