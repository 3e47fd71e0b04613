#include "base/figures.h"
#include "view/answer.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define STEP_MS 100

static int64_t now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void add_time(struct evlog_reader *reader, const char *key, int64_t ns)
{
    char text[NUMBER_ROOM];

    snprintf(text, sizeof text, "%" PRId64 "ns", ns);
    evlog_reader_filter(reader, key, text);
}

/* A reader keeps its first failure, so only its last call is checked. */
void scan_open(struct scan *scan, struct index *index, const int64_t window[2])
{
    const struct command *command = index->command;

    index_lock(index);

    struct evlog_overview overview = index->overview;

    index_unlock(index);

    /* The index of a trace that grows is out of date at once, so that is opened anew. */
    scan->reader = index->follows ? evlog_reader_new() : evlog_reader_cursor(index->input.reader);
    if (!scan->reader) {
        scan->error = "out of memory";
        return;
    }
    for (size_t i = 0; index->follows && i < command->operand_count; i++)
        evlog_reader_add_path(scan->reader, command->operands[i]);
    input_add_filters(scan->reader, command, window);
    if (window) {
        add_time(scan->reader, "from",
                 smaller(larger(window[0], overview.from_ns), overview.to_ns));
        add_time(scan->reader, "to", smaller(larger(window[1], overview.from_ns), overview.to_ns));
    }
    if (evlog_reader_start(scan->reader, EVLOG_SUMMARY_READ_FLAGS) < 0)
        scan->error = evlog_reader_error(scan->reader);
}

enum scan_result
scan_step(struct scan *scan, struct json *json,
          int (*add)(void *context, const struct evlog_event *events, size_t count), void *context)
{
    for (int64_t end_ms = now_ms() + STEP_MS; !scan->error && now_ms() < end_ms;) {
        const struct evlog_event *events;
        int count = evlog_reader_next(scan->reader, &events);

        if (!count)
            return SCAN_ENDED;
        if (count < 0)
            scan->error = evlog_reader_error(scan->reader);
        else if (add(context, events, (size_t)count) < 0)
            scan->error = "out of memory";
        else
            scan->reached_ns = larger(scan->reached_ns, events[0].time_ns);
    }
    if (scan->error) {
        json_string(json, "error", scan->error);
        return SCAN_FAILED;
    }

    const struct evlog_overview *overview = evlog_reader_overview(scan->reader);

    json_double(json, "progress",
                (double)larger(scan->reached_ns - overview->from_ns, 0) /
                    (double)larger(overview->to_ns - overview->from_ns, 1));
    return SCAN_GOES_ON;
}

void scan_close(struct scan *scan)
{
    evlog_reader_free(scan->reader);
}
