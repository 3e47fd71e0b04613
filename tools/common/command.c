#include "common/command.h"

#include "base/quantity.h"
#include "common/escape.h"
#include "common/output.h"

#include <evlog.h>
#include <getopt.h>
#include <locale.h>
#include <unistd.h>

#define MAX_OPTIONS 48
#define HELP_COLUMN 27

/* getopt_long() returns this plus the index of an option that has no letter. */
#define FIRST_CODE 256

static const struct tool_option output_option = {
    .name = "output",
    .letter = 'o',
    .argument = "FILE",
    .help = "write to FILE, in the format of its extension",
};
static const struct tool_option format_option = {
    .name = "format",
    .argument = "FORMAT",
    .help = "one of the formats below",
};
static const struct tool_option help_option = {
    .name = "help",
    .letter = 'h',
    .help = "show this help",
};
static const struct tool_option version_option = {.name = "version", .help = "show the version"};

static const struct tool_option filter_options[] = {
    {.name = "thread", .argument = "NAME|TID", .help = "only this thread"},
    {.name = "pid", .argument = "PID", .help = "only this process"},
    {.name = "name", .argument = "GLOB", .help = "only events of this name, such as 'parse*'"},
    {.name = "exclude", .argument = "GLOB", .help = "all but the events of this name"},
    {.name = "inside",
     .argument = "GLOB",
     .help = "only phases of this name and all within them;\n--where and --min-duration choose the "
             "phases"},
    {.name = "level",
     .argument = "LEVEL",
     .help = "only log lines of this level and above, as in warn"},
    {.name = "kind", .argument = "KIND", .help = "only this kind, such as message or counter"},
    {.name = "from",
     .argument = "TIME",
     .help = "from 1.5s or 200ms after the start, or from a date"},
    {.name = "to", .argument = "TIME", .help = "up to that time; -2s counts from the end"},
    {.name = "min-duration", .argument = "TIME", .help = "only phases that last this long"},
    {.name = "where", .argument = "TEST", .help = "only where a field passes, as in 'bytes>1024'"},
    {0},
};

struct parser {
    struct command *command;
    const struct tool *tool;
    void *settings;
    const struct tool_option *options[MAX_OPTIONS]; /* the filters come last */
    size_t count;
    size_t first_filter;
    struct option long_options[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + 3];
};

bool is_word(const char *value, const char *word)
{
    return evlog_is_word(evlog_trim(span_of(value)), word);
}

static void add_option(struct parser *parser, const struct tool_option *option)
{
    char *letter = strchr(parser->letters, '\0');

    parser->long_options[parser->count] = (struct option){
        .name = option->name,
        .has_arg = option->argument ? required_argument : no_argument,
        .val = option->letter ? option->letter : FIRST_CODE + (int)parser->count,
    };
    parser->options[parser->count++] = option;
    if (option->letter) {
        letter[0] = option->letter;
        letter[1] = option->argument ? ':' : '\0';
    }
}

static void add_options(struct parser *parser)
{
    const struct tool *tool = parser->tool;

    memcpy(parser->letters, tool->runs_command ? "+:" : ":", 2);
    if (!tool->has_no_output)
        add_option(parser, &output_option);
    if (tool->formats)
        add_option(parser, &format_option);
    for (const struct tool_option *option = tool->options; option && option->name; option++)
        add_option(parser, option);
    add_option(parser, &help_option);
    add_option(parser, &version_option);
    parser->first_filter = parser->count;
    for (size_t i = 0; !tool->runs_command && !tool->reads_no_events && filter_options[i].name; i++)
        add_option(parser, &filter_options[i]);
}

/* Ends the help's line that began at `start` with a description in the second column. */
static void describe(struct buffer *text, size_t start, const char *help)
{
    int used = (int)(text->size - start);

    do {
        int size = (int)strcspn(help, "\n");
        int gap = used < HELP_COLUMN ? HELP_COLUMN - used : 1;

        evlog_buffer_printf(text, "%*s%.*s\n", gap, "", size, help);
        help += size;
        used = 0;
    } while (*help++);
}

static void describe_options(struct buffer *text, const struct parser *parser, size_t from,
                             size_t to)
{
    for (size_t i = from; i < to; i++) {
        const struct tool_option *option = parser->options[i];
        bool own_help = option == &output_option && parser->tool->output_help;
        size_t start = text->size;

        if (option->letter)
            evlog_buffer_printf(text, "  -%c, --%s", option->letter, option->name);
        else
            evlog_buffer_printf(text, "      --%s", option->name);
        if (option->argument)
            evlog_buffer_printf(text, " %s", option->argument);
        describe(text, start, own_help ? parser->tool->output_help : option->help);
    }
}

static void write_help(struct buffer *text, const struct parser *parser)
{
    const struct tool *tool = parser->tool;

    evlog_buffer_printf(text, "Usage: %s %s\n\n%s\nOptions:\n", tool->name, tool->usage,
                        tool->about);
    describe_options(text, parser, 0, parser->first_filter);
    if (tool->formats)
        append_text(text, "\nFormats:\n");
    for (const struct tool_format *format = tool->formats; format && format->name; format++) {
        size_t start = text->size;

        evlog_buffer_printf(text, "  %s", format->name);
        describe(text, start, format->help);
    }
    if (parser->first_filter < parser->count) {
        append_text(text, "\nFilters (repeats of one mean \"or\"; different ones mean \"and\"):\n");
        describe_options(text, parser, parser->first_filter, parser->count);
    }
    evlog_buffer_printf(text, "\nExamples:\n%s\nExit status:\n", tool->examples);
    if (parser->first_filter < parser->count && !tool->has_no_output)
        append_text(text,
                    "  0  everything was read\n"
                    "  1  could not do the job\n"
                    "  2  wrong usage\n"
                    "  3  did the job, but events are missing: dropped, cut off or damaged\n");
    if (tool->statuses)
        append_text(text, tool->statuses);
}

