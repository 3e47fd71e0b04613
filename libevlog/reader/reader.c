/*
 * The public calls. Events flow through the folders in this order: index/ scans the inputs' headers
 * into a catalog; blocks/ decodes the blocks in order of time; events/ turns their rows into paired
 * events and merges the threads; and filter/ selects among those. The first reader owns the index.
 * All that reading changes is a reader's own, which is why cursors can share the index.
 */
#include "reader/events/merge.h"
#include "reader/filter/selection.h"
#include "reader/index/seal.h"
#include "reader/index/switches.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>

#define POLL_INTERVAL_MS 50

enum reader_state {
    READER_NEW,
    READER_STARTED,
    READER_READING,
    READER_DONE
};

struct index {
    struct catalog catalog;
    struct inputs inputs;
    bool is_fixed; /* it is complete, and will not change again */
};

struct evlog_reader {
    struct context context;
    struct names names;
    struct index *index;
    bool owns_index;
    struct filter filter;
    struct merge merge;
    struct selection selection;
    struct buffer off; /* of struct evlog_off */
    enum reader_state state;
    unsigned flags;
    int64_t from_ns;
    int64_t to_ns;
    bool has_paused;
    bool exhausted; /* all that is left is in the selection */
};

/* With no `first`, the reader gets an index and names of its own. */
static struct evlog_reader *new_reader(const struct evlog_reader *first)
{
    struct evlog_reader *reader = calloc(1, sizeof *reader);
    struct index *index = first ? first->index : calloc(1, sizeof *index);

    if (!reader || !index) {
        free(reader);
        free(first ? NULL : index);
        return NULL;
    }
    reader->index = index;
    reader->owns_index = !first;
    if (first) {
        reader->names = (struct names){&reader->context, first->names.table, first->names.empty};
    } else {
        index->catalog.context = &reader->context;
        index->catalog.names = &reader->names;
        index->inputs.catalog = &index->catalog;
        evlog_names_init(&reader->names, &reader->context);
        if (!(index->catalog.code = evlog_code_new()))
            evlog_fail_memory(&reader->context);
    }
    if (evlog_merge_init(&reader->merge, &index->catalog, &reader->names, &reader->filter))
        evlog_schedule_add_cursors(&reader->merge.schedule);
    else
        evlog_fail_memory(&reader->context);
    if (!reader->context.failure)
        return reader;
    evlog_reader_free(reader);
    return NULL;
}

struct evlog_reader *evlog_reader_new(void)
{
    return new_reader(NULL);
}

struct evlog_reader *evlog_reader_cursor(const struct evlog_reader *reader)
{
    return reader->index->is_fixed ? new_reader(reader) : NULL;
}

void evlog_reader_free(struct evlog_reader *reader)
{
    if (!reader)
        return;

    struct context *context = &reader->context;
    int cancel_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (reader->selection.context)
        evlog_selection_free(&reader->selection, &reader->merge.batch);
    evlog_merge_free(&reader->merge);
    evlog_filter_free(context, &reader->filter);
    evlog_release_buffer(context, &reader->off);
    if (reader->owns_index) {
        evlog_catalog_free(&reader->index->catalog);
        evlog_inputs_free(&reader->index->inputs);
        evlog_names_free(&reader->names);
        free(reader->index);
    }
    for (size_t i = 0; i < BUFFER_COUNT(&context->remarks, char *); i++)
        evlog_release(context, BUFFER_ITEMS(&context->remarks, char *)[i]);
    evlog_buffer_free(&context->remarks);
    free(reader);
    pthread_setcancelstate(cancel_state, NULL);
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

static int require_open_index(struct evlog_reader *reader)
{
    if (!reader->owns_index)
        evlog_fail(&reader->context, -EINVAL, "a cursor has the inputs of its reader, and no more");
    return require_new(reader);
}

static int add_input(struct evlog_reader *reader, int fd, const char *label, bool is_path)
{
    if (fd < 0)
        return evlog_fail_system(&reader->context, label, is_path ? "open" : "read");
    evlog_inputs_add(&reader->index->inputs, fd, label, is_path);
    evlog_schedule_add_cursors(&reader->merge.schedule);
    return reader->context.failure;
}

int evlog_reader_add_path(struct evlog_reader *reader, const char *path)
{
    return require_open_index(reader) < 0
               ? reader->context.failure
               : add_input(reader, open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY), path, true);
}

int evlog_reader_add_fd(struct evlog_reader *reader, int fd, const char *label)
{
    return require_open_index(reader) < 0
               ? reader->context.failure
               : add_input(reader, fcntl(fd, F_DUPFD_CLOEXEC, 0), label, false);
}

int evlog_reader_filter(struct evlog_reader *reader, const char *key, const char *value)
{
    return require_new(reader) < 0
               ? reader->context.failure
               : evlog_filter_add(&reader->context, &reader->filter, key, value);
}

