/*
 * Gives each lock its name, and remembers it for as long as the lock lives.
 *
 * The names' numbers are kept in a tree over the address space, which any thread reads without a
 * write or a retry. Unlike a hash table it can forget a range: a std::mutex is never destroyed, so
 * only the free() of its block tells that the next lock there is another one.
 */
#ifndef EVLOG_RECORD_LOCK_NAMES_H
#define EVLOG_RECORD_LOCK_NAMES_H

#include "preload.h"

#pragma GCC visibility push(hidden)

/* Every lock is larger than a cell, so no two start in the same one. */
#define CELL_BITS (sizeof(void *) == 8 ? 5 : 4)
#define LEAF_BITS 16   /* the bytes that one leaf covers */
#define BRANCH_BITS 32 /* the bytes that one branch covers */
#define LEAF_CELLS (1U << (LEAF_BITS - CELL_BITS))
#define BRANCH_LEAVES (1U << (BRANCH_BITS - LEAF_BITS))
#define ROOT_BRANCHES (1U << 16)

#define MAX_LOCK_NAMES 16384

typedef _Atomic uint16_t lock_cell;

struct lock_index {
    /* A branch is an array of such pointers to leaves, and a leaf an array of cells. */
    _Atomic(void *) tree[ROOT_BRANCHES];

    /* By number; 0 is no name. A name's address and content never change. */
    const char *names[MAX_LOCK_NAMES];
};

/* A struct lock_index. Many a process takes no lock, so it is NULL until the first. */
extern _Atomic(void *) lock_index;

/* Returns NULL if there has never been a lock near the address. */
INLINE lock_cell *find_cell(uint64_t address)
{
    struct lock_index *index = atomic_load_explicit(&lock_index, memory_order_acquire);
    _Atomic(void *) *branch =
        index ? atomic_load_explicit(&index->tree[(address >> BRANCH_BITS) % ROOT_BRANCHES],
                                     memory_order_acquire)
              : NULL;
    lock_cell *leaf = branch ? atomic_load_explicit(&branch[(address >> LEAF_BITS) % BRANCH_LEAVES],
                                                    memory_order_acquire)
                             : NULL;

    return leaf ? &leaf[(address >> CELL_BITS) % LEAF_CELLS] : NULL;
}

/* Returns NULL if the lock has no name yet. */
INLINE const char *known_lock_name(const void *lock)
{
    lock_cell *cell = find_cell((uintptr_t)lock);
    const struct lock_index *index = atomic_load_explicit(&lock_index, memory_order_relaxed);

    return cell ? index->names[atomic_load_explicit(cell, memory_order_acquire)] : NULL;
}

/*
 * Names a lock that has no name, unless another thread does so first. Returns the name. `caller` is
 * the wrapper's return address.
 */
const char *name_lock(const void *lock, const void *caller);

/* Forgets the locks that start in these bytes. */
void forget_locks(const void *start, size_t size);

#pragma GCC visibility pop

#endif
