/*
 * Phases and tasks as OpenTelemetry spans. An outermost phase, with those inside it, is one of
 * OpenTelemetry's traces. So is a task, which links to the phases that it passed through.
 */
#include "common/per_thread.h"
#include "convert/exporter.h"
#include "convert/otlp_json.h"

#include <errno.h>
#include <stdlib.h>

/* OpenTelemetry's own default limit on a span's events. */
#define MAX_STEPS 128

struct open_span {
    struct otlp_span span;
    uint64_t date_offset_ns; /* as at its start, so that a step of the date changes no duration */
    uint64_t losses;         /* of a task's process, at its start */
    uint32_t steps;
    bool is_clipped; /* at its start */
};

struct otlp {
    struct output *output;
    struct otlp_writer writer;
    struct per_thread threads; /* of struct buffer, which holds the open phases */
    struct map tasks;          /* the open ones */
    struct map losses;         /* how many each process has had */
    uint64_t span_count;
    bool warned_of_date;
};

static void free_span(struct open_span *open)
{
    evlog_buffer_free(&open->span.attributes);
    evlog_buffer_free(&open->span.events);
    evlog_buffer_free(&open->span.links);
}

static void release_phases(void *state)
{
    struct buffer *phases = state;

    for (size_t i = 0; i < BUFFER_COUNT(phases, struct open_span); i++)
        free_span(&BUFFER_ITEMS(phases, struct open_span)[i]);
    evlog_buffer_free(phases);
}

static void start(void *state, const struct job *job)
{
    struct otlp *otlp = state;

    otlp->output = job->output;
    otlp->writer.json.buffer = &job->output->buffer;
    otlp->writer.batch = job->settings->batch;
    otlp->threads.size = sizeof(struct buffer);
    otlp->threads.release = release_phases;
}

/* Ids look random, as collectors expect, but one conversion always gives the same ones. */
static struct span_context new_context(struct otlp *otlp, const struct evlog_event *event)
{
    const struct evlog_process *process = event->thread->process;
    uint64_t origin = hash_pair(hash_bytes(process->boot_id, sizeof process->boot_id),
                                hash_pair(process->pid, (uint64_t)process->start_date_ns));
    uint64_t own = hash_pair(hash_pair((uint64_t)event->time_ns, ++otlp->span_count), origin);
    uint64_t span_id = hash_pair(own, otlp->span_count);

    return (struct span_context){{own, hash_pair(origin, own)}, span_id ? span_id : 1};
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

static void reach(struct open_span *open, const struct evlog_event *event)
{
    open->span.end_date_ns = open->date_offset_ns + (uint64_t)event->time_ns;
}

static void add_flag(struct open_span *open, const char *key)
{
    const struct detail flag = flag_detail(key);

    otlp_add_attribute(&open->span, &flag);
}

static void begin_span(struct otlp *otlp, struct open_span *open, const struct open_span *parent,
                       const struct evlog_event *event)
{
    struct otlp_span *span = &open->span;
    struct detail details[MAX_SHOWN_DETAILS];

    span->process = event->thread->process;
    span->name = event->name;
    span->context = new_context(otlp, event);
    if (parent) {
        memcpy(span->context.trace_id, parent->span.context.trace_id,
               sizeof span->context.trace_id);
        span->parent_id = parent->span.context.span_id;
    }
    open->date_offset_ns = parent ? parent->date_offset_ns : date_offset(otlp, event->thread);
    reach(open, event);
    span->start_date_ns = span->end_date_ns;

    otlp_add_thread(span, event->thread);
    /* A phase gets its fields at its end, which may add to them or replace them. */
    if (event->kind == EVLOG_BEGIN && field_count(event))
        return;
    for (size_t i = 0, count = shown_details(event, details); i < count; i++)
        otlp_add_attribute(span, &details[i]);
}

static void add_fields(struct open_span *phase, const struct evlog_event *end)
{
    struct detail fields[EVLOG_MAX_FIELDS];

    for (size_t i = 0, count = field_details(end, fields); i < count; i++)
        otlp_add_attribute(&phase->span, &fields[i]);
}

static void end_span(struct otlp *otlp, struct open_span *open)
{
    otlp_write_span(&otlp->writer, &open->span);
    free_span(open);
}

static struct open_span *innermost(const struct buffer *phases)
{
    size_t count = BUFFER_COUNT(phases, struct open_span);

