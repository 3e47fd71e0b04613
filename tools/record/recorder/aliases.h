/*
 * Gives locks names for people. A process names a lock by places in its code, and an alias record
 * says what symbol stands there. Each is written before the first block that needs it, so that a
 * recording has its names while it runs. The caller must have the output to itself.
 */
#ifndef EVLOG_RECORD_ALIASES_H
#define EVLOG_RECORD_ALIASES_H

#include "record/recorder/names.h"
#include "record/symbols.h"
#include "tracefile/output.h"

/* Of one process. Starts zeroed. */
struct trace_aliases {
    struct trace_aliases *next;
    const struct copied_name *last_seen;
    struct buffer records;
    size_t written; /* the bytes of those that are in the file */
};

/* Starts zeroed. */
struct aliases {
    struct symbols symbols;
    struct trace_aliases *traces; /* those that are open, and have any */
};

/* Writes the aliases for the names that are new. */
void aliases_write_new(struct aliases *aliases, struct trace_aliases *trace, uint64_t trace_id,
                       const struct process_names *names, struct output *output);

/* Writes all of them again, at the head of a flight recorder's next part. */
void aliases_repeat(struct output *output, void *aliases);

void aliases_forget(struct aliases *aliases, struct trace_aliases *trace);

#endif
