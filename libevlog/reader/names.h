/* One evlog_name for each text, layout and place in the source, whatever the input. */
#ifndef EVLOG_READER_NAMES_H
#define EVLOG_READER_NAMES_H

#include "base/map.h"
#include "format/block.h"
#include "reader/context.h"

/* One reader's way to the table, which it shares with its cursors. */
struct names {
    struct context *context; /* pays for the names that are added this way */
    struct name_table *table;
    const struct evlog_name *empty;
};

/* These fail the context when they return false or NULL. */
bool evlog_names_init(struct names *names, struct context *context);
const struct evlog_name *evlog_names_get(struct names *names, struct span text, struct span layout);
const struct evlog_name *evlog_names_get_placed(struct names *names, struct block_name spelled);

/* The name that has this text, and is otherwise like `model`. */
const struct evlog_name *evlog_names_get_like(struct names *names, const struct evlog_name *model,
                                              struct span text);

void evlog_names_free(struct names *names);

static inline struct span name_text(const struct evlog_name *name)
{
    return (struct span){(const uint8_t *)name->text, name->length};
}

#endif
