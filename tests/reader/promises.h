/* Checks what the reader promises of its events, whatever the input. */
#ifndef EVLOG_TESTS_READER_PROMISES_H
#define EVLOG_TESTS_READER_PROMISES_H

#include "base/map.h"

#include <evlog/reader.h>

/* Starts zeroed, but for `flags`. */
struct promises {
    unsigned flags; /* those given to evlog_reader_start() */
    bool one_sided; /* a filter asks for begins or ends alone */
    int64_t time_ns;
    uint64_t thread_count;
    struct map threads; /* those that have started and not ended */
};

/* These return the promise that is broken, or NULL. The second frees what the first keeps. */
const char *promises_check(struct promises *promises, const struct evlog_event *event);
const char *promises_finish(struct promises *promises);

#endif
