/* The groups that --by, --value, --every and --histogram ask for. */
#include "summary/sections.h"

#include <math.h>

/* How many intervals and histograms the text has unless --top is given. */
#define USUAL_INTERVALS 60
#define USUAL_HISTOGRAMS 4

#define MAX_BAR_WIDTH 60

static void cell_value(struct document *document, const struct column *column,
                       const struct evlog_group *group, const struct evlog_number *number)
{
    if (group->is_duration && number->is_integer && !number->high && number->low <= INT64_MAX)
        cell_duration(document, column, (int64_t)number->low);
    else
        cell_number(document, column, number);
}

static const char *kind_of_group(const struct evlog_group *group)
{
    static const char *const names[] = {[EVLOG_END] = "phase",
                                        [EVLOG_TASK_END] = "task",
                                        [EVLOG_LOCK_ACQUIRED] = "lock",
                                        [EVLOG_CALL_END] = "call"};
    const char *name = group->kind < sizeof names / sizeof *names ? names[group->kind] : NULL;

    return name ? name : evlog_kind_name(group->kind);
}

static void cells_of_key(struct document *document, const struct report *report,
                         const struct evlog_group *group)
{
    size_t count = group->key ? report->options->by_count : 0;

    table_row(document);
    link_to_name(document, group->kind == EVLOG_END ? LINK_PHASE : LINK_EVENTS, group->name);
    cell_text(document, JSON_ONLY("name"), group->name->text);
    cell_text(document, JSON_ONLY("kind"), kind_of_group(group));
    cell_printf(document, COLUMN(NULL, "NAME", "Name"), "%s%s", group->name->text,
                group->key ? "" : " (other groups)");
    if (!group->key) {
        cell_text(document, JSON_ONLY("key"), NULL);
        return;
    }
    group_begin(document, "key");
    for (size_t i = 0; i < count; i++)
        cell_label(document, JSON_ONLY(group->key[i].name), &group->key[i]);
    group_end(document);
    for (const struct evlog_label *key = group->key; key < group->key + count; key++)
        cell_text(document, COLUMN(NULL, key->name, key->name),
                  key->type == EVLOG_LABEL_NONE ? "(none)"
                  : *key->text                  ? key->text
                                                : "\"\"");
}

static void write_buckets(struct document *document, const struct evlog_group *group)
{
    size_t shown = table_begin(document, &(struct table){.key = "histogram"}, group->bucket_count);

    for (size_t i = 0; i < shown; i++) {
        table_row(document);
        cell_real(document, JSON_ONLY("low"), group->buckets[i].low);
        cell_real(document, JSON_ONLY("high"), group->buckets[i].high);
        cell_count(document, JSON_ONLY("count"), group->buckets[i].count);
    }
    table_end(document);
}

static void write_groups(struct document *document, const struct report *report,
                         const struct table *table, evlog_group_rows rows, bool has_intervals)
{
    size_t shown = table_begin(document, table, rows.count);
    bool is_brief = table->draw; /* to leave room for the drawing */

    for (size_t i = 0; i < shown; i++) {
        const struct evlog_group *group = rows.at[i];

        cells_of_key(document, report, group);
        if (has_intervals)
            cell_time(document, COLUMN("start_ns", "FROM", "From"), group->start_ns);
        cell_count(document, COLUMN("count", "COUNT", "Count"), group->count);
        cell_value(document, COLUMN("sum", is_brief ? NULL : "SUM", "Sum", 1), group, &group->sum);
        cell_value(document, COLUMN("min", is_brief ? NULL : "MIN", "Min", 3), group, &group->min);
        cell_value(document, COLUMN("p50", "P50", "Median", is_brief), group, &group->p50);
        cell_value(document, COLUMN("p99", "P99", "p99"), group, &group->p99);
        cell_value(document, COLUMN("max", is_brief ? NULL : "MAX", "Max"), group, &group->max);
        cell_time(document, COLUMN("max_time_ns", is_brief ? NULL : "MAX AT", "Max at", 2),
                  group->max_time_ns);
        if (report->options->histogram)
            write_buckets(document, group);
    }
    table_end(document);
}

struct sparklines {
    struct document *document;
    const struct report *report;
};

static double height_of(const struct evlog_group *interval)
{
    return isnan(interval->p99.value) ? (double)interval->count : interval->p99.value;
}

/* A character stands for one interval, or for the highest of several. The scale includes zero. */
static void draw_sparkline(void *context, size_t row, size_t width)
{
    const struct sparklines *lines = context;
    const struct evlog_summary *summary = lines->report->summary;
    struct buffer *output = lines->document->output;
    int64_t every_ns = lines->report->options->every_ns, first = summary->from_ns / every_ns;
    int64_t last = (summary->from_ns + summary->elapsed_ns) / every_ns;
    int64_t in_character = (last - first) / (int64_t)(width ? width : 1) + 1, drawn = 0;
    double lowest = 0, highest = 0;

    if (!row) {
        terminal_style(lines->document->terminal, STYLE_BOLD);
        append_text(output,
                    isnan(summary->series.at[0]->p99.value) ? "COUNT OVER TIME" : "P99 OVER TIME");
        terminal_style(lines->document->terminal, STYLE_PLAIN);
    }
    if (!row || row > document_rows(lines->document, summary->series.count, MANY_ROWS))
        return;

    evlog_group_rows intervals = summary->series.at[row - 1]->intervals;

    for (size_t i = 0; i < intervals.count; i++) {
        lowest = fmin(lowest, height_of(intervals.at[i]));
        highest = fmax(highest, height_of(intervals.at[i]));
    }
    for (size_t i = 0; i < intervals.count && intervals.at[i]->key; drawn++) {
        double height = NAN;

        for (; i < intervals.count &&
               (intervals.at[i]->start_ns / every_ns - first) / in_character <= drawn;
             i++)
            height = fmax(height, height_of(intervals.at[i]));

        double share = (height - lowest) / (highest - lowest);

        if (drawn == (int64_t)width)
            return;
        append_text(output, isnan(height) ? " " : spark_of(share));
    }
}

