/* The line of details that the page shows for a span: fields, text, an address or an error. */
#ifndef EVLOG_SUMMARY_HTML_NOTE_H
#define EVLOG_SUMMARY_HTML_NOTE_H

#include "base/buffer.h"

#include <evlog/reader.h>

/* Starts zeroed. */
struct notes {
    struct buffer scratch; /* fails if memory runs out */
    size_t widest;         /* the most bytes that any so far takes in a page */
};

/* A zoom_describe, whose context is a struct notes. */
char *note_event(void *context, const struct evlog_event *event);

#endif
