/* The DWARF expressions that unwind tables use: for PLT stubs, and for frames that are realigned.
 */
#ifndef EVLOG_UNWIND_EXPRESSION_H
#define EVLOG_UNWIND_EXPRESSION_H

#include "unwind/numbers.h"
#include "unwind/stack.h"

/*
 * `value` comes in as the first operand, and goes out as the result. Returns false if the
 * expression is broken, has a branch, or needs a register or memory that is out of reach.
 */
bool evlog_unwind_evaluate(struct cursor code, const struct registers *registers,
                           struct window *window, uintptr_t *value);

#endif
