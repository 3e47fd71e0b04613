/*
 * The figures of a summary that say which code spent the time or the memory. They come from the
 * stacks of events. <evlog/summary.h> includes this, and its rules hold here.
 */
#ifndef EVLOG_CODE_H
#define EVLOG_CODE_H

#include <evlog/reader.h>
#include <string.h>

/* A table, with the row that matters most first unless stated otherwise. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type */
#define EVLOG_ROWS(type) \
    struct {             \
        type **at;       \
        size_t count;    \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

struct evlog_thread_summary;

/* The samples of one thread that have the same innermost phase and the same stack. */
struct evlog_sampled_stack {
    const struct evlog_thread_summary *thread;
    const struct evlog_name *phase;
    const struct evlog_frame *stack; /* NULL in a thread's row for the time that has no sample */
    uint64_t samples;
    int64_t cpu_ns;
    bool is_in_evlog; /* evlog itself ran. `stack` is what called it, and may be NULL. */
};

struct evlog_function_summary {
    const struct evlog_frame *frame; /* at its line with the most samples */
    uint64_t self_samples;
    int64_t self_cpu_ns;
    int64_t cpu_ns; /* with the functions that it called; a recursion counts once */
};

/* Where the CPU time went, by samples. All is 0 if there are none. */
struct evlog_profile {
    uint64_t samples;
    int64_t cpu_ns;       /* the sum of every function's self_cpu_ns and of the next two */
    int64_t evlog_ns;     /* in evlog's own code, whose functions have no rows */
    int64_t unsampled_ns; /* measured by the threads' clocks, but in no sample */
    int64_t unnamed_ns;   /* in samples whose innermost function has no name */
    int64_t cut_ns;       /* in samples that could not be unwound to the end */
    EVLOG_ROWS(struct evlog_function_summary) functions;
    EVLOG_ROWS(struct evlog_sampled_stack) stacks; /* in no order */
};

/* The innermost frame of the program's own code, or else the innermost of all. */
static inline const struct evlog_frame *evlog_own_frame(const struct evlog_frame *stack)
{
    for (const struct evlog_frame *frame = stack; frame; frame = frame->caller)
        if (frame->is_own)
            return frame;
    return stack;
}

/* Whether the frame is evlog's, such as a wrapper of the recorder. Tables and trees omit those. */
static inline bool evlog_frame_is_evlogs(const struct evlog_frame *frame)
{
    return !frame->is_own && (strncmp(frame->module->name, "libevlog", strlen("libevlog")) == 0 ||
                              strncmp(frame->function, "evlog_", strlen("evlog_")) == 0);
}

/* The stacks that have the same functions, and the same line in `frame`. */
struct evlog_code_site {
    const struct evlog_frame *stack; /* one of them; NULL for the events that have no stack */
    const struct evlog_frame *frame; /* as evlog_own_frame() gives it */
};

struct evlog_memory_site {
    struct evlog_code_site site;
    uint64_t allocations;
    uint64_t temporary; /* freed before their thread allocated or freed anything else */
    int64_t allocated_bytes;
    int64_t peak_bytes;   /* live when all memory together peaked */
    int64_t leaked_bytes; /* not freed by the end of their process, or of the time window */
};

/* A site's part in the time of a lock, a call or a stall. */
struct evlog_timed_site {
    struct evlog_code_site site;
    uint64_t count;  /* of waits, holds, calls or samples */
    uint64_t errors; /* of calls */
    int64_t ns;
};

/* It is empty unless some event has a stack. */
typedef EVLOG_ROWS(struct evlog_timed_site) evlog_timed_site_rows;

/* The calls of one name that failed in one way on one path. */
struct evlog_failed_path {
    const char *path; /* untrusted text */
    int number;       /* the errno */
    uint64_t count;
};

/* A long stretch between two polls of a thread that runs an event loop. */
struct evlog_stall {
    const struct evlog_thread_summary *thread;
    const struct evlog_name *poll; /* the call that returned at its start */
    int64_t start_ns;
    int64_t duration_ns;
    int64_t usual_ns;                /* the median of the thread's stretches */
    int64_t sampled_ns;              /* the CPU time of the samples in it */
    const struct evlog_name *wait;   /* the longest call or lock wait in it, or NULL */
    int64_t wait_ns;                 /* how long that took */
    bool is_waiting;                 /* that took half of the stall or more */
    const struct evlog_frame *frame; /* where it waited, or else what most samples share; or NULL */
    evlog_timed_site_rows sites;     /* the samples */
};

#endif
