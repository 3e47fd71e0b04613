#include "unwind/expression.h"

/* The operations, without DW_OP_. */
enum {
    DEREF = 0x06,
    CONST1U = 0x08,
    CONST8S = 0x0f,
    CONSTU,
    CONSTS,
    DUP,
    DROP,
    AND = 0x1a,
    MINUS = 0x1c,
    MUL = 0x1e,
    OR = 0x21,
    PLUS,
    PLUS_UCONST,
    SHL,
    SHR,
    GE = 0x2a,
    LIT0 = 0x30,
    BREG0 = 0x70,
    BREGX = 0x92
};

#define MOST_OPERANDS 8

struct evaluation {
    struct cursor code;
    uint64_t operands[MOST_OPERANDS];
    unsigned count;
};

static void push(struct evaluation *evaluation, uint64_t value)
{
    if (evaluation->count < MOST_OPERANDS)
        evaluation->operands[evaluation->count++] = value;
    else
        cursor_fail(&evaluation->code);
}

static uint64_t pop(struct evaluation *evaluation)
{
    return evaluation->count ? evaluation->operands[--evaluation->count]
                             : cursor_fail(&evaluation->code);
}

static uint64_t combine(struct evaluation *evaluation, unsigned operation)
{
    uint64_t right = pop(evaluation), left = pop(evaluation);

    switch (operation) {
    case AND:
        return left & right;
    case MINUS:
        return left - right;
    case MUL:
        return left * right;
    case OR:
        return left | right;
    case PLUS:
        return left + right;
    case SHL:
        return right < 64 ? left << right : 0;
    case SHR:
        return right < 64 ? left >> right : 0;
    case GE:
        return (int64_t)left >= (int64_t)right;
    default:
        return cursor_fail(&evaluation->code);
    }
}

/* These come in pairs, unsigned and signed, of 1, 2, 4 and 8 bytes. */
static uint64_t take_constant(struct cursor *code, unsigned operation)
{
    unsigned size = 1U << (operation - CONST1U) / 2;
    uint64_t value = 0;

    for (unsigned i = 0; i < size; i++)
        value |= take_fixed(code, 1) << 8 * i;
    return operation % 2 ? sign_extended(value, 8 * size) : value;
}

static uint64_t take_register(struct cursor *code, const struct registers *registers,
                              uint64_t number)
{
    return is_known(registers, number) ? registers->values[number] + take_leb(code, true)
                                       : cursor_fail(code);
}

bool evlog_unwind_evaluate(struct cursor code, const struct registers *registers,
                           struct window *window, uintptr_t *value)
{
    struct evaluation evaluation = {code, {*value}, 1};
    struct cursor *cursor = &evaluation.code;

    while (cursor->at < cursor->end) {
        unsigned operation = (unsigned)take_fixed(cursor, 1);
        uintptr_t result;

        if (operation - LIT0 < 32) {
            result = operation - LIT0;
        } else if (operation - BREG0 < 32) {
            result = take_register(cursor, registers, operation - BREG0);
        } else if (operation == BREGX) {
            result = take_register(cursor, registers, take_varint(cursor));
        } else if (operation >= CONST1U && operation <= CONST8S) {
            result = take_constant(cursor, operation);
        } else if (operation == CONSTU || operation == CONSTS) {
            result = take_leb(cursor, operation == CONSTS);
        } else if (operation == PLUS_UCONST) {
            result = pop(&evaluation);
            result += take_varint(cursor);
        } else if (operation == DEREF) {
            if (!read_stack(window, pop(&evaluation), &result))
                return false;
        } else if (operation == DUP) {
            result = pop(&evaluation);
            push(&evaluation, result);
        } else if (operation == DROP) {
            pop(&evaluation);
            continue;
        } else {
            result = combine(&evaluation, operation);
        }
        push(&evaluation, result);
    }
    *value = pop(&evaluation);
    return !cursor->failed;
}
