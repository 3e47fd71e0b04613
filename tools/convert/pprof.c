/* A profile for pprof: one Profile message, with a kind of value for each figure that has stacks.
 */
#include "common/stacks.h"
#include "convert/exporter.h"
#include "convert/protobuf.h"
#include <evlog/summary.h>

#include "base/map.h"

#include <errno.h>

/* Field numbers of the messages in pprof's profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_DEFAULT_TYPE = 14,

    VALUE_TYPE_NAME = 1,
    VALUE_TYPE_UNIT = 2,

    SAMPLE_LOCATION_ID = 1,
    SAMPLE_VALUE = 2,
    SAMPLE_LABEL = 3,

    LABEL_KEY = 1,
    LABEL_TEXT = 2,

    ANY_ID = 1, /* of a mapping, a location or a function */

    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,

    LOCATION_MAPPING_ID = 2,
    LOCATION_LINE = 4,

    LINE_FUNCTION_ID = 1,
    LINE_NUMBER = 2,

    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4
};

enum value {
    VALUE_SAMPLES,
    VALUE_CPU,
    VALUE_ALLOCATIONS,
    VALUE_ALLOCATED,
    VALUE_PEAK,
    VALUE_LEAKED,
    VALUE_WAITS,
    VALUE_WAITED,
    VALUE_COUNT
};

/* These are Go's names, where it has the same figure. */
static const struct {
    const char *name;
    const char *unit;
} value_types[VALUE_COUNT] = {
    {"samples", "count"},     {"cpu", "nanoseconds"},   {"alloc_objects", "count"},
    {"alloc_space", "bytes"}, {"peak_space", "bytes"},  {"inuse_space", "bytes"},
    {"contentions", "count"}, {"delay", "nanoseconds"},
};

static const enum value value_of_weight[] = {
    [WEIGHT_CPU] = VALUE_CPU,       [WEIGHT_BYTES] = VALUE_ALLOCATED, [WEIGHT_PEAK] = VALUE_PEAK,
    [WEIGHT_LEAKED] = VALUE_LEAKED, [WEIGHT_WAIT] = VALUE_WAITED,
};

struct sample {
    const struct evlog_frame *stack;
    const struct evlog_frame *placed; /* if not NULL, the only frame whose line holds for it */
    const char *missing;              /* the function to show if it has no stack */
    bool is_in_evlog;                 /* which is shown as one more frame */
    int64_t values[VALUE_COUNT];
    const char *labels[2][2]; /* each a key and a text, which may be NULL */
};

struct pprof {
    struct job job;
    struct evlog_analysis *analysis;
    struct map strings; /* by hash and length, to the index plus 1 */
    struct map ids;     /* by the field of the profile and what is particular, to an id */
    struct buffer sample;
    bool has_samples;
};

static void start(void *state, const struct job *job)
{
    struct pprof *pprof = state;

    pprof->job = *job;
    pprof->analysis = evlog_analysis_new(job->reader, &(struct evlog_summary_options){0});
    if (!pprof->analysis)
        output_fail(job->output, ENOMEM);
}

static void add(void *state, const struct evlog_event *events, size_t count)
{
    struct pprof *pprof = state;

    if (evlog_analysis_add(pprof->analysis, events, count) < 0)
        output_fail(pprof->job.output, ENOMEM);
}

/* Sets `*id` to the number that the keys have, from 1. Returns true if they are new. */
static bool is_new(struct pprof *pprof, struct map *map, uint64_t first, uint64_t second,
                   uint64_t *id)
{
    struct map_entry *entry = evlog_map_put(map, first, second);
    bool was_missing = entry && !entry->number;

    if (!entry)
        output_fail(pprof->job.output, ENOMEM);
    if (was_missing)
        entry->number = map->count;
    *id = entry ? entry->number : 1;
    return was_missing;
}

/* This and the next three write what is new, so call them before a message is begun. */
static uint64_t string_index(struct pprof *pprof, const char *text)
{
    size_t size = strlen(text);
    uint64_t id;

    if (is_new(pprof, &pprof->strings, hash_bytes(text, size), size, &id))
        protobuf_string(&pprof->job.output->buffer, PROFILE_STRING, text, size);
    return id - 1;
}

