/* The messages that the Haskell library `opentelemetry` writes to the eventlog about its spans. */
#ifndef EVLOG_READER_GHC_SPANS_H
#define EVLOG_READER_GHC_SPANS_H

#include "reader/ghc/log.h"

/* As the binary form numbers them. */
enum ghc_span_action {
    GHC_SPAN_BEGIN = 1,
    GHC_SPAN_END,
    GHC_SPAN_TAG,
    GHC_SPAN_EVENT
};

struct ghc_span_message {
    enum ghc_span_action action;
    uint64_t serial;   /* tells a process's spans apart */
    struct span name;  /* of a span that begins, or the key of a tag or an event */
    struct span value; /* of a tag or an event */
};

/* Returns false if the user event is no such message. */
bool evlog_ghc_span_parse(const struct ghc_record *record, struct ghc_span_message *message);

static inline bool take_prefix(struct span *text, const char *prefix)
{
    size_t size = strlen(prefix);

    if (text->size < size || memcmp(text->data, prefix, size) != 0)
        return false;
    *text = (struct span){text->data + size, text->size - size};
    return true;
}

#endif
