/*
 * A table from addresses to words that all threads and their signal handlers share with no lock.
 *
 * An entry holds its value and a check, which is made of the address, the value and an owner. An
 * entry that two writers have torn, or that is for another address, thus yields an owner that does
 * not exist. Nothing is ever removed: what belongs to an unloaded module no longer matches.
 */
#ifndef EVLOG_UNWIND_CACHE_H
#define EVLOG_UNWIND_CACHE_H

#include "unwind/machine.h"

#include <stdatomic.h>

/* The owner of what is true for as long as the process lives. */
#define OWNER_PERMANENT 0

struct cache_entry {
    _Atomic uint64_t value;
    _Atomic uint64_t check;
};

struct cache {
    struct cache_entry *entries; /* NULL until it is started */
    size_t mask;
};

struct cache evlog_unwind_cache(void);
bool evlog_unwind_cache_start(void);

/* No value is 0. */
void evlog_unwind_cache_put(uintptr_t address, uint64_t owner, uint64_t value);

static inline uint64_t scramble(uint64_t value)
{
    return value * 0x9e3779b97f4a7c15;
}

/*
 * Each frame of a walk waits for this, so it is as short as can be. The low bits of return
 * addresses are spread well enough, and most addresses are one less than that.
 */
static inline size_t cache_place(struct cache cache, uintptr_t address)
{
    return (address + 1) / INSTRUCTION_ALIGNMENT & cache.mask;
}

static inline bool entry_get(struct cache_entry *entry, uintptr_t address, uint64_t owner,
                             uint64_t *value)
{
    *value = atomic_load_explicit(&entry->value, memory_order_relaxed);

    uint64_t found =
        atomic_load_explicit(&entry->check, memory_order_relaxed) ^ address ^ scramble(*value);
    if (__builtin_expect(found == OWNER_PERMANENT, 1))
        return true;
    /* This keeps compilers from making both comparisons before they branch. */
    __asm__ volatile("");
    return found == owner;
}

/* The value that is permanent or has this owner, or 0. An address may be in either of two places.
 */
static inline uint64_t cache_get(struct cache cache, uintptr_t address, uint64_t owner)
{
    size_t place = cache_place(cache, address);
    uint64_t value;

    if (__builtin_expect(entry_get(&cache.entries[place], address, owner, &value), 1))
        return value;
    return entry_get(&cache.entries[place ^ 1], address, owner, &value) ? value : 0;
}

#endif