struct bars {
    struct buffer *output;
    const struct evlog_group *group;
    uint64_t most;
};

/* A bucket with any value in it has a bar, however thin. */
static void draw_bar(void *context, size_t row, size_t width)
{
    static const char *const ends[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    const struct bars *bars = context;

    if (!row)
        return;

    double share = (double)bars->group->buckets[row - 1].count / (double)bars->most;
    size_t eighths = (size_t)ceil(share * 8 * fmin((double)width, MAX_BAR_WIDTH));

    for (; eighths >= 8; eighths -= 8)
        append_text(bars->output, "█");
    append_text(bars->output, ends[eighths]);
}

static void cell_edge(struct document *document, const char *title, const struct evlog_group *group,
                      double edge)
{
    if (group->is_duration)
        cell_duration(document, TEXT_ONLY(title), (int64_t)fmin(edge, 0x1p62));
    else if (group->sum.is_integer && fabs(edge) < 0x1p62)
        cell_integer(document, TEXT_ONLY(title), (int64_t)edge);
    else
        cell_real(document, TEXT_ONLY(title), edge);
}

static void print_histogram(struct document *document, const struct report *report,
                            const struct evlog_group *group)
{
    struct bars bars = {document->output, group, 1};
    struct buffer title = {0};

    append_text(&title, group->name->text);
    for (size_t i = 0; group->key && i < report->options->by_count; i++)
        evlog_buffer_printf(&title, " %s=%s", group->key[i].name, group->key[i].text);
    evlog_buffer_printf(&title, "%s", group->key ? "" : " (other groups)");
    table_begin(document,
                &(struct table){.draw = draw_bar, .context = &bars, .least_drawing_width = 10}, 0);
    for (const struct evlog_bucket *bucket = group->buckets;
         bucket < group->buckets + group->bucket_count; bucket++) {
        bars.most = bucket->count > bars.most ? bucket->count : bars.most;
        table_row(document);
        if (bucket == group->buckets)
            cell_buffer(document, TEXT_ONLY("HISTOGRAM"), &title);
        cell_edge(document, "FROM", group, bucket->low);
        cell_edge(document, "BELOW", group, bucket->high);
        cell_count(document, TEXT_ONLY("COUNT"), bucket->count);
    }
    table_end(document);
}

static void print_histograms(struct document *document, const struct report *report,
                             evlog_group_rows rows)
{
    size_t left = document_rows(document, rows.count, USUAL_HISTOGRAMS);

    for (size_t i = 0; i < rows.count; i++) {
        document->terminal->omits_rows |= rows.at[i]->bucket_count && !left;
        if (rows.at[i]->bucket_count && left) {
            print_histogram(document, report, rows.at[i]);
            left--;
        }
    }
}

void groups_section(struct document *document, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    bool has_intervals = report->options->every_ns > 0;
    struct sparklines lines = {document, report};
    const struct table groups = {.key = "groups",
                                 .tab = "Groups",
                                 .usual_rows = has_intervals ? USUAL_INTERVALS : MANY_ROWS};
    const struct table series = {.key = "series",
                                 .tab = "Groups",
                                 .usual_rows = MANY_ROWS,
                                 .draw = draw_sparkline,
                                 .context = &lines,
                                 .least_drawing_width = 16};

    write_groups(document, report, &series, summary->series, false);
    write_groups(document, report, &groups, summary->groups, has_intervals);
    if (document->terminal && report->options->histogram)
        print_histograms(document, report, has_intervals ? summary->series : summary->groups);
}

void remark_on_groups(const struct report *found)
{
    const struct evlog_summary *summary = found->summary;
    const struct evlog_summary_options *options = found->options;
    bool has_values = false;

    if (!asks_for_groups(found->settings) || !(summary->events + summary->probe_events))
        return;
    if (options->value && !summary->groups.count && !options->by_count) {
        report("--value: no event has a number called '%s'; evlog-dump shows the fields",
               options->value);
        return;
    }
    for (size_t key = 0; key < options->by_count; key++) {
        bool is_known = false;

        for (size_t i = 0; i < summary->groups.count && !is_known; i++)
            is_known = summary->groups.at[i]->key &&
                       summary->groups.at[i]->key[key].type != EVLOG_LABEL_NONE;
        if (!is_known)
            report("--by: no event has %s%s%s'%s'; evlog-dump shows the fields",
                   options->value ? "both a number called '" : "",
                   options->value ? options->value : "", options->value ? "' and " : "",
                   options->by[key]);
    }
    for (size_t i = 0; i < summary->groups.count; i++)
        has_values |= summary->groups.at[i]->bucket_count > 0;
    if (options->histogram && summary->groups.count && !has_values)
        report("--histogram: these events are only counted; name a field with --value");
}
