/* The line of details that the page shows for a span: fields, text, an address or an error. */
#ifndef EVLOG_SUMMARY_HTML_NOTE_H
#define EVLOG_SUMMARY_HTML_NOTE_H

#include <evlog/reader.h>

/* A zoom_describe. `scratch` is a struct buffer, which fails if memory runs out. */
char *note_event(void *scratch, const struct evlog_event *event);

#endif
