#include "unwind/cache.h"

#include "base/pages.h"

#include <errno.h>

/* The part in use starts as one page and grows, so that a short program touches few pages. */
#define FIRST_ENTRIES 256
#define MOST_ENTRIES 32768

static struct cache_entry *_Atomic entries;
static _Atomic size_t mask = FIRST_ENTRIES - 1;
static _Atomic size_t put_count;

struct cache evlog_unwind_cache(void)
{
    return (struct cache){atomic_load_explicit(&entries, memory_order_acquire),
                          atomic_load_explicit(&mask, memory_order_relaxed)};
}

bool evlog_unwind_cache_start(void)
{
    if (entries)
        return true;

    int saved = errno;
    struct cache_entry *none = NULL, *mapped = evlog_pages_new(MOST_ENTRIES * sizeof *mapped);
    if (mapped && !atomic_compare_exchange_strong(&entries, &none, mapped))
        evlog_pages_free(mapped, MOST_ENTRIES * sizeof *mapped);
    errno = saved;
    return entries != NULL;
}

static void store(struct cache_entry *entry, uint64_t value, uint64_t check)
{
    atomic_store_explicit(&entry->value, value, memory_order_relaxed);
    atomic_store_explicit(&entry->check, check, memory_order_relaxed);
}

void evlog_unwind_cache_put(uintptr_t address, uint64_t owner, uint64_t value)
{
    struct cache cache = evlog_unwind_cache();

    /* Entries that growth leaves in the wrong place are made again when they are missed. */
    if (cache.mask < MOST_ENTRIES - 1 && ++put_count > cache.mask / 2) {
        cache.mask = cache.mask * 2 + 1;
        mask = cache.mask;
        put_count = 0;
    }

    size_t place = cache_place(cache, address);
    struct cache_entry *entry = &cache.entries[place];
    if (entry->value)
        store(&cache.entries[place ^ 1], entry->value, entry->check);
    store(entry, value, address ^ owner ^ scramble(value));
}
