/* Work that crosses threads: its latency, and the steps of the slowest. */
#include "analysis/state.h"

/* Of a task with more steps, the first ones and the end are kept. */
#define MAX_STEPS 64

/* Tasks that begin while this many are open are not followed, and count as unclosed. */
#define MAX_OPEN_TASKS 500000

struct task_tally {
    struct evlog_task_summary tasks;
    struct histogram durations;
};

static void free_task(struct evlog_slow_task *task)
{
    if (task)
        free(task->steps);
    free(task);
}

static void add_step(struct thread_state *thread, struct evlog_slow_task *task, int64_t time_ns)
{
    uint32_t count = task->step_count;

    if (count == MAX_STEPS) {
        task->steps_omitted++;
        count--;
    } else if (count == 0 || (count >= 2 && !(count & (count - 1)))) {
        struct evlog_step *steps = realloc(task->steps, (count ? count : 1) * 2UL * sizeof *steps);

        if (!allocated(thread->analysis, steps))
            return;
        task->steps = steps;
    }
    task->steps[count] = (struct evlog_step){time_ns, thread->row, current_phase(thread)};
    task->step_count = count + 1;
}

/* Takes the task. */
static void rank(struct evlog_task_summary *tasks, struct evlog_slow_task *task)
{
    size_t place = tasks->slowest_count;

    if (place < EVLOG_SLOWEST) {
        tasks->slowest_count++;
    } else if (task->duration_ns > tasks->slowest[--place]->duration_ns) {
        free_task(tasks->slowest[place]);
    } else {
        free_task(task);
        return;
    }
    for (; place && task->duration_ns > tasks->slowest[place - 1]->duration_ns; place--)
        tasks->slowest[place] = tasks->slowest[place - 1];
    tasks->slowest[place] = task;
}

/* It counts as unclosed until its end comes. */
static void begin_task(struct thread_state *thread, struct task_tally *tally,
                       const struct evlog_event *event)
{
    struct map *open = &thread->analysis->tasks.open;

    tally->tasks.count++;
    tally->tasks.unclosed++;
    if (open->count >= MAX_OPEN_TASKS &&
        !map_find(open, (uint64_t)event->value, process_and_name(event)))
        return;

    struct map_entry *entry = evlog_map_put(open, (uint64_t)event->value, process_and_name(event));

    if (!allocated(thread->analysis, entry))
        return;
    free_task(entry->pointer);

    struct evlog_slow_task *task = entry->pointer =
        allocated(thread->analysis, calloc(1, sizeof *task));

    if (task) {
        task->id = (uint64_t)event->value;
        add_step(thread, task, event->time_ns);
    }
}

/* After a loss on any thread, this end may belong to a later task with the same id. */
static void end_task(struct evlog_analysis *analysis, struct task_tally *tally,
                     struct evlog_slow_task *task, const struct evlog_event *event)
{
    if (evlog_lost_since(analysis, event->thread->process, task->steps[0].time_ns)) {
        free_task(task);
        return;
    }
    task->duration_ns = larger(event->time_ns - task->steps[0].time_ns, 0);
    tally->tasks.unclosed--;
    add_figure(&tally->tasks.total_ns, task->duration_ns);
    require(analysis, histogram_add(&tally->durations, task->duration_ns));
    rank(&tally->tasks, task);
}

void evlog_tasks_add(struct thread_state *thread, const struct evlog_event *event)
{
    struct evlog_analysis *analysis = thread->analysis;
    struct tasks *tasks = &analysis->tasks;
    struct task_tally *tally =
        allocated(analysis, row_of(&tasks->names, event->name, sizeof *tally));

    if (analysis->failed)
        return;
    if (event->kind == EVLOG_TASK_BEGIN) {
        begin_task(thread, tally, event);
        return;
    }

    struct map_entry *entry =
        map_find(&tasks->open, (uint64_t)event->value, process_and_name(event));

    if (!entry) {
        tally->tasks.unmatched += event->kind == EVLOG_TASK_END;
        return;
    }
    add_step(thread, entry->pointer, event->time_ns);
    if (event->kind == EVLOG_TASK_END) {
        end_task(analysis, tally, entry->pointer, event);
        evlog_map_remove(&tasks->open, entry);
    }
}

static int by_time(const void *first, const void *second)
{
    const struct evlog_task_summary *a = first, *b = second;

    return a->total_ns != b->total_ns ? larger_first(a->total_ns, b->total_ns)
                                      : evlog_name_order(a->name, b->name);
}

void evlog_tasks_finish(struct evlog_analysis *analysis)
{
    struct tasks *tasks = &analysis->tasks;

    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&tasks->open, entry));)
        free_task(entry->pointer);
    evlog_map_free(&tasks->open);
    for (EACH_ROW(struct task_tally, tally, &tasks->names)) {
        tally->tasks.durations = evlog_histogram_spread(&tally->durations);
        evlog_histogram_free(&tally->durations);
    }
    TAKE_ROWS(analysis->summary.tasks, &tasks->names, by_time);
}

void evlog_tasks_free(struct evlog_summary *summary)
{
    for (size_t i = 0; i < summary->tasks.count; i++)
        for (size_t j = 0; j < summary->tasks.at[i]->slowest_count; j++)
            free_task(summary->tasks.at[i]->slowest[j]);
    FREE_ROWS(summary->tasks);
}
