/* A growable array, and a sort, for code that must not call the host's allocator. */
#ifndef EVLOG_BASE_PAGE_ARRAY_H
#define EVLOG_BASE_PAGE_ARRAY_H

#include <stddef.h>

/* All zeros is an empty array. Sizes are in bytes. */
struct page_array {
    void *data;
    size_t size;
    size_t capacity;
};

/* Returns the added bytes, which are zeros, or NULL if there is no memory. `data` may move. */
void *evlog_page_array_add(struct page_array *array, size_t size);

/* Sorts as qsort() does. An item has at most 256 bytes. */
void evlog_page_array_sort(struct page_array *array, size_t item_size,
                           int (*compare)(const void *, const void *));

/* Leaves the array empty. */
void evlog_page_array_free(struct page_array *array);

#endif
