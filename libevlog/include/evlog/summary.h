/*
 * The figures of evlog-summary, for programs. Link with evlog-reader.
 *
 *     struct evlog_analysis *analysis;
 *     const struct evlog_summary *summary;
 *
 *     evlog_reader_start(reader, EVLOG_SUMMARY_READ_FLAGS);
 *     analysis = evlog_analysis_new(reader, &(struct evlog_summary_options){0});
 *     while ((count = evlog_reader_next(reader, &events)) > 0)
 *         evlog_analysis_add(analysis, events, count);
 *     summary = evlog_analysis_finish(analysis);
 *     for (size_t i = 0; i < summary->phases.count; i++)
 *         puts(summary->phases.at[i]->name->text);
 *     evlog_analysis_free(analysis);
 *
 * The figures live as long as the analysis, and point to the reader's names and processes, so the
 * reader must outlive it. A signed figure that is not known is EVLOG_UNKNOWN. A NULL in the place
 * of a phase's name means "in no phase". Only the library allocates results, and each of their
 * structs that is reached through a pointer may grow at its end.
 */
#ifndef EVLOG_SUMMARY_H
#define EVLOG_SUMMARY_H

#include <evlog.h>
#include <evlog/code.h>
#include <evlog/reader.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define EVLOG_WAIT_KINDS (EVLOG_WAIT_LOCK + 1)

/* Durations. The extremes are exact and the percentiles within 1%. All are unknown with none. */
struct evlog_spread {
    int64_t min_ns;
    int64_t p50_ns;
    int64_t p99_ns;
    int64_t max_ns;
};

/* A figure that may be negative, fractional, or a sum too large for 64 bits. */
struct evlog_number {
    double value;    /* rounded if need be; NaN if it is not known */
    bool is_integer; /* if so, it is exactly high * 2^64 + low */
    int64_t high;
    uint64_t low;
};

#define EVLOG_NUMBER_TEXT 48

/* Writes a number as JSON spells it, into EVLOG_NUMBER_TEXT bytes: "null" if it is not finite. */
char *evlog_number_text(const struct evlog_number *number, char *text);

enum evlog_label_type {
    EVLOG_LABEL_NONE,   /* the event has no such field; the text is empty */
    EVLOG_LABEL_STRING, /* the text is untrusted */
    EVLOG_LABEL_LITERAL /* a number, a bool or an array of those; the text is also its JSON */
};

/* The value of a field or of a key, as text. */
struct evlog_label {
    const char *name;
    const char *text;
    enum evlog_label_type type;
};

/* All phases of one name, or in a tree, those of one name under one path. */
struct evlog_phase_summary {
    const struct evlog_name *name;
    const struct evlog_phase_summary *parent; /* in a tree; NULL at its top */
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
    struct evlog_spread durations;
    int64_t slowest_start_ns;
    const struct evlog_thread_summary *slowest_thread;
    bool slowest_is_cut; /* by the time window, so it took longer than durations.max_ns */
};

/* In a tree, each row is followed by those inside it. */
typedef EVLOG_ROWS(struct evlog_phase_summary) evlog_phase_rows;

/* One of the slowest phases of a name. */
struct evlog_slow_phase {
    const struct evlog_name *name;
    const struct evlog_thread_summary *thread;
    int64_t start_ns;
    int64_t duration_ns;
    uint32_t rank;              /* among those of its name, from 0 */
    bool is_cut;                /* by the time window, so it took longer */
    struct evlog_label *fields; /* of its begin and its end */
    size_t field_count;
};

enum evlog_outlier_cause {
    EVLOG_OUTLIER_VALUE,   /* the field `subject` is `value` */
    EVLOG_OUTLIER_ABOVE,   /* it is `value` or more */
    EVLOG_OUTLIER_BELOW,   /* it is `highest_value` or less */
    EVLOG_OUTLIER_BETWEEN, /* it is from `value` to `highest_value` */
    EVLOG_OUTLIER_THREAD,  /* it ran on the thread `subject`, whose tid is `value` */
    EVLOG_OUTLIER_PHASE,   /* it spent its time in the inner phase `subject` */
    EVLOG_OUTLIER_LOCK,    /* it waited for the lock `subject` */
    EVLOG_OUTLIER_CALL,    /* it spent its time in the call `subject` */
    EVLOG_OUTLIER_OFF_CPU  /* it was mostly off the CPU */
};

