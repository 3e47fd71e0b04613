/*
 * An instrumented program spends much of its time inside the hooks, so that is where most signals
 * find it. A handler can write no row then. Its entries and exits are *parked* with their times
 * instead, and the thread writes them at its next hook.
 */
#ifndef EVLOG_WRITER_PARKING_H
#define EVLOG_WRITER_PARKING_H

#include "writer/emit/phases.h"
#include "writer/functions/table.h"

#define MOST_PARKED 256

struct parked_call {
    uintptr_t key; /* the function's in the table, or 0 for an exit */
    uint64_t raw;  /* the clock */
    bool is_fentry;
    struct evlog_scope_ scope; /* while it is being written */
};

struct parking {
    _Atomic uint32_t count; /* it may pass MOST_PARKED */
    struct parked_call calls[MOST_PARKED];
};

ALWAYS_INLINE bool has_parked(const struct parking *parking)
{
    atomic_signal_fence(memory_order_seq_cst);
    return atomic_load_explicit(&parking->count, memory_order_relaxed);
}

/* For a thread that is in the middle of another event. Returns false if there is no room. */
bool evlog_parking_add(struct parking *parking, uintptr_t key, bool is_fentry);

/* The rest is for a thread that has entered. */

void evlog_parking_write(struct parking *parking, demangler *demangle);

/* Begins a function's scope now. Without a name, it notes that the begin was dropped. */
static inline void begin_function_scope(const struct name *name, struct evlog_scope_ *scope)
{
    scope->serial_ = 0;
    if (name) {
        struct evlog_site_ site = {.literal_ = name->text, .name_ = name};

        evlog_phase_begin((uintptr_t)&site, name->text, NULL, NULL, 0, scope);
    } else {
        evlog_phase_drop_scope(scope);
    }
}

#endif
