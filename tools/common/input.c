#include "common/input.h"

#include "common/number.h"
#include "symbols/namer.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define FIRST_PROGRESS_MS 500
#define PROGRESS_STEP_MS 100

static int64_t now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int input_add_filters(struct evlog_reader *reader, const struct command *command, bool but_window)
{
    int result = 0;

    for (size_t i = 0; i < BUFFER_COUNT(&command->filters, struct command_filter); i++) {
        struct command_filter filter = BUFFER_ITEMS(&command->filters, struct command_filter)[i];

        if (!but_window || (strcmp(filter.key, "from") != 0 && strcmp(filter.key, "to") != 0))
            result = evlog_reader_filter(reader, filter.key, filter.value);
    }
    return result;
}

static enum status add_filters(struct evlog_reader *reader, const struct command *command)
{
    int result = input_add_filters(reader, command, false);

    if (result == -ENOMEM)
        return report_no_memory();
    return result < 0 ? report_usage("%s", evlog_reader_error(reader)) : STATUS_DONE;
}

static enum status add_path(struct evlog_reader *reader, const char *path)
{
    bool standard = strcmp(path, "-") == 0;

    if (standard && isatty(STDIN_FILENO))
        return report_usage("standard input is a terminal, not a trace");
    int result = standard ? evlog_reader_add_fd(reader, STDIN_FILENO, "standard input")
                          : evlog_reader_add_path(reader, path);
    return result < 0 ? report_failure("%s", evlog_reader_error(reader)) : STATUS_DONE;
}

/* The reader keeps every file open, and a process tree can leave thousands. */
static void allow_many_files(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

enum status input_open(struct input *input, const struct command *command, char *const *paths,
                       size_t count, unsigned flags)
{
    *input = (struct input){
        .reader = evlog_reader_new(),
        .namer = calloc(1, sizeof *input->namer),
        .shows_progress = isatty(STDERR_FILENO) && !(flags & EVLOG_READ_FOLLOW),
        .next_progress_ms = now_ms() + FIRST_PROGRESS_MS,
    };
    if (!input->reader || !input->namer) {
        input_close(input);
        return report_no_memory();
    }
    evlog_reader_name_code(input->reader, namer_name, input->namer);
    allow_many_files();

    enum status status = add_filters(input->reader, command);
    for (size_t i = 0; i < count && !status; i++)
        status = add_path(input->reader, paths[i]);
    if (!status && evlog_reader_start(input->reader, flags) < 0)
        status = report_failure("%s", evlog_reader_error(input->reader));
    if (status)
        input_close(input);
    return status;
}

enum status input_open_again(struct input *input, const struct input *first,
                             const struct command *command, unsigned flags)
{
    *input = *first;
    input->namer = NULL;
    input->reader = evlog_reader_cursor(first->reader);

    enum status status = input->reader ? add_filters(input->reader, command) : report_no_memory();
    if (!status && evlog_reader_start(input->reader, flags) < 0)
        status = report_failure("%s", evlog_reader_error(input->reader));
    if (status)
        input_close(input);
    return status;
}

void input_show_progress(struct input *input)
{
    if (!input->shows_progress)
        return;

    const struct evlog_overview *overview = evlog_reader_overview(input->reader);
    int64_t now = now_ms();

    if (now < input->next_progress_ms || overview->bytes_read >= overview->bytes_total)
        return;
    input->next_progress_ms = now + PROGRESS_STEP_MS;
    report_progress((int)(100 * overview->bytes_read / overview->bytes_total));
}

int input_next(struct input *input, const struct evlog_event **events)
{
    int count = evlog_reader_next(input->reader, events);

    if (count > 0) {
        input_show_progress(input);
    } else if (count == 0) {
        input->ended = true;
        report_progress_end();
    } else if (count < 0 && count != -EAGAIN) {
        input->failed = true;
        report("%s", evlog_reader_error(input->reader));
    }
    return count;
}

enum status input_finish(struct input *input)
{
    const struct evlog_overview *overview = evlog_reader_overview(input->reader);
    const char *remark;

    report_progress_end();
    if (input->failed)
        return STATUS_FAILED;
    if (!input->ended)
        return STATUS_DONE;
    for (size_t i = 0; (remark = evlog_reader_remark(input->reader, i)); i++)
        report("%s", remark);
    if (overview->dropped)
        report("%s event%s dropped during tracing; 'evlog-dump --kind lost' tells where and why",
               human_count(overview->dropped).text, overview->dropped == 1 ? " was" : "s were");

    bool missing = overview->dropped || overview->unseen || overview->status >= EVLOG_TRUNCATED;
    return missing ? STATUS_EVENTS_MISSING : STATUS_DONE;
}

void input_close(struct input *input)
{
    evlog_reader_free(input->reader);
    input->reader = NULL;
    if (input->namer)
        namer_free(input->namer);
    free(input->namer);
    input->namer = NULL;
}
