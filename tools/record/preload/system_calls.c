/* System calls by number: those that a program makes through syscall(), and this library's own. */
#include "call.h"
#include "launch.h"
#include "modules.h"
#include "sandbox.h"

#include <linux/futex.h>
#include <linux/sched.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

/* Linux 5.16 added it, with one number for all machines. */
#ifndef SYS_futex_waitv
#define SYS_futex_waitv 449
#endif

#define ARGUMENTS a, b, c, d, e, f

long call_kernel(long number, const long arguments[6])
{
    static long (*_Atomic real)(long, ...);
    int saved = errno;

    if (!real)
        real = (long (*)(long, ...))find_export(libc_module(), "syscall");

    long result = real(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                       arguments[5]);
    if (result == -1)
        result = -errno;
    errno = saved;
    return result;
}

void *map_memory(size_t size)
{
    long address = KERNEL(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

    return address < 0 ? NULL : (void *)address;
}

static bool is_futex_wait(long operation)
{
    int command = (int)operation & FUTEX_CMD_MASK;

    return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
           command == FUTEX_WAIT_REQUEUE_PI;
}

/* C++'s futures, latches and atomic waits come this way, as do Rust's and GLib's locks. */
static __attribute__((noinline)) long wait_on_futex(long number, long a, long b, long c, long d,
                                                    long e, long f)
{
    CALL call = begin_call(!muted && is_on(GROUP_WAIT), "futex", EVLOG_WAIT_OTHER);
    long result = REAL(syscall)(number, ARGUMENTS);

    /* EAGAIN only says that there was no need to wait. */
    call.error = result < 0 && errno != EAGAIN ? errno : 0;
    return result;
}

/* A child that has its own memory and the caller's stack comes back here, as from fork(). */
static long start_child(long number, long a, long b, long c, long d, long e, long f)
{
    long pid = REAL(syscall)(number, ARGUMENTS);

    if (pid == 0)
        enter_thread();
    return pid;
}

static __attribute__((noinline)) long exec_program(long number, long a, long b, long c, long d,
                                                   long e, long f)
{
    return exec_by_number(number, (const long[]){ARGUMENTS});
}

static long set_up_ring(long number, long a, long b, long c, long d, long e, long f)
{
    long fd = REAL(syscall)(number, ARGUMENTS);

    if (fd >= 0)
        note_io_uring();
    return fd;
}

/* libevlog's own system calls are not the program's. */
#define IS_PROGRAMS (module_of(__builtin_return_address(0)) != evlog_module())

WRAPPER long syscall(long number, ...)
{
    va_list list;

    va_start(list, number);
    long a = va_arg(list, long), b = va_arg(list, long), c = va_arg(list, long);
    long d = va_arg(list, long), e = va_arg(list, long), f = va_arg(list, long);
    va_end(list);

    switch (number) {
    case SYS_futex:
    case SYS_futex_waitv:
        if ((number != SYS_futex || is_futex_wait(b)) && IS_PROGRAMS)
            return wait_on_futex(number, ARGUMENTS);
        break;
    case SYS_seccomp:
        if (before_seccomp((unsigned)a, (unsigned)b, (const void *)c))
            return after_harmless_filter(REAL(syscall)(number, ARGUMENTS));
        break;
    case SYS_prctl:
        if (before_prctl((int)a, b, (const void *)c))
            return after_harmless_filter(REAL(syscall)(number, ARGUMENTS));
        break;
    case SYS_rt_sigaction:
        if (a == EVLOG_RECORDING_SIGNAL && b && IS_PROGRAMS && is_on(RECORDING))
            evlog_recording_give_up_signal_();
        break;
    case SYS_unshare:
        before_new_namespaces((uint64_t)a);
        break;
    case SYS_setns:
        before_setns((int)b);
        break;
    case SYS_clone:
    case SYS_clone3: {
        const struct clone_args *how = number == SYS_clone3 ? (const void *)a : NULL;
        uint64_t flags = how ? how->flags : (uint64_t)a;

        before_new_namespaces(flags);
        if (!(flags & (CLONE_VM | CLONE_SETTLS)) && !(how ? how->stack : (uint64_t)b))
            return start_child(number, ARGUMENTS);
        break;
    }
    case SYS_execve:
    case SYS_execveat:
        return exec_program(number, ARGUMENTS);
    case SYS_exit_group:
        note_leaving(true);
        break;
    case SYS_close:
        a = IS_PROGRAMS && (int)a == held_connection() ? -1 : a;
        break;
    case SYS_close_range:
        if (IS_PROGRAMS)
            return close_others((unsigned)a, (unsigned)b, (int)c);
        break;
    case SYS_io_uring_setup:
        return set_up_ring(number, ARGUMENTS);
    default:
        break;
    }
    return REAL(syscall)(number, ARGUMENTS);
}
