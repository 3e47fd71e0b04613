/*
 * What the analyses of a summary share. Each question has a file, which takes its kinds of event
 * (evlog_X_add), lets go of a thread (evlog_X_stop), moves its rows into the results
 * (evlog_X_finish) and frees them (evlog_X_free). A file that finds no memory sets `failed` and
 * leaves things in a state that can be finished and freed.
 */
#ifndef EVLOG_ANALYSIS_STATE_H
#define EVLOG_ANALYSIS_STATE_H

#include "analysis/ghc.h"
#include "analysis/tree.h"
#include <evlog/summary.h>

#include <sys/queue.h>

struct thread_state {
    struct node *current; /* the innermost open phase, or the root */
    int64_t last_ns;      /* self times are counted up to here */
    int64_t slice_end_ns;
    uint64_t events;
    struct node *touched; /* the nodes that ran since the last CPU reading */
    struct tree tree;     /* what has not been merged into the results yet */

    struct evlog_analysis *analysis;
    struct evlog_thread *source;
    struct evlog_thread_summary *row;
    LIST_ENTRY(thread_state) living;
    int64_t start_ns;

    struct map phases; /* merged tallies by name, with summary_options.thread_phases */
    struct tree paths; /* merged nodes, with summary_options.thread_trees */
    size_t kept_nodes; /* those that the last merge left in `tree` */

    bool has_reading;
    int64_t reading; /* of the CPU clock */
    int64_t reading_ns;
    int64_t measured_ns;
    int64_t cpu_ns;
    int64_t wait_changed_ns;
    int64_t
        stretch_ns[EVLOG_WAIT_KINDS]; /* the time since the reading, by what it would wait for */
    int64_t off_cpu_ns[EVLOG_WAIT_KINDS];
    struct shares waits_by_name; /* the part in long gaps, by lock or call instead of by phase */

    struct buffer slices;
    uint32_t first_slice;
    uint32_t slice;
    int64_t slice_votes; /* the running time of the phase that leads in this slice */

    struct buffer calls;                /* those that are open */
    const struct evlog_name *call_name; /* of the innermost, as is the next */
    enum evlog_wait call_wait;
    struct lock *awaited;
    const struct evlog_name *awaited_name;
    int64_t awaited_since_ns;
    const struct evlog_name *awaited_in;
    LIST_HEAD(, hold) holds;

    struct buffer open; /* rows of struct evlog_open_item */
};

struct locks {
    struct map by_address;
    LIST_HEAD(, hold) spare_holds;
    struct buffer names;
    struct buffer instances;
};

struct tasks {
    struct map open;
    struct buffer names;
};

struct heaps {
    struct buffer allocators;
    struct buffer processes; /* those that have not ended */
    int64_t first_end_ns;    /* of those */
    int64_t live_bytes;
    int64_t slop_bytes;
    int64_t heap_bytes;
    int64_t rss_bytes;
    bool peak_awaits_sample;
    uint32_t slice;
    int64_t slice_end_ns;
};

struct losses {
    struct map by_thread;
    struct map latest_ns; /* by process */
    struct buffer rows;
};

#define RECENT_NODE_BITS 12

struct evlog_analysis {
    struct node *recent_nodes[1 << RECENT_NODE_BITS]; /* of any thread, by parent and name */
    struct buffer messages;
    bool failed;
    bool finished;

    struct evlog_summary summary;
    struct evlog_summary_options options;
    const struct evlog_overview *overview;

    LIST_HEAD(, thread_state) living;
    size_t living_count;
    struct buffer threads;
    size_t thread_bytes; /* what the rows of ended threads take */
    struct evlog_thread_summary *other_threads;

    size_t living_nodes;
    struct buffer phases;
    struct tree paths;
    struct buffer votes; /* by name; all zeros between uses */

    struct buffer texts;
    struct buffer counters;
    struct buffer calls;
    struct locks locks;
    struct tasks tasks;
    struct heaps heaps;
    struct losses losses;
    bool has_ghc;
    struct ghc_analysis ghc;
    const struct evlog_reader *reader;
};

/* Passes on what was allocated, or whether that worked, and notes a failure. */
static inline void *allocated(struct evlog_analysis *analysis, void *pointer)
{
    if (UNLIKELY(!pointer))
        analysis->failed = true;
    return pointer;
}

