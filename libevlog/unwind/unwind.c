/*
 * A walk follows cached rules, which keep track of only the stack and frame pointers. If it meets a
 * frame that needs another register, as the loader's lazy binding does, it starts over and decodes
 * the tables of every frame.
 */
#include "unwind/unwind.h"

#include "unwind/cache.h"
#include "unwind/module.h"
#include "unwind/step.h"

bool evlog_unwind_is_possible(void)
{
    return CAN_UNWIND;
}

#if CAN_UNWIND

/* Where a walk's frames go. */
struct output {
    uintptr_t *next, *end;
};

/*
 * Goes on for as long as the frames are of the usual kind, and stores each caller that it reaches.
 * Returns the rule of the frame at which it stopped, if the cache has it.
 */
static inline union rule follow_cached_rules(struct walk *walk, struct output *output)
{
    struct registers *registers = &walk->registers;
    const struct cache cache = evlog_unwind_cache();
    const struct window window = walk->window;
    const uint64_t owner = walk->owner;
    uintptr_t address = frame_address(registers), *next = output->next, *const end = output->end;
    uintptr_t sp = registers->values[STACK_POINTER], fp = registers->values[FRAME_POINTER];
    union rule rule = {.word = cache_get(cache, address, owner)};

    if (!is_known(registers, FRAME_POINTER) || sp % WORD)
        return rule;
    for (; next < end; rule.word = cache_get(cache, address, owner)) {
        uintptr_t return_at = sp + rule.offset;

        if (__builtin_expect(rule.kind != RULE_FROM_SP, 0)) {
            if (rule.kind != RULE_FROM_FP || fp < sp || fp % WORD)
                break;
            return_at = fp + rule.offset;
        }

        uintptr_t cfa = return_at + rule.return_below, fp_at = cfa - rule.fp_below * WORD;
        if (!window_holds(window, return_at) || !window_holds(window, fp_at))
            break;

        uintptr_t pc = without_signature(stack_word(return_at)), saved = stack_word(fp_at);
        if (!pc)
            break;
        fp = rule.fp_below ? saved : fp;
        sp = cfa;
        *next++ = address = pc - 1;
    }
    if (next != output->next) {
        output->next = next;
        registers->pc = address + 1;
        registers->is_interrupted = false;
        registers->known = BIT(STACK_POINTER) | BIT(FRAME_POINTER);
        registers->values[STACK_POINTER] = sp;
        registers->values[FRAME_POINTER] = fp;
    }
    return rule;
}

/* Stores the callers of the walk's frame. */
static enum step walk_up(struct walk *walk, struct output *output, bool is_exact)
{
    for (;;) {
        enum step step;

        if (is_exact) {
            step = evlog_unwind_step_exactly(walk);
        } else {
            union rule rule = follow_cached_rules(walk, output);

            if (rule.kind == RULE_OUTERMOST)
                return AT_OUTERMOST;
            step = evlog_unwind_step(walk, rule.word ? rule : evlog_unwind_find_rule(walk));
        }
        if (step != STEPPED)
            return step;
        if (output->next == output->end)
            return STUCK;
        *output->next++ = frame_address(&walk->registers);
    }
}

static struct unwound result(const struct walk *walk, enum step step, size_t count)
{
    return (struct unwound){(uint32_t)count, step == AT_OUTERMOST, (uint32_t)(walk->modules >> 32)};
}

bool evlog_unwind_start(void)
{
    return evlog_unwind_cache_start();
}

__attribute__((noinline)) struct unwound evlog_unwind_caller(uintptr_t *frames, size_t capacity)
{
    struct walk walk;

    if (!evlog_unwind_cache().entries)
        return (struct unwound){0};
    for (bool is_exact = false;; is_exact = true) {
        struct output output = {frames, frames + capacity};

        capture(&walk.registers);
        walk.window = evlog_unwind_window(walk.registers.values[STACK_POINTER]);
        walk.owner = walk.modules = 0;

        enum step step = walk_up(&walk, &output, is_exact);
        if (step != NEEDS_REGISTERS || is_exact)
            return result(&walk, step, (size_t)(output.next - frames));
    }
}

struct unwound evlog_unwind_context(const void *context, uintptr_t *frames, size_t capacity)
{
    struct walk walk;

    if (!evlog_unwind_cache().entries || !capacity)
        return (struct unwound){0};
    for (bool is_exact = false;; is_exact = true) {
        struct output output = {frames + 1, frames + capacity};

        walk.window = (struct window){(uintptr_t)context, sizeof(ucontext_t)};
        walk.owner = walk.modules = 0;
        if (!evlog_unwind_load_context(&walk, (uintptr_t)context))
            return (struct unwound){0};
        frames[0] = walk.registers.pc;

        enum step step = walk_up(&walk, &output, is_exact);
        if (step != NEEDS_REGISTERS || is_exact)
            return result(&walk, step, (size_t)(output.next - frames));
    }
}

bool evlog_unwind_module(uintptr_t address, struct unwind_module *module)
{
    struct module found;

    if (!evlog_unwind_start() || !evlog_unwind_find_module(address, &found))
        return false;
    *module = (struct unwind_module){found.start, found.end, found.map->l_addr,
                                     found.map->l_name ? found.map->l_name : "", found.owner};
    return true;
}

#else

bool evlog_unwind_module(uintptr_t address, struct unwind_module *module)
{
    (void)address, (void)module;
    return false;
}

bool evlog_unwind_start(void)
{
    return false;
}

struct unwound evlog_unwind_caller(uintptr_t *frames, size_t capacity)
{
    (void)frames, (void)capacity;
    return (struct unwound){0};
}

struct unwound evlog_unwind_context(const void *context, uintptr_t *frames, size_t capacity)
{
    (void)context, (void)frames, (void)capacity;
    return (struct unwound){0};
}

#endif
