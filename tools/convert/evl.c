/*
 * Encodes events anew, as one trace for each process, so that the result reads as they did. What
 * the reader implied becomes rows of its own, marked as such, since its cause may be filtered out.
 */
#include "base/map.h"
#include "convert/builder.h"
#include "convert/exporter.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

/* Higher than the writer's, since no program waits for it. */
#define ZSTD_LEVEL 6

/* The flags of an event that a mark row can hold. */
#define MARK_FLAGS 0xff

struct evl {
    struct job job;
    struct builder builder;
    struct built_trace *traces; /* by the process's index; one with no id is left out */
    size_t trace_count;
    struct map name_ids; /* by a name's address and a trace's id */
    struct buffer payload;
    struct frame_list frames;
};

static int64_t or_minus_one(int64_t figure)
{
    return figure == EVLOG_UNKNOWN ? -1 : figure;
}

static int64_t clamp(int64_t time_ns, const struct evlog_overview *window)
{
    return time_ns < window->from_ns ? window->from_ns
           : time_ns > window->to_ns ? window->to_ns
                                     : time_ns;
}

/* Events keep their times, so a cut is a later part of its trace, as a flight recorder leaves. */
static struct trace_info describe(const struct evlog_process *process,
                                  const struct evlog_overview *window)
{
    int64_t start_ns = clamp(process->start_ns, window) - process->offset_ns;
    struct trace_info info = {
        .pid = process->pid,
        .part = start_ns ? 2 : 1,
        .clock = (uint8_t)process->clock_kind,
        .flags = start_ns ? TRACE_PARTS : 0,
        .start_monotonic_ns = or_minus_one(process->start_monotonic_ns),
        .start_date_ns = or_minus_one(process->start_date_ns),
        .end_ns = start_ns,
        .cpu_ns = -1,
        .program = {(const uint8_t *)process->program, strnlen(process->program, UINT8_MAX)},
        .host = {(const uint8_t *)process->host, strnlen(process->host, UINT8_MAX)},
    };

    memcpy(info.boot_id, process->boot_id, sizeof info.boot_id);
    return info;
}

static void copy_switches(struct builder *builder, const struct built_trace *trace,
                          const struct evlog_reader *reader, const struct evlog_process *process)
{
    struct evlog_switch found;

    for (size_t i = 0; evlog_reader_switch(reader, process, i, &found) &&
                       found.time_ns <= evlog_reader_overview(reader)->to_ns;
         i++) {
        const char *end = found.rules;

        while (*end)
            end += strlen(end) + 1;
        builder_add_switch(
            builder, trace,
            &(struct switch_info){found.time_ns - process->offset_ns,
                                  found.is_paused,
                                  (uint8_t)found.log_level,
                                  {(const uint8_t *)found.rules, (size_t)(end - found.rules)}});
    }
}

/* A process with no events still counts: times are from the start of the earliest. */
static void start(void *state, const struct job *job)
{
    const struct evlog_overview *window = evlog_reader_overview(job->reader);
    struct evl *evl = state;
    size_t count = 0;

    evl->job = *job;
    while (evlog_reader_process(job->reader, count))
        count++;
    evl->traces = calloc(count + 1, sizeof *evl->traces);
    if (!builder_init(&evl->builder, job->output, ZSTD_LEVEL) || !evl->traces) {
        output_fail(job->output, ENOMEM);
        return;
    }
    evl->trace_count = count;
    for (size_t i = 0; i < count; i++) {
        const struct evlog_process *process = evlog_reader_process(job->reader, i);
        struct built_trace *trace = &evl->traces[i];

        if (process->offset_ns > window->to_ns)
            continue;
        /* With the id of the original, readers would take the two for copies. */
        if (getrandom(&trace->id, sizeof trace->id, 0) < 0)
            output_fail(job->output, errno);
        trace->id |= 1;
        trace->frames = &evl->frames;
        trace->info = describe(process, window);
        builder_start_trace(&evl->builder, trace);
        copy_switches(&evl->builder, trace, job->reader, process);
    }
}

static uint32_t name_id(struct evl *evl, struct built_trace *trace, const struct evlog_name *name)
{
    struct map_entry *entry = map_find(&evl->name_ids, (uintptr_t)name, trace->id);

    if (entry)
        return (uint32_t)entry->number;
    entry = evlog_map_put(&evl->name_ids, (uintptr_t)name, trace->id);
    if (!entry) {
        output_fail(evl->job.output, ENOMEM);
        return 0;
    }
    entry->number = builder_add_name(&evl->builder, trace,
                                     (struct block_name){span_of(name->text), span_of(name->layout),
                                                         span_of(name->file), name->line,
                                                         (uint8_t)name->level});
    return (uint32_t)entry->number;
}

