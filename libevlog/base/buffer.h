/* The growable buffer of the reading side: bytes, text, or an array of one type. */
#ifndef EVLOG_SUPPORT_BUFFER_H
#define EVLOG_SUPPORT_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Starts zeroed. Growth moves `data`. */
struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed; /* some growth found no memory, so a run of appends can be checked once */
};

#define BUFFER_COUNT(buffer, type) ((buffer)->size / sizeof(type))
#define BUFFER_ITEMS(buffer, type) ((type *)(void *)(buffer)->data)

/* Appends a zeroed item and returns it, or NULL. */
#define BUFFER_PUSH(buffer, type) ((type *)evlog_buffer_extend(buffer, sizeof(type)))

bool evlog_buffer_grow(struct buffer *buffer, size_t more);

/* Makes room for `more` bytes after `size` and returns their place, or NULL. */
static inline char *buffer_reserve(struct buffer *buffer, size_t more)
{
    if (more >= buffer->capacity - buffer->size && !evlog_buffer_grow(buffer, more))
        return NULL;
    return buffer->data + buffer->size;
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    char *to = buffer_reserve(buffer, size);

    if (to && size) {
        memcpy(to, data, size);
        buffer->size += size;
    }
}

/* Appends zeros and returns their place, or NULL. */
void *evlog_buffer_extend(struct buffer *buffer, size_t size);

/* Appends text, and puts a NUL after it that `size` does not count. */
void evlog_buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Leaves the buffer empty and usable. */
void evlog_buffer_free(struct buffer *buffer);

#endif
