/*
 * Phases and tasks as OpenTelemetry spans. An outermost phase, with those inside it, is one of
 * OpenTelemetry's traces. So is a task, which links to the phases that it passed through.
 */
#include "common/per_thread.h"
#include "convert/exporter.h"
#include "convert/otlp_json.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* OpenTelemetry's own default limit on a span's events. */
#define MAX_STEPS 128

/* Once the open tasks hold this many steps in all, they keep only their begins and ends. */
#define MAX_KEPT_STEPS 500000

struct open_phase {
    struct span_context context;
    uint64_t date_offset_ns; /* as at its start, so that a step of the date changes no duration */
};

/* There may be very many, so it keeps no more than its span needs. */
struct open_task {
    const struct evlog_process *process;
    const struct evlog_name *name;
    uint64_t id;
    uint64_t seed; /* of its context */
    uint64_t date_offset_ns;
    uint64_t last_date_ns;
    uint32_t dropped_steps;
    uint32_t step_count;
    struct otlp_step steps[];
};

struct otlp {
    struct output *output;
    struct otlp_writer writer;
    struct per_thread threads; /* of struct buffer, which holds the open phases */
    struct buffer tasks;       /* of struct open_task *, by slot */
    size_t kept_steps;
    struct map thread_names;             /* copies for the steps, by the hash of their text */
    const struct evlog_process *process; /* of the last span */
    uint64_t process_seed;
    uint64_t span_count;
    bool warned_of_date;
};

static void release_phases(void *state)
{
    evlog_buffer_free(state);
}

static void start(void *state, const struct job *job)
{
    struct otlp *otlp = state;

    otlp->output = job->output;
    otlp->writer.json.buffer = &job->output->buffer;
    otlp->writer.batch = job->settings->batch;
    otlp->writer.is_one_request = job->settings->batch == BATCH_ALL;
    otlp->threads.size = sizeof(struct buffer);
    otlp->threads.release = release_phases;
}

/* Ids look random, as collectors expect, but one conversion always gives the same ones. */
static uint64_t new_seed(struct otlp *otlp, const struct evlog_event *event)
{
    const struct evlog_process *process = event->thread->process;

    if (process != otlp->process)
        otlp->process_seed = hash_pair(hash_bytes(process->boot_id, sizeof process->boot_id),
                                       hash_pair(process->pid, (uint64_t)process->start_date_ns));
    otlp->process = process;
    return hash_pair(hash_pair((uint64_t)event->time_ns, ++otlp->span_count), otlp->process_seed);
}

static struct span_context context_of(uint64_t seed)
{
    uint64_t span_id = hash_pair(seed, 1);

    return (struct span_context){{seed, hash_pair(seed, 2)}, span_id ? span_id : 1};
}

static uint64_t date_offset(struct otlp *otlp, const struct evlog_thread *thread)
{
    if (thread->date_offset_ns != EVLOG_UNKNOWN)
        return (uint64_t)thread->date_offset_ns;
    if (!otlp->warned_of_date)
        report("%s: it has no date, so its spans start in 1970", thread->process->path);
    otlp->warned_of_date = true;
    return 0;
}

static void add_flag(struct otlp *otlp, const char *key)
{
    const struct detail flag = flag_detail(key);

    otlp_add_attribute(&otlp->writer, &flag);
}

static struct open_phase *innermost(const struct buffer *phases)
{
    size_t count = BUFFER_COUNT(phases, struct open_phase);

    return count ? &BUFFER_ITEMS(phases, struct open_phase)[count - 1] : NULL;
}

/* A scope that did not nest belongs to no phase that is open at its end. */
static void begin_phase(struct otlp *otlp, struct buffer *phases, const struct evlog_event *event)
{
    const struct open_phase *parent = event->flags & EVLOG_CROSSED ? NULL : innermost(phases);
    struct open_phase phase = {context_of(new_seed(otlp, event)),
                               parent ? parent->date_offset_ns : date_offset(otlp, event->thread)};

    if (parent)
        memcpy(phase.context.trace_id, parent->context.trace_id, sizeof phase.context.trace_id);
    buffer_append(phases, &phase, sizeof phase);
    if (phases->failed)
        output_fail(otlp->output, ENOMEM);
}

