/*
 * A forked child that can open no trace leaves its pid in a page that it shares with its relatives.
 * One of them that has a trace then writes there that the child's events are missing.
 */
#ifndef EVLOG_TRACEFILE_UNTRACED_H
#define EVLOG_TRACEFILE_UNTRACED_H

#include <stdint.h>

/* Children beyond these, between two looks, are told of on stderr alone. */
#define MAX_UNTRACED 64

/* Maps the page, unless the process has one already. */
void evlog_untraced_prepare(void);

void evlog_untraced_add_self(void);

/* Returns a pid that nobody has taken yet, or 0. Any relative may have written it. */
uint32_t evlog_untraced_take(void);

#endif
