/* The tables with a row for each thread, but for the timeline. */
#include "summary/text/sections.h"

void append_thread(struct buffer *buffer, const struct view *view,
                   const struct evlog_thread_summary *thread)
{
    append_text(buffer, thread->name);
    if (thread->process && (view->shows_tids || !*thread->name))
        evlog_buffer_printf(buffer, " %u", thread->tid);
}

void table_thread(struct table *table, const struct view *view,
                  const struct evlog_thread_summary *thread)
{
    struct buffer label = {0};

    append_thread(&label, view, thread);
    table_buffer(table, &label);
}

/* A deep stack shows its outermost and innermost phases. */
#define OUTER_PHASES 2
#define INNER_PHASES 6

static void append_open_item(struct buffer *line, const struct view *view,
                             const struct evlog_open_item *item)
{
    static const char *const verbs[] = {"in", "in the call", "waiting for", "holding"};

    evlog_buffer_printf(line, "%s %.80s", verbs[item->kind], item->name->text);
    if (item->holder) {
        append_text(line, " (held by ");
        append_thread(line, view, item->holder);
        append_char(line, ')');
    }
}

/* Appends "in a > b > c" and returns how many phases there are. */
static size_t append_stack(struct buffer *line, const struct evlog_thread_summary *thread)
{
    size_t depth = 0;

    while (depth < thread->open.count && thread->open.at[depth]->kind == EVLOG_OPEN_PHASE)
        depth++;
    for (size_t i = 0; i < depth; i++) {
        if (i < OUTER_PHASES || i + INNER_PHASES >= depth)
            evlog_buffer_printf(line, "%s%.80s", i ? " > " : "in ", thread->open.at[i]->name->text);
        else if (i == OUTER_PHASES)
            evlog_buffer_printf(line, " > (%zu more)", depth - OUTER_PHASES - INNER_PHASES);
    }
    return depth;
}

static void append_age(struct buffer *line, const struct evlog_thread_summary *thread, size_t item)
{
    int64_t end_ns = thread->start_ns + thread->elapsed_ns;

    evlog_buffer_printf(line, " for %s",
                        human_duration(end_ns - thread->open.at[item]->since_ns).text);
}

static void print_ending(const struct view *view, const struct evlog_thread_summary *thread)
{
    struct buffer line = {0};

    append_thread(&line, view, thread);
    append_text(&line, ": ");

    size_t depth = append_stack(&line, thread);
    size_t last = depth + page_rows(view->page, thread->open.count - depth);

    if (depth)
        append_age(&line, thread, depth - 1);
    for (size_t i = depth; i < last; i++) {
        append_text(&line, i ? ", " : "");
        append_open_item(&line, view, thread->open.at[i]);
        append_age(&line, thread, i);
    }
    if (last < thread->open.count)
        evlog_buffer_printf(&line, ", and %zu more", thread->open.count - last);
    if (!thread->open.count)
        append_text(&line, "in no phase");
    page_buffer(view->page, "- ", STYLE_PLAIN, &line);
}

/* Where there are too many threads, those that hold or wait for a lock come first. */
static int ending_rank(const struct evlog_thread_summary *thread)
{
    if (!thread->open.count)
        return 0;
    return thread->open.at[thread->open.count - 1]->kind >= EVLOG_OPEN_LOCK_WAIT ? 2 : 1;
}

void print_endings(const struct view *view)
{
    const struct evlog_summary *summary = view->summary;
    size_t most = page_rows_or(view->page, summary->threads.count, MANY_ROWS), count = 0;

    for (int rank = 2; rank >= 0; rank--) {
        for (size_t i = 0; i < summary->threads.count; i++) {
            const struct evlog_thread_summary *thread = summary->threads.at[i];

            if (!thread->cut_off || ending_rank(thread) != rank)
                continue;
            if (count == 0) {
                page_gap(view->page);
                page_paragraph(view->page, "", STYLE_BOLD,
                               summary->status == EVLOG_LIVE ? "AT THE END, SO FAR" : "AT THE END");
            }
            if (count++ < most)
                print_ending(view, thread);
        }
    }
    if (count > most) {
        struct buffer line = {0};

        view->page->has_more = true;
        evlog_buffer_printf(&line, "(%s more)", human_count(count - most).text);
        page_buffer(view->page, "  ", STYLE_DIM, &line);
    }
}

void print_losses(const struct view *view)
{
    static const struct column columns[] = {
        {"LOST ON", true, 0},
        {"EVENTS", false, 0},
        {"GAPS", false, 2},
        {"FIRST", false, 0},
        {"LAST", false, 1},
        {"WHY", true, 0},
        {0},
    };
    size_t shown = page_rows(view->page, view->summary->losses.count);
    struct table table;

    table_start(&table, view->page, columns);
    for (size_t i = 0; i < shown; i++) {
        const struct evlog_loss *loss = view->summary->losses.at[i];

        table_thread(&table, view, loss->thread);
        table_text(&table, loss->events < 0 ? "unknown" : human_count((uint64_t)loss->events).text);
        table_count(&table, loss->gaps);
        table_text(&table, human_time(loss->first_ns).text);
        table_text(&table, loss->gaps > 1 ? human_time(loss->last_ns).text : "");
        table_text(&table, loss->reason->text);
    }
    table_more(&table, view->summary->losses.count - shown);
    table_print(&table);
}

void print_off_cpu(const struct view *view)
{
    static const struct column columns[] = {
        {"THREAD", true, 0}, {"OFF CPU", false, 1}, {"LOCKS", false, 0},   {"I/O", false, 0},
        {"SLEEP", false, 0}, {"OTHER", false, 0},   {"TOP WAIT", true, 2}, {0},
    };
    struct table table;

    if (view->summary->cpu_ns == EVLOG_UNKNOWN ||
        !(view->summary->locks.count || view->summary->calls.count))
        return;
    table_start(&table, view->page, columns);
    for (size_t i = 0; i < view->threads.count; i++) {
        const struct evlog_thread_summary *thread = view->threads.at[i];

        if (!view->page->top && thread->off_cpu_ns <= view->summary->elapsed_ns / 100)
            continue;
        table_thread(&table, view, thread);
        table_duration(&table, thread->off_cpu_ns);
        table_duration(&table, thread->wait_ns[EVLOG_WAIT_LOCK]);
        table_duration(&table, thread->wait_ns[EVLOG_WAIT_IO]);
        table_duration(&table, thread->wait_ns[EVLOG_WAIT_SLEEP]);
        table_duration(&table, thread->wait_ns[EVLOG_WAIT_OTHER]);

        double share = share_of(thread->most_awaited_ns, thread->off_cpu_ns);

        if (thread->most_awaited && share >= 0.1)
            table_printf(&table, "%.80s %s", thread->most_awaited->text, human_share(share).text);
        table_end_row(&table);
    }
    table_print(&table);
}
