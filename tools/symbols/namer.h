/*
 * Names addresses from the programs, libraries and debug files of this machine. It uses only a file
 * whose build id is the one asked for, and never the network. One thread at a time may use a namer.
 */
#ifndef EVLOG_SYMBOLS_NAMER_H
#define EVLOG_SYMBOLS_NAMER_H

#include "base/buffer.h"
#include "base/map.h"

#include <evlog/reader.h>

/* Starts zeroed. */
struct namer {
    struct map modules;  /* by the hashes of a build id and a path */
    struct buffer texts; /* of char *: those of the latest answer */
};

/* An evlog_namer, whose context is a struct namer. */
size_t namer_name(void *context, const struct evlog_module *module, uint64_t address,
                  struct evlog_symbol symbols[EVLOG_MAX_SYMBOLS]);

/* An entry of a symbol table. It lives as long as the namer. */
struct linker_symbol {
    const char *name;
    uint64_t start;
    uint64_t size;
    bool is_variable;
    bool is_local;
};

/*
 * The function or variable that holds the address, or NULL. Unlike namer_name(), it takes a module
 * with no build id, for a caller that has made sure of the file in another way.
 */
const struct linker_symbol *namer_find(struct namer *namer, const struct evlog_module *module,
                                       uint64_t address);

/* Leaves it empty and usable. */
void namer_free(struct namer *namer);

#endif
