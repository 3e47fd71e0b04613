/*
 * Runs workload() one instruction at a time, and at each compares the unwinder's stack with the
 * chain of calls that it has seen being made. It prints what it counted as JSON.
 *
 * x86-64 has a flag that traps after every instruction, in every module. On arm64 each instruction
 * of this program's workload and PLT is replaced with a breakpoint, but for the one that is to run.
 */
#include "unwind/unwind.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <ucontext.h>

#define DEEPEST 128

void workload(void);

struct call {
    uintptr_t return_address, stack_pointer;
};

static struct call calls[DEEPEST];
static size_t depth;
static uintptr_t base[DEEPEST]; /* the callers of run() */
static size_t base_count;
static uintptr_t last_pc, last_sp;
static unsigned long steps, wrong, in_vdso, in_loader, deepest;
static uintptr_t wrong_at[DEEPEST];

static bool agrees(const uintptr_t *frames, struct unwound stack, uintptr_t pc)
{
    if (!stack.is_complete || stack.count != 1 + depth + base_count || frames[0] != pc)
        return false;
    for (size_t i = 0; i < depth; i++) {
        if (frames[1 + i] != calls[depth - 1 - i].return_address - 1)
            return false;
    }
    for (size_t i = 0; i < base_count; i++) {
        if (frames[1 + depth + i] != base[i])
            return false;
    }
    return true;
}

/* From the handler itself, the same frames must follow its own two and the kernel's. */
static __attribute__((noinline)) void check(const ucontext_t *context, uintptr_t pc)
{
    uintptr_t frames[DEEPEST];
    struct unwind_module module;
    bool is_right = agrees(frames, evlog_unwind_context(context, frames, DEEPEST), pc);
    struct unwound stack = evlog_unwind_caller(frames, DEEPEST);

    stack.count -= 3;
    if (!(is_right && agrees(frames + 3, stack, pc)) && wrong++ < DEEPEST)
        wrong_at[wrong - 1] = pc;
    steps++;
    deepest = depth > deepest ? depth : deepest;
    if (evlog_unwind_module(pc, &module)) {
        in_vdso += module.start == getauxval(AT_SYSINFO_EHDR);
        in_loader += module.bias == getauxval(AT_BASE);
    }
}

static void follow(const ucontext_t *context, uintptr_t pc, uintptr_t sp, struct call new_call)
{
    if (new_call.return_address)
        calls[depth++] = new_call;
    else if (depth && pc == calls[depth - 1].return_address && sp == calls[depth - 1].stack_pointer)
        depth--;
    if (depth)
        check(context, pc);
    last_pc = pc;
    last_sp = sp;
}

#ifdef __x86_64__

static void on_trap(int number, siginfo_t *info, void *argument)
{
    const ucontext_t *context = argument;
    uintptr_t pc = (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
    uintptr_t sp = (uintptr_t)context->uc_mcontext.gregs[REG_RSP], top = *(uintptr_t *)sp;
    bool has_called = sp == last_sp - 8 && top - last_pc - 2 < 7 && pc != top;

    (void)number, (void)info;
    follow(context, pc, sp, (struct call){has_called ? top : 0, last_sp});
}

#define START_STEPPING() __asm__ volatile("pushfq; orq $256, (%rsp); popfq; nop")
#define STOP_STEPPING() __asm__ volatile("pushfq; andq $-257, (%rsp); popfq")

#else

#define BREAKPOINT 0xd4200000

/* The workload is a library of its own, so that the handler runs through no breakpoint. */
static uint32_t *code, original[1 << 16];
static size_t code_count;

static void put(uint32_t *at, uint32_t instruction)
{
    *at = instruction;
    __builtin___clear_cache((char *)at, (char *)(at + 1));
}

static void on_trap(int number, siginfo_t *info, void *argument)
{
    const ucontext_t *context = argument;
    uintptr_t pc = context->uc_mcontext.pc, sp = context->uc_mcontext.sp;
    uintptr_t link = context->uc_mcontext.regs[30];
    uint32_t last = last_pc ? *(uint32_t *)last_pc : 0;
    bool has_called = !last_pc || last >> 26 == 0x25 || (last & 0xfffffc1f) == 0xd63f0000;

    (void)number, (void)info;
    if (last_pc)
        put((uint32_t *)last_pc, BREAKPOINT);

    /* The unwinder knows a stub by its instructions, so it has to see those around this one. */
    size_t at = (size_t)((uint32_t *)pc - code), first = at < 4 ? 0 : at - 4;
    for (size_t i = first; i < at + 4 && i < code_count; i++)
        put(&code[i], original[i]);
    follow(context, pc, sp, (struct call){has_called && pc != link ? link : 0, sp});
    for (size_t i = first; i < at + 4 && i < code_count; i++)
        put(&code[i], i == at ? original[i] : BREAKPOINT);
}

static void start_stepping(void)
{
    struct unwind_module module;

    evlog_unwind_module((uintptr_t)workload, &module);
    code = (uint32_t *)(module.bias + strtoul(getenv("CODE_START"), NULL, 0));
    code_count = (module.bias + strtoul(getenv("CODE_END"), NULL, 0) - (uintptr_t)code) / 4;
    mprotect((void *)module.start, (uintptr_t)(code + code_count) - module.start,
             PROT_READ | PROT_WRITE | PROT_EXEC);
    memcpy(original, code, 4 * code_count);
    for (size_t i = 0; i < code_count; i++)
        put(&code[i], BREAKPOINT);
}

#define START_STEPPING() start_stepping()
#define STOP_STEPPING()                     \
    memcpy(code, original, 4 * code_count), \
        __builtin___clear_cache((char *)code, (char *)(code + code_count))

#endif

static __attribute__((noinline)) void run(void)
{
    uintptr_t frames[DEEPEST];
    void (*volatile start)(void) = workload;

    base_count = evlog_unwind_caller(frames, DEEPEST).count - 1;
    memcpy(base, frames + 1, base_count * sizeof *base);
    START_STEPPING();
    start();
    STOP_STEPPING();
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    struct unwind_module module = {0};

    if (!evlog_unwind_start() || sigaction(SIGTRAP, &action, NULL))
        return 1;
    run();
    printf("{\"steps\": %lu, \"deepest\": %lu, \"in_vdso\": %lu, \"in_loader\": %lu, \"wrong\": [",
           steps, deepest, in_vdso, in_loader);
    for (size_t i = 0; i < wrong && i < DEEPEST; i++) {
        evlog_unwind_module(wrong_at[i], &module);
        printf("%s\"%s+%#lx\"", i ? ", " : "", module.path, wrong_at[i] - module.bias);
    }
    puts("]}");
    return 0;
}
