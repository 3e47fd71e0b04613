/* What evlog_event_text() works out once for each format. */
#ifndef EVLOG_READER_TEXT_H
#define EVLOG_READER_TEXT_H

#include "base/bytes.h"
#include "reader/context.h"

/* Returns NULL if the text has no conversion, or having failed. Use evlog_release() on it. */
struct evlog_format_step *evlog_format_steps(struct context *context, struct span text);

#endif
