/* The tasks of each name, and the steps of the slowest. */
#include "summary/sections.h"

/* How many of the slowest tasks the text shows with their steps. */
#define TRACED_TASKS 3

static void write_slowest(struct document *document, const struct evlog_task_summary *tasks)
{
    size_t shown = table_begin(document, &(struct table){.key = "slowest"}, tasks->slowest_count);

    for (size_t i = 0; i < shown; i++) {
        const struct evlog_slow_task *task = tasks->slowest[i];

        table_row(document);
        cell_hex(document, JSON_ONLY("id"), task->id);
        cell_time(document, JSON_ONLY("start_ns"), task->steps[0].time_ns);
        cell_duration(document, JSON_ONLY("duration_ns"), task->duration_ns);
        cell_count(document, JSON_ONLY("steps_omitted"), task->steps_omitted);
        table_begin(document, &(struct table){.key = "steps"}, 0);
        for (const struct evlog_step *step = task->steps; step < task->steps + task->step_count;
             step++) {
            table_row(document);
            cell_time(document, JSON_ONLY("time_ns"), step->time_ns);
            cells_of_ids(document, step->thread);
            cell_text(document, JSON_ONLY("thread"), step->thread->name);
            cell_name(document, JSON_ONLY("phase"), text_of(step->phase));
            cell_count(document, JSON_ONLY("omitted_before"), step->omitted_before);
        }
        table_end(document);
    }
    table_end(document);
}

/* How many steps before the end have a longer leg than this one, or an equal one earlier. */
static size_t rank_of_step(const struct evlog_slow_task *task, size_t index)
{
    int64_t ns = leg_ns(&task->steps[index]);
    size_t rank = 0;

    for (size_t i = 1; i + 1 < task->step_count; i++)
        rank += leg_ns(&task->steps[i]) > ns || (leg_ns(&task->steps[i]) == ns && i < index);
    return rank;
}

/* Shows the begin, the end, and the steps that took longest. */
static void print_steps(struct document *document, const struct report *report,
                        const struct evlog_task_summary *tasks, const struct evlog_slow_task *task)
{
    const struct column *label = TEXT_ONLY("SLOWEST TASK");
    const struct column *when = TEXT_ONLY("WHEN", .is_figure = true);
    size_t last = task->step_count - 1;
    size_t shown = document_rows(document, last, FEW_ROWS);
    uint64_t left_out = 0;

    for (size_t i = 0; i <= last; i++) {
        const struct evlog_step *step = &task->steps[i];

        left_out += step->omitted_before;
        if (i && i < last && rank_of_step(task, i) + 1 >= shown) {
            left_out++;
            continue;
        }
        table_rest(document, left_out);
        left_out = 0;
        table_row(document);
        if (i == 0) {
            cell_printf(document, label, "%s %#llx", tasks->name->text,
                        (unsigned long long)task->id);
            cell_duration(document, TEXT_ONLY("TOOK"), task->duration_ns);
            cell_printf(document, when, "at %s", human_time(step->time_ns).text);
        } else {
            cell_text(document, label, i == last ? "  end" : "  step");
            if (!step->omitted_before)
                cell_printf(document, when, "+%s", human_duration(leg_ns(step)).text);
        }
        cell_thread(document, TEXT_ONLY("THREAD"), report, step->thread);
        cell_name(document, TEXT_ONLY("PHASE", .spare = 1), text_of(step->phase));
    }
}

/* The slowest of each name comes first, so that one slow kind of task does not hide the others. */
static void print_slowest(struct document *document, const struct report *report)
{
    size_t left = document->most_rows ? document->most_rows : TRACED_TASKS;

    table_begin(document, &(struct table){0}, 0);
    for (size_t rank = 0; rank < EVLOG_SLOWEST; rank++) {
        for (size_t i = 0; i < report->summary->tasks.count && left; i++) {
            const struct evlog_task_summary *tasks = report->summary->tasks.at[i];

            if (rank < tasks->slowest_count) {
                print_steps(document, report, tasks, tasks->slowest[rank]);
                left--;
            }
        }
    }
    table_end(document);
}

void tasks_section(struct document *document, const struct report *report)
{
    const struct table table = {.key = "tasks", .tab = "Tasks"};
    size_t shown = table_begin(document, &table, report->summary->tasks.count);

    for (size_t i = 0; i < shown; i++) {
        const struct evlog_task_summary *tasks = report->summary->tasks.at[i];

        table_row(document);
        link_to_name(document, LINK_TASK, tasks->name);
        cell_name(document, COLUMN("name", "TASK", "Task"), tasks->name->text);
        cell_count(document, COLUMN("count", "COUNT", "Count"), tasks->count);
        cell_duration(document, JSON_ONLY("total_ns"), tasks->total_ns);
        cells_of_spread(document, &tasks->durations, 0, 0, 0);
        cell_count(document, COLUMN("unclosed", "UNCLOSED", "Unclosed", 1, .hides_zero = true),
                   tasks->unclosed);
        cell_count(document, COLUMN("unmatched", "UNMATCHED", "Unmatched", 2, .hides_zero = true),
                   tasks->unmatched);
        write_slowest(document, tasks);
    }
    table_end(document);
    if (document->terminal)
        print_slowest(document, report);
}
