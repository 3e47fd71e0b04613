/* Copies traces into one file that stands alone. */
#ifndef EVLOG_READER_SEAL_H
#define EVLOG_READER_SEAL_H

#include "reader/catalog.h"

/* For a catalog none of whose regions has been read. */
int evlog_seal(struct catalog *catalog, int fd);

#endif
