/*
 * The functions that instrumented code calls. Each is a jump into libevlog, through an address that
 * is bound at the start, so it leaves the stack and the registers as they are.
 */
#include <evlog/hooks.h>

#define HOOK __attribute__((visibility("default")))

/* NOLINTBEGIN(bugprone-reserved-identifier) */
HOOK void __cyg_profile_func_enter(void *function, void *return_address);
HOOK void __cyg_profile_func_exit(void *function, void *return_address);

void __cyg_profile_func_enter(void *function, void *return_address)
{
    evlog_hook_enter_(function, return_address);
}

void __cyg_profile_func_exit(void *function, void *return_address)
{
    evlog_hook_exit_(function, return_address);
}

#ifdef __x86_64__
HOOK void __fentry__(void);
HOOK void __return__(void);

__attribute__((naked)) void __fentry__(void)
{
    __asm__("jmp *evlog_hook_fentry_@GOTPCREL(%rip)");
}

__attribute__((naked)) void __return__(void)
{
    __asm__("jmp *evlog_hook_return_@GOTPCREL(%rip)");
}
#endif
/* NOLINTEND(bugprone-reserved-identifier) */
