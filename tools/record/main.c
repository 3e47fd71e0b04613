/* evlog-record: traces the locks, memory and calls of an unmodified program. */
#include "common/command.h"
#include "common/number.h"
#include "common/report.h"
#include "record/groups.h"
#include "record/program.h"
#include "record/protocol.h"
#include "record/recorder/recorder.h"
#include "record/tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define GROUP_NAMES "locks, memory, files, sockets, poll, sleep, wait or calls"

struct settings {
    uint32_t only;
    uint32_t without;
    struct buffer options;
    bool with_arguments;
    bool is_quiet;
    bool leaves_others;
};

static const char *add_groups(uint32_t *groups, const char *list)
{
    static const char separators[] = ", \t";

    list += strspn(list, separators);
    do {
        size_t length = strcspn(list, separators);
        uint32_t named = groups_named(list, length);

        if (!named)
            return "a list of " GROUP_NAMES;
        *groups |= named;
        list += length + strspn(list + length, separators);
    } while (*list);
    return NULL;
}

static uint32_t groups_of(const struct settings *settings)
{
    return ((settings->only ? settings->only : ALL_GROUPS) & ~settings->without) |
           (settings->with_arguments ? WITH_ARGUMENTS : 0);
}

static const char *take_only(void *settings, const char *value)
{
    return add_groups(&((struct settings *)settings)->only, value);
}

static const char *take_without(void *settings, const char *value)
{
    return add_groups(&((struct settings *)settings)->without, value);
}

static const char *take_options(void *settings, const char *value)
{
    struct buffer *options = &((struct settings *)settings)->options;

    evlog_buffer_printf(options, "%s%s", options->size ? "," : "", value);
    return NULL;
}

static const struct tool_option options[] = {
    {.name = "only", .argument = "GROUPS", .help = "record just these groups", .take = take_only},
    {.name = "without",
     .argument = "GROUPS",
     .help = "record all but these groups",
     .take = take_without},
    {.name = "options",
     .argument = "LIST",
     .help = "the writer's options, like on-full=drop,max-size=1G",
     .take = take_options},
    {.name = "arguments",
     .help = "record each program's arguments, which may be secret",
     .flag = offsetof(struct settings, with_arguments)},
    {.name = "no-wait",
     .help = "finish when COMMAND ends, even if processes that it\nstarted still run",
     .flag = offsetof(struct settings, leaves_others)},
    {.name = "quiet",
     .letter = 'q',
     .help = "print nothing but failures",
     .flag = offsetof(struct settings, is_quiet)},
    {0},
};

static const struct tool tool = {
    .name = "evlog-record",
    .usage = "[OPTION]... [--] COMMAND [ARGUMENT]...",
    .about =
        "Runs COMMAND, and records its locks, its memory and its blocking calls, with those of\n"
        "every process that it starts, in one trace.\n"
        "\n"
        "Groups: locks, memory, files, sockets, poll, sleep and wait; calls is the last five.\n"
        "\n"
        "It cannot see into a static or a set-uid program. Whatever it could not see, it says in\n"
        "the trace and on stderr.\n",
    .examples = "  evlog-record -o pigz.evl -- pigz -k big.tar\n"
                "  evlog-record --only locks --options max-size=64M -- ./server\n"
                "  evlog-summary trace.evl\n",
    .statuses = "  COMMAND's own, or else:\n"
                "  1    could not record\n"
                "  2    wrong usage\n"
                "  126  COMMAND cannot be run\n"
                "  127  COMMAND was not found\n",
    .output_help = "write the trace to FILE (default: trace.evl)",
    .options = options,
    .runs_command = true,
};

struct recording {
    const struct settings *settings;
    char **arguments;
    char program[PATH_MAX];
    struct libraries libraries;
    struct options options;
    struct output output;
    int control_fd;
    struct tree tree;
};

static void report_outcome(const struct recording *recording,
                           const struct recorder_outcome *outcome)
{
    const char *path = recording->output.place.path;
    size_t processes = outcome->process_count;
    struct stat file;

    for (const char *line = outcome->unseen.data, *end; line && (end = strchr(line, '\n'));
         line = end + 1)
        report("could not record %.*s", (int)(end - line), line);
    if (recording->tree.is_left_running)
        report("stopped recording processes that still run");
    if (outcome->has_losses)
        report("some events were dropped; evlog-summary %s tells where and why", path);
    /* Anywhere else, stderr is the command's own. */
    if (!isatty(STDERR_FILENO))
        return;
    if (!recording->output.place.is_stream && stat(path, &file) == 0)
        report("wrote %s (%s, %s process%s); see it with evlog-summary %s", path,
               human_size((uint64_t)file.st_size).text, human_count(processes).text,
               processes == 1 ? "" : "es", path);
}