static enum status show(const struct parser *parser, const struct tool_option *option)
{
    struct output output;
    enum status status = output_open(&output, &(struct command){0});

    if (status)
        return status;
    if (option == &help_option)
        write_help(&output.buffer, parser);
    else
        evlog_buffer_printf(&output.buffer, "%s %s\n", parser->tool->name, EVLOG_VERSION);
    return output_close(&output, STATUS_DONE);
}

static enum status take_format(struct parser *parser, const char *value)
{
    const struct tool_format *formats = parser->tool->formats;
    struct buffer names = {0};

    for (size_t i = 0; formats[i].name; i++) {
        if (is_word(value, formats[i].name)) {
            parser->command->format = i;
            parser->command->format_given = true;
            return STATUS_DONE;
        }
    }
    for (size_t i = 0; formats[i].name; i++) {
        const char *separator = formats[i + 1].name ? ", " : " or ";

        evlog_buffer_printf(&names, "%s%s", i ? separator : "", formats[i].name);
    }
    enum status status = names.failed ? report_no_memory()
                                      : report_usage("--format: '%s' is not %s", value, names.data);
    evlog_buffer_free(&names);
    return status;
}

/* The longest extension wins, as ".otlp.json" does over ".json". */
static void take_format_of_output(struct command *command, const struct tool_format *formats)
{
    size_t path_size = strlen(command->output), longest = 0;

    for (size_t i = 0; formats[i].name; i++) {
        for (const char *const *extension = formats[i].extensions; *extension; extension++) {
            size_t size = strlen(*extension);

            if (size > longest && size <= path_size &&
                strcasecmp(command->output + path_size - size, *extension) == 0) {
                command->format = i;
                command->format_given = true;
                longest = size;
            }
        }
    }
}

static enum status take_option(struct parser *parser, size_t index, const char *value)
{
    const struct tool_option *option = parser->options[index];
    struct command *command = parser->command;

    if (index >= parser->first_filter) {
        struct command_filter filter = {option->name, value};

        buffer_append(&command->filters, &filter, sizeof filter);
        return STATUS_DONE;
    }
    if (option == &format_option)
        return take_format(parser, value);
    if (option == &output_option) {
        command->output = value;
        return *value ? STATUS_DONE : report_usage("-o: the file's name is empty");
    }
    if (option->is_input)
        buffer_append(&command->inputs, (const void *)&value, sizeof value);
    if (!option->take) {
        *(bool *)((char *)parser->settings + option->flag) = true;
        return STATUS_DONE;
    }

    const char *expected = option->take(parser->settings, value);
    if (!expected)
        return STATUS_DONE;
    return report_usage("--%s: expected %s, not '%s'", option->name, expected, value ? value : "");
}

/* Returns the count of options for a code that is none of theirs. */
static size_t find_option(const struct parser *parser, int code)
{
    size_t i = 0;

    while (i < parser->count && parser->long_options[i].val != code)
        i++;
    return i;
}

static enum status refuse_option(const struct parser *parser, int code, const char *word)
{
    size_t index = find_option(parser, optopt);

    if (code == ':')
        return report_usage("%s needs a value", word);
    if (index < parser->count)
        return report_usage("--%s takes no value", parser->options[index]->name);
    if (optopt)
        return report_usage("unknown option '-%c'", optopt);
    return report_usage("unknown or ambiguous option '%s'", word);
}

static enum status take_operands(struct parser *parser, char **operands, size_t count)
{
    struct command *command = parser->command;

    command->operands = operands;
    command->operand_count = count;
    if (!count && parser->tool->runs_command)
        return report_usage("no command to run");
    if (!count && parser->tool->reads_no_events)
        return report_usage("expected %s", parser->tool->usage);
    if (!count)
        return report_usage("no file to read; '-' stands for standard input");
    if (!parser->tool->runs_command)
        buffer_append(&command->inputs, (const void *)operands, count * sizeof *operands);
    return command->inputs.failed || command->filters.failed ? report_no_memory() : STATUS_DONE;
}

bool command_parse(struct command *command, const struct tool *tool, void *settings, int argc,
                   char **argv, enum status *status)
{
    struct parser parser = {.command = command, .tool = tool, .settings = settings};
    int code;

    /* Names are UTF-8 whatever the user's locale, for their widths and for globs. */
    setlocale(LC_CTYPE, "C.UTF-8");
    *command = (struct command){0};
    add_options(&parser);
    while ((code = getopt_long(argc, argv, parser.letters, parser.long_options, NULL)) != -1) {
        size_t index = find_option(&parser, code);

        if (index == parser.count) {
            *status = refuse_option(&parser, code, argv[optind - 1]);
            return false;
        }
        if (parser.options[index] == &help_option || parser.options[index] == &version_option) {
            *status = show(&parser, parser.options[index]);
            return false;
        }
        *status = take_option(&parser, index, optarg);
        if (*status)
            return false;
    }
    if (tool->formats && command->output && !command->format_given)
        take_format_of_output(command, tool->formats);
    *status = take_operands(&parser, argv + optind, (size_t)(argc - optind));
    return *status == STATUS_DONE;
}

void command_free(struct command *command)
{
    evlog_buffer_free(&command->filters);
    evlog_buffer_free(&command->inputs);
}
