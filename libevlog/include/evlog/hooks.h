/*
 * The calls that lie behind the compilers' hooks, for libevlog-functions and the library of
 * evlog-record. Programs do not use them, and they may change in any release. They are apart from
 * the hooks' own names so that libevlog takes no hook away from another profiler.
 */
#ifndef EVLOG_HOOKS_H
#define EVLOG_HOOKS_H

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(default)

/* A hook must jump to these, not call them, since they look at the stack of their caller. */

/* For -finstrument-functions. */
void evlog_hook_enter_(void *function, void *return_address);
void evlog_hook_exit_(void *function, void *return_address);

/* For GCC's __fentry__ and __return__ on x86-64. They keep every register but the flags. */
void evlog_hook_fentry_(void);
void evlog_hook_return_(void);

/* Call it after dlclose(), since other functions may come to have the same addresses. */
void evlog_hook_unloaded_(void);

/*
 * The library that has the hooks defines this one, and libevlog calls it under its lock, with
 * signals blocked. It writes a name for people and a NUL, or returns false.
 */
bool evlog_hook_demangle_(const char *symbol, char *name, size_t size);

#pragma GCC visibility pop

#endif
