/*
 * Reads a tool's files through the command's filters, and reports on them.
 *
 *     status = input_open(&input, &command, command.operands, command.operand_count, flags);
 *     if (status)
 *         return status;
 *     while ((count = input_next(&input, &events)) > 0)
 *         use(events, count);
 *     status = input_finish(&input);
 *     input_close(&input);
 */
#ifndef EVLOG_TOOLS_INPUT_H
#define EVLOG_TOOLS_INPUT_H

#include "common/command.h"

#include <evlog/reader.h>

struct input {
    struct evlog_reader *reader;
    struct namer *namer; /* of code for which the inputs store no names; NULL in a cursor */
    bool shows_progress; /* set if stderr is a terminal; clear it to print there while reading */

    bool ended;
    bool failed;
    int64_t next_progress_ms;
};

/* `flags` are of enum evlog_read_flag. After a failure there is nothing to close. */
enum status input_open(struct input *input, const struct command *command, char *const *paths,
                       size_t count, unsigned flags);

/* Adds the command's filters to a reader; with `but_window`, all except --from and --to. */
int input_add_filters(struct evlog_reader *reader, const struct command *command, bool but_window);

/* Another reading of the same files through the same filters. Close it before the first. */
enum status input_open_again(struct input *input, const struct input *first,
                             const struct command *command, unsigned flags);

/* As evlog_reader_next(), but it reports a failure, and shows the progress of a long read. */
int input_next(struct input *input, const struct evlog_event **events);

/* For a caller that takes its events from the reader itself. */
void input_show_progress(struct input *input);

/* Prints the reader's remarks, if it has `ended`, and returns the status of the reading. */
enum status input_finish(struct input *input);

void input_close(struct input *input);

#endif
