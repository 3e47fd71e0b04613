#include "unwind/step.h"

#include "unwind/cache.h"
#include "unwind/expression.h"
#include "unwind/tables.h"

#if CAN_UNWIND

/* The callers hold large structs, and only one of them need be on the stack at a time. */
#define OUT_OF_LINE static __attribute__((noinline))

/* How many words below the CFA a register is saved: 0 if it is not, or -1 if no rule can say. */
static int32_t words_below(struct location location)
{
    int64_t words = -(int64_t)location.number / (int64_t)WORD;

    if (location.kind == UNCHANGED)
        return 0;
    return location.kind == AT_OFFSET && location.number % (int32_t)WORD == 0 && words > 0 &&
                   words <= (int64_t)MOST_WORDS_BELOW
               ? (int32_t)words
               : -1;
}

OUT_OF_LINE union rule rule_of_entry(const struct frame_entry *entry, uintptr_t address)
{
    struct table_row row;

    if (!evlog_unwind_find_row(entry, address, &row))
        return rule_of_kind(RULE_UNKNOWN);
    if (row.registers[RETURN_ADDRESS].kind == UNDEFINED)
        return rule_of_kind(RULE_OUTERMOST);

    int32_t return_below = words_below(row.registers[RETURN_ADDRESS]);
    int32_t fp_below = words_below(row.registers[FRAME_POINTER]);
    int64_t offset = row.cfa_offset - return_below * (int64_t)WORD;
    enum rule_kind kind = RULE_COMPLEX;
    if (row.cfa.number == STACK_POINTER)
        kind = return_below ? RULE_FROM_SP : RULE_LEAF;
    else if (row.cfa.number == FRAME_POINTER && return_below)
        kind = RULE_FROM_FP;
    if (row.cfa.kind != IN_REGISTER || offset < 0 || offset % (int64_t)WORD || return_below < 0 ||
        fp_below < 0 || row.registers[STACK_POINTER].kind != UNCHANGED || entry->is_signal_frame)
        return rule_of_kind(RULE_COMPLEX);
    return (union rule){.kind = kind,
                        .offset = (uint32_t)offset,
                        .return_below = (uint16_t)(return_below * WORD),
                        .fp_below = (uint16_t)fp_below};
}

static union rule stub_rule(const struct registers *registers)
{
    return evlog_unwind_stub_rule(registers->pc, registers->is_interrupted);
}

static bool returns_from_signal(const struct frame_entry *entry, const struct registers *registers)
{
    return entry->is_signal_frame && stub_rule(registers).kind == RULE_SIGNAL;
}

static void note_module(struct walk *walk, uint64_t owner)
{
    if (owner != walk->owner)
        walk->modules = scramble(walk->modules ^ walk->modules >> 32 ^ owner);
    walk->owner = owner;
}

union rule evlog_unwind_find_rule(struct walk *walk)
{
    uintptr_t address = frame_address(&walk->registers);
    struct module module;
    struct frame_entry entry;
    union rule rule;

    if (!evlog_unwind_find_module(address, &module))
        return stub_rule(&walk->registers);

    uint64_t owner = module.owner;
    if (owner != OWNER_PERMANENT) {
        note_module(walk, owner);
        if ((rule.word = cache_get(evlog_unwind_cache(), address, owner)))
            return rule;
    }
    if (!evlog_unwind_find_entry(&module, address, &entry)) {
        /* The rule of a stub holds only for a frame that was interrupted there. */
        rule = stub_rule(&walk->registers);
        if (module.is_identified && !walk->registers.is_interrupted)
            evlog_unwind_cache_put(address, owner, rule.word);
        return rule;
    }
    if (!module.is_identified) {
        owner = evlog_unwind_hash_entry(&entry) | 1;
        walk->modules = scramble(walk->modules ^ walk->modules >> 32 ^ owner);
        if ((rule.word = cache_get(evlog_unwind_cache(), address, owner)))
            return rule;
    }
    rule = returns_from_signal(&entry, &walk->registers) ? rule_of_kind(RULE_SIGNAL)
                                                         : rule_of_entry(&entry, address);
    evlog_unwind_cache_put(address, owner, rule.word);
    return rule;
}

bool evlog_unwind_load_context(struct walk *walk, uintptr_t context)
{
    struct registers *registers = &walk->registers;

    for (unsigned number = 0; number < REGISTERS; number++) {
        if (!read_stack(&walk->window, context + context_offset(number),
                        &registers->values[number]))
            return false;
    }
    if (!read_stack(&walk->window, context + CONTEXT_PC, &registers->pc))
        return false;
    registers->known = UINT32_MAX;
    registers->is_interrupted = true;
    walk->window = evlog_unwind_window(registers->values[STACK_POINTER]);
    return true;
}