static uint64_t mapping_id(struct pprof *pprof, const struct evlog_module *module)
{
    struct buffer *buffer = &pprof->job.output->buffer;
    uint64_t id;

    if (!is_new(pprof, &pprof->ids, PROFILE_MAPPING, (uintptr_t)module, &id))
        return id;

    uint64_t file = string_index(pprof, module->path),
             build = string_index(pprof, module->build_id);
    size_t mapping = protobuf_begin(buffer, PROFILE_MAPPING);

    protobuf_number(buffer, ANY_ID, id);
    protobuf_number(buffer, MAPPING_FILE, file);
    protobuf_number(buffer, MAPPING_BUILD_ID, build);
    protobuf_number(buffer, MAPPING_HAS_FUNCTIONS, true);
    protobuf_end(buffer, mapping);
    return id;
}

static uint64_t function_id(struct pprof *pprof, const char *function, const char *source)
{
    struct buffer *buffer = &pprof->job.output->buffer;
    uint64_t name = string_index(pprof, function), file = string_index(pprof, source), id;

    if (!is_new(pprof, &pprof->ids, PROFILE_FUNCTION, name << 32 | file, &id))
        return id;

    size_t message = protobuf_begin(buffer, PROFILE_FUNCTION);

    protobuf_number(buffer, ANY_ID, id);
    protobuf_number(buffer, FUNCTION_NAME, name);
    protobuf_number(buffer, FUNCTION_FILE, file);
    protobuf_end(buffer, message);
    return id;
}

/* A location is a line of a function. With no frame, it is the label. */
static uint64_t location_id(struct pprof *pprof, const struct evlog_frame *frame, uint32_t line,
                            const char *label)
{
    struct buffer *buffer = &pprof->job.output->buffer;
    uint64_t key = frame ? frame->function_index : UINT64_C(1) << 32 | string_index(pprof, label);
    uint64_t id;

    if (!is_new(pprof, &pprof->ids, (uint64_t)line << 8 | PROFILE_LOCATION, key, &id))
        return id;

    uint64_t mapping = frame ? mapping_id(pprof, frame->module) : 0;
    uint64_t function =
        function_id(pprof, frame ? frame->function : label, frame ? frame->file : "");
    size_t location = protobuf_begin(buffer, PROFILE_LOCATION);

    protobuf_number(buffer, ANY_ID, id);
    protobuf_number(buffer, LOCATION_MAPPING_ID, mapping);

    size_t part = protobuf_begin(buffer, LOCATION_LINE);

    protobuf_number(buffer, LINE_FUNCTION_ID, function);
    protobuf_number(buffer, LINE_NUMBER, line);
    protobuf_end(buffer, part);
    protobuf_end(buffer, location);
    return id;
}

static void write_sample(struct pprof *pprof, const struct sample *sample)
{
    struct buffer *fields = &pprof->sample, *buffer = &pprof->job.output->buffer;

    fields->size = 0;
    if (sample->is_in_evlog)
        protobuf_number(fields, SAMPLE_LOCATION_ID, location_id(pprof, NULL, 0, IN_EVLOG));
    for (const struct evlog_frame *frame = sample->stack; frame; frame = frame->caller) {
        uint32_t line = !sample->placed || frame == sample->placed ? frame->line : 0;

        if (!evlog_frame_is_evlogs(frame))
            protobuf_number(fields, SAMPLE_LOCATION_ID, location_id(pprof, frame, line, NULL));
    }
    if (sample->stack ? sample->stack->is_cut : !sample->is_in_evlog)
        protobuf_number(
            fields, SAMPLE_LOCATION_ID,
            location_id(pprof, NULL, 0, sample->stack ? CALLERS_UNKNOWN : sample->missing));
    for (size_t i = 0; i < VALUE_COUNT; i++)
        protobuf_number(fields, SAMPLE_VALUE, (uint64_t)sample->values[i]);
    for (size_t i = 0; i < 2 && sample->labels[i][1]; i++) {
        size_t label = protobuf_begin(fields, SAMPLE_LABEL);

        protobuf_number(fields, LABEL_KEY, string_index(pprof, sample->labels[i][0]));
        protobuf_number(fields, LABEL_TEXT, string_index(pprof, sample->labels[i][1]));
        protobuf_end(fields, label);
    }

    size_t message = protobuf_begin(buffer, PROFILE_SAMPLE);

    buffer_append(buffer, fields->data, fields->size);
    protobuf_end(buffer, message);
    buffer->failed |= fields->failed;
    output_drain(pprof->job.output);
    pprof->has_samples = true;
}

