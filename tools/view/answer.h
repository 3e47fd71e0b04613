/*
 * What the page can ask. An answer is a series of JSON objects, one a line. All but the last have a
 * "progress" from 0 to 1, and the last may have an "error". Work is done only while the page reads.
 */
#ifndef EVLOG_VIEW_ANSWER_H
#define EVLOG_VIEW_ANSWER_H

#include "view/index.h"

struct MHD_Connection;

struct request {
    struct index *index;
    struct MHD_Connection *connection;
    char mistake[128]; /* in the parameters; empty while there is none */
};

/* These give the fallback for a parameter that is absent, or that is a mistake. */
const char *request_text(struct request *request, const char *key, const char *fallback);
int64_t request_number(struct request *request, const char *key, int64_t most, int64_t fallback);

/* "from" and "to", as nanoseconds. Returns false if neither is given. */
bool request_window(struct request *request, int64_t *from_ns, int64_t *to_ns);

struct answer_type {
    const char *path;
    size_t size; /* of its state, which starts zeroed */

    /* Takes the parameters, whose text lasts as long as the state. */
    void (*start)(void *state, struct request *request);

    /* Works for a moment, and writes the members of a line. Returns whether more lines follow. */
    bool (*step)(void *state, struct json *json);
    void (*release)(void *state); /* may be NULL */
};

extern const struct answer_type overview_answer; /* how far the index is, and the whole timeline */
extern const struct answer_type window_answer;   /* the timeline of a time window */
extern const struct answer_type tables_answer;   /* the summary of a time window */
extern const struct answer_type matches_answer;  /* the events that match a search */

/* One more pass over the inputs, for one answer. Starts zeroed. */
struct scan {
    struct evlog_reader *reader;
    int64_t reached_ns;
    const char *error;
};

/* A NULL `window` is all that the command's filters keep. A failure shows in scan_step(). */
void scan_open(struct scan *scan, struct index *index, const int64_t window[2]);

enum scan_result {
    SCAN_GOES_ON, /* "progress" has been written */
    SCAN_ENDED,
    SCAN_FAILED /* "error" has been written */
};

/* Passes events to `add`, which returns 0 or -ENOMEM, for a tenth of a second or to their end. */
enum scan_result
scan_step(struct scan *scan, struct json *json,
          int (*add)(void *context, const struct evlog_event *events, size_t count), void *context);
void scan_close(struct scan *scan);

#endif
