/*
 * The file that traces are written to. It holds one trace in a linked program, and one for each
 * process under evlog-record. The calls on one output must come from one thread at a time.
 */
#ifndef EVLOG_TRACEFILE_OUTPUT_H
#define EVLOG_TRACEFILE_OUTPUT_H

#include "tracefile/claim.h"
#include "tracefile/options.h"

#include <pthread.h>
#include <sys/utsname.h>

#define MAX_PARTS 16

/* Room to keep for a trace's last block and its end record. */
#define OUTPUT_RESERVE 2048

/* A trace of an output. The caller owns it, and keeps it in place from its begin to its end. */
struct output_trace {
    uint64_t id;
    struct trace_info info; /* the output sets `part`, the series and TRACE_PARTS */

    /* The CPU time that the process has used since time 0, or -1. It may be NULL. */
    int64_t (*cpu_ns)(const struct output_trace *trace);
    _Atomic int64_t ended_ns; /* CLOCK_MONOTONIC when the process was found to have ended, or 0 */
    void *context;            /* the caller's */
    int64_t start_cpu_ns;     /* the caller's; for this process, its CPU clock at time 0 */

    /* The rules in force, and since when. The caller sets those of time 0 before the begin. */
    struct rules rules;
    int64_t switch_ns;

    /* Room for the texts that `info` points to. */
    struct utsname system;
    char program[256];

    struct output_trace *next; /* the output's */
};

struct output {
    struct place place;
    bool ends_closed; /* by the latest end record, no trace has crashed or gone on elsewhere */
    _Atomic uint64_t progress; /* rises with every write that takes something; for any thread */

    /*
     * The caller may set these after the open. The function is called at the head of each new
     * part, and appends the records that every part must have.
     */
    void (*repeat)(struct output *output, void *context);
    void *repeat_context;

    /* The rest is private to this folder. */

    /* For what the live file's thread shares: the folder, the name, its descriptor and label. */
    pthread_mutex_t place_lock;

    struct output_trace *traces; /* those that are open */
    struct live_file *live;      /* that of this process's own trace, or NULL */
    uint64_t series_id;
    uint32_t series_part;
    struct file_identity root; /* of the file system, at the open */
    char buffer_dir[PATH_MAX]; /* where dead processes may have left live files, or empty */

    /* The current file, as this writer left it. */
    uint64_t size;
    uint64_t allocated; /* on the disk, ahead of `size` */
    uint8_t head[32];   /* its first bytes */
    uint64_t head_size; /* of the part's start records and repeated ones */
    int broken;         /* the error that left half a record which cannot be taken back */
    bool lacks_starts;  /* someone has taken them away */
    bool repeating;

    /* The flight recorder. */
    uint64_t max_size;
    unsigned writers; /* that share it, by the latest sweep */
    int64_t next_sweep_ns;
    uint64_t last_number;
    size_t part_count;
    struct finished_part {
        int fd;
        uint64_t number;
        uint64_t size;
    } parts[MAX_PARTS]; /* oldest first */
};

/*
 * Fills in a trace of the calling process: a new id, who the process is and how to get its CPU
 * time. The clock, the flags, the start times and `start_cpu_ns` are left to the caller.
 */
void evlog_output_describe_self(struct output_trace *trace);

/* Returns an id that no other trace has. It is never 0. */
uint64_t evlog_output_new_id(void);

/*
 * Claims the file, and holds its lock until the close. `me` describes the calling process. The
 * output needs its close also if this fails.
 */
int evlog_output_open(struct output *output, const char *pattern, enum claim_mode mode,
                      const struct options *options, const struct trace_info *me,
                      struct failure *failure);

/* Writes the trace's start record. The trace is open only if this returns 0. */
int evlog_output_begin(struct output *output, struct output_trace *trace);

/*
 * Appends one or more records, whole or not at all. It fails if that would leave less than
 * `reserve` bytes of room, so that a full disk can still be told what was lost.
 */
int evlog_output_append(struct output *output, struct span record, size_t reserve);

/* Notes in an open trace that these rules hold from `time_ns` on. Each later part repeats them. */
int evlog_output_switch(struct output *output, struct output_trace *trace,
                        const struct rules *rules, int64_t time_ns);

/* Writes the trace's end record, unless `ending` is ENDING_NONE. Either way it is then not open. */
int evlog_output_end(struct output *output, struct output_trace *trace, enum trace_ending ending);

/*
 * Looks after the path's files: it mends what others have done to the trace, folds the live files
 * of dead processes into their traces, and keeps all within max-size. Call it about once a second.
 * The open and the close do the same by themselves.
 */
void evlog_output_tend(struct output *output);

/* Traces that are still open are left with no end record. */
void evlog_output_close(struct output *output);

/* One write(). It stands alone, so that a test can make it short or fail. */
long evlog_output_write(int fd, const void *data, size_t size);

#endif
