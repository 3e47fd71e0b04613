/* Makes a process join the recording, and follows it through fork() and exit. */
#include "launch.h"
#include "modules.h"
#include "sandbox.h"

#include <pty.h>
#include <stdlib.h>
#include <unistd.h>

static const uint32_t unstarted = UNSTARTED;
static const uint32_t off = 0;

const uint32_t *_Atomic switches = &unstarted;
_Atomic uint32_t visible_groups = UINT32_MAX;
PER_THREAD volatile bool muted;
bool is_loaded;

COLD void *find_real(_Atomic(void *) *kept, const char *name)
{
    void *address = find_next(name);

    atomic_store(kept, address);
    return address;
}

void enter_thread(void)
{
    if (is_on(RECORDING))
        evlog_recording_join_();
}

void note_unseen(uint32_t groups, const char *what)
{
    if (is_on(groups))
        evlog_recording_unseen_(what);
}

static void read_memory(void)
{
    if (muted || !is_on(GROUP_MEMORY))
        return;
    muted = true;
    take_reading();
    muted = false;
}

/*
 * Other libraries' constructors run before this one's, and their calls count too. But libc has to
 * have set up the environment, and a sanitizer has to have started.
 */
COLD uint32_t start_recording(void)
{
    int saved = errno;

    if (muted || (!is_loaded && (!environ || is_intercepted())))
        return 0;
    switches = &off;
    bypass_interceptors();
    remember_environment();

    const uint32_t *word = evlog_recording_join_();
    if (word) {
        switches = word;
        needs_connection = evlog_recording_held_connection_() >= 0;
        remember_loader();
        yield_to_interceptors();
        yield_to_gprof();
        wrap_allocator();
        wrap_streams();
        watch_bypasses();
        read_memory();
    } else if (!is_loaded) {
        switches = &unstarted;
    }
    errno = saved;
    return *switches & visible_groups & ~UNSTARTED;
}

/* Any call prepares the copy that gets it. */
WRAPPER void evlog_recording_choose_copy_(void)
{
    evlog_error();
}

/* glibc gives a constructor the arguments of main(). */
__attribute__((constructor)) static void load(int count, char **arguments)
{
    is_loaded = true;
    is_on(RECORDING);
    record_arguments(count, arguments);
}

__attribute__((destructor)) static void unload(void)
{
    read_memory();
}

void note_leaving(bool is_leaving)
{
    if (is_on(RECORDING))
        evlog_recording_leaving_(is_leaving);
}

/* An allocator takes its locks in the handlers of a fork, and those are not the program's. */
static bool before_fork(void)
{
    bool was_muted = muted;

    muted = true;
    return was_muted;
}

/* A child joins at once, as it may be about to give up the means. */
static void after_fork(bool was_muted, bool is_child)
{
    muted = was_muted;
    if (is_child) {
        enter_thread();
        read_memory();
    }
}

WRAPPER pid_t fork(void)
{
    bool was_muted = before_fork();
    pid_t pid = REAL(fork)();

    after_fork(was_muted, pid == 0);
    return pid;
}

WRAPPER int forkpty(int *master, char *name, const struct termios *modes,
                    const struct winsize *size)
{
    bool was_muted = before_fork();
    pid_t pid = REAL(forkpty)(master, name, modes, size);

    after_fork(was_muted, pid == 0);
    return pid;
}

/* Its fork() and its parent's _exit() are inside libc. */
WRAPPER int daemon(int keeps_folder, int keeps_descriptors)
{
    note_leaving(true);

    bool was_muted = before_fork();
    int result = REAL(daemon)(keeps_folder, keeps_descriptors);
    after_fork(was_muted, result == 0);
    if (result != 0)
        note_leaving(false);
    return result;
}

/* Its child may have the allocator's locks taken for good, so the heap is not read. */
WRAPPER pid_t _Fork(void)
{
    pid_t pid = REAL(_Fork)();

    if (pid == 0)
        enter_thread();
    return pid;
}

#define WRAP_EXIT(function)           \
    WRAPPER void function(int status) \
    {                                 \
        note_leaving(true);           \
        REAL(function)(status);       \
        __builtin_unreachable();      \
    }

WRAP_EXIT(_exit)
WRAP_EXIT(_Exit)
WRAP_EXIT(quick_exit)
