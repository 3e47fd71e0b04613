/*
 * A thread's own stack stays for as long as the thread, so each of its pages is probed only once.
 * Any other stack, such as a coroutine's, may be unmapped at any time, and each walk probes it
 * anew.
 */
#include "unwind/stack.h"

#include "base/probe.h"
#include "base/system.h"

#include <pthread.h>
#include <sys/auxv.h>

/* The main thread's stack grows when it is probed, and has at least twice this much room. */
#define LONGEST_REACH (64 << 20)

/* The part of the thread's own stack that has been probed. */
static _Thread_local struct {
    uintptr_t top;
    uint32_t pages;
    bool is_whole;
} own __attribute__((tls_model("initial-exec")));

static uintptr_t page_of(uintptr_t address)
{
    return address - address % PROBE_PAGE;
}

bool evlog_unwind_can_read(uintptr_t address, size_t size)
{
    uintptr_t page = page_of(address);
    bool can_read = page && address + size > address;

    for (; can_read && page < address + size; page += PROBE_PAGE)
        can_read = is_readable(page);
    return can_read;
}

/* The kernel's random bytes lie above the main thread's frames, and glibc's record above others'.
 */
static uintptr_t find_top(void)
{
    uintptr_t above =
        SYSTEM(gettid, 0) == getpid() ? getauxval(AT_RANDOM) : (uintptr_t)pthread_self();

    return page_of(above) + PROBE_PAGE;
}

static struct window own_window(void)
{
    size_t size = (size_t)own.pages * PROBE_PAGE;

    return (struct window){own.top - size, size};
}

/* Probes the thread's stack down to the address, or to its guard page. */
static struct window reach_down(uintptr_t address)
{
    if (!own.top)
        own.top = find_top();

    /* A signal handler may do the same meanwhile, so each store is true by itself. */
    struct window window = own_window();
    while (!own.is_whole && window.start - address - 1 < LONGEST_REACH) {
        if (evlog_unwind_can_read(window.start - PROBE_PAGE, 1))
            own.pages = (uint32_t)(window.size / PROBE_PAGE + 1);
        else
            own.is_whole = true;
        window = own_window();
    }
    return window;
}

/* What lies below the stack pointer holds no frame, and the program may have protected it. */
static struct window from(struct window window, uintptr_t address)
{
    uintptr_t start = page_of(address);

    return (struct window){start, window.size - (start - window.start)};
}

struct window evlog_unwind_window(uintptr_t stack_pointer)
{
    struct window window = own_window();

    if (!window_holds(window, stack_pointer))
        window = reach_down(stack_pointer);
    return window_holds(window, stack_pointer) ? from(window, stack_pointer) : (struct window){0};
}

struct window evlog_unwind_move_window(uintptr_t address)
{
    struct window window = own_window();

    if (!evlog_unwind_can_read(address, 1))
        return (struct window){0};
    return window_holds(window, address) ? from(window, address)
                                         : (struct window){page_of(address), PROBE_PAGE};
}
