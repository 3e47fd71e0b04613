/*
 * What the page shows of a span besides its name and times. A note has a line "key=value" for each
 * field or other detail. Its last line may be "=" and free text, which may hold line ends.
 */
#ifndef EVLOG_SUMMARY_HTML_NOTE_H
#define EVLOG_SUMMARY_HTML_NOTE_H

#include "zoom/zoom.h"

/* Starts zeroed but for the limit. */
struct notes {
    size_t limit;          /* a longer note is cut, and ends in an ellipsis */
    struct buffer scratch; /* fails if memory runs out */
    size_t widest;         /* the most bytes that any so far takes in a page */
};

/* The whole note, which lasts until the next call. */
const char *note_text(struct notes *notes, const struct span_source *source);

/* The note within its limit, from malloc(), or NULL if it is empty. The context is the notes. */
char *note_span(void *context, const struct span_source *source);

/* The value of a key in a note. Its `data` is NULL if there is none. */
struct span note_value(const char *note, const char *key);

#endif
