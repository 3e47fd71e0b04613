/* One step of a walk, from a frame to its caller's, for whatever the fast loop cannot do. */
#ifndef EVLOG_UNWIND_STEP_H
#define EVLOG_UNWIND_STEP_H

#include "unwind/rule.h"
#include "unwind/stack.h"

struct walk {
    struct registers registers;
    struct window window;
    uint64_t owner;   /* in the cache, of the latest module that was found to be still loaded */
    uint64_t modules; /* see struct unwound */
};

enum step {
    STEPPED,
    AT_OUTERMOST,
    NEEDS_REGISTERS, /* that the rules of earlier frames have not kept track of */
    STUCK
};

/* Finds the rule for the walk's frame, which the cache did not have under the walk's owner. */
union rule evlog_unwind_find_rule(struct walk *walk);

enum step evlog_unwind_step(struct walk *walk, union rule rule);

/* Steps by the tables themselves, and so keeps track of every register. */
enum step evlog_unwind_step_exactly(struct walk *walk);

/* Takes the registers that the kernel saved in a ucontext_t. */
bool evlog_unwind_load_context(struct walk *walk, uintptr_t context);

#endif
