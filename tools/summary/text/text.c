#include "summary/text/sections.h"

#include <sys/ioctl.h>

/* For a file or a pipe. */
#define DEFAULT_WIDTH 100

static void append_processes(struct buffer *line, const struct view *view)
{
    const struct evlog_summary *summary = view->summary;
    const struct evlog_process *first = evlog_reader_process(view->report->reader, 0);
    size_t others = 0;

    /* A filter may have left none of the first one's threads. */
    if (summary->threads.count)
        first = summary->threads.at[0]->process;
    while (evlog_reader_process(view->report->reader, others + 1))
        others++;
    if (!first)
        return;
    evlog_buffer_printf(line, "%.80s", first->program);
    if (first->pid)
        evlog_buffer_printf(line, " (pid %u)", first->pid);
    if (others)
        evlog_buffer_printf(line, " and %s more process%s", human_count(others).text,
                            others == 1 ? "" : "es");
    append_text(line, "   ");
}

static void print_heading(const struct view *view)
{
    static const char *const states[] = {
        [EVLOG_COMPLETE] = "",
        [EVLOG_LIVE] = "   still running",
        [EVLOG_RECOVERED] = "   never closed, recovered",
        [EVLOG_TRUNCATED] = "   truncated",
        [EVLOG_DAMAGED] = "   damaged",
    };
    const struct evlog_summary *summary = view->summary;
    uint64_t events = summary->events + summary->probe_events;
    struct buffer line = {0};

    append_processes(&line, view);
    evlog_buffer_printf(&line, "%s elapsed", human_duration(summary->elapsed_ns).text);
    if (summary->from_ns)
        evlog_buffer_printf(&line, " from %s", human_time(summary->from_ns).text);
    if (summary->cpu_ns != EVLOG_UNKNOWN)
        evlog_buffer_printf(&line, "   %s CPU", human_duration(summary->cpu_ns).text);
    evlog_buffer_printf(&line, "   %s event%s", human_count(events).text, plural(events));
    if (summary->dropped)
        evlog_buffer_printf(&line, ", %s dropped", human_count(summary->dropped).text);
    else if (summary->status < EVLOG_TRUNCATED && !summary->losses.count)
        append_text(&line, ", none lost");
    append_text(&line, states[summary->status]);
    page_buffer(view->page, "", STYLE_BOLD, &line);
}

static void print_findings(const struct view *view)
{
    for (size_t i = 0; i < view->report->finding_count; i++) {
        const struct finding *finding = &view->report->findings[i];
        bool alarming =
            strcmp(finding->kind, "deadlock") == 0 || strcmp(finding->kind, "loss") == 0;

        if (i == 0)
            page_gap(view->page);
        page_paragraph(view->page, "* ", alarming ? STYLE_ALARM : STYLE_PLAIN, finding->text);
    }
}

static void add_change(struct table *table, const struct report *report,
                       const struct evlog_change *change)
{
    struct buffer subject = {0};
    int64_t moved = larger(change->after, 0) - larger(change->before, 0);

    append_change_subject(&subject, change);
    table_buffer(table, &subject);
    table_text(table, change_figure(change));
    table_text(table, change_value(change, change->before).text);
    table_text(table, change_value(change, change->after).text);
    table->style = moved > 0 ? STYLE_ALARM : STYLE_GOOD;
    table_printf(table, "%c%s", moved > 0 ? '+' : '-', change_value(change, llabs(moved)).text);
    table_text(table, change_growth(change).text);
    table_text(table, exceeds_limit(report, change) ? "FAILS" : "");
}

static void print_changes(const struct view *view)
{
    static const struct column columns[] = {
        {"AGAINST THE BASELINE", true, 0},
        {"FIGURE", true, 0},
        {"BEFORE", false, 1},
        {"AFTER", false, 1},
        {"MOVED", false, 2},
        {"CHANGE", false, 0},
        {"LIMIT", true, 0},
        {0},
    };
    const struct evlog_comparison *comparison = &view->report->comparison;
    struct table table;
    size_t most = page_rows(view->page, comparison->count), seen = 0, hidden = 0;

    table_start(&table, view->page, columns);
    for (size_t i = 0; i < comparison->count; i++) {
        const struct evlog_change *change = &comparison->changes[i];

        if (!change->notable)
            continue;
        if (seen++ < most || (!view->page->top && exceeds_limit(view->report, change)))
            add_change(&table, view->report, change);
        else
            hidden++;
    }
    table_more(&table, hidden);
    table_print(&table);
}

static void (*const sections[])(const struct view *view) = {
    print_heading,  print_findings, print_changes,  print_endings, print_losses,
    print_timeline, print_phases,   print_overhead, print_gc,      print_cost_centres,
    print_tasks,    print_locks,    print_calls,    print_off_cpu, print_memory,
    print_messages, print_counters,
};

static size_t page_width(const struct output *output, size_t chosen)
{
    const char *columns = getenv("COLUMNS");
    int64_t width = chosen ? (int64_t)chosen : columns ? strtol(columns, NULL, 10) : 0;
    struct winsize window;

    if (width <= 0 && output->is_terminal && ioctl(output->fd, TIOCGWINSZ, &window) == 0)
        width = window.ws_col;
    return width <= 0 ? DEFAULT_WIDTH
                      : (size_t)smaller(larger(width, MIN_PAGE_WIDTH), MAX_PAGE_WIDTH);
}

static bool uses_colour(const struct output *output, enum colour_choice choice)
{
    const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");

    if (choice != COLOUR_AUTO)
        return choice == COLOUR_ALWAYS;
    return output->is_terminal && !(no_color && *no_color) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

void render_text(const struct report *report, const struct text_options *options)
{
    struct page page = {
        .output = report->output,
        .width = page_width(report->output, options->width),
        .colour = uses_colour(report->output, options->colour),
        .top = options->top,
        .is_blank = true,
    };
    struct view view = {
        .page = &page, .report = report, .summary = report->summary, .options = options};

    choose_threads(&view);
    for (size_t i = 0; i < sizeof sections / sizeof *sections; i++)
        sections[i](&view);
    if (page.has_more && !page.top) {
        page_gap(&page);
        page_paragraph(&page, "", STYLE_DIM, "--top N or --top all shows more rows.");
    }
    free_threads(&view);
}
