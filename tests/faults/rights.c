/* The steps of a server: it gives up its rights, and starts workers. */
#include "subject.h"

#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#define NOBODY 65534

#ifndef AT_MINSIGSTKSZ /* glibc 2.28 lacks it */
#define AT_MINSIGSTKSZ 51
#endif

STEP(drop_root)
{
    REQUIRE(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
}

STEP(set_root_aside)
{
    REQUIRE(seteuid(NOBODY) == 0);
}

STEP(chroot)
{
    REQUIRE(chroot(words[0]) == 0 && chdir("/") == 0);
}

static pid_t start_worker(uint64_t events, const char *ending)
{
    pid_t worker = fork();

    if (worker)
        return worker;
    forget_lanes();
    emit_numbered(events);
    if (is(ending, "kill"))
        raise(SIGKILL);
    _exit(is(ending, "close") ? -evlog_close() : 0);
}

/* ROUNDS times, COUNT workers at once emit EVENTS each, and end by "close", "_exit" or "kill". */
STEP(workers)
{
    pid_t workers[16];
    int64_t count = number(words[1]);

    REQUIRE(count <= 16);
    for (int64_t round = 0; round < number(words[0]); round++) {
        for (int64_t i = 0; i < count; i++)
            workers[i] = start_worker((uint64_t)number(words[2]), words[3]);
        for (int64_t i = 0; i < count; i++)
            REQUIRE(await_child(workers[i]) == (is(words[3], "kill") ? -SIGKILL : 0));
    }
}

static void *run_worker(void *unused)
{
    pid_t worker = start_worker(0, "_exit");

    REQUIRE(await_child(worker) == 0);
    return unused;
}

STEP(fork_on_another_thread)
{
    pthread_detach(start_thread(run_worker, NULL));
}

static void fork_and_wait(int signal)
{
    pid_t child = fork();

    (void)signal;
    if (!child)
        _exit(0);
    REQUIRE(await_child(child) == 0);
}

/* A handler forks, as that of a crash reporter does, with 8 KiB of stack beyond the kernel's frame.
 */
STEP(fork_on_a_small_stack)
{
    size_t page = (size_t)getpagesize(), size = getauxval(AT_MINSIGSTKSZ) + 8192;
    char *memory =
        mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction action = {.sa_handler = fork_and_wait, .sa_flags = SA_ONSTACK};

    REQUIRE(mprotect(memory, page, PROT_NONE) == 0);
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = memory + page, .ss_size = size}, NULL) == 0);
    REQUIRE(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
}

/* A child of vfork() calls "open", "flush" or "close". The answer is the errno that it got. */
STEP(call_in_vfork)
{
    const char *call = words[0];
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t child = vfork();

    if (!child && is(call, "open"))
        _exit(-evlog_open("other.evl", NULL));
    if (!child)
        _exit(is(call, "flush") ? -evlog_flush() : -evlog_close());
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    answer("%d", await_child(child));
}