    return count ? &BUFFER_ITEMS(phases, struct open_span)[count - 1] : NULL;
}

static void begin_phase(struct otlp *otlp, struct buffer *phases, const struct evlog_event *event)
{
    bool has_parent = phases->size > 0;
    struct open_span *phase = BUFFER_PUSH(phases, struct open_span);
    struct evlog_event unmarked = *event;

    if (!phase) {
        output_fail(otlp->output, ENOMEM);
        return;
    }
    unmarked.flags = 0;
    begin_span(otlp, phase, has_parent ? phase - 1 : NULL, &unmarked);
    phase->is_clipped = event->flags & EVLOG_CLIPPED;
    if (event->flags & EVLOG_RESUMED)
        add_flag(phase, "evlog.resumed");
}

static void end_phase(struct otlp *otlp, struct buffer *phases, const struct evlog_event *event)
{
    struct open_span *phase = innermost(phases);

    if (!phase || event->flags & EVLOG_UNMATCHED)
        return;
    add_fields(phase, event);
    if (phase->is_clipped || event->flags & EVLOG_CLIPPED)
        add_flag(phase, "evlog.clipped");
    if (!is_shown(event))
        add_flag(phase, "evlog.unclosed");
    reach(phase, event);
    end_span(otlp, phase);
    phases->size -= sizeof *phase;
}

static uint64_t losses_of(const struct otlp *otlp, const struct evlog_event *event)
{
    const struct map_entry *entry = map_find(&otlp->losses, event->thread->process->index, 0);

    return entry ? entry->number : 0;
}

static void count_loss(struct otlp *otlp, const struct evlog_event *event)
{
    struct map_entry *entry = evlog_map_put(&otlp->losses, event->thread->process->index, 0);

    if (entry)
        entry->number++;
    else
        output_fail(otlp->output, ENOMEM);
}

/* A task with no end of its own stops at its last step. */
static void end_task(struct otlp *otlp, struct open_span *task, bool closed)
{
    if (!closed)
        add_flag(task, "evlog.unclosed");
    end_span(otlp, task);
    free(task);
}

static struct map_entry *begin_task(struct otlp *otlp, const struct evlog_event *event)
{
    struct open_span *task = calloc(1, sizeof *task);
    struct map_entry *entry =
        task ? evlog_map_put(&otlp->tasks, task_key(event), (uint64_t)event->value) : NULL;

    if (!entry) {
        free(task);
        output_fail(otlp->output, ENOMEM);
        return NULL;
    }
    begin_span(otlp, task, NULL, event);
    task->losses = losses_of(otlp, event);
    entry->pointer = task;
    return entry;
}

static void add_step(struct open_span *task, const struct open_span *phase,
                     const struct evlog_event *event)
{
    reach(task, event);
    if (++task->steps >= MAX_STEPS && event->kind != EVLOG_TASK_END) {
        task->span.dropped_events++;
        return;
    }
    otlp_add_event(&task->span, event, task->span.end_date_ns);
    if (phase)
        otlp_add_link(&task->span, &phase->span.context);
}

static void add_to_task(struct otlp *otlp, const struct open_span *phase,
                        const struct evlog_event *event)
{
    struct map_entry *entry = map_find(&otlp->tasks, task_key(event), (uint64_t)event->value);
    struct open_span *task = entry ? entry->pointer : NULL;

    if (task && (event->kind == EVLOG_TASK_BEGIN || task->losses != losses_of(otlp, event))) {
        end_task(otlp, task, false);
        evlog_map_remove(&otlp->tasks, entry);
        task = NULL;
    }
    if (event->kind == EVLOG_TASK_BEGIN && (entry = begin_task(otlp, event)))
        task = entry->pointer;
    if (!task)
        return;
    add_step(task, phase, event);
    if (event->kind == EVLOG_TASK_END) {
        end_task(otlp, task, true);
        evlog_map_remove(&otlp->tasks, entry);
    }
}

static void add(void *state, const struct evlog_event *events, size_t count)
{
    struct otlp *otlp = state;

    for (size_t i = 0; i < count && output_drain(otlp->output); i++) {
        const struct evlog_event *event = &events[i];
        struct buffer *phases = per_thread_get(&otlp->threads, event->thread);

        if (!phases)
            output_fail(otlp->output, ENOMEM);
        else if (event->kind == EVLOG_BEGIN)
            begin_phase(otlp, phases, event);
        else if (event->kind == EVLOG_END)
            end_phase(otlp, phases, event);
        else if (is_task(event))
            add_to_task(otlp, innermost(phases), event);
        else if (event->kind == EVLOG_LOST)
            count_loss(otlp, event);
        else if (event->kind == EVLOG_THREAD_END)
            per_thread_remove(&otlp->threads, event->thread);
    }
}

static void finish(void *state)
{
    struct otlp *otlp = state;

    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&otlp->tasks, entry));) {
        end_task(otlp, entry->pointer, false);
        output_drain(otlp->output);
    }
    evlog_map_free(&otlp->tasks);
    otlp_finish(&otlp->writer);
    if (!otlp->span_count)
        report("there are no spans, since what was read has no phases or tasks");
}

static void release(void *state)
{
    struct otlp *otlp = state;

    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&otlp->tasks, entry));) {
        free_span(entry->pointer);
        free(entry->pointer);
    }
    evlog_map_free(&otlp->tasks);
    evlog_map_free(&otlp->losses);
    per_thread_free(&otlp->threads);
}

const struct exporter otlp_exporter = {
    .name = "otlp",
    .help = "OpenTelemetry spans, as JSON (.otlp.json)",
    .extensions = {".otlp.json", ".otlp.jsonl", ".otlp"},
    .state_size = sizeof(struct otlp),
    .start = start,
    .add = add,
    .finish = finish,
    .release = release,
};
