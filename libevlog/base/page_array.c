#include "base/page_array.h"

#include "base/pages.h"

#include <string.h>

#define FIRST_CAPACITY (16 << 10)

void *evlog_page_array_add(struct page_array *array, size_t size)
{
    if (!array->data || size > array->capacity - array->size) {
        size_t capacity = 2 * (array->size + size) + FIRST_CAPACITY;
        void *data = evlog_pages_new(capacity);

        if (!data)
            return NULL;
        if (array->data)
            memcpy(data, array->data, array->size);
        evlog_pages_free(array->data, array->capacity);
        array->data = data;
        array->capacity = capacity;
    }
    array->size += size;
    return memset((char *)array->data + array->size - size, 0, size);
}

/* Shell's sort, which needs no memory. glibc's qsort() calls malloc(). */
void evlog_page_array_sort(struct page_array *array, size_t item_size,
                           int (*compare)(const void *, const void *))
{
    _Alignas(max_align_t) char held[256];
    char *items = array->data;

    for (size_t gap = array->size / item_size; gap > 1;) {
        gap = gap < 5 ? 1 : (5 * gap - 1) / 11;

        size_t step = gap * item_size;
        for (size_t next = step; next < array->size; next += item_size) {
            size_t at = next;

            memcpy(held, items + at, item_size);
            for (; at >= step && compare(items + at - step, held) > 0; at -= step)
                memcpy(items + at, items + at - step, item_size);
            memcpy(items + at, held, item_size);
        }
    }
}

void evlog_page_array_free(struct page_array *array)
{
    evlog_pages_free(array->data, array->capacity);
    *array = (struct page_array){0};
}
