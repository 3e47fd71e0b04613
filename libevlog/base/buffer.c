#include "base/buffer.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

bool evlog_buffer_grow(struct buffer *buffer, size_t more)
{
    char *data = NULL;
    size_t capacity = buffer->capacity ? buffer->capacity * 2 : 64;

    if (more < SIZE_MAX / 4 - buffer->size) {
        if (capacity <= buffer->size + more)
            capacity = buffer->size + more + 1;
        data = realloc(buffer->data, capacity);
    }
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void *evlog_buffer_extend(struct buffer *buffer, size_t size)
{
    char *to = buffer_reserve(buffer, size);

    if (!to)
        return NULL;
    buffer->size += size;
    return memset(to, 0, size);
}

void evlog_buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *to = length < 0 ? NULL : buffer_reserve(buffer, (size_t)length + 1);
    if (!to) {
        buffer->failed = true;
        return;
    }
    va_start(arguments, format);
    buffer->size += (size_t)vsnprintf(to, (size_t)length + 1, format, arguments);
    va_end(arguments);
}

void evlog_buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
