/* The steps of a server: it gives up its rights, and starts workers. */
#include "subject.h"

#include <signal.h>
#include <unistd.h>

#define NOBODY 65534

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
