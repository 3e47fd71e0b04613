/*
 * A collector takes the rows that traced processes publish, encodes them as blocks, and commits the
 * blocks to one output. A linked program runs one on threads of its own, with itself as the only
 * source. evlog-record runs one for all the processes that it records.
 *
 * The owner provides the threads: any number of workers, and one thread that calls the tick. They
 * must all be able to use the output's descriptors. Nothing here calls malloc().
 */
#ifndef EVLOG_COLLECTOR_COLLECTOR_H
#define EVLOG_COLLECTOR_COLLECTOR_H

#include "collector/exchange.h"
#include "tracefile/control_area.h"
#include "tracefile/output.h"

#define MAX_WORKERS 32

struct collector;
struct source;
struct job;

/* How a collector reaches one process. Each function gets `context`. Those marked may be NULL. */
struct source_access {
    void *context;
    struct exchange *exchange;

    /* The collector sets the clock, the start times and how to get the CPU time. */
    struct output_trace *trace;

    bool is_own_process;
    bool has_foreign_tids; /* it is in another pid namespace, so its threads cannot be looked at */

    /* Where its own process leaves word of something that cannot be recorded. It may be NULL. */
    const char *_Atomic *untold;

    /* These are called under the collector's lock. The first returns NULL for a bad number. */
    struct chunk_header *(*chunk_at)(void *context, uint32_t chunk);
    void (*add_names)(void *context, const struct chunk_header *chunk); /* may be NULL */
    void (*read_names)(void *context); /* before each use of find_name; may be NULL */

    /* Any number of workers call these at once. */
    bool (*find_name)(void *context, uint32_t id, struct block_name *name);
    bool (*find_frame)(void *context, uint32_t id, struct block_frame *frame);
    bool (*is_intact)(void *context, uint32_t chunk); /* may be NULL */
    void (*on_damage)(void *context, uint32_t chunk); /* may be NULL */

    /* Has the output to itself, and comes before each write of blocks. It may be NULL. */
    void (*before_write)(void *context, struct output *output);

    /* The same, after each write that succeeded. It may be NULL. */
    void (*after_write)(void *context, const struct record_references *references);

    /* The source is no more. `has_end` is whether its trace got an end record. */
    void (*on_finish)(void *context, bool has_end);
};

struct collector_setup {
    struct output *output;
    const struct options *options;
    struct bell *bell; /* calls the workers */
    bool shares_bell;  /* with other processes */
    struct bulletin *bulletin;
    bool spreads_workers; /* they may change their CPUs, as spreading.c describes */

    /* A reading from a little earlier, against which the counter's rate is first measured. */
    bool uses_counter;
    struct reading start;

    /* A worker calls this when it could use help and all the others are busy. It may be NULL. */
    void (*add_worker)(void *context);

    /* A worker calls this after each sleep, before it touches any chunk. It may be NULL. */
    void (*on_waking)(void);

    /* A worker has written a phase that snapshot-on asks for. The time is of CLOCK_MONOTONIC. */
    void (*on_slow_phase)(void *context, int64_t begin_ns);
    void *context;
};

/* How it has gone so far, over all sources. */
struct collector_outcome {
    int first_error; /* of a write, as a negative errno, or 0 */
    bool has_losses;
    int64_t start_ns; /* of CLOCK_MONOTONIC */
    struct control_totals totals;
};

/* Returns NULL if there is no memory. */
struct collector *evlog_collector_new(const struct collector_setup *setup);

/* Call it once no worker runs any more. */
void evlog_collector_free(struct collector *collector);

/* The memory that one worker needs. Returns NULL if there is none. */
struct job *evlog_job_new(void);
void evlog_job_free(struct job *job);

/* The body of a worker. `number` is its own, counts from 0 and is below MAX_WORKERS. */
void evlog_collector_work(struct collector *collector, struct job *job, unsigned number);

/* Makes the workers return as soon as every source has finished. */
void evlog_collector_stop(struct collector *collector);

/*
 * Keeps the clock, begins the timed flushes and reads the threads' CPU clocks. Returns the
 * nanoseconds until it is next due.
 */
int64_t evlog_collector_tick(struct collector *collector);

struct collector_outcome evlog_collector_outcome(struct collector *collector);

/* Returns once all that was published before is written, or fails with -ETIMEDOUT. */
int evlog_collector_flush(struct collector *collector);

/* Notes in every trace, also in those to come, that these rules hold. A flush waits for that. */
void evlog_collector_switch(struct collector *collector, const struct rules *rules);

/*
 * Copies the texts of names, each with its NUL, and then an empty one. `place` is 0 at first, and
 * the result is the place to go on from, or 0 after the last. There is room for the longest name.
 */
uint64_t evlog_collector_names(struct collector *collector, uint64_t place, char *to, size_t room);

/* Copies the clock's anchors into a live file's header, now and from now on. */
void evlog_collector_use_live_header(struct collector *collector, struct live_header *header);

/* Runs a function that has the output to itself. */
void evlog_collector_with_output(struct collector *collector,
                                 void (*use)(struct output *output, void *context), void *context);

/* Has a worker do that soon, so that the caller does not wait for a write. One may be due at most.
 */
void evlog_collector_ask_for_output(struct collector *collector,
                                    void (*use)(struct output *output, void *context),
                                    void *context);

/*
 * Adds a process. The trace of the collector's own process starts with the clock, and any other
 * starts now. Returns NULL if there is no memory. The source lives until its `on_finish`.
 */
struct source *evlog_source_add(struct collector *collector, const struct source_access *access);

/* Writes the trace's start record now, and not just before its first block. */
int evlog_source_begin(struct source *source);

/*
 * The next two take a source that may have finished meanwhile, and then do nothing and return
 * false. So they find it by its access's context.
 */

/* Ends the trace of a process that has not asked for that: it is gone, or is left to run on. */
bool evlog_source_end(struct collector *collector, const void *context, bool still_runs);

/* Puts a gap into the trace, with the reason why something could not be recorded. */
bool evlog_source_report_unseen(struct collector *collector, const void *context, const char *why);

#endif