static int64_t time_of(const struct evlog_event *event)
{
    return event->time_ns - event->thread->process->offset_ns;
}

static void add_word(struct evl *evl, const struct evlog_event *event, uint32_t tag, int64_t word)
{
    builder_add_row(&evl->builder, event->thread->user, time_of(event), tag,
                    (struct span){(const uint8_t *)&word, sizeof word});
}

/* Stream 0 stands for the begin's, since the copy of that has already been set aside. */
static void add_late_end(struct evl *evl, const struct evlog_event *event, uint32_t name)
{
    const int64_t words[] = {or_minus_one(event->value), 0};
    struct buffer *payload = &evl->payload;

    payload->size = 0;
    buffer_append(payload, words, sizeof words);
    buffer_append(payload, event->payload, event->size);
    if (payload->failed)
        output_fail(evl->job.output, ENOMEM);
    else
        builder_add_row(&evl->builder, event->thread->user, time_of(event),
                        row_tag(ROW_LATE_END, name),
                        (struct span){(const uint8_t *)payload->data, payload->size});
}

static void add_with_stack(struct evl *evl, const struct evlog_event *event, uint32_t tag)
{
    uint32_t id = frame_list_add(&evl->frames, evlog_event_stack(event));
    struct buffer *payload = &evl->payload;

    payload->size = 0;
    buffer_append(payload, event->payload, event->size);
    if (payload->failed || !id) {
        output_fail(evl->job.output, ENOMEM);
        return;
    }
    store64(payload->data + kind_of(event->kind)->stack_at, id);
    builder_add_row(&evl->builder, event->thread->user, time_of(event), tag,
                    (struct span){(const uint8_t *)payload->data, payload->size});
}

static void add_program_event(struct evl *evl, const struct evlog_event *event)
{
    struct built_stream *stream = event->thread->user;
    enum row_kind kind = (enum row_kind)event->kind;
    bool is_late = (event->opener ? event->opener : event)->flags & EVLOG_CROSSED &&
                   kind_of(kind)->group == GROUP_PHASE;
    /* An end of the innermost phase needs a name only for a place or a layout of its own. */
    bool is_bare = kind == ROW_END && !is_late && event->opener &&
                   event->name == event->opener->name && !event->size;
    uint32_t name = is_bare ? 0 : name_id(evl, stream->trace, event->name);

    if (is_late && kind == ROW_BEGIN)
        return;
    if (event->flags & (EVLOG_IMPLIED | EVLOG_CLIPPED))
        add_word(evl, event, row_tag(ROW_MARK, 0), event->flags & MARK_FLAGS);
    if (is_late)
        add_late_end(evl, event, name);
    else if (evlog_event_stack(event))
        add_with_stack(evl, event, row_tag(kind, name));
    else if (event->size < row_least_size(kind))
        add_word(evl, event, row_tag(kind, name), event->value);
    else
        builder_add_row(&evl->builder, stream, time_of(event), row_tag(kind, name),
                        (struct span){event->payload, event->size});
}

/* What put an end to it may have been filtered out. The rest end alike in the copy by themselves.
 */
static void add_unfinished(struct evl *evl, const struct evlog_event *event)
{
    const struct evlog_event *opener = event->opener;
    enum row_kind kind = opener->kind == EVLOG_LOCK_WAIT       ? ROW_LOCK_FAILED
                         : opener->kind == EVLOG_LOCK_ACQUIRED ? ROW_LOCK_RELEASED
                                                               : ROW_CALL_END;

    if (event->flags || event->value == EVLOG_UNKNOWN || opener->kind == EVLOG_TASK_BEGIN)
        return;
    add_word(evl, event, row_tag(ROW_MARK, 0), EVLOG_IMPLIED | EVLOG_UNCLOSED);
    add_word(evl, event, row_tag(kind, 0), opener->value);
}

static void add_loss(struct evl *evl, const struct evlog_event *event)
{
    struct built_stream *stream = event->thread->user;

    if (event->size)
        builder_add_loss(&evl->builder, stream, time_of(event), evlog_event_word(event, 0),
                         (uint64_t)event->value);
    else
        add_word(evl, event, row_tag(ROW_MARK, name_id(evl, stream->trace, event->name)),
                 MARK_MISSING | (event->flags & EVLOG_UNSEEN ? MARK_UNSEEN : 0));
}

