/* Tells libevlog what it needs to keep its samples off a small signal stack. */
#include "preload.h"

#include <signal.h>

/* A sanitizer calls these as it starts, when it is too early to join. */
static bool has_joined(void)
{
    return !(*switches & UNSTARTED) && is_on(RECORDING);
}

WRAPPER int sigaltstack(const stack_t *stack, stack_t *old)
{
    int result = REAL(sigaltstack)(stack, old);

    if (result == 0 && stack && has_joined())
        evlog_recording_signal_stack_();
    return result;
}

WRAPPER int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    int result = REAL(sigaction)(number, action, old);

    if (result == 0 && action && has_joined())
        evlog_recording_signal_action_(number);
    return result;
}
