/* The files of page/ as one document, in the parts around what it may connect to and its data. */
#ifndef EVLOG_SUMMARY_HTML_TEMPLATE_H
#define EVLOG_SUMMARY_HTML_TEMPLATE_H

extern const char page_before_policy[];
extern const char page_before_data[];
extern const char page_after_data[];

#endif
