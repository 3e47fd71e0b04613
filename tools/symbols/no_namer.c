/* A build without elfutils or libiberty shows only the names that a trace stores. */
#include "symbols/namer.h"

size_t namer_name(void *context, const struct evlog_module *module, uint64_t address,
                  struct evlog_symbol symbols[EVLOG_MAX_SYMBOLS])
{
    (void)context;
    (void)module;
    (void)address;
    (void)symbols;
    return 0;
}

void namer_free(struct namer *namer)
{
    (void)namer;
}
