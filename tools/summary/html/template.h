/* The files of page/ as one document, in the two halves that go around its data. */
#ifndef EVLOG_SUMMARY_HTML_TEMPLATE_H
#define EVLOG_SUMMARY_HTML_TEMPLATE_H

extern const char page_before_data[];
extern const char page_after_data[];

#endif