static bool finish(struct recording *recording, struct recorder *recorder)
{
    struct recorder_outcome outcome = recorder_finish(recorder);

    control_file_remove(&recording->output.place, &recording->control_fd);
    evlog_output_close(&recording->output);
    if (outcome.write_error)
        report("cannot write to %s: %s", recording->output.place.path,
               strerror(-outcome.write_error));
    else if (!recording->settings->is_quiet)
        report_outcome(recording, &outcome);
    evlog_buffer_free(&outcome.unseen);
    return !outcome.write_error;
}

/* The front would otherwise keep the trace's first part locked, and its room taken. */
static void let_go_of_trace(void *output)
{
    close(((struct output *)output)->place.fd);
}

static struct recorder *start(struct recording *recording)
{
    struct recorder_setup setup = {&recording->output, &recording->options, &recording->libraries,
                                   groups_of(recording->settings),
                                   .is_foreign = program_is_foreign(recording->program)};

    /* Before the fork, so that evlog-ctl finds it by the pid that the user knows. */
    setup.control_fd = recording->control_fd = control_file_create(&recording->output.place);

    struct recorder *recorder =
        tree_become_keeper(&recording->tree, let_go_of_trace, &recording->output)
            ? recorder_new(&setup)
            : NULL;

    if (recorder && tree_start(&recording->tree, recording->program, recording->arguments))
        return recorder;
    if (recorder)
        recorder_finish(recorder);
    control_file_remove(&recording->output.place, &recording->control_fd);
    if (!recording->output.place.is_stream)
        unlinkat(recording->output.place.folder, recording->output.place.name, 0);
    return NULL;
}

/* Returns the status to end with, as wait() gives one. */
static int record(struct recording *recording)
{
    const struct settings *settings = recording->settings;
    struct tree *tree = &recording->tree;
    struct recorder *recorder = start(recording);

    if (!recorder)
        return W_EXITCODE(STATUS_FAILED, 0);

    bool is_recorded = recorder_start(recorder, tree->pid, recording->program);
    tree_wait(tree, !settings->leaves_others, settings->is_quiet);
    is_recorded = finish(recording, recorder) && is_recorded;
    return is_recorded || tree->wait_status ? tree->wait_status : W_EXITCODE(STATUS_FAILED, 0);
}

static bool read_options(struct options *parsed, const char *text)
{
    struct failure failure;

    evlog_options_default(parsed);
    parsed->stacks = true;
    parsed->sample_hz = USUAL_SAMPLE_HZ;
    if (evlog_options_parse(parsed, getenv("EVLOG_OPTIONS"), "EVLOG_OPTIONS", &failure) == 0 &&
        evlog_options_parse(parsed, text, "--options", &failure) == 0)
        return true;
    report("%s", failure.text);
    return false;
}

static bool open_trace(struct recording *recording, const char *pattern)
{
    char dated[PATH_MAX];
    const char *path = evlog_claim_expand_time(dated, pattern) ? pattern : dated;
    struct output_trace self = {0};
    struct failure failure;

    evlog_output_describe_self(&self);
    if (evlog_output_open(&recording->output, path, CLAIM_ASKED, &recording->options, &self.info,
                          &failure) == 0)
        return true;
    report("%s", failure.text);
    evlog_output_close(&recording->output);
    return false;
}

static int run(const struct command *command, const struct settings *settings)
{
    struct recording recording = {.settings = settings, .arguments = command->operands};
    const char *path = command->output ? command->output : "trace.evl";
    int error;

    tree_fill_standard_descriptors();
    if (strcmp(path, "-") == 0)
        return W_EXITCODE(report_usage("standard output is the command's; -o needs a file"), 0);
    if (!read_options(&recording.options, settings->options.data))
        return W_EXITCODE(STATUS_USAGE, 0);
    if ((error = program_find(command->operands[0], recording.program)))
        return W_EXITCODE(report_not_run(command->operands[0], error), 0);
    if (!libraries_find(&recording.libraries) || !open_trace(&recording, path))
        return W_EXITCODE(STATUS_FAILED, 0);
    return record(&recording);
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    struct command command;
    enum status status = STATUS_DONE;
    int wait_status = command_parse(&command, &tool, &settings, argc, argv, &status)
                          ? run(&command, &settings)
                          : W_EXITCODE((int)status, 0);

    command_free(&command);
    evlog_buffer_free(&settings.options);
    exit_like(wait_status);
}
