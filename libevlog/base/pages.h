/* Zeroed memory straight from the kernel, for code that must not call the host's allocator. */
#ifndef EVLOG_FORMAT_PAGES_H
#define EVLOG_FORMAT_PAGES_H

#include <stddef.h>

/* Returns NULL if there is no memory. */
void *evlog_pages_new(size_t size);

/* Takes NULL too. */
void evlog_pages_free(void *pages, size_t size);

#endif
