/*
 * Keeps the host alive when a store to the live file fails. That raises SIGBUS: after someone has
 * shortened the file, or when a full copy-on-write disk has no room for a page.
 *
 * The guard's handler acts only on a fault inside an area that it watches. It puts private memory
 * in the place of the whole area, so that the store succeeds when it is tried again. Every other
 * SIGBUS goes to whatever the host had asked for.
 */
#ifndef EVLOG_WRITER_BUS_GUARD_H
#define EVLOG_WRITER_BUS_GUARD_H

#include "collector/exchange.h"

#include <signal.h>

/* One for each segment, and then one for a single page. */
#define GUARDED_PAGE MAX_SEGMENTS

/* `on_fault` runs in the handler, before the area is replaced. */
void evlog_bus_guard_start(void (*on_fault)(void *context), void *context);

/* Installs the handler again if the host has since put one of its own in its place. */
void evlog_bus_guard_renew(void);

/* Gives the signal back to the host. No area may be watched any more. */
void evlog_bus_guard_stop(void);

/* Watches a mapping of the file under a number up to GUARDED_PAGE. NULL stops that. */
void evlog_bus_guard_watch(uint32_t area, void *address);

/* Whether the area is watched, and is still a mapping of the file. */
bool evlog_bus_guard_is_mapped(uint32_t area);

/* Puts private memory in the place of a watched area, unless a fault has done so. */
void evlog_bus_guard_detach(uint32_t area);

/*
 * A fault on a thread that blocks SIGBUS would end the process, whatever the handler. So this takes
 * the signal out of the mask that the calling thread is about to have. The guard then holds back a
 * SIGBUS that is sent to the thread, as the kernel would have.
 */
void evlog_bus_guard_unblock(sigset_t *mask);

/* The same for the mask that the calling thread has now, if there is a guard. */
void evlog_bus_guard_protect_thread(void);

#endif
