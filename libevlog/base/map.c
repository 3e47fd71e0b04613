#include "base/map.h"

#include <stdlib.h>

static struct map_entry *free_entry(const struct map *map, uint64_t first, uint64_t second)
{
    size_t i = map_home(map, first, second);

    while (map->entries[i].used)
        i = (i + 1) & (map->capacity - 1);
    return &map->entries[i];
}

static bool grow(struct map *map)
{
    struct map larger = {.capacity = map->capacity ? map->capacity * 2 : 8, .count = map->count};

    larger.entries = calloc(larger.capacity, sizeof *larger.entries);
    if (!larger.entries)
        return false;
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(map, entry));)
        *free_entry(&larger, entry->key[0], entry->key[1]) = *entry;
    free(map->entries);
    *map = larger;
    return true;
}

struct map_entry *evlog_map_put(struct map *map, uint64_t first, uint64_t second)
{
    struct map_entry *entry = map_find(map, first, second);

    if (entry)
        return entry;
    if (map_is_full(map) && !grow(map))
        return NULL;
    entry = free_entry(map, first, second);
    *entry = (struct map_entry){.key = {first, second}, .used = true};
    map->count++;
    return entry;
}

void evlog_map_remove(struct map *map, struct map_entry *entry)
{
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(entry - map->entries);

    /* Later entries of the run move back, unless that would put them before their homes. */
    for (size_t i = (hole + 1) & mask; map->entries[i].used; i = (i + 1) & mask) {
        size_t home = map_home(map, map->entries[i].key[0], map->entries[i].key[1]);

        if (((i - home) & mask) >= ((i - hole) & mask)) {
            map->entries[hole] = map->entries[i];
            hole = i;
        }
    }
    map->entries[hole].used = false;
    map->count--;
}

struct map_entry *evlog_map_next(const struct map *map, const struct map_entry *entry)
{
    for (size_t i = entry ? (size_t)(entry - map->entries) + 1 : 0; i < map->capacity; i++)
        if (map->entries[i].used)
            return &map->entries[i];
    return NULL;
}

void evlog_map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}
