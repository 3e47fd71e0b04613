/* Copies traces into one file that stands alone. */
#ifndef EVLOG_READER_SEAL_H
#define EVLOG_READER_SEAL_H

#include "reader/index/catalog.h"

/* For a catalog none of whose regions has been read. */
int evlog_seal_records(struct catalog *catalog, int fd);

/* Once the events have been read, says what state each trace that is not complete was in. */
int evlog_seal_ends(struct catalog *catalog, const struct evlog_reader *reader, int fd);

/* Writes the names of the code that has been read, whether the inputs or a namer gave them. */
int evlog_seal_symbols(struct catalog *catalog, int fd);

#endif
