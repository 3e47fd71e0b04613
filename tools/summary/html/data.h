/* The members of the page's data, for its file and for evlog-view. page/types.js has their shape.
 */
#ifndef EVLOG_SUMMARY_HTML_DATA_H
#define EVLOG_SUMMARY_HTML_DATA_H

#include "common/command.h"
#include "common/json.h"
#include "summary/report.h"
#include "zoom/zoom.h"

/* "filters" and "inputs", as the words of a command that reads the same events. */
void write_command(struct json *json, const struct command *command);

/* "report", and with a zoom "slowest". Their tables are cut to the rows that matter most. */
void write_report(struct json *json, const struct report *report, const struct zoom *zoom);

/* "slowest" alone, with at most that many names of each kind. */
void write_slowest(struct json *json, const struct zoom *zoom, size_t most_names);

/* The members of one span that stands alone. */
void write_instance(struct json *json, const struct zoom *zoom, size_t track,
                    const struct track_span *span);

/* "timeline". */
void write_timeline(struct json *json, const struct zoom *zoom);

/* The page goes around its data. It may ask its own server for more if it `is_served`. */
void append_page_start(struct buffer *out, bool is_served);
void append_page_end(struct buffer *out);

#endif