static void write_header(struct pprof *pprof, const struct evlog_summary *summary)
{
    const struct evlog_process *process = evlog_reader_process(pprof->job.reader, 0);
    struct buffer *buffer = &pprof->job.output->buffer;
    enum weight weight = pprof->job.settings->weight;

    if (!weight)
        weight = summary->profile.samples      ? WEIGHT_CPU
                 : summary->memory.sites.count ? WEIGHT_BYTES
                                               : WEIGHT_WAIT;
    string_index(pprof, ""); /* which must be the first */
    for (size_t i = 0; i < VALUE_COUNT; i++) {
        uint64_t name = string_index(pprof, value_types[i].name);
        uint64_t unit = string_index(pprof, value_types[i].unit);
        size_t type = protobuf_begin(buffer, PROFILE_SAMPLE_TYPE);

        protobuf_number(buffer, VALUE_TYPE_NAME, name);
        protobuf_number(buffer, VALUE_TYPE_UNIT, unit);
        protobuf_end(buffer, type);
    }
    protobuf_number(buffer, PROFILE_DEFAULT_TYPE,
                    string_index(pprof, value_types[value_of_weight[weight]].name));
    protobuf_number(buffer, PROFILE_DURATION, (uint64_t)summary->elapsed_ns);
    if (process && process->start_date_ns != EVLOG_UNKNOWN)
        protobuf_number(buffer, PROFILE_TIME,
                        (uint64_t)process->start_date_ns - (uint64_t)process->start_ns +
                            (uint64_t)summary->from_ns);
}

static void write_samples(struct pprof *pprof, const struct evlog_summary *summary)
{
    for (size_t i = 0; i < summary->profile.stacks.count; i++) {
        const struct evlog_sampled_stack *row = summary->profile.stacks.at[i];

        write_sample(pprof, &(struct sample){
                                .stack = row->stack,
                                .missing = NOT_SAMPLED,
                                .is_in_evlog = row->is_in_evlog,
                                .values = {(int64_t)row->samples, row->cpu_ns},
                                .labels = {{"thread", row->thread->name},
                                           {"phase", row->phase ? row->phase->text : NULL}},
                            });
    }
    for (size_t i = 0; i < summary->memory.sites.count; i++) {
        const struct evlog_memory_site *row = summary->memory.sites.at[i];

        write_sample(pprof, &(struct sample){
                                row->site.stack,
                                row->site.frame,
                                NO_STACK,
                                .values = {[VALUE_ALLOCATIONS] = (int64_t)row->allocations,
                                           [VALUE_ALLOCATED] = row->allocated_bytes,
                                           [VALUE_PEAK] = row->peak_bytes,
                                           [VALUE_LEAKED] = row->leaked_bytes},
                            });
    }
    for (size_t i = 0; i < summary->locks.count; i++) {
        const struct evlog_lock_summary *lock = summary->locks.at[i];

        for (size_t site = 0; site < lock->waiter_sites.count; site++) {
            const struct evlog_timed_site *row = lock->waiter_sites.at[site];

            write_sample(
                pprof,
                &(struct sample){
                    row->site.stack,
                    row->site.frame,
                    NO_STACK,
                    .values = {[VALUE_WAITS] = (int64_t)row->count, [VALUE_WAITED] = row->ns},
                    .labels = {{"lock", lock->name->text}},
                });
        }
    }
}

static void finish(void *state)
{
    struct pprof *pprof = state;
    const struct evlog_summary *summary = evlog_analysis_finish(pprof->analysis);

    if (!summary) {
        output_fail(pprof->job.output, ENOMEM);
        return;
    }
    write_header(pprof, summary);
    write_samples(pprof, summary);
    if (!pprof->has_samples)
        report("the profile is empty, since what was read has no samples and no stacks");
}

static void release(void *state)
{
    struct pprof *pprof = state;

    evlog_analysis_free(pprof->analysis);
    evlog_map_free(&pprof->strings);
    evlog_map_free(&pprof->ids);
    evlog_buffer_free(&pprof->sample);
}

const struct exporter pprof_exporter = {
    .name = "pprof",
    .help = "CPU, memory and lock waits by stack (.pprof)",
    .extensions = {".pprof", ".prof"},
    .is_binary = true,
    .read_flags = EVLOG_SUMMARY_READ_FLAGS,
    .state_size = sizeof(struct pprof),
    .start = start,
    .add = add,
    .finish = finish,
    .release = release,
};
