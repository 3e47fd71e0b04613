/* Dates as people type them, and as `evlog-dump --date` prints them. */
#ifndef EVLOG_READER_FILTER_DATES_H
#define EVLOG_READER_FILTER_DATES_H

#include "base/bytes.h"

/*
 * "2027-01-01", "2027-01-01 05:21" or "2027-01-01T05:21:00.5+01:00", as nanoseconds since 1970.
 * With no zone it is in the local one.
 */
bool evlog_parse_date(struct span text, int64_t *date_ns);

#endif
