/* evlog-dump: prints the events of traces, one a line. */
#include "dump/columns.h"

#include <errno.h>

struct settings {
    bool follow;
    bool date;
    bool source;
    bool stacks;
    bool columns;
};

static const struct tool_format formats[] = {
    {"text", "aligned lines for people and grep (the default)", {".txt"}},
    {"jsonl", "one JSON object a line", {".jsonl", ".ndjson", ".json"}},
    {"csv", "a header, then one row an event", {".csv"}},
    {0},
};

/* In the same order. */
static const struct dump_format *const writers[] = {&text_format, &jsonl_format, &csv_format};

static const struct tool_option options[] = {
    {
        .name = "follow",
        .letter = 'f',
        .help = "print events as they come, until the writer\ncloses the trace or dies",
        .flag = offsetof(struct settings, follow),
    },
    {
        .name = "date",
        .help = "show each event's date, in the local time zone",
        .flag = offsetof(struct settings, date),
    },
    {
        .name = "source",
        .help = "show each event's file and line, as jsonl does",
        .flag = offsetof(struct settings, source),
    },
    {
        .name = "stacks",
        .help = "show the whole stack of each event that has one",
        .flag = offsetof(struct settings, stacks),
    },
    {
        .name = "columns",
        .help = "CSV with a column for each field, and one row\nfor each phase",
        .flag = offsetof(struct settings, columns),
    },
    {0},
};

static const struct tool tool = {
    .name = "evlog-dump",
    .usage = "[OPTION]... FILE...",
    .about = "Prints the events of traces and GHC eventlogs in time order, one a line.\n"
             "The FILE '-' is standard input.\n",
    .examples = "  evlog-dump trace.evl | less\n"
                "  evlog-dump --from -2s trace.evl              the last two seconds\n"
                "  evlog-dump --min-duration 10ms trace.evl     the slow phases\n"
                "  evlog-dump --name packet --where 'bytes>1024' trace.evl\n"
                "  evlog-dump --follow --date trace.evl         watch a running program\n"
                "  evlog-dump --format csv -o events.csv trace.evl\n"
                "  evlog-dump --format csv --columns --name packet trace.evl\n",
    .formats = formats,
    .options = options,
};

static void dump_input(struct dump *dump, const struct dump_format *format, struct input *input)
{
    const struct evlog_event *events;

    labels_init(&dump->labels, &format->labels,
                evlog_reader_process(input->reader, 1) ||
                    evlog_reader_overview(input->reader)->may_gain_processes);
    clock_text_init(&dump->clock, evlog_reader_overview(input->reader)->to_ns);
    if (format->start)
        format->start(dump);
    while (!dump->output.error) {
        int count = input_next(input, &events);

        if (count > 0)
            format->write_events(dump, events, (size_t)count);
        else if (count != -EAGAIN || !output_flush(&dump->output) ||
                 !output_is_wanted(&dump->output))
            break;
    }
    output_flush(&dump->output);
    labels_free(&dump->labels);
    evlog_buffer_free(&dump->stack);
}

static enum status run(const struct command *command, const struct settings *settings)
{
    struct dump dump = {.with_date = settings->date,
                        .with_source = settings->source,
                        .with_stacks = settings->stacks};
    struct input input;

    if (settings->columns && command->format_given && writers[command->format] != &csv_format)
        return report_usage("--columns makes CSV, so it goes with no other format");
    if (settings->columns && settings->stacks)
        return report_usage(
            "--columns has only each event's function; use --format csv for --stacks");
    if (settings->columns && settings->follow)
        return report_usage("--columns needs all events before its header, so it cannot --follow");

    enum status status = input_open(&input, command, command->operands, command->operand_count,
                                    settings->follow ? EVLOG_READ_FOLLOW : 0);

    if (!status)
        status = output_open(&dump.output, command);
    if (!status) {
        /* In a pipe, a pager may have the terminal. */
        input.shows_progress &= dump.output.is_file;
        dump.command = command;
        dump.unsurveyed = settings->follow ? NULL : &input;
        if (settings->follow)
            output_publish(&dump.output);
        if (settings->columns)
            status = dump_columns(&dump, &input, command);
        else
            dump_input(&dump, writers[command->format], &input);
        status = output_close(&dump.output, status ? status : input_finish(&input));
    }
    input_close(&input);
    return status;
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    struct command command;
    enum status status;

    if (command_parse(&command, &tool, &settings, argc, argv, &status))
        status = run(&command, &settings);
    command_free(&command);
    return (int)status;
}
