/*
 * Reads the symbol tables of the executable and the libraries that are loaded, which are called
 * modules here. dlsym() cannot serve: it takes a lock, allocates and clears dlerror(), so it is not
 * safe in a wrapper, and looking up every function in advance slows the start of each process.
 * Nothing here calls a function that a sanitizer intercepts, as it may run before the sanitizer has
 * started.
 */
#ifndef EVLOG_RECORD_MODULES_H
#define EVLOG_RECORD_MODULES_H

#include "preload.h"

#include <link.h>

#pragma GCC visibility push(hidden)

/* Returns NULL for an address in no module. */
const struct link_map *module_of(const void *address);

const struct link_map *executable_module(void);
const struct link_map *own_module(void);
const struct link_map *evlog_module(void);
const struct link_map *libc_module(void);

bool is_same_text(const char *first, const char *second);

/* The address of what the module exports by that name, in its default version, or NULL. */
void *find_export(const struct link_map *module, const char *name);

/* The same in the first module after this library that has it. */
void *find_next(const char *name);

/* Gives what should stand in for the function of that name and address, or NULL to leave it. */
typedef void *replacement(const char *name, const void *address);

/* Changes the functions that a module calls in other modules. */
bool replace_imports(const struct link_map *module, replacement *replace);

/* Changes what the loader finds in a module from now on. find_export() is not affected. */
bool replace_exports(const struct link_map *module, replacement *replace);

/* Both of those, for all who call the module. Only while no thread loads or unloads a library. */
bool replace_everywhere(const struct link_map *module, replacement *replace);

/*
 * Lets a page of a module's data be written, also if the loader has made it read-only, and returns
 * whether it can be. Call it with false afterwards.
 */
bool set_writable(const struct link_map *module, const void *address, bool is_writable);

#pragma GCC visibility pop

#endif
