/*
 * The public calls. Events flow through the other files in this order: the inputs are scanned into
 * the catalog; the schedule gives their blocks by time; a reader turns each into events on its
 * thread; the merge orders the threads; and the selection applies the filters that look at single
 * events.
 */
#include "reader/events/merge.h"
#include "reader/filter/selection.h"
#include "reader/index/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#define POLL_INTERVAL_MS 50

enum reader_state {
    READER_NEW,
    READER_STARTED,
    READER_READING,
    READER_DONE
};

struct evlog_reader {
    struct context context;
    struct names names;
    struct catalog catalog;
    struct inputs inputs;
    struct filter filter;
    struct merge merge;
    struct selection selection;
    enum reader_state state;
    unsigned flags;
    int64_t from_ns;
    int64_t to_ns;
    bool has_paused;
    bool exhausted; /* all that is left is in the selection */
};

struct evlog_reader *evlog_reader_new(void)
{
    struct evlog_reader *reader = calloc(1, sizeof *reader);

    if (!reader)
        return NULL;
    reader->catalog.context = &reader->context;
    reader->catalog.names = &reader->names;
    reader->inputs.catalog = &reader->catalog;
    if (evlog_merge_init(&reader->merge, &reader->catalog, &reader->filter) &&
        evlog_names_init(&reader->names, &reader->context))
        return reader;
    evlog_reader_free(reader);
    return NULL;
}

void evlog_reader_free(struct evlog_reader *reader)
{
    if (!reader)
        return;

    struct context *context = &reader->context;
    if (reader->selection.context)
        evlog_selection_free(&reader->selection, &reader->merge.batch);
    evlog_merge_free(&reader->merge);
    evlog_catalog_free(&reader->catalog);
    evlog_inputs_free(&reader->inputs);
    evlog_filter_free(context, &reader->filter);
    evlog_names_free(&reader->names);
    for (size_t i = 0; i < BUFFER_COUNT(&context->remarks, char *); i++)
        evlog_release(context, BUFFER_ITEMS(&context->remarks, char *)[i]);
    evlog_buffer_free(&context->remarks);
    free(reader);
}

const char *evlog_reader_error(const struct evlog_reader *reader)
{
    return reader->context.error;
}

static int require_new(struct evlog_reader *reader)
{
    if (reader->state != READER_NEW)
        evlog_fail(&reader->context, -EINVAL, "the reader has been started already");
    return reader->context.failure;
}

int evlog_reader_add_path(struct evlog_reader *reader, const char *path)
{
    if (require_new(reader) < 0)
        return reader->context.failure;

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? evlog_fail_system(&reader->context, path, "open")
                  : evlog_inputs_add(&reader->inputs, fd, path, true);
}

int evlog_reader_add_fd(struct evlog_reader *reader, int fd, const char *label)
{
    if (require_new(reader) < 0)
        return reader->context.failure;

    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return copy < 0 ? evlog_fail_system(&reader->context, label, "read")
                    : evlog_inputs_add(&reader->inputs, copy, label, false);
}

int evlog_reader_filter(struct evlog_reader *reader, const char *key, const char *value)
{
    return require_new(reader) < 0
               ? reader->context.failure
               : evlog_filter_add(&reader->context, &reader->filter, key, value);
}

/* The span of all inputs, whatever the filters. */
static void find_span(const struct catalog *catalog, int64_t *start_ns, int64_t *end_ns)
{
    *start_ns = process_count(catalog) ? NEVER : 0;
    *end_ns = 0;
    for (size_t i = 0; i < process_count(catalog); i++) {
        *start_ns = earlier(*start_ns, process_at(catalog, i)->start_ns);
        *end_ns = later(*end_ns, process_at(catalog, i)->end_ns);
    }
}

static void update_overview(struct evlog_reader *reader)
{
    struct evlog_overview *overview = &reader->context.overview;
    int64_t start_ns;
    int64_t end_ns;

    find_span(&reader->catalog, &start_ns, &end_ns);
    overview->to_ns = later(earlier(reader->to_ns, end_ns), start_ns);
    overview->from_ns = earlier(later(reader->from_ns, start_ns), overview->to_ns);
    overview->status = EVLOG_COMPLETE;
    for (size_t i = 0; i < process_count(&reader->catalog); i++)
        worsen(&overview->status, process_at(&reader->catalog, i)->status);
}

static void place_sources(struct evlog_reader *reader)
{
    for (size_t i = 0; i < input_count(&reader->inputs); i++) {
        struct input *input = input_at(&reader->inputs, i);
        struct evlog_process *process = &input->source.process;

        if (input->type) {
            process->offset_ns = process->start_ns =
                evlog_catalog_offset(&reader->catalog, process);
            process->end_ns += process->start_ns;
        }
    }
}

int evlog_reader_start(struct evlog_reader *reader, unsigned flags)
{
    int64_t start_ns;
    int64_t end_ns;

    if (require_new(reader) < 0 ||
        evlog_inputs_refresh(&reader->inputs, flags & EVLOG_READ_FOLLOW) < 0)
        return reader->context.failure;
    place_sources(reader);
    find_span(&reader->catalog, &start_ns, &end_ns);
    evlog_filter_window(&reader->filter, end_ns, &reader->from_ns, &reader->to_ns);
    if (reader->from_ns > reader->to_ns)
        return evlog_fail(&reader->context, -EINVAL, "--from (%.9g s) is after --to (%.9g s)",
                          (double)reader->from_ns / 1e9, (double)reader->to_ns / 1e9);
    if (evlog_filter_tests_events(&reader->filter) &&
        !evlog_selection_init(&reader->selection, &reader->context, &reader->filter))
        return evlog_fail_memory(&reader->context);
    reader->selection.timed = evlog_filter_tests_durations(&reader->filter);
    reader->selection.gives_unfinished = flags & EVLOG_READ_UNFINISHED;
    reader->flags = reader->selection.timed
                        ? (flags & ~(unsigned)EVLOG_READ_LOOSE_ORDER) | EVLOG_READ_UNFINISHED
                        : flags;
    reader->state = READER_STARTED;
    update_overview(reader);
    return reader->context.failure;
}

