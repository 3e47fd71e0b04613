/* The members of the page's data. page/types.js has their shape. */
#ifndef EVLOG_SUMMARY_HTML_DATA_H
#define EVLOG_SUMMARY_HTML_DATA_H

#include "common/json.h"
#include "summary/report.h"
#include "zoom/zoom.h"

/* "summary", "tables" and "slowest", with at most that many rows to a table. */
void write_tables(struct json *json, const struct report *report, const struct zoom *zoom,
                  size_t rows);

/* "timeline". */
void write_timeline(struct json *json, const struct zoom *zoom);

#endif