/* What the slowest 1% of a phase have in common, and the rest lack. */
struct evlog_outlier {
    const struct evlog_name *name;
    enum evlog_outlier_cause cause;
    const char *subject; /* untrusted text, as are the next two; empty if the cause has none */
    const char *value;
    const char *highest_value;
    int64_t slow_ns; /* the mean duration of the slowest 1%, from a sample as are the next three */
    int64_t excess_ns; /* how much longer they took, in all, than as many fast ones */
    double slow_share; /* from 0 to 1: how many of them have the cause */
    double rest_share; /* how many of the others have it */
};

/* One of the equal parts of the time window, on one thread. */
struct evlog_thread_slice {
    const struct evlog_name *phase; /* the innermost phase that ran most, or else that waited */
    int64_t cpu_ns;
    int64_t measured_ns; /* the time that cpu_ns is out of; 0 if the CPU time is not known */
    int64_t lock_wait_ns;
    bool lost;
};

enum evlog_open_kind {
    EVLOG_OPEN_PHASE,
    EVLOG_OPEN_CALL,
    EVLOG_OPEN_LOCK_WAIT,
    EVLOG_OPEN_LOCK_HOLD
};

/* Something that a thread was inside where a trace that was never closed stops. */
struct evlog_open_item {
    enum evlog_open_kind kind;
    const struct evlog_name *name;
    int64_t since_ns;
    uint64_t address;                          /* of a lock */
    const struct evlog_thread_summary *holder; /* of a lock that is waited for, or NULL */
};

struct evlog_thread_summary {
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
    int64_t off_cpu_ns;                    /* core_wait_ns and the sum of wait_ns */
    int64_t unmeasured_ns;                 /* not between two readings of its CPU clock */
    int64_t core_wait_ns;                  /* ready to run, but with no core to run on */
    int64_t wait_ns[EVLOG_WAIT_KINDS];     /* the rest of off_cpu_ns, by enum evlog_wait */
    const struct evlog_name *most_awaited; /* the lock or call with most of that, or NULL */
    int64_t most_awaited_ns;
    struct evlog_phase_summary no_phase; /* only the self figures count */
    evlog_phase_rows phases;             /* with the option thread_phases */
    evlog_phase_rows tree;               /* with the option thread_trees */
    struct evlog_thread_slice *slices;   /* those in which it lived */
    uint32_t first_slice;
    uint32_t slice_count;
    bool cut_off; /* it was running where a trace that was never closed stops */
    EVLOG_ROWS(struct evlog_open_item) open; /* if so; phases first, from the outermost */
};

/* The values that a numeric field took. */
struct evlog_field_range {
    const char *name;
    struct evlog_number min;
    struct evlog_number max;
};

struct evlog_message_summary {
    const struct evlog_name *name;
    uint64_t count;
    uint64_t bytes;
    EVLOG_ROWS(struct evlog_field_range) ranges; /* of a described message, in its fields' order */
};

typedef EVLOG_ROWS(struct evlog_message_summary) evlog_message_rows;

struct evlog_counter_summary {
    const struct evlog_name *name;
    uint64_t count;
    struct evlog_number min;
    struct evlog_number max;
    struct evlog_number last;
};

/* A phase's part in a lock's or a call's time. */
struct evlog_share {
    const struct evlog_name *phase;
    uint64_t count; /* 0 among a lock's blockers */
    int64_t ns;
};

typedef EVLOG_ROWS(struct evlog_share) evlog_share_rows;

struct evlog_lock_summary {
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
    evlog_share_rows waiters;  /* wait_ns, by the phase that waited */
    evlog_share_rows holders;  /* hold_ns, by the phase that took the lock */
    evlog_share_rows blockers; /* wait_ns, by the phase that had taken the lock meanwhile */
    evlog_timed_site_rows waiter_sites; /* as `waiters` and `blockers`, by code */
    evlog_timed_site_rows blocker_sites;
};

typedef EVLOG_ROWS(struct evlog_lock_summary) evlog_lock_rows;

struct evlog_call_error {
    int number;
    uint64_t count;
};