void evlog_reader_name_code(struct evlog_reader *reader, evlog_namer *namer, void *context)
{
    if (require_open_index(reader) == 0) {
        reader->index->catalog.code->namer = namer;
        reader->index->catalog.code->namer_context = context;
    }
}

int evlog_reader_symbols(struct evlog_reader *reader, const uint8_t **records, size_t *size)
{
    struct code *code = reader->index->catalog.code;

    if (!reader->context.failure && !evlog_code_symbols(code))
        evlog_fail_memory(&reader->context);
    *records = (const uint8_t *)code->records.data;
    *size = reader->context.failure ? 0 : code->records.size;
    return reader->context.failure;
}

int evlog_reader_share(struct evlog_reader *cursor, unsigned index, unsigned count)
{
    struct context *context = &cursor->context;
    struct share *share = &cursor->merge.schedule.share;

    if (require_new(cursor) == 0 && (cursor->owns_index || index >= count || count > MAX_SHARES))
        evlog_fail(context, -EINVAL, "only a cursor can take a share, of at most %d", MAX_SHARES);
    if (context->failure)
        return context->failure;
    evlog_release_map(context, &share->dealt);

    unsigned used =
        evlog_share_deal(context, share, &cursor->index->catalog.stream_sizes, index, count);
    return context->failure ? context->failure : (int)used;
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

static int64_t date_of_zero(const struct catalog *catalog)
{
    for (size_t i = 0; i < process_count(catalog); i++)
        if (process_at(catalog, i)->start_date_ns != EVLOG_UNKNOWN)
            return process_at(catalog, i)->start_date_ns - process_at(catalog, i)->offset_ns;
    return EVLOG_UNKNOWN;
}

static void update_overview(struct evlog_reader *reader)
{
    struct evlog_overview *overview = &reader->context.overview;
    int64_t start_ns;
    int64_t end_ns;

    find_span(&reader->index->catalog, &start_ns, &end_ns);
    overview->to_ns = later(earlier(reader->to_ns, end_ns), start_ns);
    overview->from_ns = earlier(later(reader->from_ns, start_ns), overview->to_ns);
    overview->status = EVLOG_COMPLETE;
    overview->may_gain_processes =
        reader->flags & EVLOG_READ_FOLLOW && evlog_inputs_may_gain_traces(&reader->index->inputs);
    overview->is_window = overview->from_ns > start_ns || overview->to_ns < end_ns;
    overview->picks_within_threads = evlog_filter_tests_events(&reader->filter);
    overview->picks_events = overview->picks_within_threads || reader->filter.threads.size;
    for (size_t i = 0; i < cursor_count(&reader->merge.schedule); i++)
        worsen(&overview->status, cursor_at(&reader->merge.schedule, i)->process.status);
}

int evlog_reader_start(struct evlog_reader *reader, unsigned flags)
{
    int64_t start_ns;
    int64_t end_ns;

    if (require_new(reader) == 0 && !reader->owns_index && flags & EVLOG_READ_FOLLOW)
        evlog_fail(&reader->context, -EINVAL, "a cursor cannot follow");
    if (reader->context.failure ||
        (reader->owns_index &&
         evlog_inputs_refresh(&reader->index->inputs, flags & EVLOG_READ_FOLLOW) < 0))
        return reader->context.failure;
    if (reader->owns_index)
        reader->index->is_fixed = !(flags & EVLOG_READ_FOLLOW);
    evlog_schedule_update_cursors(&reader->merge.schedule);
    find_span(&reader->index->catalog, &start_ns, &end_ns);
    if (!evlog_filter_window(&reader->filter, end_ns, date_of_zero(&reader->index->catalog),
                             &reader->from_ns, &reader->to_ns))
        return evlog_fail(&reader->context, -EINVAL,
                          "no input has a date, so give --from and --to as times, like 1.5s");
    if (reader->from_ns > reader->to_ns)
        return evlog_fail(&reader->context, -EINVAL, "--from (%.9g s) is after --to (%.9g s)",
                          (double)reader->from_ns / 1e9, (double)reader->to_ns / 1e9);
    if (evlog_filter_tests_events(&reader->filter) &&
        !evlog_selection_init(&reader->selection, &reader->context, &reader->filter))
        return evlog_fail_memory(&reader->context);
    reader->selection.gives_unfinished = flags & EVLOG_READ_UNFINISHED;
    reader->flags = reader->selection.timed
                        ? (flags & ~(unsigned)EVLOG_READ_LOOSE_ORDER) | EVLOG_READ_UNFINISHED
                        : flags;
    reader->state = READER_STARTED;
    update_overview(reader);
    evlog_switches_list_off(&reader->index->catalog, &reader->context, &reader->off);
    return reader->context.failure;
}

static void begin_reading(struct evlog_reader *reader)
{
    reader->state = READER_READING;
    evlog_merge_start(&reader->merge, reader->from_ns, reader->to_ns, reader->flags);
    for (size_t i = 0; i < input_count(&reader->index->inputs); i++) {
        struct input *input = input_at(&reader->index->inputs, i);

        if (input->type && !reader->merge.schedule.share.index &&
            evlog_filter_wants_process(&reader->filter, input->process.pid))
            evlog_merge_add_source(&reader->merge, input,
                                   reader->owns_index ? &input->source : NULL);
    }
}

static int finish(struct evlog_reader *reader)
{
    struct context *context = &reader->context;

    reader->state = READER_DONE;
    update_overview(reader);
    evlog_merge_remark(&reader->merge);
    evlog_switches_list_off(&reader->index->catalog, context, &reader->off);
    if (reader->owns_index)
        evlog_switches_remark(context, &reader->off);
    if (reader->from_ns > context->overview.to_ns)
        evlog_remark(context, "--from (%.9g s) is after the end (%.9g s)",
                     (double)reader->from_ns / 1e9, (double)context->overview.to_ns / 1e9);
    else if (!reader->to_ns && reader->filter.ends_at_date)
        evlog_remark(context, "--to is before the start");
    else
        evlog_filter_remark(context, &reader->filter);
    return context->failure;
}

static bool expects_more(const struct evlog_reader *reader)
{
    return reader->flags & EVLOG_READ_FOLLOW && reader->merge.window != WINDOW_CLOSED &&
           !evlog_inputs_are_done(&reader->index->inputs);
}

/* Every other time, it returns false instead, so the caller can flush before the reader waits. */
static bool look_for_more(struct evlog_reader *reader)
{
    reader->has_paused = !reader->has_paused;
    if (reader->has_paused)
        return false;
    evlog_inputs_wait(&reader->index->inputs, POLL_INTERVAL_MS);
    if (evlog_inputs_refresh(&reader->index->inputs, true) == 0) {
        evlog_schedule_update_cursors(&reader->merge.schedule);
        evlog_merge_add_traces(&reader->merge);
    }
    update_overview(reader);
    return true;
}

static int next_events(struct evlog_reader *reader, const struct evlog_event **events)
{
    struct batch *batch = &reader->merge.batch;
    struct selection *selection = &reader->selection;

    *events = evlog_filter_tests_events(&reader->filter) ? selection->events : batch->events;
    if (reader->state == READER_NEW)
        evlog_fail(&reader->context, -EINVAL, "the reader has not been started");
    if (reader->state == READER_STARTED && !reader->context.failure)
        begin_reading(reader);
    while (reader->state == READER_READING && !reader->context.failure) {
        enum patience patience = reader->exhausted    ? PATIENCE_NONE
                                 : reader->has_paused ? PATIENCE_SHORT
                                                      : PATIENCE_FULL;
        size_t count = selection->holds ? evlog_selection_release(selection, patience) : 0;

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

/* A thread that was cancelled in the middle would leave a lock held or a block half decoded. */
int evlog_reader_next(struct evlog_reader *reader, const struct evlog_event **events)
{
    int cancel_state;

    pthread_testcancel();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);

    int result = next_events(reader, events);
    pthread_setcancelstate(cancel_state, NULL);
    return result;
}

const struct evlog_overview *evlog_reader_overview(const struct evlog_reader *reader)
{
    return &reader->context.overview;
}

const struct evlog_process *evlog_reader_process(const struct evlog_reader *reader, size_t index)
{
    const struct schedule *schedule = &reader->merge.schedule;

    return index < cursor_count(schedule) ? &cursor_at(schedule, index)->process : NULL;
}

bool evlog_reader_switch(const struct evlog_reader *reader, const struct evlog_process *process,
                         size_t index, struct evlog_switch *found)
{
    return evlog_switches_get(&reader->index->catalog, process, index, found);
}

const struct evlog_off *evlog_reader_off(const struct evlog_reader *reader, size_t index)
{
    return index < BUFFER_COUNT(&reader->off, struct evlog_off)
               ? &BUFFER_ITEMS(&reader->off, struct evlog_off)[index]
               : NULL;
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

    if (context->failure || !reader->owns_index || reader->state != READER_STARTED ||
        reader->filter.is_set)
        return evlog_fail(context, -EINVAL,
                          "only a reader that has just been started, with no filter, can seal");
    for (size_t i = 0; i < input_count(&reader->index->inputs); i++) {
        if (input_at(&reader->index->inputs, i)->type) {
            evlog_fail(context, -ENOTSUP, "%s: is not a trace, so it cannot be sealed",
                       input_at(&reader->index->inputs, i)->label);
            /* Nothing has changed, so the caller may still read the events. */
            context->failure = 0;
            return -ENOTSUP;
        }
    }

    /* Only reading shows every gap and loss. */
    reader->flags = EVLOG_READ_LOOSE_ORDER;
    if (evlog_seal_records(&reader->index->catalog, fd) == 0)
        while (evlog_reader_next(reader, &events) > 0)
            continue;
    evlog_seal_symbols(&reader->index->catalog, fd);
    return evlog_seal_ends(&reader->index->catalog, reader, fd);
}
