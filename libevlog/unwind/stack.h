/* Reads of the stack that cannot fault, wherever the tables or a damaged frame point. */
#ifndef EVLOG_UNWIND_STACK_H
#define EVLOG_UNWIND_STACK_H

#include "unwind/machine.h"

/* The addresses from which one walk knows that it can read a word. */
struct window {
    uintptr_t start;
    size_t size;
};

/* The window to start with, for a walk whose first frame has this stack pointer. */
struct window evlog_unwind_window(uintptr_t stack_pointer);

/* A window that holds the address, or an empty one if it is not readable. */
struct window evlog_unwind_move_window(uintptr_t address);

/* Whether the bytes are readable. */
bool evlog_unwind_can_read(uintptr_t address, size_t size);

static inline bool window_holds(struct window window, uintptr_t address)
{
    return address - window.start < window.size;
}

/* The word belongs to another function's frame, which a sanitizer would object to. */
static inline __attribute__((no_sanitize("address", "thread", "undefined"))) uintptr_t
stack_word(uintptr_t address)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the window has been probed. */
    return *(const volatile uintptr_t *)address;
}

static inline bool read_stack(struct window *window, uintptr_t address, uintptr_t *value)
{
    if (address % WORD)
        return false;
    if (!window_holds(*window, address)) {
        *window = evlog_unwind_move_window(address);
        if (!window->size)
            return false;
    }
    *value = stack_word(address);
    return true;
}

#endif