struct evlog_call_summary {
    const struct evlog_name *name;
    enum evlog_wait wait;
    uint64_t calls;
    uint64_t unclosed; /* those that never returned; each counts for as long as it was seen */
    uint64_t errors;
    int64_t total_ns;
    struct evlog_spread durations;
    EVLOG_ROWS(struct evlog_call_error) by_errno;
    evlog_share_rows phases;
    evlog_timed_site_rows sites; /* of the calls that have a stack: the slow and the failed ones */
    EVLOG_ROWS(struct evlog_failed_path) failed_paths;
};

struct evlog_step {
    int64_t time_ns;
    const struct evlog_thread_summary *thread;
    const struct evlog_name *phase;
    uint64_t omitted_before; /* the steps between this one and the one before it in the list */
};

struct evlog_slow_task {
    uint64_t id;
    int64_t duration_ns;
    struct evlog_step *steps; /* the first is its begin and the last its end */
    uint32_t step_count;
    uint64_t steps_omitted; /* a long task keeps those on either side of its longest legs */
};

#define EVLOG_SLOWEST 5

struct evlog_task_summary {
    const struct evlog_name *name;
    uint64_t count; /* begun */
    uint64_t unclosed;
    uint64_t unmatched;
    int64_t total_ns;
    struct evlog_spread durations;
    struct evlog_slow_task *slowest[EVLOG_SLOWEST];
    size_t slowest_count;
};

struct evlog_allocator_summary {
    const struct evlog_name *name;
    uint64_t allocations;
    uint64_t frees;
    uint64_t allocated_bytes;
    int64_t live_bytes; /* not freed by the end of their process, or of the time window */
    int64_t peak_live_bytes;
};

/* The bytes that were live at the peak, and that one phase had allocated. */
struct evlog_peak_share {
    const struct evlog_name *phase;
    int64_t live_bytes;
};

/* The most that each was during a slice. */
struct evlog_memory_slice {
    int64_t live_bytes;
    int64_t rss_bytes;
};

/* Of all processes together. Sizes are those requested. */
struct evlog_memory_summary {
    uint64_t allocations;
    uint64_t frees;
    uint64_t allocated_bytes;
    int64_t peak_live_bytes;
    int64_t peak_time_ns;
    int64_t slop_bytes; /* at that peak, as are the next four */
    int64_t heap_bytes;
    int64_t rest_of_heap_bytes;
    int64_t rss_bytes;
    EVLOG_ROWS(struct evlog_peak_share) peak_phases;
    int64_t peak_rss_bytes;
    EVLOG_ROWS(struct evlog_allocator_summary) allocators;
    struct evlog_memory_slice *slices; /* the summary's slice_count, or NULL with no memory event */
    EVLOG_ROWS(struct evlog_memory_site) sites; /* empty unless some allocation has a stack */
};

/* The losses of one thread for one reason. */
struct evlog_loss {
    const struct evlog_thread_summary *thread;
    const struct evlog_name *reason;
    bool missing; /* from the file, as opposed to dropped by the writer */
    bool unseen;  /* missing from a sound file: the reason names something that evlog could not
                     record */
    uint64_t gaps;
    int64_t events;
    int64_t first_ns;
    int64_t last_ns;
};

/* The time inside the phases that the option `overhead` names, summed over the threads. */
struct evlog_overhead {
    uint64_t count;
    int64_t elapsed_ns; /* out of the summary's thread_ns */
    int64_t cpu_ns;     /* out of the summary's cpu_ns */
};

/* How many values of a group lie from `low` up to, but not including, `high`. */
struct evlog_bucket {
    double low;
    double high;
    uint64_t count;
};

typedef EVLOG_ROWS(struct evlog_group) evlog_group_rows;

/* The events of one name that agree on each key of the option `by`, and on their interval. */
struct evlog_group {
    const struct evlog_name *name;
    enum evlog_kind kind; /* of a phase, a call or a task, that of its end */
    struct evlog_label
        *key;         /* one for each key of `by`; NULL in a name's row for groups past the limit */
    int64_t start_ns; /* of its interval, with every_ns; or unknown */
    uint64_t count;
    bool is_duration;        /* the numbers are nanoseconds */
    struct evlog_number sum; /* these five are not known for events that are only counted */
    struct evlog_number min;
    struct evlog_number p50;
    struct evlog_number p99;
    struct evlog_number max;
    int64_t max_time_ns;          /* when the event with the maximum began */
    struct evlog_bucket *buckets; /* with the option `histogram`: adjacent, from the lowest */
    size_t bucket_count;
    evlog_group_rows intervals; /* of a row of `series`: the groups that it is the sum of */
};

