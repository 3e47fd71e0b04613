/* evlog-summary: reads traces through the analyses, and renders the numbers. */
#include "common/input.h"
#include "common/kinds.h"
#include "summary/html/html.h"
#include "summary/json_report.h"
#include "summary/settings.h"
#include "summary/words.h"

#include <stdlib.h>

#define STATUS_GREW 4

/* Text combines several slices into each character. */
#define TEXT_SLICES 400
#define JSON_SLICES 100

/* The inputs, or the baseline, and their numbers. */
struct run {
    struct input input;
    struct evlog_analysis *analysis;
    const struct evlog_summary *summary;
};

static bool went_wrong(int status)
{
    return status == STATUS_FAILED || status == STATUS_USAGE;
}

/* `report` is NULL for the baseline, which has no analyses but the summary's. */
static enum status analyse(struct run *run, const struct evlog_summary_options *options,
                           struct report *report)
{
    const struct evlog_event *events;
    int count;

    run->analysis = evlog_analysis_new(run->input.reader, options);
    if (!run->analysis)
        return report_no_memory();
    while ((count = input_next(&run->input, &events)) > 0) {
        if (evlog_analysis_add(run->analysis, events, (size_t)count) < 0)
            return report_no_memory();
        if (report && report->html && html_add(report->html, events, (size_t)count) < 0)
            return report_no_memory();
    }
    if (count < 0)
        return STATUS_FAILED;
    run->summary = evlog_analysis_finish(run->analysis);
    if (report) {
        report->reader = run->input.reader;
        report->summary = run->summary;
    }
    return run->summary ? STATUS_DONE : report_no_memory();
}

static void run_free(struct run *run)
{
    evlog_analysis_free(run->analysis);
    input_close(&run->input);
}

static struct evlog_summary_options analysis_options(const struct command *command,
                                                     const struct settings *settings)
{
    bool text = command->format == FORMAT_TEXT;
    const struct text_options *view = &settings->text;

    return (struct evlog_summary_options){
        .slices = settings->slices ? settings->slices
                  : text           ? TEXT_SLICES
                                   : JSON_SLICES,
        .thread_phases = !text || (view->by_thread && view->flat),
        .thread_trees = view->by_thread && !(text && view->flat),
        .overhead = BUFFER_ITEMS(&settings->overhead, const char *),
        .overhead_count = BUFFER_COUNT(&settings->overhead, const char *),
    };
}

static void render(const struct report *report, const struct command *command,
                   const struct settings *settings)
{
    struct json json = {.buffer = &report->output->buffer, .lines = 2};

    switch ((enum format)command->format) {
    case FORMAT_TEXT:
        render_text(report, &settings->text);
        break;
    case FORMAT_JSON:
        render_json(&json, report);
        json_end_line(&json);
        break;
    case FORMAT_HTML:
        html_render(report, command);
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

/* Whether a filter keeps only some of what a process did in the time window. */
static bool picks_events(const struct command *command)
{
    for (size_t i = 0; i < BUFFER_COUNT(&command->filters, struct command_filter); i++) {
        const char *key = BUFFER_ITEMS(&command->filters, struct command_filter)[i].key;

        if (strcmp(key, "from") != 0 && strcmp(key, "to") != 0 && strcmp(key, "pid") != 0)
            return true;
    }
    return false;
}

static enum status read_all(struct report *report, struct run *run, struct run *baseline,
                            const struct command *command)
{
    char *baseline_path = (char *)report->baseline_path;
    enum status status = input_open(&run->input, command, command->operands, command->operand_count,
                                    EVLOG_SUMMARY_READ_FLAGS);

    if (!status && baseline_path)
        status = input_open(&baseline->input, command, &baseline_path, 1, EVLOG_SUMMARY_READ_FLAGS);
    if (!status && command->format == FORMAT_HTML && !(report->html = html_new(run->input.reader)))
        status = report_no_memory();
    if (!status)
        status = analyse(run, report->options, report);
    if (!status && baseline_path)
        status = analyse(baseline, &(struct evlog_summary_options){0}, NULL);
    if (!status && baseline_path &&
        evlog_compare(baseline->summary, run->summary, &report->comparison) < 0)
        status = report_no_memory();
    if (!status && !findings_make(report))
        status = report_no_memory();
    return status;
}

static int summarize(const struct command *command, const struct settings *settings)
{
    struct evlog_summary_options options = analysis_options(command, settings);
    struct output output;
    struct report report = {.output = &output,
                            .options = &options,
                            .is_filtered = command->filters.size != 0,
                            .baseline_path = settings->baseline,
                            .fail_above = settings->fail_above};
    struct run run = {0}, baseline = {0};
    enum status status = output_open(&output, command);

    if (status)
        return status;
    options.is_filtered = picks_events(command);
    status = read_all(&report, &run, &baseline, command);
    if (!status) {
        render(&report, command, settings);
        output_flush(&output);
        status = input_finish(&run.input);
        if (settings->baseline && input_finish(&baseline.input))
            status = STATUS_EVENTS_MISSING;
    }
    status = output_close(&output, status);

    bool grew = !went_wrong(status) && report_growth(&report);

    findings_free(&report);
    html_free(report.html);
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
    if (command->filters.failed || settings->overhead.failed)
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
    evlog_buffer_free(&settings.overhead);
    return status;
}
