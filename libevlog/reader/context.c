#include "reader/context.h"

#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* What the allocator keeps beside each piece of memory. */
#define ALLOCATION_OVERHEAD 16

int evlog_fail(struct context *context, int code, const char *format, ...)
{
    va_list arguments;

    if (context->failure)
        return context->failure;
    va_start(arguments, format);
    vsnprintf(context->error, sizeof context->error, format, arguments);
    va_end(arguments);
    return context->failure = code;
}

int evlog_fail_system(struct context *context, const char *subject, const char *verb)
{
    return evlog_fail(context, errno ? -errno : -EIO, "%s: cannot %s: %s", subject, verb,
                      strerror(errno));
}

int evlog_fail_memory(struct context *context)
{
    return evlog_fail(context, -ENOMEM, "out of memory");
}

void evlog_remark(struct context *context, const char *format, ...)
{
    char text[sizeof context->error];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    char **place = APPEND(context, &context->remarks, char *);
    if (place)
        *place = evlog_copy_text(context, text, strlen(text));
}

static bool fits(struct context *context, size_t size)
{
    if (context->memory + size <= READER_MEMORY_LIMIT)
        return true;
    evlog_fail(context, -ENOMEM,
               "the input needs more than the reader's limit of %zu MiB for its names, its "
               "threads and what is open at once",
               READER_MEMORY_LIMIT >> 20);
    return false;
}

bool evlog_charge(struct context *context, size_t size)
{
    context->memory += size;
    return fits(context, 0);
}

void *evlog_allocate(struct context *context, size_t size)
{
    void *memory = fits(context, size) ? calloc(1, size) : NULL;

    if (memory)
        context->memory += malloc_usable_size(memory) + ALLOCATION_OVERHEAD;
    else
        evlog_fail_memory(context);
    return memory;
}

char *evlog_copy_text(struct context *context, const void *text, size_t size)
{
    char *copy = evlog_allocate(context, size + 1);

    if (copy && size)
        memcpy(copy, text, size);
    return copy;
}

void *evlog_append(struct context *context, struct buffer *buffer, size_t size)
{
    size_t before = buffer->capacity;
    bool grows = size >= before - buffer->size;
    void *place = grows && !fits(context, before + size) ? NULL : evlog_buffer_extend(buffer, size);

    if (!place)
        evlog_fail_memory(context);
    context->memory += buffer->capacity - before;
    return place;
}

struct map_entry *evlog_put(struct context *context, struct map *map, uint64_t first,
                            uint64_t second)
{
    size_t before = map->capacity * sizeof *map->entries;
    struct map_entry *entry =
        map_is_full(map) && !fits(context, 2 * before) ? NULL : evlog_map_put(map, first, second);

    if (!entry)
        evlog_fail_memory(context);
    context->memory += map->capacity * sizeof *map->entries - before;
    return entry;
}

void evlog_release(struct context *context, void *memory)
{
    if (memory)
        context->memory -= malloc_usable_size(memory) + ALLOCATION_OVERHEAD;
    free(memory);
}

void evlog_release_buffer(struct context *context, struct buffer *buffer)
{
    context->memory -= buffer->capacity;
    evlog_buffer_free(buffer);
}

void evlog_release_map(struct context *context, struct map *map)
{
    context->memory -= map->capacity * sizeof *map->entries;
    evlog_map_free(map);
}
