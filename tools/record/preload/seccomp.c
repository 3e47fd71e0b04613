/*
 * Seccomp filters. Before one is installed it is run on the system calls that recording needs. If
 * it allows them all, as a list of forbidden calls mostly does, recording goes on. Otherwise the
 * process is confined: neither this library nor libevlog makes a system call in it again.
 */
#include "sandbox.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define OWN_ARCHITECTURE UNKNOWN
#endif

/* In place of a 32-bit value. */
#define UNKNOWN (-1LL)

/* These bound the search through a filter that looks at many arguments. */
#define MAX_STEPS 20000
#define MAX_BRANCHES 32

/* These take over a second. They end a wait for a thread that a fork has left behind. */
#define MAX_SPINS ((uint64_t)1 << 33)

static const int needed_calls[] = {EVLOG_RECORDING_SYSTEM_CALLS,
                                   SYS_mprotect,
                                   SYS_pread64,
                                   SYS_newfstatat,
                                   SYS_faccessat,
                                   SYS_fgetxattr,
                                   SYS_readlinkat,
                                   SYS_getcwd,
                                   SYS_getresuid,
                                   SYS_getresgid};

struct trial {
    const struct sock_fprog *filter;
    int call;
    int steps;
};

/* The arguments that filters commonly look at, and what evlog passes for them. */
static const struct {
    int call;
    unsigned index;
    uint32_t value;
} known_arguments[] = {
    {SYS_socket, 0, AF_UNIX},
    {SYS_socketpair, 0, AF_UNIX},
    {SYS_prctl, 0, PR_GET_NAME},
    {SYS_mmap, 2, PROT_READ | PROT_WRITE},
    {SYS_mprotect, 2, PROT_READ | PROT_WRITE},
};

/* A word of struct seccomp_data. */
static int64_t load_word(int call, uint32_t offset)
{
    if (offset == offsetof(struct seccomp_data, nr))
        return call;
    if (offset == offsetof(struct seccomp_data, arch))
        return OWN_ARCHITECTURE;
    for (size_t i = 0; i < COUNT_OF(known_arguments); i++)
        if (call == known_arguments[i].call &&
            offset / 8 == offsetof(struct seccomp_data, args) / 8 + known_arguments[i].index)
            return offset % 8 ? 0 : known_arguments[i].value;
    return UNKNOWN;
}

static bool jump_is_taken(const struct sock_filter *jump, uint32_t value)
{
    switch (BPF_OP(jump->code)) {
    case BPF_JEQ:
        return value == jump->k;
    case BPF_JGT:
        return value > jump->k;
    case BPF_JGE:
        return value >= jump->k;
    default:
        return value & jump->k;
    }
}

static bool is_allowing(uint32_t verdict)
{
    verdict &= SECCOMP_RET_ACTION_FULL;
    return verdict == SECCOMP_RET_ALLOW || verdict == SECCOMP_RET_LOG;
}

/* Runs the filter from `at`, and both ways from a jump that depends on something unknown. */
static bool always_allows(struct trial *trial, size_t at, int64_t value, int branches)
{
    for (; at < trial->filter->len && ++trial->steps < MAX_STEPS; at++) {
        const struct sock_filter *step = &trial->filter->filter[at];

        if (BPF_CLASS(step->code) == BPF_RET)
            return BPF_RVAL(step->code) == BPF_K && is_allowing(step->k);
        if (step->code == (BPF_LD | BPF_W | BPF_ABS))
            value = load_word(trial->call, step->k);
        else if (step->code == (BPF_ALU | BPF_AND | BPF_K) && value != UNKNOWN)
            value &= step->k;
        else if (BPF_CLASS(step->code) != BPF_JMP)
            value = UNKNOWN;
        else if (BPF_OP(step->code) == BPF_JA)
            at += step->k;
        else if (BPF_SRC(step->code) == BPF_K && value != UNKNOWN)
            at += jump_is_taken(step, (uint32_t)value) ? step->jt : step->jf;
        else if (branches < MAX_BRANCHES &&
                 always_allows(trial, at + 1 + step->jt, value, branches + 1))
            at += step->jf;
        else
            return false;
    }
    return false;
}

static bool is_harmless(const struct sock_fprog *filter)
{
    for (size_t i = 0; i < COUNT_OF(needed_calls); i++)
        if (!always_allows(&(struct trial){filter, needed_calls[i], 0}, 0, 0, 0))
            return false;
    return true;
}

/*
 * Confining takes system calls of its own, so a thread waits for any other that is at it. It spins,
 * since a third may install its filter at any moment.
 */
static void confine(void)
{
    static _Atomic unsigned confiners;

    confiners++;

    bool was_recording = is_on(RECORDING);
    visible_groups = 0;
    if (was_recording)
        evlog_recording_confine_();
    confiners--;
    for (uint64_t turn = 0; confiners && turn < MAX_SPINS; turn++)
        continue;
}

/* A program finds out what the kernel offers by calls with no filter, which fail. */
static bool before_filter(const struct sock_fprog *filter)
{
    if (!filter || !filter->filter || !filter->len)
        return false;
    if (is_harmless(filter))
        return true;
    confine();
    return false;
}

bool before_seccomp(unsigned operation, unsigned flags, const void *argument)
{
    if (operation == SECCOMP_SET_MODE_STRICT && !flags && !argument)
        confine();
    return operation == SECCOMP_SET_MODE_FILTER && before_filter(argument);
}

/* Without the time stamp counter, a look at the clock would end the process. */
bool before_prctl(int option, long mode, const void *argument)
{
    if ((option == PR_SET_SECCOMP && mode == SECCOMP_MODE_STRICT) ||
        (option == PR_SET_TSC && mode == PR_TSC_SIGSEGV))
        confine();
    return option == PR_SET_SECCOMP && mode == SECCOMP_MODE_FILTER && before_filter(argument);
}

long after_harmless_filter(long result)
{
    if (result >= 0 && is_on(RECORDING))
        evlog_recording_accept_filter_();
    return result;
}

WRAPPER int prctl(int option, ...)
{
    va_list list;

    va_start(list, option);
    long a = va_arg(list, long), b = va_arg(list, long);
    long c = va_arg(list, long), d = va_arg(list, long);
    va_end(list);

    if (before_prctl(option, a, (const void *)b))
        return (int)after_harmless_filter(REAL(prctl)(option, a, b, c, d));
    return REAL(prctl)(option, a, b, c, d);
}
