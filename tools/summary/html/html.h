/* evlog-summary --format html: one file with the summary and a zoomable timeline. */
#ifndef EVLOG_SUMMARY_HTML_H
#define EVLOG_SUMMARY_HTML_H

#include "common/command.h"
#include "summary/report.h"

struct html;

/*
 * Returns NULL if there is no memory. The reader has started, and outlives the page. The analysis
 * is to be made with `options`, through which the page learns the live bytes.
 */
struct html *html_new(const struct evlog_reader *reader, struct evlog_summary_options *options);

/* Takes the events that the summary's analysis takes. Returns 0 or -ENOMEM. */
int html_add(struct html *html, const struct evlog_event *events, size_t count);

/* Appends the page to `out`, which fails if memory runs out. */
void html_render(struct html *html, struct buffer *out, const struct report *report,
                 const struct command *command);

/* Takes NULL too. */
void html_free(struct html *html);

#endif
