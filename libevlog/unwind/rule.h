/*
 * How to get from a frame to its caller's, in one word that can be cached. Nearly every row of the
 * tables fits: it needs only the stack pointer, the frame pointer and the return address.
 */
#ifndef EVLOG_UNWIND_RULE_H
#define EVLOG_UNWIND_RULE_H

#include "unwind/machine.h"

enum rule_kind {
    RULE_MISSING,
    RULE_FROM_SP, /* the return address is at the stack pointer plus `offset` */
    RULE_FROM_FP, /* the same from the frame pointer */
    RULE_LEAF,    /* it is still in its register, and the CFA is the stack pointer plus `offset` */
    RULE_OUTERMOST, /* there is no caller */
    RULE_SIGNAL,    /* the code returns from a signal handler, to the context on the stack */
    RULE_COMPLEX,   /* the row has to be decoded each time */
    RULE_UNKNOWN    /* there is no row, or a broken one */
};

union rule {
    struct {
        uint32_t offset;
        uint16_t kind : 3;
        uint16_t fp_below : 13; /* words below the CFA, or 0 if it is still in its register */
        uint16_t return_below;  /* bytes below the CFA */
    };
    uint64_t word;
};

#define MOST_WORDS_BELOW (UINT16_MAX / WORD)

static inline union rule rule_of_kind(enum rule_kind kind)
{
    return (union rule){.kind = kind};
}

/* stubs.c: the rule for code that has no tables, if its instructions are of a known kind. */
union rule evlog_unwind_stub_rule(uintptr_t pc, bool is_interrupted);

#endif
