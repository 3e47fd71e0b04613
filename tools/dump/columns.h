/*
 * CSV with a column for each field and a row for each phase. The header must name every column, so
 * the events are read twice: once to find the columns, and once to write the rows.
 */
#ifndef EVLOG_TOOLS_DUMP_COLUMNS_H
#define EVLOG_TOOLS_DUMP_COLUMNS_H

#include "common/input.h"
#include "dump/dump.h"

/* `input` has been started and not read. A failure to read or write is left in it or in `dump`. */
enum status dump_columns(struct dump *dump, struct input *input, const struct command *command);

#endif
