/* evlog-ctl: switches the events of a running program, and takes snapshots of its trace. */
#include "base/level.h"
#include "common/output.h"
#include "ctl/show.h"
#include "ctl/snapshot.h"

enum format {
    FORMAT_TEXT,
    FORMAT_JSON
};

struct request {
    struct command command;
    int64_t last_ns; /* or 0 */
    struct target target;
};

static const char *take_last(void *request, const char *value)
{
    int64_t *last_ns = &((struct request *)request)->last_ns;

    return evlog_parse_duration(evlog_trim(span_of(value)), last_ns) && *last_ns > 0
               ? NULL
               : "a time with its unit, like 10s";
}

static const struct tool tool = {
    .name = "evlog-ctl",
    .usage = "[OPTION]... TRACE|PID COMMAND [ARGUMENT]...",
    .about = "Controls the trace of a running program, or a run of evlog-record. It returns once\n"
             "the program obeys. Whoever may write the trace may control it.\n"
             "\n"
             "Commands:\n"
             "  status                   the rate of events and bytes, the losses and the rules\n"
             "  list                     the names, on or off, with their counts\n"
             "  enable GLOB...           switch names on, or a group of evlog-record\n"
             "  disable GLOB...          switch them off\n"
             "  log-level LEVEL          keep log lines from debug, info, warn or error up\n"
             "  pause                    record nothing, at no cost\n"
             "  resume                   record again\n"
             "  snapshot                 copy the trace so far into one sealed file\n",
    .examples = "  evlog-ctl trace.evl list\n"
                "  evlog-ctl trace.evl disable 'lru_*'\n"
                "  evlog-ctl trace.evl snapshot --last 10s -o incident.evl\n",
    .statuses = "  0  the program has obeyed\n"
                "  1  could not do the job\n"
                "  2  wrong usage\n",
    .output_help = "write to FILE (a snapshot's default:\n" DEFAULT_SNAPSHOT ")",
    .formats =
        (const struct tool_format[]){[FORMAT_TEXT] = {"text", "for people (the default)", {NULL}},
                                     [FORMAT_JSON] = {"json", "for programs", {".json"}},
                                     {0}},
    .options = (const struct tool_option[]){{.name = "last",
                                             .argument = "TIME",
                                             .help = "a snapshot needs only this much, like 10s",
                                             .take = take_last},
                                            {0}},
    .reads_no_events = true,
};

static enum status show(struct request *request,
                        enum status (*put)(struct target *, struct buffer *, bool))
{
    struct output output;
    const char *trace = request->target.trace;

    /* So that -o cannot replace the trace. */
    request->command.inputs.size = 0;
    buffer_append(&request->command.inputs, (const void *)&trace, sizeof trace);

    enum status status = output_open(&output, &request->command);
    return status ? status
                  : output_close(&output, put(&request->target, &output.buffer,
                                              request->command.format == FORMAT_JSON));
}

static enum status run_status(struct request *request)
{
    return show(request, show_status);
}

static enum status run_list(struct request *request)
{
    return show(request, show_names);
}

static enum status switch_globs(struct request *request, enum control_command command)
{
    enum status status = STATUS_DONE;

    for (char **glob = request->command.operands + 2; *glob && !status; glob++)
        status = target_ask(&request->target, command, 0, *glob);
    return status;
}

static enum status run_enable(struct request *request)
{
    return switch_globs(request, CONTROL_ENABLE);
}

static enum status run_disable(struct request *request)
{
    return switch_globs(request, CONTROL_DISABLE);
}

static unsigned level_in(const char *word)
{
    return parse_level(evlog_trim(span_of(word)));
}

static enum status run_log_level(struct request *request)
{
    return target_ask(&request->target, CONTROL_LOG_LEVEL, level_in(request->command.operands[2]),
                      NULL);
}

static enum status run_pause(struct request *request)
{
    return target_ask(&request->target, CONTROL_PAUSE, 0, NULL);
}

static enum status run_resume(struct request *request)
{
    return target_ask(&request->target, CONTROL_RESUME, 0, NULL);
}

static enum status run_snapshot(struct request *request)
{
    return take_snapshot(&request->target, request->last_ns, request->command.output);
}

enum takes {
    NOTHING,
    GLOBS,
    A_LEVEL
};

static const struct action {
    const char *name;
    enum status (*run)(struct request *request);
    enum takes takes;
    bool has_output;
} actions[] = {
    {"status", run_status, NOTHING, true},        {"list", run_list, NOTHING, true},
    {"enable", run_enable, GLOBS, false},         {"disable", run_disable, GLOBS, false},
    {"log-level", run_log_level, A_LEVEL, false}, {"pause", run_pause, NOTHING, false},
    {"resume", run_resume, NOTHING, false},       {"snapshot", run_snapshot, NOTHING, true},
};

static const struct action *find_action(const char *word)
{
    for (size_t i = 0; word && i < sizeof actions / sizeof *actions; i++)
        if (is_word(word, actions[i].name))
            return &actions[i];
    return NULL;
}

static enum status check_usage(const struct request *request, const struct action *action)
{
    char **arguments = request->command.operands + 2;

    if (action->takes == NOTHING && arguments[0])
        return report_usage("%s takes no argument, so '%s' is one too many", action->name,
                            arguments[0]);
    if (action->takes == A_LEVEL && (!arguments[0] || arguments[1] || !level_in(arguments[0])))
        return report_usage("log-level takes debug, info, warn or error");
    if (action->takes == GLOBS && !arguments[0])
        return report_usage("%s needs a glob, such as 'lru_*'", action->name);
    for (; action->takes == GLOBS && *arguments; arguments++)
        if (!**arguments || strlen(*arguments) > MAX_GLOB_SIZE)
            return report_usage("a glob has from 1 to %d bytes", MAX_GLOB_SIZE);
    if (request->last_ns && action->run != run_snapshot)
        return report_usage("only snapshot takes --last");
    if (request->command.output && !action->has_output)
        return report_usage("%s has no output for -o", action->name);
    return STATUS_DONE;
}

static enum status run(struct request *request)
{
    char **operands = request->command.operands;
    const struct action *action = find_action(operands[1]);

    if (!action && find_action(operands[0]))
        return report_usage("the trace or the pid comes first, as in: evlog-ctl trace.evl %s",
                            operands[0]);
    if (!action)
        return report_usage("expected status, list, enable, disable, log-level, pause, resume or "
                            "snapshot after '%s'%s%s%s",
                            operands[0], operands[1] ? ", not '" : "",
                            operands[1] ? operands[1] : "", operands[1] ? "'" : "");

    enum status status = check_usage(request, action);
    if (!status && !(status = target_open(&request->target, operands[0])))
        status = action->run(request);
    target_close(&request->target);
    return status;
}

int main(int argc, char **argv)
{
    static struct request request;
    enum status status;

    if (command_parse(&request.command, &tool, &request, argc, argv, &status))
        status = run(&request);
    command_free(&request.command);
    return (int)status;
}