static void begin_reading(struct evlog_reader *reader)
{
    reader->state = READER_READING;
    evlog_merge_start(&reader->merge, reader->from_ns, reader->to_ns, reader->flags);
    for (size_t i = 0; i < input_count(&reader->inputs); i++) {
        struct input *input = input_at(&reader->inputs, i);

        if (input->type && evlog_filter_wants_process(&reader->filter, input->source.process.pid))
            evlog_merge_add_source(&reader->merge, input);
    }
}

static int finish(struct evlog_reader *reader)
{
    struct context *context = &reader->context;

    reader->state = READER_DONE;
    update_overview(reader);
    for (size_t i = 0; i < trace_count(&reader->catalog); i++)
        evlog_trace_remark(context, trace_at(&reader->catalog, i));
    for (size_t i = 0; i < input_count(&reader->inputs); i++) {
        const struct input *input = input_at(&reader->inputs, i);
        enum evlog_status status = input->source.process.status;

        if (input->type && status != EVLOG_COMPLETE)
            evlog_remark(context, "%s: %s", input->label,
                         *input->source.message ? input->source.message
                                                : evlog_status_name(status));
    }
    if (reader->from_ns > context->overview.to_ns)
        evlog_remark(context, "--from (%.9g s) is after the end (%.9g s)",
                     (double)reader->from_ns / 1e9, (double)context->overview.to_ns / 1e9);
    evlog_filter_remark(context, &reader->filter);
    return context->failure;
}

static bool expects_more(const struct evlog_reader *reader)
{
    return reader->flags & EVLOG_READ_FOLLOW && reader->merge.window != WINDOW_CLOSED &&
           !evlog_inputs_are_done(&reader->inputs);
}

/* Every other time, it returns false instead, so the caller can flush before the reader waits. */
static bool look_for_more(struct evlog_reader *reader)
{
    reader->has_paused = !reader->has_paused;
    if (reader->has_paused)
        return false;
    evlog_inputs_wait(&reader->inputs, POLL_INTERVAL_MS);
    if (evlog_inputs_refresh(&reader->inputs, true) == 0)
        evlog_merge_add_traces(&reader->merge);
    update_overview(reader);
    return true;
}

int evlog_reader_next(struct evlog_reader *reader, const struct evlog_event **events)
{
    struct batch *batch = &reader->merge.batch;
    struct selection *selection = &reader->selection;

    *events = evlog_filter_tests_events(&reader->filter) ? selection->events : batch->events;
    if (reader->state == READER_NEW)
        evlog_fail(&reader->context, -EINVAL, "the reader has not been started");
    if (reader->state == READER_STARTED && !reader->context.failure)
        begin_reading(reader);
    while (reader->state == READER_READING && !reader->context.failure) {
        size_t count = selection->timed ? evlog_selection_release(selection, reader->exhausted) : 0;

        if (count)
            return (int)count;
        if (reader->exhausted)
            return finish(reader);
        if (evlog_merge_fill(&reader->merge)) {
            count = evlog_filter_tests_events(&reader->filter)
                        ? evlog_selection_pass(selection, batch->events, batch->count)
                        : batch->count;
            if (count && !reader->context.failure)
                return (int)count;
        } else if (!expects_more(reader)) {
            reader->exhausted = true;
        } else if (!look_for_more(reader)) {
            return -EAGAIN;
        }
    }
    return reader->context.failure;
}

const struct evlog_overview *evlog_reader_overview(const struct evlog_reader *reader)
{
    return &reader->context.overview;
}

const struct evlog_process *evlog_reader_process(const struct evlog_reader *reader, size_t index)
{
    return index < process_count(&reader->catalog) ? process_at(&reader->catalog, index) : NULL;
}

const char *evlog_reader_remark(const struct evlog_reader *reader, size_t index)
{
    const struct buffer *remarks = &reader->context.remarks;

    return index < BUFFER_COUNT(remarks, char *) ? BUFFER_ITEMS(remarks, char *)[index] : NULL;
}

int evlog_reader_seal(struct evlog_reader *reader, int fd)
{
    struct context *context = &reader->context;
    const struct evlog_event *events;

    if (context->failure || reader->state != READER_STARTED || reader->filter.is_set)
        return evlog_fail(context, -EINVAL,
                          "only a reader that has just been started, with no filter, can seal");
    for (size_t i = 0; i < input_count(&reader->inputs); i++) {
        if (input_at(&reader->inputs, i)->type) {
            evlog_fail(context, -ENOTSUP, "%s: is not a trace, so it cannot be sealed",
                       input_at(&reader->inputs, i)->label);
            /* Nothing has changed, so the caller may still read the events. */
            context->failure = 0;
            return -ENOTSUP;
        }
    }

    /* Only reading shows every gap and loss. */
    reader->flags = EVLOG_READ_LOOSE_ORDER;
    if (evlog_seal_records(&reader->catalog, fd) == 0)
        while (evlog_reader_next(reader, &events) > 0)
            continue;
    return evlog_seal_ends(&reader->catalog, fd);
}
