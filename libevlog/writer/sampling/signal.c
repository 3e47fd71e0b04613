#include "writer/sampling/signal.h"

#include "base/system.h"
#include "writer/sampling/sample.h"

#include <stdatomic.h>

/* The kernel needs up to 12 KiB of a stack for each signal. */
#define SMALL_SIGNAL_STACK (32 << 10)

#define LAST_SIGNAL 64

/* libc's sigaction() refuses the signal, so this is the kernel's struct. */
struct action {
    union {
        void (*handler)(int number, siginfo_t *info, void *context);
        void (*disposition)(int number);
    };
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

#ifdef __x86_64__
/* Where a handler returns to. Debuggers and unwinders know these very instructions. */
__attribute__((visibility("hidden"))) void evlog_signal_return(void);
__asm__(".pushsection .text\n"
        "nop\n"
        ".globl evlog_signal_return\n"
        ".hidden evlog_signal_return\n"
        "evlog_signal_return: movq $15, %rax\n"
        "syscall\n"
        ".popsection");
#define RESTORER evlog_signal_return
#define HAS_RESTORER 0x04000000
#else
#define RESTORER NULL
#define HAS_RESTORER 0
#endif

static void (*_Atomic replaced)(int number, siginfo_t *info, void *context);
static _Atomic bool has_small_stack;

static bool exchange(int number, const struct action *action, struct action *old)
{
    return SYSTEM(rt_sigaction, (long)number, action, old, sizeof action->mask) == 0;
}

static __attribute__((noinline)) void pass_on(int number, siginfo_t *info, void *context)
{
    struct action action = {.handler = replaced};

    if (action.disposition == SIG_DFL) {
        exchange(number, &action, NULL);
        SYSTEM(tgkill, SYSTEM(getpid, 0), SYSTEM(gettid, 0), (long)number);
    } else if (action.disposition != SIG_IGN) {
        action.handler(number, info, context);
    }
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code == SI_TIMER)
        evlog_sample_take(info, context);
    else
        pass_on(number, info, context);
}

/*
 * The handler stays off the program's signal stacks, which may be too small or long since freed.
 * But Go's code runs on stacks of a few hundred bytes. Its runtime moves the handlers that it finds
 * to its signal stacks, and is known by its own handler of SIGURG, which runs there.
 */
static unsigned long stack_flag(void)
{
    struct action urgent;

    return exchange(SIGURG, NULL, &urgent) ? urgent.flags & SA_ONSTACK : 0;
}

bool evlog_signal_take(void)
{
    struct action old, ours = {.handler = on_signal,
                               .flags = SA_SIGINFO | SA_RESTART | HAS_RESTORER,
                               .restorer = RESTORER,
                               .mask = BLOCKED_WHILE_SAMPLING};

    if (!exchange(SAMPLE_SIGNAL, NULL, &old))
        return false;
    if (old.handler == on_signal)
        return true;
    replaced = old.handler;
    ours.flags |= stack_flag();
    return exchange(SAMPLE_SIGNAL, &ours, NULL);
}

bool evlog_signal_is_ours(void)
{
    struct action action;

    return exchange(SAMPLE_SIGNAL, NULL, &action) && action.handler == on_signal;
}

bool evlog_signal_is_held_up(const sigset_t *mask)
{
    uint64_t pending = 0;

    if (has_sample_signal(mask) && !has_small_stack)
        SYSTEM(rt_sigpending, &pending, sizeof pending);
    return pending & SIGNAL_BIT(SAMPLE_SIGNAL);
}

static bool needs_shield(const struct action *action)
{
    return action->disposition != SIG_DFL && action->disposition != SIG_IGN &&
           action->flags & SA_ONSTACK && !(action->mask & SIGNAL_BIT(SAMPLE_SIGNAL));
}

void evlog_signal_shield(int number)
{
    struct action found, displaced;

    if (!has_small_stack || !exchange(number, NULL, &found) || !needs_shield(&found))
        return;

    /* If the program has changed its action this very moment, that one is put back. */
    struct action shielded = found;
    shielded.mask |= SIGNAL_BIT(SAMPLE_SIGNAL);
    if (exchange(number, &shielded, &displaced) &&
        (displaced.handler != found.handler || displaced.flags != found.flags))
        exchange(number, &displaced, NULL);
}

void evlog_signal_shield_all(void)
{
    for (int number = 1; has_small_stack && number <= LAST_SIGNAL; number++)
        evlog_signal_shield(number);
}

void evlog_signal_note_stack(const stack_t *stack)
{
    if (!(stack->ss_flags & SS_DISABLE) && stack->ss_size && stack->ss_size < SMALL_SIGNAL_STACK &&
        !atomic_exchange(&has_small_stack, true))
        evlog_signal_shield_all();
}

void evlog_signal_unshield_thread(void)
{
    uint64_t bit = SIGNAL_BIT(SAMPLE_SIGNAL);

    if (has_small_stack)
        SYSTEM(rt_sigprocmask, (long)SIG_UNBLOCK, &bit, NULL, sizeof bit);
}