static void add_event(struct evl *evl, const struct evlog_event *event)
{
    struct built_stream *stream = event->thread->user;

    if (kind_is_emitted(event->kind)) {
        add_program_event(evl, event);
    } else if (event->kind == EVLOG_CPU) {
        stream->trace->info.flags |= TRACE_CPU_TIME;
        if (event->size)
            builder_add_row(&evl->builder, stream, time_of(event), row_tag(ROW_CPU, 0),
                            (struct span){event->payload, event->size});
        else
            add_word(evl, event, row_tag(ROW_CPU, 0), event->value);
    } else if (event->kind == EVLOG_UNFINISHED) {
        add_unfinished(evl, event);
    } else if (event->kind == EVLOG_LOST) {
        add_loss(evl, event);
    } else if (event->kind == EVLOG_THREAD_START) {
        add_word(evl, event, row_tag(ROW_THREAD_START, 0), event->value);
    } else if (event->kind == EVLOG_THREAD_END) {
        if (event->flags & EVLOG_CUT_OFF)
            add_word(evl, event, row_tag(ROW_MARK, 0), EVLOG_CUT_OFF);
        builder_end_stream(&evl->builder, stream, time_of(event), true);
        event->thread->user = NULL;
    }
}

/* Starts the thread's stream, or brings its name and its date up to date. */
static bool follow_thread(struct evl *evl, const struct evlog_event *event)
{
    struct evlog_thread *thread = event->thread;
    struct span name = span_of(thread->name);

    if (!thread->user)
        thread->user = builder_start_stream(&evl->builder, &evl->traces[thread->process->index],
                                            thread->tid, name, time_of(event));

    struct built_stream *stream = thread->user;
    if (!stream)
        return false;
    if (name.size != stream->after.name_size || memcmp(name.data, stream->after.name, name.size))
        builder_add_row(&evl->builder, stream, time_of(event), row_tag(ROW_THREAD_NAME, 0), name);
    if (thread->date_offset_ns != EVLOG_UNKNOWN &&
        thread->date_offset_ns + thread->process->offset_ns != stream->start_date_ns) {
        builder_flush(&evl->builder, stream);
        stream->start_date_ns = thread->date_offset_ns + thread->process->offset_ns;
    }
    return true;
}

static void add(void *state, const struct evlog_event *events, size_t count)
{
    struct evl *evl = state;

    for (size_t i = 0; i < count && !evl->job.output->error; i++)
        if ((i && events[i].thread == events[i - 1].thread) || follow_thread(evl, &events[i]))
            add_event(evl, &events[i]);
}

static void finish(void *state)
{
    static const enum trace_ending endings[] = {
        [EVLOG_COMPLETE] = ENDING_CLOSED,     [EVLOG_LIVE] = ENDING_LIVE,
        [EVLOG_RECOVERED] = ENDING_RECOVERED, [EVLOG_TRUNCATED] = ENDING_TRUNCATED,
        [EVLOG_DAMAGED] = ENDING_DAMAGED,
    };
    struct evl *evl = state;
    const struct evlog_overview *window = evlog_reader_overview(evl->job.reader);
    const uint8_t *symbols;
    size_t size;

    if (evlog_reader_symbols(evl->job.reader, &symbols, &size) < 0)
        output_fail(evl->job.output, ENOMEM);
    buffer_append(&evl->job.output->buffer, symbols, size);
    for (size_t i = 0; i < evl->trace_count; i++) {
        const struct evlog_process *process = evlog_reader_process(evl->job.reader, i);
        struct built_trace *trace = &evl->traces[i];
        bool is_whole = process->start_ns >= window->from_ns && process->end_ns <= window->to_ns;

        trace->info.ending = endings[process->status];
        trace->info.end_ns = clamp(process->end_ns, window) - process->offset_ns;
        trace->info.cpu_ns = is_whole ? or_minus_one(process->cpu_ns) : -1;
        if (trace->id)
            builder_end_trace(&evl->builder, trace);
    }
}

static void release(void *state)
{
    struct evl *evl = state;

    for (size_t i = 0; i < evl->trace_count; i++)
        evlog_buffer_free(&evl->traces[i].names);
    free(evl->traces);
    evlog_map_free(&evl->name_ids);
    evlog_buffer_free(&evl->payload);
    frame_list_free(&evl->frames);
    builder_free(&evl->builder);
}

const struct exporter evl_exporter = {
    .name = "evl",
    .help = "one trace file that stands alone (.evl)",
    .extensions = {".evl"},
    .is_binary = true,
    .read_flags = EVLOG_READ_CPU | EVLOG_READ_UNFINISHED,
    .state_size = sizeof(struct evl),
    .start = start,
    .add = add,
    .finish = finish,
    .release = release,
};
