/* What the unwinder knows of each processor. Registers have the numbers that DWARF gives them. */
#ifndef EVLOG_UNWIND_MACHINE_H
#define EVLOG_UNWIND_MACHINE_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#if defined(DLFO_STRUCT_HAS_EH_DBASE) && defined(__LP64__) && \
    (defined(__x86_64__) || defined(__AARCH64EL__))
#define CAN_UNWIND 1
#else
#define CAN_UNWIND 0
#endif

#define WORD sizeof(uintptr_t)

#ifdef __aarch64__
enum {
    FRAME_POINTER = 29,
    RETURN_ADDRESS = 30,
    STACK_POINTER = 31,
    REGISTERS = 32,
    INSTRUCTION_ALIGNMENT = 4
};
#else
enum {
    FRAME_POINTER = 6,
    STACK_POINTER = 7,
    RETURN_ADDRESS = 16,
    REGISTERS = 17,
    INSTRUCTION_ALIGNMENT = 1
};
#endif

#define BIT(number) ((uint32_t)1 << (number))

/* The state of one frame. */
struct registers {
    uintptr_t pc;
    bool is_interrupted; /* `pc` is the next instruction to run, and not a return address */
    uint32_t known;      /* a bit for each of `values` */
    uintptr_t values[REGISTERS];
};

static inline bool is_known(const struct registers *registers, uint64_t number)
{
    return number < REGISTERS && registers->known & BIT(number);
}

/* An address inside the frame's current instruction. */
static inline uintptr_t frame_address(const struct registers *registers)
{
    return registers->pc - !registers->is_interrupted;
}

#if CAN_UNWIND && defined(__x86_64__)

/* Where a signal's ucontext_t lies above the stack pointer of the code that returns from it. */
#define CONTEXT_ABOVE_TRAMPOLINE 0
#define CONTEXT_PC offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP])

static inline size_t context_offset(unsigned number)
{
    static const uint8_t places[REGISTERS] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                              REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                              REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};

    return offsetof(ucontext_t, uc_mcontext.gregs) + WORD * places[number];
}

static inline uintptr_t without_signature(uintptr_t address)
{
    return address;
}

/* Of the registers that calls preserve, only these are ever the base of a frame. */
static inline __attribute__((always_inline)) void capture(struct registers *registers)
{
    __asm__ volatile("mov %%rbx, %1; mov %%rbp, %2; mov %%rsp, %3; lea 0(%%rip), %0; nop"
                     : "=a"(registers->pc), "=m"(registers->values[3]),
                       "=m"(registers->values[FRAME_POINTER]),
                       "=m"(registers->values[STACK_POINTER]));
    registers->known = BIT(3) | BIT(FRAME_POINTER) | BIT(STACK_POINTER);
    registers->is_interrupted = true;
}

#elif CAN_UNWIND

#define CONTEXT_ABOVE_TRAMPOLINE 128
#define CONTEXT_PC offsetof(ucontext_t, uc_mcontext.pc)

/* The stack pointer follows x30. */
static inline size_t context_offset(unsigned number)
{
    return offsetof(ucontext_t, uc_mcontext.regs) + WORD * number;
}

/* The instruction is xpaclri, which does nothing where return addresses are not signed. */
static inline uintptr_t without_signature(uintptr_t address)
{
    register uintptr_t link __asm__("x30") = address;

    __asm__("hint #7" : "+r"(link));
    return link;
}

static inline __attribute__((always_inline)) void capture(struct registers *registers)
{
    __asm__ volatile("str x29, %2; mov %1, sp; adr %0, ."
                     : "=&r"(registers->pc), "=&r"(registers->values[STACK_POINTER]),
                       "=m"(registers->values[FRAME_POINTER])
                     :
                     : "x30");
    registers->known = BIT(FRAME_POINTER) | BIT(STACK_POINTER);
    registers->is_interrupted = true;
}

#endif

#endif
