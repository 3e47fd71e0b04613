/*
 * The process's names. They outlive traces and are never removed or moved, so look-ups take no
 * lock. Changes take it, and publish last, so a child forked at any moment has a sound table.
 */
#ifndef EVLOG_WRITER_NAMES_H
#define EVLOG_WRITER_NAMES_H

#include "format/block.h"
#include "format/layout.h"
#include "writer/process.h"

#define LITERAL_SLOT_BITS 13
#define LITERAL_SLOTS (1 << LITERAL_SLOT_BITS)

struct description {
    struct span layout;
    uint32_t least_size; /* of a payload that fits */
    uint32_t most_size;
    uint32_t hole_count;
    struct hole {
        uint32_t offset;
        uint32_t size;
    } holes[]; /* the padding */
};

struct name {
    const char *text; /* names of one text share this pointer, and differ in their layouts */
    uint32_t size;
    uint32_t signature; /* as a printf format */
    const struct description *_Atomic description;
};

/* All that the fast path needs of a literal. */
struct literal {
    _Alignas(32) _Atomic uint64_t key; /* by literal_key(); 0 if free */
    _Atomic uint32_t tag;              /* of a row with its id and no kind */
    uint32_t signature;
    _Atomic bool has_padding; /* in its layout */
};

extern HIDDEN struct literal evlog_literals[LITERAL_SLOTS];

/* Never 0, even for NULL in a module that has no word yet. */
static inline uint64_t literal_key(const uint64_t *module, const char *text)
{
    return (uintptr_t)text + __atomic_load_n(module, __ATOMIC_RELAXED) + 1;
}

static inline size_t literal_home(uint64_t key)
{
    return (uint32_t)key * 0x9e3779b1U >> (32 - LITERAL_SLOT_BITS);
}

/* Returns NULL if the literal has not been seen. */
static inline const struct literal *literal_find(uint64_t key)
{
    for (size_t i = literal_home(key);; i = (i + 1) % LITERAL_SLOTS) {
        /* Pairs with the store in evlog_names_remember(). */
        uint64_t found = atomic_load_explicit(&evlog_literals[i].key, memory_order_acquire);

        if (__builtin_expect(found == key, 1))
            return &evlog_literals[i];
        if (!found)
            return NULL;
    }
}

/* These need no lock. */
const struct name *evlog_name_at(uint32_t id);
uint32_t evlog_names_find(struct span text); /* 0 if there is none */
bool evlog_names_have_room(size_t size);
bool evlog_names_can_remember(const uint64_t *module, const char *literal);
bool evlog_names_for_block(void *unused, uint32_t id, struct block_name *name);

/* Zeroes the padding of a payload that fits its name's layout. */
void evlog_name_clear_padding(uint32_t id, uint8_t *payload, size_t size);

/* These need the lock. Those that return an id give 0 if there is no room. */
uint32_t evlog_names_count(void);
uint32_t evlog_names_add(struct span text);
uint32_t evlog_names_describe(struct span text, const struct layout *layout, struct span spelled);
void evlog_names_remember(uint64_t *module, const char *literal, uint32_t id);

#endif
