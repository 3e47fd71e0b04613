/* Turns the name of an event into its id, which the live file has before any row uses it. */
#ifndef EVLOG_WRITER_NAMING_H
#define EVLOG_WRITER_NAMING_H

#include <stdint.h>

/*
 * For a thread that has entered. `module` is NULL unless the name is a literal. Returns 0 if the
 * name cannot be kept, having counted the event as dropped.
 */
uint32_t evlog_name_resolve(uint64_t *module, const char *name);

/* For names.c, before another thread can find a new id. The lock is held, and there is room. */
void evlog_name_save(uint32_t id);

#endif
