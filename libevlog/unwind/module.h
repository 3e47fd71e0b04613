/* The loaded file that holds an address, found with no lock. */
#ifndef EVLOG_UNWIND_MODULE_H
#define EVLOG_UNWIND_MODULE_H

#include "base/bytes.h"
#include "unwind/machine.h"

#include <link.h>

struct module {
    uintptr_t start, end;
    uintptr_t index; /* its .eh_frame_hdr, or 0 */
    const struct link_map *map;

    /*
     * The owner of its rules in the cache: OWNER_PERMANENT if it can never be unloaded, and else a
     * hash of its place and its build id. If it has no build id, the hash is of its place alone,
     * and does not tell it from a file that is loaded there later.
     */
    uint64_t owner;
    bool is_identified;
};

bool evlog_unwind_find_module(uintptr_t address, struct module *module);

/* The readable segment of the module that holds an address, or an empty span. */
struct span evlog_unwind_segment(const struct module *module, uintptr_t address);

#endif
