/*
 * The instrumented functions that the process has entered, by address. Look-ups take no lock.
 * Changes take it, and publish last.
 */
#ifndef EVLOG_WRITER_FUNCTION_TABLE_H
#define EVLOG_WRITER_FUNCTION_TABLE_H

#include "writer/buffers/thread.h"
#include "writer/emit/names.h"
#include "writer/functions/symbols.h"

struct function {
    _Atomic uintptr_t key;           /* 0 if the slot is free */
    const struct name *_Atomic name; /* NULL until it has one, and once its module is unloaded */
    size_t size;                     /* of its code, or 0 if that is not known */
    bool is_left_out;                /* its module has entry hooks only, as for gprof */
};

/* It is never more than half full. One that has been outgrown stays, for those still in it. */
struct function_table {
    size_t mask;
    size_t count;
    _Alignas(32) struct function slots[];
};

extern HIDDEN struct function_table *_Atomic evlog_function_table;

/* The slot that has the key, or else a free one. */
ALWAYS_INLINE struct function *function_slot(struct function_table *table, uintptr_t key,
                                             bool *is_found)
{
    for (size_t i = (uint64_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32;; i++) {
        struct function *slot = &table->slots[i & table->mask];
        uintptr_t found = atomic_load_explicit(&slot->key, memory_order_acquire);

        if (LIKELY(*is_found = found == key) || !found)
            return slot;
    }
}

ALWAYS_INLINE const struct function *function_find(uintptr_t key)
{
    struct function_table *table =
        atomic_load_explicit(&evlog_function_table, memory_order_acquire);
    bool is_found = false;
    const struct function *slot = table ? function_slot(table, key, &is_found) : NULL;

    return is_found ? slot : NULL;
}

ALWAYS_INLINE const struct name *function_name(const struct function *function)
{
    return atomic_load_explicit(&function->name, memory_order_acquire);
}

/*
 * For a thread that has entered. `key` is the function's address or, with `is_fentry`, the return
 * address of its hook. Returns false if the function is to have no frame. If it can get no name,
 * the event has been counted as dropped.
 */
bool evlog_function_resolve(uintptr_t key, bool is_fentry, demangler *demangle,
                            struct function *function);

#endif
