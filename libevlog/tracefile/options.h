/* The options of a trace, as in "on-full=drop,max-size=1G". */
#ifndef EVLOG_WRITER_OPTIONS_H
#define EVLOG_WRITER_OPTIONS_H

#include "base/failure.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define USUAL_SAMPLE_HZ 250

struct options {
    bool drop;
    bool stacks;
    bool cpu_time;
    bool monotonic;
    bool has_level; /* it was given, and so is kept to even when a thread has to wait */
    int level;
    int log_level; /* the least enum evlog_level that is kept, or 0 for all */
    int sample_hz; /* CPU samples for each second of a thread's CPU time, or 0 for none */
    int64_t flush_ns;
    uint64_t buffer;
    uint64_t max_size;         /* 0 for none */
    char buffer_dir[PATH_MAX]; /* empty for beside the trace */
};

void evlog_options_default(struct options *options);

/* Applies `text`, which may be NULL. `origin` says in a failure where the text came from. */
int evlog_options_parse(struct options *options, const char *text, const char *origin,
                        struct failure *failure);

#endif
