/*
 * The command line of every tool.
 *
 *     struct command command;
 *     enum status status;
 *
 *     if (command_parse(&command, &tool, &settings, argc, argv, &status))
 *         status = run(&command, &settings);
 *     command_free(&command);
 */
#ifndef EVLOG_TOOLS_COMMAND_H
#define EVLOG_TOOLS_COMMAND_H

#include "base/buffer.h"
#include "common/report.h"

#include <stddef.h>

/* Lists of formats and of options end with a zeroed item. */
struct tool_format {
    const char *name;
    const char *help;
    const char *extensions[5]; /* of an -o that chooses it, unless --format is given */
};

struct tool_option {
    const char *name;     /* without its dashes */
    const char *argument; /* its name in the help, or NULL if it takes none */
    const char *help;     /* up to 52 columns a line */
    /* Returns NULL, or what it expected instead, such as "a number from 1 to 9". */
    const char *(*take)(void *settings, const char *value);
    size_t flag;   /* without `take`: the offset in the settings of a bool that the option sets */
    char letter;   /* 0 if it has no short form */
    bool is_input; /* its value is a file that -o must not overwrite */
};

struct tool {
    const char *name;
    const char *usage;       /* what follows the name */
    const char *about;       /* whole lines, above the options */
    const char *examples;    /* whole lines, under "Examples:" */
    const char *statuses;    /* whole lines, after the shared exit statuses */
    const char *output_help; /* NULL for the usual help on -o */
    const struct tool_format *formats;
    const struct tool_option *options;
    /* The operands are a command and not traces: there are no filters, and options stop at it. */
    bool runs_command;
    bool reads_no_events; /* so it takes no filters, and its `statuses` are all that it has */
    bool has_no_output;   /* so it takes no -o, and its `statuses` are all that it has */
};

struct command_filter {
    const char *key;
    const char *value;
};

struct command {
    char **operands; /* at least one; ends with NULL */
    size_t operand_count;
    const char *output;    /* or NULL */
    size_t format;         /* an index into the tool's formats; 0 by default */
    bool format_given;     /* by --format, or by the extension of -o */
    struct buffer filters; /* of struct command_filter */
    struct buffer inputs;  /* of const char *: every file that the tool is to read */
};

/* Returns false, with the exit status, after --help, --version or a reported mistake. */
bool command_parse(struct command *command, const struct tool *tool, void *settings, int argc,
                   char **argv, enum status *status);
void command_free(struct command *command);

/* Whether an option's value is `word`, in any case and with any spaces around it. */
bool is_word(const char *value, const char *word);

#endif
