/*
 * Namespaces and clone(). The recorder's address exists in one network namespace only, so a process
 * that leaves it takes a connection along. To the program that descriptor is as good as closed, and
 * its attempts to close every descriptor pass it by.
 */
#include "sandbox.h"

#include <sched.h>
#include <stdarg.h>
#include <unistd.h>

atomic_bool needs_connection;

void before_new_namespaces(uint64_t flags)
{
    if (!(flags & CLONE_NEWNET) || !is_on(RECORDING))
        return;
    needs_connection = true;
    if (evlog_recording_hold_connection_() < 0)
        note_unseen(RECORDING, "what runs in another network namespace");
}

/* With no type given, the descriptor may be of any. */
void before_setns(int types)
{
    before_new_namespaces(types ? (uint64_t)types : CLONE_NEWNET);
}

WRAPPER int unshare(int flags)
{
    before_new_namespaces((uint64_t)flags);
    return REAL(unshare)(flags);
}

WRAPPER int setns(int fd, int types)
{
    before_setns(types);
    return REAL(setns)(fd, types);
}

struct child {
    int (*run)(void *);
    void *argument;
};

/* The child has a copy of its parent's memory. When this returns it ends, with no call of exit().
 */
static int start_child(void *argument)
{
    const struct child *child = argument;

    enter_thread();
    int status = child->run(child->argument);
    note_leaving(true);
    return status;
}

WRAPPER int clone(int (*run)(void *), void *stack, int flags, void *argument, ...)
{
    struct child child = {run, argument};
    va_list list;

    va_start(list, argument);
    void *a = va_arg(list, void *), *b = va_arg(list, void *), *c = va_arg(list, void *);
    va_end(list);

    before_new_namespaces((unsigned)flags);
    if (run && !(flags & (CLONE_VM | CLONE_SETTLS)))
        return REAL(clone)(start_child, stack, flags, &child, a, b, c);
    /* The two would run at once with the same thread-local variables, and so the same buffer. */
    if ((flags & (CLONE_VM | CLONE_VFORK | CLONE_SETTLS)) == CLONE_VM) {
        note_unseen(RECORDING, "a process that shares its memory with a child of clone");
        visible_groups &= RECORDING;
    }
    return REAL(clone)(run, stack, flags, argument, a, b, c);
}

int held_connection(void)
{
    return is_on(RECORDING) && needs_connection ? evlog_recording_held_connection_() : -1;
}

int close_others(unsigned first, unsigned last, int flags)
{
    int held = held_connection();
    int result = 0;

    if (held < 0 || (unsigned)held < first || (unsigned)held > last)
        return REAL(close_range)(first, last, flags);
    if (first < (unsigned)held)
        result = REAL(close_range)(first, (unsigned)held - 1, flags);
    if (result == 0 && (unsigned)held < last)
        result = REAL(close_range)((unsigned)held + 1, last, flags);
    return result;
}

WRAPPER int close_range(unsigned first, unsigned last, int flags)
{
    return close_others(first, last, flags);
}

WRAPPER void closefrom(int first)
{
    int held = held_connection();

    for (; first < held; first++)
        KERNEL(close, first);
    REAL(closefrom)(first == held ? first + 1 : first);
}
