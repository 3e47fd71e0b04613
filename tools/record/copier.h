/* Copies a process's trace so that it stands alone, and gives its locks names for people. */
#ifndef EVLOG_RECORD_COPIER_H
#define EVLOG_RECORD_COPIER_H

#include "common/output.h"
#include "format/block.h"
#include "record/folder.h"
#include "record/symbols.h"

struct copier {
    bool has_losses; /* in any trace so far */

    int sealed_fd;       /* holds one trace at a time */
    int source_fd;       /* that, or the trace itself */
    struct buffer bytes; /* of one record */
    struct block_decoder *decoder;
    struct block block;
    struct symbols symbols;
    struct map aliased; /* by hashes of the names of this trace that have their alias */
    struct buffer aliases;
    struct map last_blocks; /* by stream: the offset of each block that is to be marked the last */
};

/* Returns false with errno set. Either way, it is to be closed. */
bool copier_open(struct copier *copier, const struct folder *folder);
void copier_close(struct copier *copier);

/* Returns false after a reported failure, or with the output's `error` set. */
bool copier_copy(struct copier *copier, const struct found_trace *trace, struct output *output);

/* Appends a trace without events, for a program that could not be recorded. */
void write_empty_trace(struct buffer *to, const char *program, uint32_t pid);

#endif
