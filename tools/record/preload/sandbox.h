/* What has to happen before a process shuts itself in, be it by libc's function or by syscall(). */
#ifndef EVLOG_RECORD_SANDBOX_H
#define EVLOG_RECORD_SANDBOX_H

#include "preload.h"

#pragma GCC visibility push(hidden)

/*
 * These return true for a filter under which recording can go on. The result of installing it must
 * then pass through after_harmless_filter().
 */
bool before_seccomp(unsigned operation, unsigned flags, const void *argument);
bool before_prctl(int option, long mode, const void *argument);
long after_harmless_filter(long result);

/* `flags` are those of unshare() or clone(). */
void before_new_namespaces(uint64_t flags);
void before_setns(int types);

/* Whether this process or one of its children may be in another network namespace. */
extern atomic_bool needs_connection;

/* The connection that keeps the recorder in reach from another network namespace, or -1. */
int held_connection(void);

/* The same as close_range(), but it leaves that connection open. */
int close_others(unsigned first, unsigned last, int flags);

#pragma GCC visibility pop

#endif
