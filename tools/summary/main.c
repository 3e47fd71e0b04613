/* evlog-summary: reads traces through the analyses, and renders the numbers. */
#include "common/input.h"
#include "common/kinds.h"
#include "report/render.h"
#include "summary/html/html.h"
#include "summary/in_shares.h"
#include "summary/sections.h"

#include <stdlib.h>

#define STATUS_GREW 4

/* Text combines several slices into each character. */
#define TEXT_SLICES 400
#define JSON_SLICES 100

/* The inputs, or the baseline, and their numbers. */
struct run {
    struct input input;
    struct shares shares;
    struct evlog_analysis *analysis;
    const struct evlog_summary *summary;
    struct html *html; /* NULL unless the page is to show these events */
};

static bool went_wrong(int status)
{
    return status == STATUS_FAILED || status == STATUS_USAGE;
}

static enum status analyse_in_order(struct run *run, const struct evlog_summary_options *options)
{
    const struct evlog_event *events;
    int count;

    run->analysis = evlog_analysis_new(run->input.reader, options);
    if (!run->analysis)
        return report_no_memory();
    while ((count = input_next(&run->input, &events)) > 0) {
        if (evlog_analysis_add(run->analysis, events, (size_t)count) < 0)
            return report_no_memory();
        if (run->html && html_add(run->html, events, (size_t)count) < 0)
            return report_no_memory();
    }
    return count < 0 ? STATUS_FAILED : STATUS_DONE;
}

/* The page's timeline needs all the events in one stream. */
static enum status analyse(struct run *run, const struct command *command,
                           const struct evlog_summary_options *options)
{
    if (!run->html)
        run->analysis = analyse_in_shares(&run->shares, &run->input, command, options);

    enum status status = run->analysis ? STATUS_DONE : analyse_in_order(run, options);

    if (status)
        return status;
    run->summary = evlog_analysis_finish(run->analysis);
    return run->summary ? STATUS_DONE : report_no_memory();
}

static void run_free(struct run *run)
{
    html_free(run->html);
    evlog_analysis_free(run->analysis);
    shares_free(&run->shares);
    input_close(&run->input);
}

static struct evlog_summary_options analysis_options(const struct command *command,
                                                     const struct settings *settings)
{
    bool text = command->format == FORMAT_TEXT;

    return (struct evlog_summary_options){
        .slices = settings->slices ? settings->slices
                  : text           ? TEXT_SLICES
                                   : JSON_SLICES,
        .thread_phases = !text || (settings->by_thread && settings->flat),
        .thread_trees = settings->by_thread && !(text && settings->flat),
        .overhead = BUFFER_ITEMS(&settings->overhead, const char *),
        .overhead_count = BUFFER_COUNT(&settings->overhead, const char *),
        .by = BUFFER_ITEMS(&settings->by, const char *),
        .by_count = BUFFER_COUNT(&settings->by, const char *),
        .value = settings->value,
        .every_ns = settings->every_ns,
        .histogram = settings->histogram,
    };
}

static void render(struct output *output, const struct report *report, struct html *html,
                   const struct command *command)
{
    const struct settings *settings = report->settings;
    struct terminal terminal = terminal_for(output, settings->width, settings->colour);
    struct json json = {.buffer = &output->buffer, .lines = 2};

    switch ((enum format)command->format) {
    case FORMAT_TEXT:
        render_text(&terminal, settings->top, write_sections, report);
        break;
    case FORMAT_JSON:
        render_json(&json, NULL, output, 0, write_sections, report);
        json_end_line(&json);
        break;
    case FORMAT_HTML:
        html_render(html, &output->buffer, report, command);
        break;
    }
}

/* Names the largest figure that grew too much. Returns whether there is one. */
static bool report_growth(const struct report *found)
{
    for (size_t i = 0; i < found->comparison.count; i++) {
        const struct evlog_change *change = &found->comparison.changes[i];

        if (exceeds_limit(found, change)) {
            report("%s%s%.80s: %s grew from %s to %s, by more than %g%%", change->subject,
                   *change->name ? " " : "", change->name, change_figure(change),
                   change_value(change, change->before).text,
                   change_value(change, change->after).text, found->fail_above);
            return true;
        }
    }
    return false;
}

static enum status read_all(struct report *report, struct run *run, struct run *baseline,
                            struct evlog_summary_options *options, const struct command *command)
{
    char *baseline_path = (char *)report->baseline_path;
    enum status status = input_open(&run->input, command, command->operands, command->operand_count,
                                    EVLOG_SUMMARY_READ_FLAGS);

    if (!status && baseline_path)
        status = input_open(&baseline->input, command, &baseline_path, 1, EVLOG_SUMMARY_READ_FLAGS);
    if (!status && command->format == FORMAT_HTML &&
        !(run->html = html_new(run->input.reader, options)))
        status = report_no_memory();
    if (!status)
        status = analyse(run, command, report->options);
    report->reader = run->input.reader;
    report->summary = run->summary;
    if (!status && baseline_path)
        status = analyse(baseline, command, &(struct evlog_summary_options){0});
    if (!status && baseline_path &&
        evlog_compare(baseline->summary, run->summary, &report->comparison) < 0)
        status = report_no_memory();
    if (!status && !(findings_make(report) && report_choose_threads(report)))
        status = report_no_memory();
    return status;
}

static int summarize(const struct command *command, const struct settings *settings)
{
    struct evlog_summary_options options = analysis_options(command, settings);
    struct output output;
    struct report report = {.settings = settings,
                            .is_for_page = command->format == FORMAT_HTML,
                            .options = &options,
                            .is_filtered = command->filters.size != 0,
                            .baseline_path = settings->baseline,
                            .fail_above = settings->fail_above};
    struct run run = {0}, baseline = {0};
    enum status status = output_open(&output, command);

    if (status)
        return status;
    status = read_all(&report, &run, &baseline, &options, command);
    if (!status) {
        render(&output, &report, run.html, command);
        output_flush(&output);
        remark_on_groups(&report);
        status = input_finish(&run.input);
        if (settings->baseline && input_finish(&baseline.input))
            status = STATUS_EVENTS_MISSING;
    }
    status = output_close(&output, status);

    bool grew = !went_wrong(status) && report_growth(&report);

    findings_free(&report);
    report_free_threads(&report);
    free(report.comparison.changes);
    run_free(&baseline);
    run_free(&run);
    return grew ? STATUS_GREW : (int)status;
}

static int run_command(struct command *command, const struct settings *settings)
{
    if (settings->fail_above >= 0 && !settings->baseline)
        return report_usage("--fail-above needs a --baseline to compare with");
    kinds_keep_whole(command, WHOLE_EVERYTHING);
    if (command->filters.failed || settings->overhead.failed || settings->by.failed)
        return report_no_memory();
    return summarize(command, settings);
}

int main(int argc, char **argv)
{
    struct settings settings = default_settings;
    struct command command;
    enum status refusal;
    int status = command_parse(&command, &summary_tool, &settings, argc, argv, &refusal)
                     ? run_command(&command, &settings)
                     : (int)refusal;

    command_free(&command);
    settings_free(&settings);
    return status;
}
