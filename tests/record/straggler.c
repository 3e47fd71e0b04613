/*
 * straggler N: knows nothing of evlog. It installs a seccomp filter that forbids getpid() while a
 * new thread is held up in its Nth call of that.
 */
#include "scenario.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HOLD_NS 20000000

static long (*unwrapped_syscall)(long, ...);
static pthread_t main_thread;
static int calls_left;
static atomic_bool is_time_for_filter;

/*
 * This takes the place of libc's, also for evlog. It keeps the new thread off the CPU without
 * putting it to sleep, as a busy machine would. The parent of a vfork is in such a state.
 */
pid_t getpid(void)
{
    if (!unwrapped_syscall)
        return (pid_t)syscall(SYS_getpid);
    if (!pthread_equal(pthread_self(), main_thread) && --calls_left == 0) {
        is_time_for_filter = true;
        if (unwrapped_syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0L, 0L, 0L, 0L) == 0) {
            unwrapped_syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = HOLD_NS}, NULL);
            unwrapped_syscall(SYS_exit, 0);
        }
    }
    return (pid_t)unwrapped_syscall(SYS_getpid);
}

static void *allocate(void *unused)
{
    void *block = malloc(1);

    KEEP(block);
    free(block);
    is_time_for_filter = true;
    return unused;
}

int main(int argc, char **argv)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    CHECK(argc == 2);
    calls_left = (int)strtol(argv[1], NULL, 10);
    main_thread = pthread_self();
    *(void **)&unwrapped_syscall = dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), "syscall");

    pthread_t straggler = start_thread(allocate, NULL);
    while (!is_time_for_filter)
        sched_yield();
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                  &(struct sock_fprog){sizeof steps / sizeof *steps, steps}) == 0);
    CHECK(pthread_join(straggler, NULL) == 0);
    return 0;
}
