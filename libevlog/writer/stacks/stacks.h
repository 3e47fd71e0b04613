/*
 * How call stacks get into a trace. Everything here is safe in a signal handler and inside the
 * host's allocator, and leaves errno alone.
 */
#ifndef EVLOG_WRITER_STACKS_H
#define EVLOG_WRITER_STACKS_H

#include "unwind/unwind.h"
#include "writer/buffers/thread.h"
#include "writer/copies.h"

/*
 * Records a sample that stands for this much CPU time of the calling thread, which is not in the
 * middle of an event. The stack has up to MAX_STACK_DEPTH addresses.
 */
void evlog_stack_sample(const uintptr_t *addresses, struct unwound stack, uint64_t cpu_ns);

/* The event is not to be written. If there is a trace, it has been counted as dropped. */
#define STACK_REFUSED UINT32_MAX

/*
 * Call it before an allocation, an event of a lock or the end of a call, whose first word is
 * `word`. Returns the id of the stack to put into the row, NO_FRAME if it needs none, or
 * STACK_REFUSED. The stack begins at `caller`, the return address of the public function.
 */
uint32_t evlog_stack_for(enum row_kind kind, uint64_t word, const void *caller);

/* Sets a return address to put on top of the stack of this thread's releases, or NULL. */
void evlog_stack_set_holder(const void *taken_from);

/* The process's epoch when it last found that its trace takes no stacks. */
extern HIDDEN _Atomic uint64_t evlog_stackless_epoch;

/* If not, evlog_stack_for() need not be called. */
ALWAYS_INLINE bool stacks_may_be_on(void)
{
    return atomic_load_explicit(&evlog_process.epoch, memory_order_relaxed) !=
           atomic_load_explicit(&evlog_stackless_epoch, memory_order_relaxed);
}

/* What is known of the contention for the locks whose addresses have one hash. */
struct contention {
    _Atomic uint32_t waiters;
    _Atomic uint32_t stacks_due; /* of the next acquisitions */
};

#define CONTENTION_BITS 10
extern HIDDEN struct contention evlog_contention[1 << CONTENTION_BITS];

ALWAYS_INLINE struct contention *contention_of(uint64_t lock)
{
    return &evlog_contention[lock * 0x9e3779b97f4a7c15 >> (64 - CONTENTION_BITS)];
}

/* The same as stacks_may_be_on(), for an acquisition without a wait, or a release. */
ALWAYS_INLINE bool hold_may_need_stack(const void *lock)
{
    const struct contention *contention = contention_of((uintptr_t)lock);

    return stacks_may_be_on() &&
           (atomic_load_explicit(&contention->waiters, memory_order_relaxed) ||
            atomic_load_explicit(&contention->stacks_due, memory_order_relaxed) ||
            !evlog_copy_is_first);
}

#endif
