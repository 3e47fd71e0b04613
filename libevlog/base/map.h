/*
 * The hash table of the reading side: from a pair of 64-bit keys to a number or a pointer. To key
 * by text, use hash_bytes() as the first key and count the second up past entries of other texts.
 */
#ifndef EVLOG_SUPPORT_MAP_H
#define EVLOG_SUPPORT_MAP_H

#include "base/hash.h"

struct map_entry {
    uint64_t key[2];
    union {
        uint64_t number;
        void *pointer;
    };
    bool used;
};

/* Starts zeroed. Adding and removing move the entries. */
struct map {
    struct map_entry *entries;
    size_t capacity;
    size_t count;
};

static inline size_t map_home(const struct map *map, uint64_t first, uint64_t second)
{
    return hash_pair(first, second) & (map->capacity - 1);
}

/* Whether one more entry would double its capacity. */
static inline bool map_is_full(const struct map *map)
{
    return map->count * 3 >= map->capacity * 2;
}

/* Returns NULL if there is no such entry. */
static inline struct map_entry *map_find(const struct map *map, uint64_t first, uint64_t second)
{
    if (!map->count)
        return NULL;
    for (size_t i = map_home(map, first, second);; i = (i + 1) & (map->capacity - 1)) {
        struct map_entry *entry = &map->entries[i];

        if (!entry->used)
            return NULL;
        if (entry->key[0] == first && entry->key[1] == second)
            return entry;
    }
}

/* Finds the entry, or adds it with a value of zero. Returns NULL if there is no memory. */
struct map_entry *evlog_map_put(struct map *map, uint64_t first, uint64_t second);

void evlog_map_remove(struct map *map, struct map_entry *entry);

/* The entry after `entry`, in no particular order. NULL gives the first and follows the last. */
struct map_entry *evlog_map_next(const struct map *map, const struct map_entry *entry);

/* Leaves the map empty and usable. */
void evlog_map_free(struct map *map);

#endif
