/* The tables of tasks, messages, texts and counters. */
#include "summary/text/sections.h"

/* How many of the slowest tasks are shown with their steps. */
#define TRACED_TASKS 3

static void add_steps(struct table *table, const struct view *view,
                      const struct evlog_task_summary *tasks, const struct evlog_slow_task *task)
{
    size_t last = task->step_count - 1;
    size_t shown = page_rows(view->page, last);

    for (size_t i = 0; i <= last; i = i + 1 == shown ? last : i + 1) {
        const struct evlog_step *step = &task->steps[i];
        bool follows_gap = i == last && table_more(table, task->steps_omitted + last - shown);

        table_end_row(table);
        if (i == 0) {
            table_printf(table, "%s %#llx", tasks->name->text, (unsigned long long)task->id);
            table_duration(table, task->duration_ns);
            table_printf(table, "at %s", human_time(step->time_ns).text);
        } else {
            table_text(table, i == last ? "  end" : "  step");
            table_text(table, "");
            if (follows_gap)
                table_text(table, "");
            else
                table_printf(table, "+%s", human_duration(step->time_ns - step[-1].time_ns).text);
        }
        table_thread(table, view, step->thread);
        table_text(table, step->phase ? step->phase->text : "");
    }
}

/* The slowest of each name first, so that one slow kind of task does not hide the others. */
static void print_slowest_tasks(const struct view *view)
{
    static const struct column columns[] = {
        {"SLOWEST TASK", true, 0}, {"TOOK", false, 0}, {"WHEN", false, 0},
        {"THREAD", true, 0},       {"PHASE", true, 1}, {0},
    };
    size_t left = view->page->top ? view->page->top : TRACED_TASKS;
    struct table table;

    table_start(&table, view->page, columns);
    for (size_t rank = 0; rank < EVLOG_SLOWEST; rank++) {
        for (size_t i = 0; i < view->summary->tasks.count && left; i++) {
            const struct evlog_task_summary *tasks = view->summary->tasks.at[i];

            if (rank < tasks->slowest_count) {
                add_steps(&table, view, tasks, tasks->slowest[rank]);
                left--;
            }
        }
    }
    table_print(&table);
}

void print_tasks(const struct view *view)
{
    static const struct column columns[] = {
        {"TASK", true, 0}, {"COUNT", false, 0},    {"P50", false, 0},       {"P99", false, 0},
        {"MAX", false, 0}, {"UNCLOSED", false, 1}, {"UNMATCHED", false, 2}, {0},
    };
    size_t shown = page_rows(view->page, view->summary->tasks.count);
    struct table table;

    table_start(&table, view->page, columns);
    for (size_t i = 0; i < shown; i++) {
        const struct evlog_task_summary *tasks = view->summary->tasks.at[i];

        table_text(&table, tasks->name->text);
        table_count(&table, tasks->count);
        table_duration(&table, tasks->durations.p50_ns);
        table_duration(&table, tasks->durations.p99_ns);
        table_duration(&table, tasks->durations.max_ns);
        table_nonzero(&table, tasks->unclosed);
        table_nonzero(&table, tasks->unmatched);
    }
    table_more(&table, view->summary->tasks.count - shown);
    table_print(&table);
    print_slowest_tasks(view);
}

static void print_message_rows(const struct view *view, const char *title, evlog_message_rows rows,
                               bool with_bytes)
{
    const struct column columns[] = {
        {title, true, 0}, {"COUNT", false, 0}, {"BYTES", false, 0}, {0}};
    size_t shown = page_rows(view->page, rows.count);
    uint64_t hidden = 0;
    struct table table;

    table_start(&table, view->page, columns);
    for (size_t i = 0; i < shown; i++) {
        table_text(&table, rows.at[i]->name->text);
        table_count(&table, rows.at[i]->count);
        table_bytes(&table, with_bytes ? (int64_t)rows.at[i]->bytes : EVLOG_UNKNOWN);
    }
    for (size_t i = shown; i < rows.count; i++)
        hidden += rows.at[i]->count;
    if (table_more(&table, rows.count - shown))
        table_count(&table, hidden);
    table_print(&table);
}

void print_messages(const struct view *view)
{
    print_message_rows(view, "MESSAGE", view->summary->messages, true);
    print_message_rows(view, "TEXT", view->summary->texts, false);
}

static void table_reading(struct table *table, int64_t value)
{
    table_printf(table, "%s%s", value < 0 ? "-" : "",
                 human_count(value < 0 ? 0 - (uint64_t)value : (uint64_t)value).text);
}

void print_counters(const struct view *view)
{
    static const struct column columns[] = {
        {"COUNTER", true, 0}, {"COUNT", false, 2}, {"MIN", false, 1},
        {"MAX", false, 0},    {"LAST", false, 0},  {0},
    };
    size_t shown = page_rows(view->page, view->summary->counters.count);
    struct table table;

    table_start(&table, view->page, columns);
    for (size_t i = 0; i < shown; i++) {
        const struct evlog_counter_summary *counter = view->summary->counters.at[i];

        table_text(&table, counter->name->text);
        table_count(&table, counter->count);
        table_reading(&table, (int64_t)counter->min.low);
        table_reading(&table, (int64_t)counter->max.low);
        table_reading(&table, (int64_t)counter->last.low);
    }
    table_more(&table, view->summary->counters.count - shown);
    table_print(&table);
}