static enum step arrive(struct registers *registers, bool is_interrupted)
{
    registers->pc = without_signature(registers->values[RETURN_ADDRESS]);
    registers->is_interrupted = is_interrupted;
    registers->known &= ~BIT(RETURN_ADDRESS);
    return registers->pc ? STEPPED : STUCK;
}

static enum step step_by_offsets(struct walk *walk, union rule rule)
{
    struct registers *registers = &walk->registers;
    uintptr_t *values = registers->values;
    unsigned base = rule.kind == RULE_FROM_FP ? FRAME_POINTER : STACK_POINTER;

    if (!is_known(registers, base))
        return STUCK;

    /* Only a function that has not called another can have no frame at all. */
    uintptr_t cfa = values[base] + rule.offset + rule.return_below;
    if (cfa < values[STACK_POINTER] + !registers->is_interrupted)
        return STUCK;
    if (rule.return_below
            ? !read_stack(&walk->window, cfa - rule.return_below, &values[RETURN_ADDRESS])
            : !is_known(registers, RETURN_ADDRESS))
        return STUCK;
    if (rule.fp_below) {
        if (!read_stack(&walk->window, cfa - rule.fp_below * WORD, &values[FRAME_POINTER]))
            return STUCK;
        registers->known |= BIT(FRAME_POINTER);
    }
    values[STACK_POINTER] = cfa;
    return arrive(registers, false);
}

static bool locate(struct walk *walk, const struct table_row *row, struct location location,
                   uintptr_t cfa, uintptr_t *value)
{
    const struct registers *registers = &walk->registers;

    *value = cfa;
    if (location.kind == IN_REGISTER && is_known(registers, (uint64_t)location.number))
        *value = registers->values[location.number];
    else if (location.kind == AT_OFFSET || location.kind == IS_OFFSET)
        *value += (uintptr_t)(intptr_t)location.number;
    else if (location.kind < AT_EXPRESSION ||
             !evlog_unwind_evaluate(expression_of(row, location), registers, &walk->window, value))
        return false;
    return (location.kind != AT_OFFSET && location.kind != AT_EXPRESSION) ||
           read_stack(&walk->window, *value, value);
}

OUT_OF_LINE enum step step_by_row(struct walk *walk, const struct table_row *row, bool is_signal)
{
    struct registers caller = walk->registers;
    uintptr_t cfa;

    if (row->registers[RETURN_ADDRESS].kind == UNDEFINED)
        return AT_OUTERMOST;
    if (!locate(walk, row, row->cfa, 0, &cfa))
        return NEEDS_REGISTERS;
    if (row->cfa.kind == IN_REGISTER)
        cfa += (uintptr_t)(intptr_t)row->cfa_offset;
    caller.values[STACK_POINTER] = cfa;
    for (unsigned number = 0; number < REGISTERS; number++) {
        if (row->registers[number].kind == UNCHANGED)
            continue;
        caller.known &= ~BIT(number);
        if (locate(walk, row, row->registers[number], cfa, &caller.values[number]))
            caller.known |= BIT(number);
    }
    if (!is_known(&caller, RETURN_ADDRESS) || !is_known(&caller, STACK_POINTER))
        return NEEDS_REGISTERS;
    walk->registers = caller;
    return arrive(&walk->registers, is_signal);
}

static enum step step_by_rule(struct walk *walk, union rule rule)
{
    uintptr_t context = walk->registers.values[STACK_POINTER] + CONTEXT_ABOVE_TRAMPOLINE;

    switch (rule.kind) {
    case RULE_FROM_SP:
    case RULE_FROM_FP:
    case RULE_LEAF:
        return step_by_offsets(walk, rule);
    case RULE_OUTERMOST:
        return AT_OUTERMOST;
    case RULE_SIGNAL:
        return evlog_unwind_load_context(walk, context) ? STEPPED : STUCK;
    default:
        return STUCK;
    }
}

enum step evlog_unwind_step_exactly(struct walk *walk)
{
    uintptr_t address = frame_address(&walk->registers);
    struct module module;
    struct frame_entry entry;
    struct table_row row;

    if (!evlog_unwind_find_module(address, &module))
        return step_by_rule(walk, stub_rule(&walk->registers));
    if (module.owner != OWNER_PERMANENT)
        note_module(walk, module.owner);
    if (!evlog_unwind_find_entry(&module, address, &entry) ||
        returns_from_signal(&entry, &walk->registers))
        return step_by_rule(walk, stub_rule(&walk->registers));
    return evlog_unwind_find_row(&entry, address, &row)
               ? step_by_row(walk, &row, entry.is_signal_frame)
               : STUCK;
}

enum step evlog_unwind_step(struct walk *walk, union rule rule)
{
    if (rule.kind == RULE_COMPLEX)
        return evlog_unwind_step_exactly(walk);

    enum step step = step_by_rule(walk, rule);
    if (rule.kind != RULE_SIGNAL)
        walk->registers.known &= BIT(STACK_POINTER) | BIT(FRAME_POINTER);
    return step;
}

#endif
