/* An output format of evlog-convert. A new one is a file like its neighbours and a row in main.c.
 */
#ifndef EVLOG_TOOLS_CONVERT_EXPORTER_H
#define EVLOG_TOOLS_CONVERT_EXPORTER_H

#include "common/output.h"

#include <evlog/reader.h>

enum weight {
    WEIGHT_DEFAULT,
    WEIGHT_CPU,
    WEIGHT_ELAPSED,
    WEIGHT_BYTES,
    WEIGHT_PEAK, /* this and the rest are known only by function, and not by thread */
    WEIGHT_LEAKED,
    WEIGHT_WAIT
};

#define BATCH_ALL UINT64_MAX

struct settings {
    enum weight weight;
    bool per_thread;
    bool of_phases; /* even if there are stacks of functions */
    uint64_t batch; /* the most spans a line, 0 for as many as fit, or BATCH_ALL */
};

struct job {
    const struct settings *settings;
    struct evlog_reader *reader;
    struct output *output;
};

/* An exporter appends to the job's output, drains it as it goes, and fails through output_fail().
 */
struct exporter {
    const char *name;
    const char *help;
    const char *extensions[5];
    bool is_binary;
    unsigned read_flags;

    size_t state_size; /* the state starts zeroed */
    void (*start)(void *state, const struct job *job);
    void (*add)(void *state, const struct evlog_event *events, size_t count);
    void (*finish)(void *state); /* after the last event, if all went well; may be NULL */
    void (*release)(void *state);
};

extern const struct exporter evl_exporter;
extern const struct exporter perfetto_exporter;
extern const struct exporter chrome_exporter;
extern const struct exporter folded_exporter;
extern const struct exporter pprof_exporter;
extern const struct exporter otlp_exporter;

#endif
