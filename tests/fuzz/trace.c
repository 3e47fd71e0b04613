/* An input is a choice of how to read, then a trace in its plain form. */
#include "plain.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;

    struct buffer trace = trace_from_plain((struct span){data + 1, size - 1});
    struct evlog_reader *reader = evlog_reader_new();
    int fd = memfd_create("trace", MFD_CLOEXEC);

    require(write(fd, trace.data, trace.size) == (ssize_t)trace.size, "the trace can be written");
    evlog_buffer_free(&trace);
    evlog_reader_add_fd(reader, fd, "trace");
    close(fd);
    fuzz_accepted += fuzz_read(reader, data[0]) > 0;
    return 0;
}

void fuzz_seeds(seed_taker *take)
{
    struct buffer all = {0};

    buffer_append(&all, "\2", 1);
    for (enum sample sample = 0; sample < SAMPLES; sample++) {
        struct buffer seed = {0};

        write_sample(sample, sample == SAMPLE_SMALL);

        struct buffer trace = scratch_load("t.evl");
        evlog_buffer_extend(&seed, 1);
        append_plain(&seed, span_of_buffer(&trace));
        append_plain(&all, span_of_buffer(&trace));
        take(span_of_buffer(&seed));
        evlog_buffer_free(&seed);
        evlog_buffer_free(&trace);
    }
    take(span_of_buffer(&all));
    evlog_buffer_free(&all);
}
