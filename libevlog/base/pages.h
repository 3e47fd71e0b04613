/* Zeroed memory straight from the kernel, for code that must not call the host's allocator. */
#ifndef EVLOG_FORMAT_PAGES_H
#define EVLOG_FORMAT_PAGES_H

#include <stddef.h>

/* Returns NULL if there is no memory. */
void *evlog_pages_new(size_t size);

/*
 * After mlockall(), each new mapping counts against the host's limit on locked memory. These two
 * are for what grows with the load, which could use that up. The first is for pages not yet stored
 * to.
 */
void evlog_pages_unlock(void *pages, size_t size);
void *evlog_pages_new_unlocked(size_t size);

/* Takes NULL too. */
void evlog_pages_free(void *pages, size_t size);

#endif
