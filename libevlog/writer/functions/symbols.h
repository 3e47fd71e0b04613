/*
 * Names functions by the symbol tables of their files. The process does that itself, so that
 * `disable=GLOB` applies from the first call and the trace outlives a rebuild of the program.
 *
 * A hook may run in a signal handler or inside the allocator, so this uses neither malloc() nor
 * elfutils. All of it needs the lock.
 */
#ifndef EVLOG_WRITER_SYMBOLS_H
#define EVLOG_WRITER_SYMBOLS_H

#include "base/bytes.h"

/* See evlog_hook_demangle_(). */
typedef bool demangler(const char *symbol, char *name, size_t size);

struct symbol {
    struct span text; /* lasts until the next call; empty if there is no symbol */
    size_t size;
    bool lacks_return_hook; /* its module calls __fentry__ and never __return__ */
};

/* `address` is that of the function or, with `is_fentry`, just after its first call. */
void evlog_symbols_find(uintptr_t address, bool is_fentry, demangler *demangle,
                        struct symbol *symbol);

/* Lets go of the modules that are no longer loaded, and tells where each was. */
void evlog_symbols_drop_unloaded(void (*forget_between)(uintptr_t start, uintptr_t end));

#endif
