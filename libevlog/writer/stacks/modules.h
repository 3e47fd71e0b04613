/*
 * The loaded files that a trace refers to. Each has a name whose text spells its build id and its
 * path, and so reaches the live file and the recorder as any name does.
 */
#ifndef EVLOG_WRITER_MODULES_H
#define EVLOG_WRITER_MODULES_H

#include "writer/emit/names.h"

struct code_module {
    uintptr_t start, end;
    uintptr_t bias;
    const struct name *name; /* NULL if no file holds the address, or there was no room */
};

static inline bool module_holds(const struct code_module *module, uintptr_t address)
{
    return address >= module->start && address < module->end;
}

/* Both are safe in a signal handler. This one finds only what has been added. */
struct code_module evlog_module_find(uintptr_t address);

/* It may take the lock. */
struct code_module evlog_module_add(uintptr_t address);

#endif
