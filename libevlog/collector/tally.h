/* Counts rows that will not be encoded. The bytes are not trusted. */
#ifndef EVLOG_COLLECTOR_TALLY_H
#define EVLOG_COLLECTOR_TALLY_H

#include "base/bytes.h"

struct row_tally {
    uint64_t events;      /* among the rows from `skip` on */
    uint64_t first_ticks; /* from the rows' base tick to the row at `skip` */
    uint64_t ticks;       /* the same, to the last row */
};

/* Returns whether the bytes are whole rows. If not, the tally is that of the ones before. */
bool evlog_rows_tally(struct span rows, size_t skip, struct row_tally *tally);

#endif
