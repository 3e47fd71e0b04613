/*
 * libc's calls that may block, other than locks. Variants of one function (open64, __read_chk) are
 * recorded under the name that the program's source has.
 */
#include "call.h"
#include "modules.h"
#include "sandbox.h"

#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

PER_THREAD volatile unsigned open_calls;

INLINE enum evlog_wait wait_of(enum group group)
{
    if (group == GROUP_SLEEP)
        return EVLOG_WAIT_SLEEP;
    return group == GROUP_WAIT ? EVLOG_WAIT_OTHER : EVLOG_WAIT_IO;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* The ways in which a function tells of an error. */
#define IN_ERRNO (result < 0 ? errno : 0)
#define IN_RESULT result
#define TIME_LEFT (result ? EINTR : 0)
#define LOOKUP_ERROR \
    (result == EAI_SYSTEM ? errno : result == EAI_AGAIN ? EAGAIN : result ? ENOENT : 0)

/* What a call is made on. Each of these begins it, and uses the wrapper's parameters by name. */
#define ON_NOTHING(group, name) begin_call(is_on(group), name, wait_of(group))
#define ON_FD(group, name) begin_call_on_fd(is_on(group), name, wait_of(group), OWN_SITE, fd)
#define ON_PATH(group, name) begin_call_on_paths(is_on(group), name, OWN_SITE, &path, 1)
#define ON_PATHS(group, name) \
    begin_call_on_paths(is_on(group), name, OWN_SITE, (const char *[]){path, to}, 2)

/* What its result means. */
#define GIVES_NOTHING(name) (void)0
#define GIVES_BYTES(name) \
    set_result(&call, name, OWN_SITE, EVLOG_RECORDING_BYTES, result < 0 ? 0 : result)
#define GIVES_MESSAGES(name) \
    set_result(&call, name, OWN_SITE, EVLOG_RECORDING_BYTES, bytes_of(messages, result))
#define GIVES_FD(name) \
    set_result(&call, result < 0 ? NULL : name, OWN_SITE, EVLOG_RECORDING_FD, result)

INLINE int64_t bytes_of(const struct mmsghdr *messages, int count)
{
    int64_t bytes = 0;

    for (int i = 0; i < count; i++)
        bytes += messages[i].msg_len;
    return bytes;
}

/* The sorts of call: each one's group, what it is made on, and what it gives. */
#define FILES GROUP_FILES, ON_NOTHING, GIVES_NOTHING
#define OPENS GROUP_FILES, ON_PATH, GIVES_FD
#define PATH GROUP_FILES, ON_PATH, GIVES_NOTHING
#define PATHS GROUP_FILES, ON_PATHS, GIVES_NOTHING
#define FD GROUP_FILES, ON_FD, GIVES_NOTHING
#define DATA GROUP_FILES, ON_FD, GIVES_BYTES
#define SOCKETS GROUP_SOCKETS, ON_NOTHING, GIVES_NOTHING
#define SOCKET GROUP_SOCKETS, ON_FD, GIVES_NOTHING
#define SOCKET_DATA GROUP_SOCKETS, ON_FD, GIVES_BYTES
#define MESSAGES GROUP_SOCKETS, ON_FD, GIVES_MESSAGES
#define POLL GROUP_POLL, ON_NOTHING, GIVES_NOTHING
#define EPOLL GROUP_POLL, ON_FD, GIVES_NOTHING
#define SLEEP GROUP_SLEEP, ON_NOTHING, GIVES_NOTHING
#define WAIT GROUP_WAIT, ON_NOTHING, GIVES_NOTHING

#define RECORD_SORT(name, failure, real_call, group, on, gives) \
    CALL call = on(group, name);                                \
    __auto_type result = real_call;                             \
    call.error = failure;                                       \
    gives(name);                                                \
    return result

/* The last argument is a sort. */
#define RECORD(name, failure, real_call, ...) RECORD_SORT(name, failure, real_call, __VA_ARGS__)

#define DEFINE(name, failure, type, function, parameters, arguments, ...) \
    WRAPPER type function parameters;                                     \
    WRAPPER type function parameters                                      \
    {                                                                     \
        RECORD(name, failure, REAL(function) arguments, __VA_ARGS__);     \
    }

#define WRAP_AS(name, sort, failure, ...) DEFINE(name, failure, __VA_ARGS__, sort)

/* A function that returns -1 and sets errno, and a variant of one. */
#define WRAP(sort, type, function, ...) \
    DEFINE(#function, IN_ERRNO, type, function, __VA_ARGS__, sort)
#define VARIANT(name, sort, ...) DEFINE(#name, IN_ERRNO, __VA_ARGS__, sort)

/* A function whose last argument, of the given type, follows `last` and may be absent. */
#define WRAP_VARIADIC(name, sort, function, parameters, last, type, arguments) \
    WRAPPER int function parameters                                            \
    {                                                                          \
        va_list list;                                                          \
        va_start(list, last);                                                  \
        type extra = va_arg(list, type);                                       \
        va_end(list);                                                          \
        RECORD(#name, IN_ERRNO, REAL(function) arguments, sort);               \
    }

/* clang-format off */
WRAP_VARIADIC(open, OPENS, open, (const char *path, int flags, ...),
              flags, mode_t, (path, flags, extra))
WRAP_VARIADIC(open, OPENS, open64, (const char *path, int flags, ...),
              flags, mode_t, (path, flags, extra))
WRAP_VARIADIC(openat, OPENS, openat, (int at, const char *path, int flags, ...),
              flags, mode_t, (at, path, flags, extra))
WRAP_VARIADIC(openat, OPENS, openat64, (int at, const char *path, int flags, ...),
              flags, mode_t, (at, path, flags, extra))
WRAP_VARIADIC(fcntl, FD, fcntl, (int fd, int command, ...),
              command, void *, (fd, command, extra))
WRAP_VARIADIC(fcntl, FD, fcntl64, (int fd, int command, ...),
              command, void *, (fd, command, extra))
VARIANT(open, OPENS, int, __open_2, (const char *path, int flags), (path, flags))
VARIANT(open, OPENS, int, __open64_2, (const char *path, int flags), (path, flags))
VARIANT(openat, OPENS, int, __openat_2, (int at, const char *path, int flags), (at, path, flags))
VARIANT(openat, OPENS, int, __openat64_2, (int at, const char *path, int flags), (at, path, flags))
WRAP(OPENS, int, creat, (const char *path, mode_t mode), (path, mode))
VARIANT(creat, OPENS, int, creat64, (const char *path, mode_t mode), (path, mode))
WRAPPER int close(int fd)
{
    /* As for any descriptor that the program has not opened, this fails with EBADF. */
    RECORD("close", IN_ERRNO, REAL(close)(fd == held_connection() ? -1 : fd), FD);
}

WRAP(DATA, ssize_t, read, (int fd, void *to, size_t size), (fd, to, size))
VARIANT(read, DATA, ssize_t, __read_chk, (int fd, void *to, size_t size, size_t room),
        (fd, to, size, room))
WRAP(DATA, ssize_t, pread, (int fd, void *to, size_t size, off_t at), (fd, to, size, at))
VARIANT(pread, DATA, ssize_t, pread64, (int fd, void *to, size_t size, off64_t at),
        (fd, to, size, at))
VARIANT(pread, DATA, ssize_t, __pread_chk, (int fd, void *to, size_t size, off_t at, size_t room),
        (fd, to, size, at, room))
VARIANT(pread, DATA, ssize_t, __pread64_chk,
        (int fd, void *to, size_t size, off64_t at, size_t room), (fd, to, size, at, room))
WRAP(DATA, ssize_t, write, (int fd, const void *from, size_t size), (fd, from, size))
WRAP(DATA, ssize_t, pwrite, (int fd, const void *from, size_t size, off_t at),
     (fd, from, size, at))
VARIANT(pwrite, DATA, ssize_t, pwrite64, (int fd, const void *from, size_t size, off64_t at),
        (fd, from, size, at))

#define VECTOR int fd, const struct iovec *parts, int count
WRAP(DATA, ssize_t, readv, (VECTOR), (fd, parts, count))
WRAP(DATA, ssize_t, writev, (VECTOR), (fd, parts, count))
WRAP(DATA, ssize_t, preadv, (VECTOR, off_t at), (fd, parts, count, at))
WRAP(DATA, ssize_t, pwritev, (VECTOR, off_t at), (fd, parts, count, at))
WRAP(DATA, ssize_t, preadv2, (VECTOR, off_t at, int flags), (fd, parts, count, at, flags))
WRAP(DATA, ssize_t, pwritev2, (VECTOR, off_t at, int flags), (fd, parts, count, at, flags))
VARIANT(preadv, DATA, ssize_t, preadv64, (VECTOR, off64_t at), (fd, parts, count, at))
VARIANT(pwritev, DATA, ssize_t, pwritev64, (VECTOR, off64_t at), (fd, parts, count, at))
VARIANT(preadv2, DATA, ssize_t, preadv64v2, (VECTOR, off64_t at, int flags),
        (fd, parts, count, at, flags))
VARIANT(pwritev2, DATA, ssize_t, pwritev64v2, (VECTOR, off64_t at, int flags),
        (fd, parts, count, at, flags))

WRAP(DATA, ssize_t, sendfile, (int fd, int from, off_t *at, size_t size), (fd, from, at, size))
VARIANT(sendfile, DATA, ssize_t, sendfile64, (int fd, int from, off64_t *at, size_t size),
        (fd, from, at, size))
#define TRANSFER (int from, off64_t *from_at, int fd, off64_t *to_at, size_t size, unsigned flags)
WRAP(DATA, ssize_t, splice, TRANSFER, (from, from_at, fd, to_at, size, flags))
WRAP(DATA, ssize_t, copy_file_range, TRANSFER, (from, from_at, fd, to_at, size, flags))

WRAP(FD, off_t, lseek, (int fd, off_t at, int whence), (fd, at, whence))
VARIANT(lseek, FD, off64_t, lseek64, (int fd, off64_t at, int whence), (fd, at, whence))
WRAP(FD, int, fsync, (int fd), (fd))
WRAP(FD, int, fdatasync, (int fd), (fd))
WRAP(FD, int, syncfs, (int fd), (fd))
WRAP(FILES, int, msync, (void *start, size_t size, int flags), (start, size, flags))
WRAP(FD, int, flock, (int fd, int operation), (fd, operation))
WRAP(FD, int, ftruncate, (int fd, off_t size), (fd, size))
VARIANT(ftruncate, FD, int, ftruncate64, (int fd, off64_t size), (fd, size))
WRAP(FD, int, fallocate, (int fd, int mode, off_t at, off_t size), (fd, mode, at, size))
VARIANT(fallocate, FD, int, fallocate64, (int fd, int mode, off64_t at, off64_t size),
        (fd, mode, at, size))

WRAP(PATH, int, stat, (const char *path, struct stat *to), (path, to))
WRAP(PATH, int, lstat, (const char *path, struct stat *to), (path, to))
WRAP(FD, int, fstat, (int fd, struct stat *to), (fd, to))
WRAP(PATH, int, fstatat, (int at, const char *path, struct stat *to, int flags),
     (at, path, to, flags))
VARIANT(stat, PATH, int, stat64, (const char *path, struct stat64 *to), (path, to))
VARIANT(lstat, PATH, int, lstat64, (const char *path, struct stat64 *to), (path, to))
VARIANT(fstat, FD, int, fstat64, (int fd, struct stat64 *to), (fd, to))
VARIANT(fstatat, PATH, int, fstatat64, (int at, const char *path, struct stat64 *to, int flags),
        (at, path, to, flags))
WRAP(PATH, int, statx, (int at, const char *path, int flags, unsigned mask, struct statx *to),
     (at, path, flags, mask, to))

/* A program that was built for a glibc before 2.33 calls these instead. */
#define OLD_STAT(suffix) \
    VARIANT(stat, PATH, int, __xstat##suffix, (int version, const char *path, void *to), \
            (version, path, to)) \
    VARIANT(lstat, PATH, int, __lxstat##suffix, (int version, const char *path, void *to), \
            (version, path, to)) \
    VARIANT(fstat, FD, int, __fxstat##suffix, (int version, int fd, void *to), \
            (version, fd, to)) \
    VARIANT(fstatat, PATH, int, __fxstatat##suffix, \
            (int version, int at, const char *path, void *to, int flags), \
            (version, at, path, to, flags))
OLD_STAT()
OLD_STAT(64)

WRAP(PATH, int, access, (const char *path, int mode), (path, mode))
WRAP(PATH, int, faccessat, (int at, const char *path, int mode, int flags),
     (at, path, mode, flags))
WRAP(PATH, int, mkdir, (const char *path, mode_t mode), (path, mode))
WRAP(PATH, int, mkdirat, (int at, const char *path, mode_t mode), (at, path, mode))
WRAP(PATH, int, rmdir, (const char *path), (path))
WRAP(PATH, int, unlink, (const char *path), (path))
WRAP(PATH, int, unlinkat, (int at, const char *path, int flags), (at, path, flags))
WRAP(PATHS, int, rename, (const char *path, const char *to), (path, to))
WRAP(PATHS, int, renameat, (int from_at, const char *path, int to_at, const char *to),
     (from_at, path, to_at, to))

#define PEER __SOCKADDR_ARG peer, socklen_t *length
WRAP(SOCKET, int, connect, (int fd, __CONST_SOCKADDR_ARG peer, socklen_t length),
     (fd, peer, length))
WRAP(SOCKET, int, accept, (int fd, PEER), (fd, peer, length))
WRAP(SOCKET, int, accept4, (int fd, PEER, int flags), (fd, peer, length, flags))
WRAP(SOCKET, int, shutdown, (int fd, int how), (fd, how))
WRAP(SOCKET_DATA, ssize_t, recv, (int fd, void *to, size_t size, int flags), (fd, to, size, flags))
VARIANT(recv, SOCKET_DATA, ssize_t, __recv_chk, (int fd, void *to, size_t size, size_t room, int flags),
        (fd, to, size, room, flags))
WRAP(SOCKET_DATA, ssize_t, recvfrom, (int fd, void *to, size_t size, int flags, PEER),
     (fd, to, size, flags, peer, length))
VARIANT(recvfrom, SOCKET_DATA, ssize_t, __recvfrom_chk,
        (int fd, void *to, size_t size, size_t room, int flags, PEER),
        (fd, to, size, room, flags, peer, length))
WRAP(SOCKET_DATA, ssize_t, recvmsg, (int fd, struct msghdr *message, int flags),
     (fd, message, flags))
WRAP(MESSAGES, int, recvmmsg,
     (int fd, struct mmsghdr *messages, unsigned count, int flags, struct timespec *timeout),
     (fd, messages, count, flags, timeout))
WRAP(SOCKET_DATA, ssize_t, send, (int fd, const void *from, size_t size, int flags),
     (fd, from, size, flags))
WRAP(SOCKET_DATA, ssize_t, sendto,
     (int fd, const void *from, size_t size, int flags, __CONST_SOCKADDR_ARG peer,
      socklen_t length),
     (fd, from, size, flags, peer, length))
WRAP(SOCKET_DATA, ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags),
     (fd, message, flags))
WRAP(MESSAGES, int, sendmmsg, (int fd, struct mmsghdr *messages, unsigned count, int flags),
     (fd, messages, count, flags))
WRAP_AS("getaddrinfo", SOCKETS, LOOKUP_ERROR, int, getaddrinfo,
        (const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **to),
        (host, service, hints, to))

#define WATCHED struct pollfd *fds, nfds_t count
#define SETS int count, fd_set *reads, fd_set *writes, fd_set *errors
#define READY int fd, struct epoll_event *to, int count
#define MASKED const struct timespec *timeout, const sigset_t *mask
WRAP(POLL, int, poll, (WATCHED, int ms), (fds, count, ms))
VARIANT(poll, POLL, int, __poll_chk, (WATCHED, int ms, size_t room), (fds, count, ms, room))
WRAP(POLL, int, ppoll, (WATCHED, MASKED), (fds, count, timeout, mask))
VARIANT(ppoll, POLL, int, __ppoll_chk, (WATCHED, MASKED, size_t room),
        (fds, count, timeout, mask, room))
WRAP(POLL, int, select, (SETS, struct timeval *timeout), (count, reads, writes, errors, timeout))
WRAP(POLL, int, pselect, (SETS, MASKED), (count, reads, writes, errors, timeout, mask))
WRAP(EPOLL, int, epoll_wait, (READY, int ms), (fd, to, count, ms))
WRAP(EPOLL, int, epoll_pwait, (READY, int ms, const sigset_t *mask), (fd, to, count, ms, mask))
WRAP(EPOLL, int, epoll_pwait2, (READY, MASKED), (fd, to, count, timeout, mask))

#define SPAN const struct timespec *time, struct timespec *left
WRAP_AS("sleep", SLEEP, TIME_LEFT, unsigned, sleep, (unsigned seconds), (seconds))
WRAP(SLEEP, int, usleep, (useconds_t microseconds), (microseconds))
WRAP(SLEEP, int, nanosleep, (SPAN), (time, left))
WRAP_AS("clock_nanosleep", SLEEP, IN_RESULT, int, clock_nanosleep,
        (clockid_t clock, int flags, SPAN), (clock, flags, time, left))
WRAP_AS("thrd_sleep", SLEEP, TIME_LEFT, int, thrd_sleep, (SPAN), (time, left))

WRAP(WAIT, pid_t, wait, (int *status), (status))
WRAP(WAIT, pid_t, waitpid, (pid_t pid, int *status, int flags), (pid, status, flags))
WRAP(WAIT, pid_t, wait3, (int *status, int flags, struct rusage *usage), (status, flags, usage))
WRAP(WAIT, pid_t, wait4, (pid_t pid, int *status, int flags, struct rusage *usage),
     (pid, status, flags, usage))
WRAP(WAIT, int, waitid, (idtype_t type, id_t id, siginfo_t *to, int flags), (type, id, to, flags))
WRAP(WAIT, int, pause, (void), ())
WRAP(WAIT, int, sigsuspend, (const sigset_t *mask), (mask))
WRAP_AS("sigwait", WAIT, IN_RESULT, int, sigwait, (const sigset_t *set, int *to), (set, to))
WRAP(WAIT, int, sigwaitinfo, (const sigset_t *set, siginfo_t *to), (set, to))
WRAP(WAIT, int, sigtimedwait, (const sigset_t *set, siginfo_t *to, const struct timespec *timeout),
     (set, to, timeout))
WRAP(WAIT, int, sem_wait, (sem_t *semaphore), (semaphore))
WRAP(WAIT, int, sem_timedwait, (sem_t *semaphore, const struct timespec *deadline),
     (semaphore, deadline))
WRAP(WAIT, int, sem_clockwait, (sem_t *semaphore, clockid_t clock, const struct timespec *deadline),
     (semaphore, clock, deadline))
WRAP_AS("thrd_join", WAIT, result == thrd_success ? 0 : EINVAL, int, thrd_join,
        (thrd_t thread, int *value), (thread, value))
WRAP_AS("pthread_barrier_wait", WAIT, result > 0 ? result : 0, int, pthread_barrier_wait,
        (pthread_barrier_t *barrier), (barrier))
/* clang-format on */

/* evlog joins threads of its own. */
WRAPPER int pthread_join(pthread_t thread, void **value)
{
    bool is_ours = module_of(__builtin_return_address(0)) == evlog_module();

    RECORD("pthread_join", IN_RESULT, REAL(pthread_join)(thread, value), is_ours ? 0 : GROUP_WAIT,
           ON_NOTHING, GIVES_NOTHING);
}

/* A jump within a handler keeps its signal blocked. */
static bool leaves_handler(const struct __jmp_buf_tag *to)
{
    sigset_t blocked;

    if (!to->__mask_was_saved || pthread_sigmask(SIG_BLOCK, NULL, &blocked) != 0)
        return false;
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&blocked, number) == 1 && !sigismember(&to->__saved_mask, number))
            return true;
    return false;
}

/* A jump out of a signal handler leaves the call that the signal interrupted. */
static void abandon_calls(const struct __jmp_buf_tag *to)
{
    if (muted && is_on(RECORDING) && leaves_handler(to))
        muted = false;
    while (open_calls)
        end_call(&(struct call){.is_recorded = true, .error = EINTR});
}

#define WRAP_JUMP(function)                                                                 \
    WRAPPER void function(struct __jmp_buf_tag to[1], int value) __attribute__((noreturn)); \
    WRAPPER void function(struct __jmp_buf_tag to[1], int value)                            \
    {                                                                                       \
        abandon_calls(to);                                                                  \
        REAL(function)(to, value);                                                          \
        __builtin_unreachable();                                                            \
    }

WRAP_JUMP(longjmp)
WRAP_JUMP(_longjmp)
WRAP_JUMP(siglongjmp)
WRAP_JUMP(__longjmp_chk)

/* NOLINTEND(bugprone-macro-parentheses) */
