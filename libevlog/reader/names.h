/* One evlog_name for each text and layout, whatever the input. */
#ifndef EVLOG_READER_NAMES_H
#define EVLOG_READER_NAMES_H

#include "base/map.h"
#include "reader/context.h"

struct names {
    struct context *context;
    struct map entries; /* by the hash of the text and layout */
    uint32_t text_count;
    const struct evlog_name *empty;
};

/* These fail the context when they return false or NULL. */
bool evlog_names_init(struct names *names, struct context *context);
const struct evlog_name *evlog_names_get(struct names *names, struct span text, struct span layout);

void evlog_names_free(struct names *names);

static inline struct span name_text(const struct evlog_name *name)
{
    return (struct span){(const uint8_t *)name->text, name->length};
}

#endif
