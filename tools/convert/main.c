/* evlog-convert: cuts, merges and seals traces, and exports them for other tools. */
#include "common/input.h"
#include "common/kinds.h"
#include "convert/exporter.h"

#include <errno.h>
#include <stdlib.h>

static const struct exporter *const exporters[] = {
    &evl_exporter,    &perfetto_exporter, &chrome_exporter,
    &folded_exporter, &pprof_exporter,    &otlp_exporter,
};

#define EXPORTER_COUNT (sizeof exporters / sizeof(struct exporter *))

static const char *take_weight(void *context, const char *value)
{
    static const char *const words[] = {
        [WEIGHT_CPU] = "cpu",   [WEIGHT_ELAPSED] = "elapsed", [WEIGHT_BYTES] = "bytes",
        [WEIGHT_PEAK] = "peak", [WEIGHT_LEAKED] = "leaked",   [WEIGHT_WAIT] = "wait",
    };

    for (enum weight weight = WEIGHT_CPU; weight <= WEIGHT_WAIT; weight++) {
        if (is_word(value, words[weight])) {
            ((struct settings *)context)->weight = weight;
            return NULL;
        }
    }
    return "cpu, elapsed, bytes, peak, leaked or wait";
}

static const char *take_batch(void *context, const char *value)
{
    char *end;
    long long count = strtoll(value, &end, 10);

    ((struct settings *)context)->batch = is_word(value, "all") ? BATCH_ALL : (uint64_t)count;
    return is_word(value, "all") || (count > 0 && is_word(end, ""))
               ? NULL
               : "a number of spans, such as 1000, or all";
}

static const struct tool_option options[] = {
    {
        .name = "weight",
        .argument = "WHAT",
        .help = "folded and pprof: cpu (the default), elapsed,\nbytes, peak, leaked or wait",
        .take = take_weight,
    },
    {
        .name = "per-thread",
        .help = "folded: start each stack with its thread's name",
        .flag = offsetof(struct settings, per_thread),
    },
    {
        .name = "phases",
        .help = "folded: stacks of phases, not of functions",
        .flag = offsetof(struct settings, of_phases),
    },
    {
        .name = "batch",
        .argument = "COUNT",
        .help = "otlp: up to COUNT spans a request, or all in one",
        .take = take_batch,
    },
    {0},
};

static struct tool_format formats[EXPORTER_COUNT + 1];

static const struct tool tool = {
    .name = "evlog-convert",
    .usage = "[OPTION]... FILE... -o OUT",
    .about = "Cuts, merges and seals traces and GHC eventlogs, or exports them for other\n"
             "tools. The format goes by OUT's extension, unless --format is given.\n"
             "The FILE '-' is standard input.\n",
    .examples = "  evlog-convert trace.evl -o trace.pftrace           open it in Perfetto\n"
                "  evlog-convert trace.evl -o sealed.evl              one file after a crash\n"
                "  evlog-convert --from 2s --to 3s trace.evl -o cut.evl\n"
                "  evlog-convert trace.evl trace.*.evl -o all.evl     merge processes\n"
                "  evlog-convert trace.evl -o trace.pprof             open it in pprof\n"
                "  evlog-convert --format folded trace.evl | flamegraph.pl > flames.svg\n",
    .formats = formats,
    .options = options,
};

/* Returns NULL after it has reported a mistake. */
static const struct exporter *choose_exporter(const struct command *command,
                                              const struct settings *settings)
{
    const struct exporter *exporter = command->format_given ? exporters[command->format] : NULL;

    if (!exporter && command->output)
        report_usage("the name '%s' does not tell the format; give --format", command->output);
    else if (!exporter)
        report_usage("give -o OUT, or --format to write to standard output");
    else if ((settings->per_thread || settings->of_phases || settings->weight == WEIGHT_ELAPSED) &&
             exporter != &folded_exporter)
        report_usage(
            "--per-thread, --phases and --weight elapsed are for the format folded, not %s",
            exporter->name);
    else if (settings->weight && exporter != &folded_exporter && exporter != &pprof_exporter)
        report_usage("--weight is for the formats folded and pprof, not %s", exporter->name);
    else if (settings->weight >= WEIGHT_PEAK && (settings->per_thread || settings->of_phases))
        report_usage("the weights peak, leaked and wait go with neither --per-thread nor --phases");
    else if (settings->batch && exporter != &otlp_exporter)
        report_usage("--batch is for the format otlp, not %s", exporter->name);
    else
        return exporter;
    return NULL;
}

static enum status export_events(const struct exporter *exporter, const struct job *job,
                                 struct input *input)
{
    void *state = calloc(1, exporter->state_size);
    const struct evlog_event *events;
    int count;

    if (!state)
        return report_no_memory();
    exporter->start(state, job);
    while (output_drain(job->output) && (count = input_next(input, &events)) > 0)
        exporter->add(state, events, (size_t)count);
    if (input->ended && exporter->finish)
        exporter->finish(state);
    exporter->release(state);
    free(state);
    return input_finish(input);
}

static enum status convert(const struct exporter *exporter, const struct job *job,
                           struct input *input, bool filtered)
{
    if (exporter->is_binary && job->output->is_terminal)
        return report_usage("the format %s is not for a terminal; give -o OUT", exporter->name);
    if (exporter != &evl_exporter || filtered)
        return export_events(exporter, job, input);

    int result = evlog_reader_seal(input->reader, job->output->fd);
    if (result == -ENOTSUP)
        return export_events(exporter, job, input);
    if (result == -EPIPE)
        return STATUS_DONE;
    if (result < 0)
        return report_failure("%s", evlog_reader_error(input->reader));
    input->ended = true;
    return input_finish(input);
}

static enum status run(struct command *command, const struct settings *settings)
{
    const struct exporter *exporter = choose_exporter(command, settings);
    struct output output;
    struct input input;

    if (!exporter)
        return STATUS_USAGE;
    kinds_keep_whole(command, WHOLE_PHASES);

    enum status status = input_open(&input, command, command->operands, command->operand_count,
                                    exporter->read_flags);
    if (!status)
        status = output_open(&output, command);
    if (!status) {
        const struct job job = {settings, input.reader, &output};

        input.shows_progress &= !output.is_terminal;
        status = output_close(&output, convert(exporter, &job, &input, command->filters.size));
    }
    input_close(&input);
    return status;
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    struct command command;
    enum status status;

    for (size_t i = 0; i < EXPORTER_COUNT; i++) {
        formats[i] = (struct tool_format){.name = exporters[i]->name, .help = exporters[i]->help};
        memcpy(formats[i].extensions, exporters[i]->extensions, sizeof formats[i].extensions);
    }
    if (command_parse(&command, &tool, &settings, argc, argv, &status))
        status = run(&command, &settings);
    command_free(&command);
    return (int)status;
}