/* The fields of the begin and the end, or else the begin's payload. */
static void add_payload(struct otlp *otlp, const struct evlog_event *end)
{
    struct detail details[MAX_SHOWN_DETAILS];
    struct evlog_event begin = *end->opener;

    begin.flags = 0;
    for (size_t i = 0, count = field_count(&begin) ? 0 : shown_details(&begin, details); i < count;
         i++)
        otlp_add_attribute(&otlp->writer, &details[i]);
    for (size_t i = 0, count = field_details(end, details); i < count; i++)
        otlp_add_attribute(&otlp->writer, &details[i]);
}

static void end_phase(struct otlp *otlp, struct buffer *phases, const struct evlog_event *end)
{
    const struct evlog_event *begin = end->opener;
    const struct open_phase phase = *innermost(phases);
    bool is_late = begin->flags & EVLOG_CROSSED;
    int64_t begin_ns = is_late && end->value > 0 ? end->time_ns - end->value : begin->time_ns;

    phases->size -= sizeof phase;

    const struct open_phase *parent = is_late ? NULL : innermost(phases);
    otlp_begin_span(&otlp->writer, &(struct otlp_span){
                                       .process = end->thread->process,
                                       .name = begin->name,
                                       .context = phase.context,
                                       .parent_id = parent ? parent->context.span_id : 0,
                                       .start_date_ns = phase.date_offset_ns + (uint64_t)begin_ns,
                                       .end_date_ns = phase.date_offset_ns + (uint64_t)end->time_ns,
                                       .tid = end->thread->tid,
                                       .thread_name = end->thread->name,
                                   });
    if (begin->size || end->size)
        add_payload(otlp, end);
    if (begin->flags & EVLOG_RESUMED)
        add_flag(otlp, "evlog.resumed");
    if ((begin->flags | end->flags) & EVLOG_CLIPPED)
        add_flag(otlp, "evlog.clipped");
    if (!is_shown(end))
        add_flag(otlp, end->flags & EVLOG_CROSSED ? "evlog.crossed" : "evlog.unclosed");
    otlp_end_span(&otlp->writer, NULL, 0, 0);
}

/* Returns NULL if there is no memory. */
static const char *keep_thread_name(struct otlp *otlp, const char *name)
{
    uint64_t hash = hash_bytes(name, strlen(name));

    for (uint64_t place = 0;; place++) {
        struct map_entry *entry = evlog_map_put(&otlp->thread_names, hash, place);

        if (entry && !entry->pointer)
            entry->pointer = strdup(name);
        if (!entry || !entry->pointer || strcmp(entry->pointer, name) == 0)
            return entry ? entry->pointer : NULL;
    }
}

/* Returns NULL if there is no memory. */
static struct open_task **task_in(struct otlp *otlp, uint32_t slot)
{
    struct buffer *tasks = &otlp->tasks;
    size_t size = (slot + (size_t)1) * sizeof(struct open_task *);

    if (size > tasks->size && !evlog_buffer_extend(tasks, size - tasks->size))
        return NULL;
    return &BUFFER_ITEMS(tasks, struct open_task *)[slot];
}

/* A task with no end of its own stops at its last step. */
static void end_task(struct otlp *otlp, struct open_task **place, bool is_closed)
{
    struct open_task *task = *place;
    const struct detail id = number_detail("id", EVLOG_FIELD_POINTER, task->id);

    otlp_begin_span(&otlp->writer, &(struct otlp_span){
                                       .process = task->process,
                                       .name = task->name,
                                       .context = context_of(task->seed),
                                       .start_date_ns = task->steps[0].date_ns,
                                       .end_date_ns = task->last_date_ns,
                                       .tid = task->steps[0].tid,
                                       .thread_name = task->steps[0].thread_name,
                                   });
    otlp_add_attribute(&otlp->writer, &id);
    if (!is_closed)
        add_flag(otlp, "evlog.unclosed");
    otlp_end_span(&otlp->writer, task->steps, task->step_count, task->dropped_steps);
    otlp->kept_steps -= task->step_count - 1;
    free(task);
    *place = NULL;
}