struct evlog_gc_generation {
    uint64_t collections;
    uint64_t parallel;
    int64_t elapsed_ns;
    struct evlog_spread pauses;
};

/* What `+RTS -s` prints, from a GHC runtime's events. Several processes are summed. */
struct evlog_gc_summary {
    int64_t allocated_bytes;
    int64_t copied_bytes;
    int64_t max_residency_bytes; /* the most of any one process, as are the next two */
    int64_t max_slop_bytes;
    int64_t max_heap_bytes;
    uint64_t residency_samples;
    uint64_t collections;
    int64_t elapsed_ns;
    int64_t mutator_ns;
    int64_t total_ns;                                   /* with the runtime's start and exit */
    EVLOG_ROWS(struct evlog_gc_generation) generations; /* youngest first */
};

/* A row of a GHC time profile. Cost centres of one name in several processes are summed. */
struct evlog_cost_centre {
    const char *name;      /* like "Main.fib" */
    const char *source;    /* NULL if its definition was not read */
    uint64_t samples;      /* with it on the stack, however often */
    uint64_t self_samples; /* with it innermost */
    int64_t total_ns;      /* the samples' intervals, summed; unknown if the log gives none */
    int64_t self_ns;
};

/* The censuses of one process's GHC heap profile: the largest in each slice, and the last. */
struct evlog_heap_censuses {
    const struct evlog_process *process;
    size_t count;
    size_t peak; /* the index of the largest */
    const int64_t *times_ns;
    const int64_t *bytes;
};

/* A band of a GHC heap profile: a type of closure, a stack of cost centres or an info table. */
struct evlog_heap_band {
    const char *name;
    const struct evlog_heap_censuses *censuses;
    const int64_t *timeline; /* its bytes at each of those */
    int64_t peak_bytes;      /* of all censuses, also those that are not kept */
    int64_t growth_bytes;    /* from the first quarter to the last if it keeps growing, or else 0 */
};

/* Why the figures cover only a part of what the program did. Losses are listed apart. */
enum evlog_part {
    EVLOG_PART_WINDOW = 1 << 0,   /* a time window leaves out the start or the end */
    EVLOG_PART_WRAPPED = 1 << 1,  /* a flight recorder or logrotate has taken the oldest events */
    EVLOG_PART_FILTERED = 1 << 2, /* a filter picks among the events of a process */
};

struct evlog_summary {
    enum evlog_status status;
    unsigned part;         /* enum evlog_part */
    uint64_t events;       /* the program's messages, begins, ends, counters, texts and tasks */
    uint64_t probe_events; /* its lock, memory and call events, and its samples */
    uint64_t dropped;
    uint64_t unseen; /* how often evlog met something that it could not record; see `losses` */
    int64_t from_ns;
    int64_t elapsed_ns;
    int64_t slice_ns;
    uint32_t slice_count;
    uint64_t process_count; /* a process that calls exec counts once */
    uint64_t thread_count;
    int64_t thread_ns; /* the sum of the threads' elapsed time */
    int64_t cpu_ns;    /* of the threads: the sum of every self_cpu_ns, no_phase's too */
    EVLOG_ROWS(struct evlog_thread_summary) threads; /* in order of their starts */
    struct evlog_phase_summary no_phase;             /* only the self figures count */
    evlog_phase_rows phases;
    evlog_phase_rows tree; /* past its limit, paths are summed in one top row, "(other paths)" */
    EVLOG_ROWS(struct evlog_slow_phase) slowest_phases; /* up to EVLOG_SLOWEST of each name */
    EVLOG_ROWS(struct evlog_outlier) outliers;          /* those of one name are together */
    evlog_message_rows messages;
    evlog_message_rows texts; /* by format; `bytes` are those of the arguments */
    EVLOG_ROWS(struct evlog_counter_summary) counters;
    EVLOG_ROWS(struct evlog_task_summary) tasks;
    evlog_lock_rows locks; /* by name */
    evlog_lock_rows lock_instances;
    bool more_lock_instances; /* past the limit, they count under their names only */
    EVLOG_ROWS(struct evlog_call_summary) calls;
    struct evlog_memory_summary memory;
    EVLOG_ROWS(struct evlog_loss) losses; /* in order of time */
    struct evlog_overhead overhead;
    evlog_group_rows groups; /* with every_ns: by name, key and then time */
    evlog_group_rows series; /* with every_ns: for each name and key, all intervals together */
    const struct evlog_gc_summary *gc; /* NULL unless a GHC runtime logged its heap */
    EVLOG_ROWS(struct evlog_cost_centre) cost_centres;
    uint64_t time_samples;                           /* what the cost centres' samples are out of */
    EVLOG_ROWS(struct evlog_heap_band) heap_profile; /* the largest at the heap's peak first */
    struct evlog_profile profile;
    EVLOG_ROWS(struct evlog_stall) stalls;
};

