#include "zoom/slowest.h"

#include <errno.h>
#include <stdlib.h>

static struct slowest *find_or_make(struct buffer *list, uint32_t name)
{
    size_t size = ((size_t)name + 1) * sizeof(struct slowest *);

    if (size > list->size && !evlog_buffer_extend(list, size - list->size))
        return NULL;

    struct slowest **slot = &BUFFER_ITEMS(list, struct slowest *)[name];
    if (!*slot)
        *slot = calloc(1, sizeof **slot);
    return *slot;
}

int evlog_slowest_add(struct slowest_set *set, enum slowest_kind kind,
                      const struct instance *instance)
{
    struct slowest *slowest = find_or_make(&set->by_name[kind], instance->span.name);

    if (!slowest) {
        free(instance->span.note);
        return -ENOMEM;
    }
    if (slowest->count == SLOWEST_KEPT)
        free(slowest->items[--slowest->count].span.note);

    size_t place = slowest->count++;
    for (; place && slowest->items[place - 1].span.busy_ns < instance->span.busy_ns; place--)
        slowest->items[place] = slowest->items[place - 1];
    slowest->items[place] = *instance;
    return 0;
}

void evlog_slowest_free(struct slowest_set *set)
{
    for (size_t kind = 0; kind < SLOWEST_KINDS; kind++) {
        struct buffer *list = &set->by_name[kind];

        for (size_t name = 0; name < BUFFER_COUNT(list, struct slowest *); name++) {
            struct slowest *slowest = BUFFER_ITEMS(list, struct slowest *)[name];

            for (size_t i = 0; slowest && i < slowest->count; i++)
                free(slowest->items[i].span.note);
            free(slowest);
        }
        evlog_buffer_free(list);
    }
}
