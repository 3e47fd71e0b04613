/* Starts and stops the recording of a process, and follows it through fork() and exit. */
#include "modules.h"

#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <pty.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static const _Atomic uint32_t unstarted = UNSTARTED;
static const _Atomic uint32_t off = 0;

_Atomic(const _Atomic uint32_t *) switches = &unstarted;
PER_THREAD volatile bool muted;

/* Set once, before the program has threads. */
static char folder[PATH_MAX];
static const _Atomic uint32_t *mapped_switches;

/* Tells this process from a child of vfork(), which shares its memory. */
static pid_t own_pid;

_Atomic pid_t evlog_tid;

COLD void *find_real(_Atomic(void *) *kept, const char *name)
{
    return *kept = find_next(name);
}

void enter_thread(void)
{
    if (is_on(RECORDING))
        (evlog_memory)(0, 0);
}

void note_unseen(const char *what)
{
    evlog_printf("evlog-record cannot see %s", what);
}

static const _Atomic uint32_t *map_switches(void)
{
    char path[PATH_MAX];
    const char *end = path + sizeof path;
    void *word;
    int fd;

    add_text(add_text(path, end, folder), end, "/" SWITCH_FILE);
    fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return &off;
    word = mmap(NULL, sizeof(uint32_t), PROT_READ, MAP_SHARED, fd, 0);
    syscall(SYS_close, fd);
    return word == MAP_FAILED ? &off : word;
}

static void enter_child(void)
{
    own_pid = getpid();
    evlog_tid = 0;
    switches = &unstarted;
}

static void join_recording(void)
{
    const char *path = secure_getenv(FOLDER_VARIABLE);

    own_pid = getpid();
    mapped_switches = &off;
    if (!path || !*path)
        return;
    add_text(folder, folder + sizeof folder, path);
    mapped_switches = map_switches();
    remember_environment();
    wrap_allocator();
}

/* Whether the executable defines malloc(), whose locks then look like any of the program's. */
static bool has_own_allocator(void)
{
    return find_export(executable_module(), "malloc");
}

/*
 * A process's first event opens its trace, which starts a thread and so allocates. That must not
 * happen inside an allocator, nor in a child of vfork(), where the thread would die at the exec and
 * leave the parent with a trace but no thread.
 */
COLD uint32_t start_recording(uint32_t groups)
{
    int saved = errno;

    if (muted || !evlog_enabled() || (groups == GROUP_LOCKS && has_own_allocator()))
        return 0;
    muted = true;
    if (!mapped_switches)
        join_recording();
    if (getpid() == own_pid) {
        if (*mapped_switches & GROUP_MEMORY)
            take_reading();
        else if (*mapped_switches)
            (evlog_memory)(0, 0);
        switches = mapped_switches;
    }
    muted = false;
    errno = saved;
    return *switches & ~UNSTARTED;
}

static int close_trace(void)
{
    int error = REAL(evlog_close)();

    evlog_tid = 0;
    return error;
}

void stop_recording(const char *reason)
{
    switches = &off;
    evlog_printf("%s", reason);
    close_trace();
}

pid_t evlog_thread(void)
{
    return *folder && getpid() == own_pid ? evlog_tid : 0;
}

__attribute__((constructor)) static void load(void)
{
    int saved = errno;

    muted = true;
    if (!mapped_switches)
        join_recording();
    pthread_atfork(NULL, NULL, enter_child);
    muted = false;
    errno = saved;
    is_on(RECORDING);
}

__attribute__((destructor)) static void unload(void)
{
    if (muted || !(*switches & GROUP_MEMORY))
        return;
    muted = true;
    take_reading();
    muted = false;
}

enum membership membership(void)
{
    if (!*folder)
        return NOT_RECORDED;
    return *mapped_switches & RECORDING ? RECORDED : RECORDING_OVER;
}

/* A NULL target removes the note. */
void leave_note(const char *kind, uint64_t number, const char *target)
{
    size_t size = strlen(folder) + 32;
    char *path = memset(alloca(size), 0, size);
    const char *end = path + size;
    char *at = add_text(add_text(path, end, folder), end, "/");
    int saved = errno;

    if (membership() != RECORDED)
        return;
    add_number(add_text(at, end, kind), end, number, 10);
    if (target)
        syscall(SYS_symlinkat, target, AT_FDCWD, path);
    else
        syscall(SYS_unlinkat, AT_FDCWD, path, 0);
    errno = saved;
}

uint64_t note_leaving(void)
{
    uint64_t note = (uint64_t)monotonic_ns();
    char pid[24];

    if (membership() == RECORDED && getpid() == own_pid)
        evlog_take_stock_();
    add_number(pid, pid + sizeof pid, (uint64_t)getpid(), 10);
    leave_note(LEFT_NOTE, note, pid);
    return note;
}

void unnote_leaving(uint64_t note)
{
    leave_note(LEFT_NOTE, note, NULL);
}

/* An allocator holds its locks across the handlers of a fork, and a first event allocates. */
static bool before_fork(void)
{
    bool was_muted = muted;

    muted = true;
    return was_muted;
}

static void after_fork(bool was_muted, bool is_child)
{
    muted = was_muted;
    if (is_child && has_own_allocator())
        is_on(RECORDING);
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
    uint64_t note = note_leaving();
    pid_t parent = getpid();
    bool was_muted = before_fork();
    int result = REAL(daemon)(keeps_folder, keeps_descriptors);

    after_fork(was_muted, getpid() != parent);
    if (getpid() == parent)
        unnote_leaving(note);
    return result;
}

/* Its child may have the allocator's locks taken for good, so it passes for one of vfork(). */
WRAPPER pid_t _Fork(void)
{
    pid_t pid = REAL(_Fork)();

    if (pid == 0)
        switches = &unstarted;
    return pid;
}

/* Closing the trace here could hang a signal handler. Its events are safe in its live file. */
WRAPPER void _exit(int status)
{
    note_leaving();
    REAL(_exit)(status);
    __builtin_unreachable();
}

WRAPPER void _Exit(int status)
{
    _exit(status);
}

/* The recording outlasts the program's own traces, which all become part of it. */
WRAPPER int evlog_open(const char *path, const char *options)
{
    int error = REAL(evlog_open)(path, options);

    return error == -EALREADY && membership() == RECORDED ? 0 : error;
}

WRAPPER int evlog_close(void)
{
    return membership() == RECORDED ? evlog_flush() : close_trace();
}
