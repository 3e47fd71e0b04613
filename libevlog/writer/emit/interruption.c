/*
 * Finds out whether a signal handler is still running. For as long as it is, the context that the
 * kernel saved for its return lies on the stack above it, and points into the event's frame.
 */
#include "writer/emit/interruption.h"

#include "base/probe.h"

#include <signal.h>

/* An event's calls take less stack than this. */
#define DEEPEST_EVENT (64 << 10)

/* A handler is taken to use less stack than this. */
#define DEEPEST_HANDLER (8 << 20)

/* The start of a ucontext_t, which is all that is read of one. */
#define CONTEXT_SIZE 512

#define USER_CODE_SEGMENT 0x33

/* It reads stack memory that belongs to others, or to nobody. */
#define UNCHECKED static __attribute__((no_sanitize_address, no_sanitize_thread, noinline))

/* The stack pointer in a context that the kernel saved, or 0 if the bytes are something else. */
UNCHECKED uintptr_t saved_stack_pointer(const ucontext_t *context)
{
    if (context->uc_link)
        return 0;
#if defined(__x86_64__)
    greg_t segments = context->uc_mcontext.gregs[REG_CSGSFS];

    /* The floating-point state follows closely. Valgrind leaves the segment registers at 0. */
    if ((uintptr_t)context->uc_mcontext.fpregs - (uintptr_t)context < PROBE_PAGE &&
        context->uc_flags <= UINT8_MAX && (!segments || (uint16_t)segments == USER_CODE_SEGMENT))
        return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
#elif defined(__aarch64__)
    if (!context->uc_flags && context->uc_mcontext.pc && context->uc_mcontext.pc % 4 == 0)
        return context->uc_mcontext.sp;
#endif
    return 0;
}

static uint64_t blocked_signals(void)
{
    uint64_t mask = 0;

    SYSTEM(rt_sigprocmask, (long)SIG_BLOCK, NULL, &mask, sizeof mask);
    return mask;
}

/* The library leaves SIGBUS unblocked, for its guard. */
static bool blocks_all(uint64_t mask)
{
    uint64_t unblockable = 1U << (SIGKILL - 1) | 1U << (SIGSTOP - 1) | 1U << (SIGBUS - 1);
    uint64_t standard = 0x7fffffff;

    return ((mask | unblockable) & standard) == standard;
}

/* Whether a handler might run with the same signals blocked as the code that it interrupted. */
static bool any_handler_leaves_mask(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;

        if (sigaction(number, NULL, &action) == 0 && action.sa_flags & SA_NODEFER)
            return true;
    }
    return false;
}

/* A context that a jump left behind stays on the stack until something overwrites it. */
UNCHECKED bool is_left_behind(const ucontext_t *context, uintptr_t here, uint64_t mask)
{
    uintptr_t alternate = (uintptr_t)context->uc_stack.ss_sp;
    size_t size = context->uc_stack.ss_size;

    if ((uintptr_t)context - alternate < size && here - alternate >= size)
        return true;
    return *(const uint64_t *)&context->uc_sigmask == mask && !any_handler_leaves_mask();
}

enum finding {
    NO_HANDLER,
    HANDLER_LEFT,
    HANDLER_RUNS
};

/* Searches the stack from `here` upward for a signal that interrupted the event of `frame`. */
static enum finding find_handler(uintptr_t here, uintptr_t frame, uint64_t mask)
{
    uintptr_t end = frame - here < DEEPEST_HANDLER ? frame : here + DEEPEST_HANDLER;
    uintptr_t readable_end = here - here % PROBE_PAGE + PROBE_PAGE;
    enum finding finding = NO_HANDLER;

    for (uintptr_t at = here - here % 16; at + CONTEXT_SIZE <= end; at += 16) {
        const ucontext_t *context = (const ucontext_t *)at; /* NOLINT(performance-no-int-to-ptr) */

        if (at + CONTEXT_SIZE > readable_end) {
            if (!is_readable(readable_end))
                break;
            readable_end += PROBE_PAGE;
        }
        if (frame - saved_stack_pointer(context) < DEEPEST_EVENT) {
            if (!is_left_behind(context, here, mask))
                return HANDLER_RUNS;
            finding = HANDLER_LEFT;
        }
    }
    return finding;
}

/* The call-out's frame, or 0 if its memory has been put to another use. */
UNCHECKED uintptr_t frame_of(const struct call_out *call_out)
{
    return is_readable((uintptr_t)call_out) && is_readable((uintptr_t)&call_out->frame) &&
                   call_out->canary == (CALL_OUT_CANARY ^ call_out->frame)
               ? call_out->frame
               : 0;
}

/* What a call-out calls lies below its record, unless a sanitizer keeps that off the stack. */
static uintptr_t lowest_address(const struct call_out *call_out, uintptr_t frame)
{
    return frame - (uintptr_t)call_out < PROBE_PAGE ? (uintptr_t)call_out : frame;
}

static bool was_abandoned(uintptr_t here)
{
    bool calls_out = evlog_self.pass == PASS_BUSY;

    /*
     * When the library is busy with its own work on this thread, such as the thread's exit, it has
     * recorded no frame to look for.
     */
    if (calls_out && !evlog_self.call_out)
        return false;

    uintptr_t frame = calls_out ? frame_of(evlog_self.call_out) : ~evlog_self.pass;
    if (!frame)
        return true;

    uint64_t mask = blocked_signals();
    enum finding finding = find_handler(here, frame, mask);
    if (finding != NO_HANDLER)
        return finding == HANDLER_LEFT;
    /*
     * With no signal in between, only a call can lead from the other event to this one. Besides the
     * call-outs, there are those made under the lock, and the handlers that ThreadSanitizer calls
     * itself. Both have all signals blocked.
     */
    return here >= (calls_out ? lowest_address(evlog_self.call_out, frame) : frame) ||
           !(calls_out || blocks_all(mask));
}

bool evlog_event_was_abandoned(uintptr_t frame)
{
#if defined(__x86_64__) || defined(__aarch64__)
    int saved = errno;
    bool abandoned = was_abandoned(frame);

    errno = saved;
    return abandoned;
#else
    return false;
#endif
}
