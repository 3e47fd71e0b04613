/*
 * Requests to evlog-record. They are safe in a signal handler, and keep no descriptor unless the
 * process has asked for one to be held.
 */
#ifndef EVLOG_WRITER_REQUESTS_H
#define EVLOG_WRITER_REQUESTS_H

#include "collector/handshake.h"

/* Takes the recorder's address from the environment. Returns NULL if there is none. */
const struct recorder_address *evlog_recorder_find(void);

/* Returns NULL if evlog_recorder_find() did, or has not been called. */
const struct recorder_address *evlog_recorder_address(void);

/* Sends a request that needs no answer. Fails with -ECONNREFUSED if the recorder has gone. */
int evlog_recorder_tell(enum request_type type, const char *text);

/* Sends a request, and waits for its reply and the `rest` that follows it. */
int evlog_recorder_ask(enum request_type type, const char *text, struct reply *reply,
                       struct iovec rest, struct received *received);

#endif