/* A begin makes the task. Returns false if there is no memory. */
static bool add_step(struct otlp *otlp, struct open_task **place, const struct open_phase *phase,
                     const struct evlog_event *event)
{
    struct open_task *task = *place;
    uint32_t count = task ? task->step_count : 0;
    const char *thread_name = keep_thread_name(otlp, event->thread->name);
    bool is_kept = event->kind != EVLOG_TASK_STEP ||
                   (count + 1 < MAX_STEPS && otlp->kept_steps < MAX_KEPT_STEPS);

    if (thread_name && is_kept)
        task = realloc(task, sizeof *task + (count + 1) * sizeof *task->steps);
    if (!thread_name || !task)
        return false;
    *place = task;
    if (!count)
        *task = (struct open_task){.process = event->thread->process,
                                   .name = event->name,
                                   .id = (uint64_t)event->value,
                                   .seed = new_seed(otlp, event),
                                   .date_offset_ns = date_offset(otlp, event->thread)};
    task->last_date_ns = task->date_offset_ns + (uint64_t)event->time_ns;
    task->dropped_steps += !is_kept;
    otlp->kept_steps += is_kept && count;
    if (is_kept)
        task->steps[task->step_count++] =
            (struct otlp_step){task->last_date_ns, thread_name, event->thread->tid, event->kind,
                               phase ? phase->context : (struct span_context){.span_id = 0}};
    return true;
}

/* `begin` is that of the event's task. No span reaches across lost events. */
static void add_to_task(struct otlp *otlp, const struct open_phase *phase,
                        const struct evlog_event *event, const struct evlog_event *begin)
{
    struct open_task **place = task_in(otlp, begin->slot);

    if (place && !*place && event != begin)
        return;
    if (place && (event->kind == EVLOG_UNFINISHED || event->flags & EVLOG_RESUMED) && *place)
        end_task(otlp, place, false);
    else if (!place || !add_step(otlp, place, phase, event))
        output_fail(otlp->output, ENOMEM);
    else if (event->kind == EVLOG_TASK_END)
        end_task(otlp, place, true);
}

static void add(void *state, const struct evlog_event *events, size_t count)
{
    struct otlp *otlp = state;

    for (size_t i = 0; i < count && output_drain(otlp->output); i++) {
        const struct evlog_event *event = &events[i];
        const struct evlog_event *first = event->opener ? event->opener : event;
        struct buffer *phases = per_thread_get(&otlp->threads, event->thread);

        if (!phases)
            output_fail(otlp->output, ENOMEM);
        else if (event->kind == EVLOG_BEGIN)
            begin_phase(otlp, phases, event);
        else if (first->kind == EVLOG_BEGIN)
            end_phase(otlp, phases, event);
        else if (first->kind == EVLOG_TASK_BEGIN)
            add_to_task(otlp, innermost(phases), event, first);
        else if (event->kind == EVLOG_THREAD_END)
            per_thread_remove(&otlp->threads, event->thread);
    }
}

static void finish(void *state)
{
    struct otlp *otlp = state;
    struct open_task **tasks = BUFFER_ITEMS(&otlp->tasks, struct open_task *);

    for (size_t i = 0; i < BUFFER_COUNT(&otlp->tasks, struct open_task *); i++)
        if (tasks[i] && output_drain(otlp->output))
            end_task(otlp, &tasks[i], false);
    otlp_finish(&otlp->writer);
    /* A collector that is posted the whole file takes its first line, and reports success. */
    if (otlp->writer.requests > 1 && !otlp->writer.batch)
        report("the output has %" PRIu64 " requests, one a line; over HTTP, post each line by "
               "itself: split -l 1 --filter 'curl --json @- URL' FILE",
               otlp->writer.requests);
    if (!otlp->span_count)
        report("there are no spans, since what was read has no phases or tasks");
}

static void release(void *state)
{
    struct otlp *otlp = state;

    for (size_t i = 0; i < BUFFER_COUNT(&otlp->tasks, struct open_task *); i++)
        free(BUFFER_ITEMS(&otlp->tasks, struct open_task *)[i]);
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&otlp->thread_names, entry));)
        free(entry->pointer);
    evlog_buffer_free(&otlp->tasks);
    evlog_map_free(&otlp->thread_names);
    per_thread_free(&otlp->threads);
}

const struct exporter otlp_exporter = {
    .name = "otlp",
    .help = "OpenTelemetry spans, as JSON (.otlp.json)",
    .extensions = {".otlp.json", ".otlp.jsonl", ".otlp"},
    .read_flags = EVLOG_READ_UNFINISHED,
    .state_size = sizeof(struct otlp),
    .start = start,
    .add = add,
    .finish = finish,
    .release = release,
};
