/* The options of a trace, as in "on-full=drop,max-size=1G". */
#ifndef EVLOG_WRITER_OPTIONS_H
#define EVLOG_WRITER_OPTIONS_H

#include "base/failure.h"
#include "format/rules.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define USUAL_SAMPLE_HZ 250

#define MAX_TRIGGERS 4

/* One value of snapshot-on. */
struct snapshot_trigger {
    int64_t longer_than_ns;
    char glob[MAX_GLOB_SIZE + 1];
};

struct options {
    bool drop;
    bool stacks;
    bool cpu_time;
    bool monotonic;
    bool has_level; /* it was given, and so is kept to even when a thread has to wait */
    int level;
    int sample_hz; /* CPU samples for each second of a thread's CPU time, or 0 for none */
    int64_t flush_ns;
    uint64_t buffer;
    uint64_t max_size; /* 0 for none */
    size_t trigger_count;
    struct snapshot_trigger triggers[MAX_TRIGGERS];
    struct rules rules;        /* start, log-level, enable and disable */
    char buffer_dir[PATH_MAX]; /* empty for beside the trace */
};

void evlog_options_default(struct options *options);

/* Applies `text`, which may be NULL. `origin` says in a failure where the text came from. */
int evlog_options_parse(struct options *options, const char *text, const char *origin,
                        struct failure *failure);

#endif
