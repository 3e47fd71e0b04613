/* Work that crosses threads: its latency, and the steps of the slowest. */
#include "analysis/figures/histogram.h"
#include "analysis/figures/rows.h"
#include "analysis/module.h"

/* Of a task with more steps, those on either side of its longest legs are kept. */
#define MAX_STEPS 64

struct task_tally {
    struct evlog_task_summary row; /* its slowest tasks' steps are from malloc() until the finish */
    struct histogram durations;
};

struct open_task {
    struct buffer steps;
    uint64_t steps_omitted;
};

struct tasks {
    struct buffer tallies; /* by name */
    struct buffer open;    /* struct open_task, by slot */
};

/* The time from the step before, or 0 if steps between the two are left out already. */
static int64_t leg_ns(const struct evlog_step *step)
{
    return step->omitted_before ? 0 : step->time_ns - step[-1].time_ns;
}

/*
 * Drops the step that says least: the one for which the longer of the intervals before and after it
 * is shortest. If several tie, it drops the last.
 */
static void omit_a_step(struct open_task *task)
{
    struct evlog_step *steps = BUFFER_ITEMS(&task->steps, struct evlog_step);
    size_t count = BUFFER_COUNT(&task->steps, struct evlog_step), least = 1;
    int64_t least_ns = INT64_MAX;

    for (size_t i = 1; i + 1 < count; i++) {
        int64_t ns = larger(leg_ns(&steps[i]), leg_ns(&steps[i + 1]));

        if (ns <= least_ns) {
            least = i;
            least_ns = ns;
        }
    }
    steps[least + 1].omitted_before += steps[least].omitted_before + 1;
    memmove(&steps[least], &steps[least + 1], (count - least - 1) * sizeof *steps);
    task->steps.size -= sizeof *steps;
    task->steps_omitted++;
}

static void add_step(struct open_task *task, const struct event_run *run,
                     const struct evlog_event *event)
{
    const struct evlog_step step = {event->time_ns, run->thread, enclosing_phase(run, event), 0};

    buffer_append(&task->steps, &step, sizeof step);
    require(run->context, !task->steps.failed);
    if (BUFFER_COUNT(&task->steps, struct evlog_step) > MAX_STEPS)
        omit_a_step(task);
}

/* Puts a copy of the task among the slowest, if it is one of them. */
static void rank(struct analysis_context *context, struct evlog_task_summary *row,
                 const struct evlog_slow_task *task)
{
    size_t place = row->slowest_count - (row->slowest_count == EVLOG_SLOWEST);
    size_t size = task->step_count * sizeof *task->steps;
    struct evlog_slow_task *copy = row->slowest[place];

    if (copy ? task->duration_ns <= copy->duration_ns : !(copy = evlog_keep(context, sizeof *copy)))
        return;

    struct evlog_step *steps = allocated(context, realloc(copy->steps, size));

    if (!steps)
        return;
    *copy = *task;
    copy->steps = memcpy(steps, task->steps, size);
    row->slowest_count = place + 1;
    for (; place && task->duration_ns > row->slowest[place - 1]->duration_ns; place--)
        row->slowest[place] = row->slowest[place - 1];
    row->slowest[place] = copy;
}

static void end_task(struct analysis_context *context, struct task_tally *tally,
                     const struct open_task *task, const struct evlog_event *event)
{
    const struct evlog_slow_task ended = {
        .id = (uint64_t)event->value,
        .duration_ns = evlog_event_duration(event),
        .steps = BUFFER_ITEMS(&task->steps, struct evlog_step),
        .step_count = (uint32_t)BUFFER_COUNT(&task->steps, struct evlog_step),
        .steps_omitted = task->steps_omitted,
    };

    if (ended.duration_ns == EVLOG_UNKNOWN || ended.step_count < 2)
        return;
    add_figure(&tally->row.total_ns, ended.duration_ns);
    require(context, histogram_add(&tally->durations, ended.duration_ns));
    rank(context, &tally->row, &ended);
}

static void add_event(struct tasks *tasks, const struct event_run *run,
                      const struct evlog_event *event)
{
    const struct evlog_event *begin = event->kind == EVLOG_TASK_BEGIN ? event : event->opener;
    struct task_tally *tally = row_of(run->context, &tasks->tallies, event->name, sizeof *tally);
    struct open_task *task =
        begin ? item_at(run->context, &tasks->open, begin->slot, sizeof *task) : NULL;

    if (!tally)
        return;
    if (!task) {
        tally->row.unmatched += event->kind == EVLOG_TASK_END;
        return;
    }
    if (event == begin) {
        tally->row.count++;
        task->steps.size = task->steps_omitted = 0;
    }
    add_step(task, run, event);
    if (event->kind == EVLOG_TASK_END)
        end_task(run->context, tally, task, event);
}

#define TASK_KINDS \
    (KIND_BIT(EVLOG_TASK_BEGIN) | KIND_BIT(EVLOG_TASK_STEP) | KIND_BIT(EVLOG_TASK_END))

static void add(void *state, const struct event_run *run)
{
    for (const struct evlog_event *event = run->first; event < run->end; event++)
        if (KIND_BIT(event->kind) & TASK_KINDS)
            add_event(state, run, event);
}

static void merge_row(struct analysis_context *context, void *into, void *from)
{
    struct task_tally *sum = into, *part = from;

    sum->row.count += part->row.count;
    sum->row.unmatched += part->row.unmatched;
    add_figure(&sum->row.total_ns, part->row.total_ns);
    require(context, evlog_histogram_merge(&sum->durations, &part->durations));
    for (size_t i = 0; i < part->row.slowest_count; i++)
        rank(context, &sum->row, part->row.slowest[i]);
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    struct tasks *sum = into, *part = from;

    evlog_rows_merge(context, &sum->tallies, &part->tallies, sizeof(struct task_tally), merge_row);
}

static int by_time(const void *first, const void *second)
{
    const struct evlog_task_summary *a = first, *b = second;

    return a->total_ns != b->total_ns ? larger_first(a->total_ns, b->total_ns)
                                      : evlog_name_order(a->name, b->name);
}

static void finish(void *state, struct analysis_context *context)
{
    struct tasks *tasks = state;

    for (EACH_ROW(struct task_tally, tally, &tasks->tallies)) {
        tally->row.unclosed = tally->row.count - tally->durations.buckets.count;
        tally->row.durations = evlog_histogram_take(&tally->durations);
        for (size_t i = 0; i < tally->row.slowest_count; i++) {
            struct evlog_slow_task *task = tally->row.slowest[i];
            struct evlog_step *steps = task->steps;

            task->steps = evlog_keep_copy(context, steps, task->step_count * sizeof *steps);
            free(steps);
        }
    }
    TAKE_ROWS(context, context->summary.tasks, &tasks->tallies, by_time);
    for (size_t i = 0; i < BUFFER_COUNT(&tasks->open, struct open_task); i++)
        evlog_buffer_free(&BUFFER_ITEMS(&tasks->open, struct open_task)[i].steps);
    evlog_buffer_free(&tasks->open);
}

const struct analysis_module evlog_tasks_module = {
    .kinds = TASK_KINDS,
    .state_size = sizeof(struct tasks),
    .add = add,
    .merge = merge,
    .finish = finish,
};
