/*
 * Usage: library events|values|summary TRACE
 *
 * Reads a trace through the public reader library: only its events, also every field and text, or
 * into the figures of the summary.
 */
#include <evlog/reader.h>
#include <evlog/summary.h>

#include <err.h>
#include <stdio.h>
#include <string.h>

/* Returns how many fields, or how many bytes of text, the event has. */
static size_t read_values(const struct evlog_event *event)
{
    static char text[EVLOG_MAX_TEXT];
    static struct evlog_value values[EVLOG_MAX_FIELDS];

    return event->kind == EVLOG_TEXT ? evlog_event_text(event, text)
                                     : evlog_event_fields(event, values);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: library events|values|summary TRACE");

    const bool wants_values = !strcmp(argv[1], "values"), sums = !strcmp(argv[1], "summary");
    struct evlog_reader *reader = evlog_reader_new();
    struct evlog_analysis *analysis = NULL;
    const struct evlog_event *events;
    size_t total = 0;
    int count;

    if (!reader || evlog_reader_add_path(reader, argv[2]) < 0 ||
        evlog_reader_start(reader, sums ? EVLOG_SUMMARY_READ_FLAGS : 0) < 0 ||
        (sums && !(analysis = evlog_analysis_new(reader, &(struct evlog_summary_options){0}))))
        errx(1, "cannot read %s", argv[2]);
    while ((count = evlog_reader_next(reader, &events)) > 0) {
        total += (size_t)count;
        for (int i = 0; wants_values && i < count; i++)
            total += read_values(&events[i]);
        if (sums && evlog_analysis_add(analysis, events, (size_t)count) < 0)
            errx(1, "no memory for the summary");
    }
    if (count < 0 || (sums && !evlog_analysis_finish(analysis)))
        errx(1, "cannot read all of %s", argv[2]);
    printf("%zu\n", total);
    evlog_analysis_free(analysis);
    evlog_reader_free(reader);
    return 0;
}
