/*
 * A name can stand for the code at an address. Its text is then like "lua+0x1a2b0", and its source
 * file spells the module. Readers show it as the function there, with that function's file and
 * line, from the same symbols that name the frames of stacks.
 */
#ifndef EVLOG_WRITER_CODE_NAME_H
#define EVLOG_WRITER_CODE_NAME_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct code_name {
    char text[NAME_MAX + 32];
    const char *file; /* lives as long as the process */
};

/*
 * Returns false if no loaded file holds the address, or there is no room for another name. It is
 * safe in a signal handler, and may take the lock.
 */
bool evlog_code_name(uintptr_t address, struct code_name *name);

#endif
