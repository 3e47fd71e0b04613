/* What servers do to their own process: signal handlers and masks, pinning, locked memory. */
#include "subject.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int __real_madvise(void *address, size_t size, int advice);
int __wrap_madvise(void *address, size_t size, int advice);

static sigjmp_buf after_fault;
static struct sigaction replaced;
static _Atomic int handled;
static volatile char *own_mapping;

/* As crash reporters do: it takes its own faults, and passes others to the handler before it. */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
    if (info->si_code > 0 && info->si_addr != own_mapping) {
        REQUIRE(replaced.sa_flags & SA_SIGINFO);
        replaced.sa_sigaction(number, info, context);
        return;
    }
    handled++;
    if (info->si_code > 0)
        siglongjmp(after_fault, 1);
}

/* Takes only its own faults, and ends the process at any other. */
static void on_bus_error_strictly(int number, siginfo_t *info, void *context)
{
    REQUIRE(info->si_code <= 0 || info->si_addr == own_mapping);
    on_bus_error(number, info, context);
}

/* "chain" or "strict" */
STEP(handle_bus_errors)
{
    struct sigaction action = {
        .sa_sigaction = is(words[0], "chain") ? on_bus_error : on_bus_error_strictly,
        .sa_flags = SA_SIGINFO,
    };

    REQUIRE(sigaction(SIGBUS, &action, &replaced) == 0);
}

/* Answers whether the handler that is installed is the program's own. */
STEP(has_own_bus_handler)
{
    struct sigaction action;

    sigaction(SIGBUS, NULL, &action);
    answer("%d",
           action.sa_sigaction == on_bus_error || action.sa_sigaction == on_bus_error_strictly);
}

/* Reads past the end of a file of its own. Answers how many signals its handler has taken. */
STEP(fault_in_own_file)
{
    own_mapping = mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    REQUIRE(own_mapping != MAP_FAILED);
    if (!sigsetjmp(after_fault, true))
        REQUIRE(*own_mapping);
    answer("%d", handled);
}

STEP(raise_bus_error)
{
    raise(SIGBUS);
    answer("%d", handled);
}

/* Threads that it starts afterwards inherit that. */
STEP(block_all_signals)
{
    sigset_t all;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}

/* With "sent", someone else has sent it. */
STEP(send_and_await_bus_error)
{
    sigset_t bus;

    sigemptyset(&bus);
    sigaddset(&bus, SIGBUS);
    REQUIRE(is(words[0], "sent") || kill(getpid(), SIGBUS) == 0);
    answer("%d", sigtimedwait(&bus, NULL, &(struct timespec){.tv_sec = 60}));
}

/* Answers with an errno. */
STEP(become_real_time)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    answer("%d", sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 10})
                     ? errno
                     : 0);
}

void forbid_call(long call)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, (uint32_t)call, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };

    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                    &(struct sock_fprog){sizeof filter / sizeof *filter, filter}) == 0);
}

/* "affinity" or "acct". */
STEP(forbid)
{
    forbid_call(is(words[0], "affinity") ? SYS_sched_setaffinity : SYS_acct);
}

/* MILLISECONDS, of the thread's CPU time and with no event. */
STEP(spin)
{
    struct timespec start, now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 <
           number(words[0]));
}

/* With OLD_KERNEL, it is as before Linux 4.14. */
int __wrap_madvise(void *address, size_t size, int advice)
{
    if (advice == MADV_WIPEONFORK && getenv("OLD_KERNEL")) {
        errno = EINVAL;
        return -1;
    }
    return __real_madvise(address, size, advice);
}
