/* The files that a reader was given, with the parts and live files that belong to them. */
#ifndef EVLOG_READER_INDEX_INPUT_H
#define EVLOG_READER_INDEX_INPUT_H

#include "reader/index/catalog.h"
#include "reader/source.h"

struct input {
    char *label;
    char *path;          /* with links resolved; NULL if it has none */
    char *live_path;     /* where the trace says that its live file is, or NULL */
    struct file *newest; /* what `path` was when last looked at */

    /* Of a trace: the one that the file starts with. */
    struct trace *trace;
    uint64_t series_id;
    bool has_parts;
    bool in_use;
    bool done; /* it will not change any more */

    /* Of another format. */
    const struct source_type *type;
    struct source source;         /* the first reader's; a cursor opens its own */
    struct evlog_process process; /* as the open gave it */
};

struct inputs {
    struct catalog *catalog;
    struct buffer inputs; /* of struct input * */
    struct buffer files;  /* of struct file *, each open once, in the order to scan them */
    struct map by_inode;
    char *unused;    /* the label of the first input that was passed over as a placeholder */
    uint64_t opened; /* the count of files so far */
};

static inline size_t input_count(const struct inputs *inputs)
{
    return BUFFER_COUNT(&inputs->inputs, struct input *);
}

static inline struct input *input_at(const struct inputs *inputs, size_t index)
{
    return BUFFER_ITEMS(&inputs->inputs, struct input *)[index];
}

/* Takes over `fd`, also when it fails. With `is_path`, `label` is where it was opened. */
int evlog_inputs_add(struct inputs *inputs, int fd, const char *label, bool is_path);

/*
 * Brings the catalog up to date with what the inputs hold now, after all that it gave before has
 * been read. Without `follow`, it reads each pipe to its end.
 */
int evlog_inputs_refresh(struct inputs *inputs, bool follow);

/* Opens an input of another format into `source`, which then needs its close in any case. */
int evlog_input_open_source(const struct input *input, struct names *names, struct code *code,
                            struct source *source);

/* Returns sooner if a pipe has something. */
void evlog_inputs_wait(const struct inputs *inputs, int milliseconds);

bool evlog_inputs_are_done(const struct inputs *inputs);

/* Whether one is a recording that is still going on. */
bool evlog_inputs_may_gain_traces(const struct inputs *inputs);

void evlog_inputs_free(struct inputs *inputs);

#endif
