/* Prints the median and the 99th percentile of each phase of a trace, with <evlog/summary.h>. */
#include <ctype.h>
#include <evlog/summary.h>
#include <inttypes.h>
#include <stdio.h>

static void print_phase(const struct evlog_phase_summary *phase)
{
    if (phase->durations.p50_ns == EVLOG_UNKNOWN)
        return;
    /* A name is untrusted, so none of its control codes may reach the terminal. */
    for (const char *letter = phase->name->text; *letter; letter++)
        putchar(isprint((unsigned char)*letter) ? *letter : '?');
    printf(": p50 %" PRId64 " ns, p99 %" PRId64 " ns\n", phase->durations.p50_ns,
           phase->durations.p99_ns);
}

/* Returns NULL, or why it failed. */
static const char *print_phases(struct evlog_reader *reader, const char *path)
{
    const struct evlog_event *events;
    int count;

    evlog_reader_add_path(reader, path);
    if (evlog_reader_start(reader, EVLOG_SUMMARY_READ_FLAGS) < 0)
        return evlog_reader_error(reader);

    struct evlog_analysis *analysis =
        evlog_analysis_new(reader, &(struct evlog_summary_options){0});

    if (!analysis)
        return "out of memory";
    while ((count = evlog_reader_next(reader, &events)) > 0)
        evlog_analysis_add(analysis, events, (size_t)count);

    const struct evlog_summary *summary = evlog_analysis_finish(analysis);
    const char *failure = count < 0  ? evlog_reader_error(reader)
                          : !summary ? "out of memory"
                                     : NULL;

    for (size_t i = 0; summary && !failure && i < summary->phases.count; i++)
        print_phase(summary->phases.at[i]);
    evlog_analysis_free(analysis);
    return failure;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("Usage: percentiles TRACE\n", stderr);
        return 2;
    }

    struct evlog_reader *reader = evlog_reader_new();
    const char *failure = reader ? print_phases(reader, argv[1]) : "out of memory";

    if (failure)
        fprintf(stderr, "percentiles: %s\n", failure);
    evlog_reader_free(reader);
    return failure != NULL;
}
