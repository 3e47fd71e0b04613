/* exact SCRIPT: writes a trace with the script's own times to standard output. */
#include "script.h"

#include "convert/builder.h"

static struct builder builder;
static struct built_trace trace = {.info = {.part = 1, .clock = TRACE_CLOCK_MONOTONIC}};
static struct buffer streams; /* of pointers, in the order of their starts */

static struct span bytes_of(const struct argument *argument)
{
    return (struct span){(const uint8_t *)argument->text, argument->size};
}

static void start_trace(const struct argument *arguments)
{
    trace.id = arguments[0].number;
    trace.info.pid = (uint32_t)arguments[1].number;
    trace.info.flags = (uint8_t)arguments[2].number;
    trace.info.start_monotonic_ns = (int64_t)arguments[3].number;
    trace.info.start_date_ns = (int64_t)arguments[4].number;
    trace.info.boot_id[0] = (uint8_t)arguments[5].number;
    trace.info.program = bytes_of(&arguments[6]);
    trace.info.host = bytes_of(&arguments[7]);
    trace.info.cpu_ns = -1;
    builder_start_trace(&builder, &trace);
}

static void end_trace(const struct argument *arguments)
{
    trace.info.end_ns = (int64_t)arguments[0].number;
    trace.info.cpu_ns = (int64_t)arguments[1].number;
    trace.info.ending = (uint8_t)arguments[2].number;
    builder_end_trace(&builder, &trace);
}

static void start_stream(const struct argument *arguments)
{
    void *stream = builder_start_stream(&builder, &trace, (uint32_t)arguments[0].number,
                                        bytes_of(&arguments[1]), (int64_t)arguments[2].number);

    buffer_append(&streams, (const void *)&stream, sizeof stream);
    if (!stream || streams.failed)
        script_fail("stream", "out of memory");
}

/* These steps start with the stream's index and a time. */
static void add_to_stream(const struct step *step)
{
    const struct argument *arguments = step->arguments;
    struct built_stream *stream = BUFFER_ITEMS(&streams, void *)[arguments[0].number];
    int64_t time_ns = (int64_t)arguments[1].number;
    uint32_t kind = (uint32_t)arguments[2].number;

    if (step_is(step, "row"))
        builder_add_row(&builder, stream, time_ns, row_tag(kind, (uint32_t)arguments[3].number),
                        bytes_of(&arguments[4]));
    else if (step_is(step, "loss"))
        builder_add_loss(&builder, stream, time_ns, kind, arguments[3].number);
    else if (step_is(step, "gap"))
        builder_add_gap(&builder, stream, time_ns);
    else if (step_is(step, "flush"))
        builder_flush(&builder, stream);
    else if (step_is(step, "stream_end"))
        builder_end_stream(&builder, stream, time_ns, arguments[2].number);
    else
        script_fail(step->verb, "no such verb");
}

int main(int argc, char **argv)
{
    struct output output;

    if (argc != 2)
        script_fail("usage", "exact SCRIPT");
    if (output_open(&output, &(struct command){0}) || !builder_init(&builder, &output, 1))
        return STATUS_FAILED;
    for (const struct step *step = script_read(argv[1]); step->verb; step++) {
        const struct argument *arguments = step->arguments;

        if (step_is(step, "trace"))
            start_trace(arguments);
        else if (step_is(step, "trace_end"))
            end_trace(arguments);
        else if (step_is(step, "name"))
            builder_add_name(&builder, &trace,
                             (struct block_name){.text = bytes_of(&arguments[0]),
                                                 .layout = bytes_of(&arguments[1])});
        else if (step_is(step, "stream"))
            start_stream(arguments);
        else
            add_to_stream(step);
    }
    builder_free(&builder);
    return (int)output_close(&output, STATUS_DONE);
}
