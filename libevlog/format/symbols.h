/*
 * A record of symbols names addresses of the module with one build id, in every trace. Only the
 * tools and the reader use these functions, which allocate.
 */
#ifndef EVLOG_FORMAT_SYMBOLS_H
#define EVLOG_FORMAT_SYMBOLS_H

#include "format/record.h"
#include "format/stack_table.h"

#include <evlog/reader.h>

/* A longer name of a function or a file is cut. */
#define MAX_SYMBOL_TEXT 1024

/* What stands at one address: as an evlog_namer gives it, but with no NULL for a text. */
struct naming {
    uint64_t address;
    size_t count;
    struct evlog_symbol symbols[];
};

/* Returns a copy for free(), which has its own texts, or NULL. */
struct naming *evlog_naming_new(uint64_t address, const struct evlog_symbol *symbols, size_t count);

/* Sorts the namings, and appends as many records as they need. A failure shows in `records`. */
void evlog_symbols_put(struct buffer *records, const char *build_id, const struct naming **namings,
                       size_t count);

/* Appends the record with no body that ends a file whose traces were all closed. */
void evlog_symbols_put_end(struct buffer *records);

/*
 * Calls `use` for each address of a record, with texts that last only for that call. It stops at
 * what breaks a rule. Returns false if there is no memory.
 */
bool evlog_symbols_take(const struct record *record, const uint8_t *body,
                        void (*use)(void *context, uint64_t address,
                                    const struct evlog_symbol *symbols, size_t count),
                        void *context);

#endif