/* All zeros are the defaults. What it points to must outlive the analysis. */
struct evlog_summary_options {
    uint32_t slices;             /* the most that a timeline has; 0 means 1 */
    bool thread_phases;          /* keep a flat table of phases for each thread too */
    bool thread_trees;           /* keep a tree for each thread too */
    const char *const *overhead; /* globs of phase names */
    size_t overhead_count;

    /* Any of these asks for groups. */
    const char *const *by; /* each a field, or "thread", "tid", "pid", "name" or "phase" */
    size_t by_count;
    const char *value; /* the field to sum and rank; NULL for the duration or the reading */
    int64_t every_ns;
    bool histogram;

    /* If set, it is called with a process's live bytes whenever they change. */
    void (*on_live_bytes)(void *context, const struct evlog_event *event, int64_t live_bytes);
    void *context;
};

#define EVLOG_SUMMARY_READ_FLAGS (EVLOG_READ_CPU | EVLOG_READ_LOOSE_ORDER | EVLOG_READ_UNFINISHED)

struct evlog_analysis;

/* Takes a started reader. Returns NULL if there is no memory. */
struct evlog_analysis *evlog_analysis_new(const struct evlog_reader *reader,
                                          const struct evlog_summary_options *options);

/* Takes each thread's `user` pointer for itself. Returns 0 or -ENOMEM. */
int evlog_analysis_add(struct evlog_analysis *analysis, const struct evlog_event *events,
                       size_t count);

/*
 * Adds the figures of `from` to `into`. Both were made for the same reader with the same options,
 * and were given the events of different threads or of different times. Afterwards `from` can only
 * be freed. Returns 0, -ENOMEM or -EINVAL.
 */
int evlog_analysis_merge(struct evlog_analysis *into, struct evlog_analysis *from);

/*
 * Whether a table has reached its limit of rows. A merge of such a part is not exact, since a row
 * that another part has may lack this one's events.
 */
bool evlog_analysis_is_full(const struct evlog_analysis *analysis);

/* Call it after the last events. Returns NULL if memory ran out. */
const struct evlog_summary *evlog_analysis_finish(struct evlog_analysis *analysis);

/* Call it before the reader is freed. */
void evlog_analysis_free(struct evlog_analysis *analysis);

/* A figure that differs between two summaries. */
struct evlog_change {
    const char *subject; /* "run", "phase", "lock", "call", "task" or "memory" */
    const char *name;    /* empty for the run and for memory */
    const char *figure;  /* its key in the JSON summary */
    bool in_bytes;
    int64_t before; /* EVLOG_UNKNOWN if the name is new */
    int64_t after;  /* EVLOG_UNKNOWN if the name is gone */
    double weight;  /* the size of the move, as a share of the baseline's elapsed time or bytes */
    bool includes_idling; /* so it may grow because the program got faster */
    bool notable;         /* large enough to be more than noise */
};

struct evlog_comparison {
    struct evlog_change *changes; /* by weight */
    size_t count;
};

/* Returns 0 or -ENOMEM. The caller frees `changes`. */
int evlog_compare(const struct evlog_summary *before, const struct evlog_summary *after,
                  struct evlog_comparison *comparison);

/* Whether the figure is notable, is a cost, is in both summaries, and grew by over `percent`. */
bool evlog_change_exceeds(const struct evlog_change *change, double percent);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