static inline void require(struct evlog_analysis *analysis, bool had_memory)
{
    if (UNLIKELY(!had_memory))
        analysis->failed = true;
}

static inline const struct evlog_name *current_phase(const struct thread_state *thread)
{
    return thread->current->tally.phase.name;
}

/* The second key of what is told apart by name within a process. */
static inline uint64_t process_and_name(const struct evlog_event *event)
{
    return (uint64_t)event->thread->process->index << 32 | event->name->index;
}

/* How a thread stops being observed. Only up to a loss is the time not known. */
enum stop {
    STOP_LOSS,
    STOP_END,
    STOP_CUT_OFF
};

/* plain.c: returns the first event that it did not take, which may be `event`. */
const struct evlog_event *evlog_add_plain_events(struct thread_state *thread,
                                                 const struct evlog_event *event,
                                                 const struct evlog_event *end);

/* threads.c */
struct thread_state *evlog_thread_start(struct evlog_analysis *analysis,
                                        const struct evlog_event *event);
void evlog_thread_end(struct thread_state *thread, int64_t now, enum stop stop);
struct evlog_open_item *evlog_thread_was_inside(struct thread_state *thread,
                                                enum evlog_open_kind kind,
                                                const struct evlog_name *name, int64_t since_ns);
void evlog_threads_finish(struct evlog_analysis *analysis);
void evlog_threads_free(struct evlog_summary *summary);

/* cpu.c */
void evlog_cpu_read(struct thread_state *thread, int64_t now, int64_t reading);
void evlog_cpu_boundary(struct thread_state *thread, int64_t now);
void evlog_cpu_release_nodes(struct thread_state *thread);
void evlog_cpu_stop(struct thread_state *thread, int64_t now);
void evlog_cpu_report(struct thread_state *thread);

/* slices.c */
uint32_t evlog_slice_index(const struct evlog_summary *summary, int64_t time_ns);
int64_t evlog_slice_end(const struct evlog_summary *summary, uint32_t index);
void evlog_slices_start(struct thread_state *thread);
void evlog_slices_advance(struct thread_state *thread, int64_t now, int64_t off_cpu_ns);
void evlog_slices_vote(struct thread_state *thread, int64_t extra_ns);
void evlog_slices_add_cpu(struct thread_state *thread, int64_t from, int64_t to, int64_t cpu_ns);
void evlog_slices_add_lock_wait(struct thread_state *thread, int64_t from, int64_t to);
void evlog_slices_add_loss(struct thread_state *thread, int64_t now);
void evlog_slices_report(struct thread_state *thread);

/* messages.c */
void evlog_messages_add(struct evlog_analysis *analysis, struct buffer *table,
                        const struct evlog_event *event);
void evlog_counters_add(struct evlog_analysis *analysis, const struct evlog_event *event);
void evlog_messages_finish(struct evlog_analysis *analysis);
void evlog_messages_free(struct evlog_summary *summary);

/* locks.c */
void evlog_locks_add(struct thread_state *thread, const struct evlog_event *event);
void evlog_locks_stop(struct thread_state *thread, int64_t now, enum stop stop);
void evlog_locks_finish(struct evlog_analysis *analysis);
void evlog_locks_free(struct evlog_summary *summary);

/* calls.c */
void evlog_calls_add(struct thread_state *thread, const struct evlog_event *event);
void evlog_calls_stop(struct thread_state *thread, int64_t now, enum stop stop);
void evlog_calls_finish(struct evlog_analysis *analysis);
void evlog_calls_free(struct evlog_summary *summary);

/* tasks.c */
void evlog_tasks_add(struct thread_state *thread, const struct evlog_event *event);
void evlog_tasks_finish(struct evlog_analysis *analysis);
void evlog_tasks_free(struct evlog_summary *summary);

/* memory.c */
void evlog_heaps_add(struct thread_state *thread, const struct evlog_event *event);
void evlog_heaps_finish(struct evlog_analysis *analysis);
void evlog_heaps_free(struct evlog_summary *summary);

/* losses.c */
void evlog_losses_add(struct thread_state *thread, const struct evlog_event *event);
bool evlog_lost_since(const struct evlog_analysis *analysis, const struct evlog_process *process,
                      int64_t time_ns);
void evlog_losses_finish(struct evlog_analysis *analysis);

#endif
