/* The kernel's return from a signal and the linker's stubs often come without unwind tables. */
#include "unwind/rule.h"
#include "unwind/stack.h"

#if CAN_UNWIND

/* Whether the code at the address is these bytes, of which `mask` has the bits that matter. */
static __attribute__((no_sanitize("address"))) bool matches(uintptr_t address, const void *bytes,
                                                            const void *mask, size_t size)
{
    if (!evlog_unwind_can_read(address, size))
        return false;
    for (size_t i = 0; i < size; i++) {
        uint8_t difference = ((const volatile uint8_t *)address)[i] ^ ((const uint8_t *)bytes)[i];

        if (mask ? difference & ((const uint8_t *)mask)[i] : difference)
            return false;
    }
    return true;
}

#ifdef __x86_64__

/* mov $15, %rax; syscall */
static const uint8_t trampoline[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
#define TRAMPOLINE_FIRST_SIZE 7

static union rule after_pushes(uint32_t count)
{
    return (union rule){.kind = RULE_FROM_SP, .offset = count * WORD, .return_below = WORD};
}

/* The stubs are lld's, 16 bytes each. GNU ld makes tables for its own. */
static union rule linker_stub_rule(uintptr_t pc)
{
    /* jmp *slot; push $number; jmp first */
    static const uint8_t stub[16] = {0xff, 0x25, [6] = 0x68, [11] = 0xe9};
    static const uint8_t stub_mask[16] = {0xff, 0xff, [6] = 0xff, [11] = 0xff};
    /* push module; jmp *resolver */
    static const uint8_t first[8] = {0xff, 0x35, [6] = 0xff, 0x25};
    static const uint8_t first_mask[8] = {0xff, 0xff, [6] = 0xff, 0xff};
    size_t offset = pc % 16;

    if (matches(pc - offset, stub, stub_mask, sizeof stub))
        return after_pushes(offset < 11 ? 0 : 1);
    if (matches(pc - offset, first, first_mask, sizeof first))
        return after_pushes(offset < 6 ? 1 : 2);
    return rule_of_kind(RULE_UNKNOWN);
}

#else

/* mov x8, #139; svc #0 */
static const uint32_t trampoline[] = {0xd2801168, 0xd4000001};
#define TRAMPOLINE_FIRST_SIZE 4

static bool is_instruction(uintptr_t address, uint32_t instruction)
{
    return matches(address, &instruction, NULL, sizeof instruction);
}

static union rule linker_stub_rule(uintptr_t pc)
{
    /* adrp x16, page; ldr x17, [x16, #slot]; add x16, x16, #slot. Then comes br x17. */
    static const uint32_t stub[] = {0x90000010, 0xf9400211, 0x91000210};
    static const uint32_t mask[] = {0x9f00001f, 0xffc003ff, 0xffc003ff};
    const uint32_t push = 0xa9bf7bf0;    /* stp x16, x30, [sp, #-16]!, in the first stub only */
    const uint32_t landing = 0xd503245f; /* bti c */

    if (is_instruction(pc, landing))
        pc += 4;
    if (is_instruction(pc, push))
        return rule_of_kind(RULE_LEAF);
    for (uintptr_t back = 0; back <= sizeof stub; back += 4) {
        if (matches(pc - back, stub, mask, sizeof stub))
            return (union rule){.kind = RULE_LEAF,
                                .offset = is_instruction(pc - back - 4, push) ? 16 : 0};
    }
    return rule_of_kind(RULE_UNKNOWN);
}

#endif

union rule evlog_unwind_stub_rule(uintptr_t pc, bool is_interrupted)
{
    if (matches(pc, trampoline, NULL, sizeof trampoline) ||
        (is_interrupted &&
         matches(pc - TRAMPOLINE_FIRST_SIZE, trampoline, NULL, sizeof trampoline)))
        return rule_of_kind(RULE_SIGNAL);
    return is_interrupted ? linker_stub_rule(pc) : rule_of_kind(RULE_UNKNOWN);
}

#endif
