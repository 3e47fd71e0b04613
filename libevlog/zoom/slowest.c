#include "zoom/slowest.h"

#include <stdlib.h>

bool evlog_slowest_add(struct map *set, enum slowest_kind kind, const struct instance *instance)
{
    struct map_entry *entry = evlog_map_put(set, kind, instance->span.name);

    if (!entry || (!entry->pointer && !(entry->pointer = calloc(1, sizeof(struct slowest))))) {
        free(instance->span.note);
        return false;
    }

    struct slowest *slowest = entry->pointer;

    if (slowest->count == SLOWEST_KEPT)
        free(slowest->items[--slowest->count].span.note);

    size_t place = slowest->count++;

    for (; place && slowest->items[place - 1].length_ns < instance->length_ns; place--)
        slowest->items[place] = slowest->items[place - 1];
    slowest->items[place] = *instance;
    return true;
}

void evlog_slowest_free(struct map *set)
{
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(set, entry));) {
        struct slowest *slowest = entry->pointer;

        for (size_t i = 0; slowest && i < slowest->count; i++)
            free(slowest->items[i].span.note);
        free(slowest);
    }
    evlog_map_free(set);
}
