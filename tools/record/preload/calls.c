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

#define RECORD(group, name, failure, real_call)                 \
    CALL call = begin_call(is_on(group), name, wait_of(group)); \
    __auto_type result = real_call;                             \
    call.error = failure;                                       \
    return result

#define WRAP_AS(name, group, failure, type, function, parameters, arguments) \
    WRAPPER type function parameters;                                        \
    WRAPPER type function parameters                                         \
    {                                                                        \
        RECORD(group, name, failure, REAL(function) arguments);              \
    }

/* A function that returns -1 and sets errno, and a variant of one. */
#define WRAP(group, type, function, ...) \
    WRAP_AS(#function, group, IN_ERRNO, type, function, __VA_ARGS__)
#define VARIANT(name, group, ...) WRAP_AS(#name, group, IN_ERRNO, __VA_ARGS__)

/* A function whose last argument, of the given type, follows `last` and may be absent. */
#define WRAP_VARIADIC(name, function, parameters, last, type, arguments) \
    WRAPPER int function parameters                                      \
    {                                                                    \
        va_list list;                                                    \
        va_start(list, last);                                            \
        type extra = va_arg(list, type);                                 \
        va_end(list);                                                    \
        RECORD(GROUP_FILES, #name, IN_ERRNO, REAL(function) arguments);  \
    }

/* clang-format off */
#define FILES GROUP_FILES
WRAP_VARIADIC(open, open, (const char *path, int flags, ...), flags, mode_t, (path, flags, extra))
WRAP_VARIADIC(open, open64, (const char *path, int flags, ...), flags, mode_t, (path, flags, extra))
WRAP_VARIADIC(openat, openat, (int at, const char *path, int flags, ...), flags, mode_t,
              (at, path, flags, extra))
WRAP_VARIADIC(openat, openat64, (int at, const char *path, int flags, ...), flags, mode_t,
              (at, path, flags, extra))
WRAP_VARIADIC(fcntl, fcntl, (int fd, int command, ...), command, void *, (fd, command, extra))
WRAP_VARIADIC(fcntl, fcntl64, (int fd, int command, ...), command, void *, (fd, command, extra))
VARIANT(open, FILES, int, __open_2, (const char *path, int flags), (path, flags))
VARIANT(open, FILES, int, __open64_2, (const char *path, int flags), (path, flags))
VARIANT(openat, FILES, int, __openat_2, (int at, const char *path, int flags), (at, path, flags))
VARIANT(openat, FILES, int, __openat64_2, (int at, const char *path, int flags), (at, path, flags))
WRAP(FILES, int, creat, (const char *path, mode_t mode), (path, mode))
VARIANT(creat, FILES, int, creat64, (const char *path, mode_t mode), (path, mode))
WRAPPER int close(int fd)
{
    /* As for any descriptor that the program has not opened, this fails with EBADF. */
    RECORD(FILES, "close", IN_ERRNO, REAL(close)(fd == held_connection() ? -1 : fd));
}

WRAP(FILES, ssize_t, read, (int fd, void *to, size_t size), (fd, to, size))
VARIANT(read, FILES, ssize_t, __read_chk, (int fd, void *to, size_t size, size_t room),
        (fd, to, size, room))
WRAP(FILES, ssize_t, pread, (int fd, void *to, size_t size, off_t at), (fd, to, size, at))
VARIANT(pread, FILES, ssize_t, pread64, (int fd, void *to, size_t size, off64_t at),
        (fd, to, size, at))
VARIANT(pread, FILES, ssize_t, __pread_chk, (int fd, void *to, size_t size, off_t at, size_t room),
        (fd, to, size, at, room))
VARIANT(pread, FILES, ssize_t, __pread64_chk,
        (int fd, void *to, size_t size, off64_t at, size_t room), (fd, to, size, at, room))
WRAP(FILES, ssize_t, write, (int fd, const void *from, size_t size), (fd, from, size))
WRAP(FILES, ssize_t, pwrite, (int fd, const void *from, size_t size, off_t at),
     (fd, from, size, at))
VARIANT(pwrite, FILES, ssize_t, pwrite64, (int fd, const void *from, size_t size, off64_t at),
        (fd, from, size, at))

#define VECTOR int fd, const struct iovec *parts, int count
WRAP(FILES, ssize_t, readv, (VECTOR), (fd, parts, count))
WRAP(FILES, ssize_t, writev, (VECTOR), (fd, parts, count))
WRAP(FILES, ssize_t, preadv, (VECTOR, off_t at), (fd, parts, count, at))
WRAP(FILES, ssize_t, pwritev, (VECTOR, off_t at), (fd, parts, count, at))
WRAP(FILES, ssize_t, preadv2, (VECTOR, off_t at, int flags), (fd, parts, count, at, flags))
WRAP(FILES, ssize_t, pwritev2, (VECTOR, off_t at, int flags), (fd, parts, count, at, flags))
VARIANT(preadv, FILES, ssize_t, preadv64, (VECTOR, off64_t at), (fd, parts, count, at))
VARIANT(pwritev, FILES, ssize_t, pwritev64, (VECTOR, off64_t at), (fd, parts, count, at))
VARIANT(preadv2, FILES, ssize_t, preadv64v2, (VECTOR, off64_t at, int flags),
        (fd, parts, count, at, flags))
VARIANT(pwritev2, FILES, ssize_t, pwritev64v2, (VECTOR, off64_t at, int flags),
        (fd, parts, count, at, flags))

WRAP(FILES, ssize_t, sendfile, (int to, int from, off_t *at, size_t size), (to, from, at, size))
VARIANT(sendfile, FILES, ssize_t, sendfile64, (int to, int from, off64_t *at, size_t size),
        (to, from, at, size))
#define TRANSFER (int from, off64_t *from_at, int to, off64_t *to_at, size_t size, unsigned flags)
WRAP(FILES, ssize_t, splice, TRANSFER, (from, from_at, to, to_at, size, flags))
WRAP(FILES, ssize_t, copy_file_range, TRANSFER, (from, from_at, to, to_at, size, flags))

WRAP(FILES, off_t, lseek, (int fd, off_t at, int whence), (fd, at, whence))
VARIANT(lseek, FILES, off64_t, lseek64, (int fd, off64_t at, int whence), (fd, at, whence))
WRAP(FILES, int, fsync, (int fd), (fd))
WRAP(FILES, int, fdatasync, (int fd), (fd))
WRAP(FILES, int, syncfs, (int fd), (fd))
WRAP(FILES, int, msync, (void *start, size_t size, int flags), (start, size, flags))
WRAP(FILES, int, flock, (int fd, int operation), (fd, operation))
WRAP(FILES, int, ftruncate, (int fd, off_t size), (fd, size))
VARIANT(ftruncate, FILES, int, ftruncate64, (int fd, off64_t size), (fd, size))
WRAP(FILES, int, fallocate, (int fd, int mode, off_t at, off_t size), (fd, mode, at, size))
VARIANT(fallocate, FILES, int, fallocate64, (int fd, int mode, off64_t at, off64_t size),
        (fd, mode, at, size))

WRAP(FILES, int, stat, (const char *path, struct stat *to), (path, to))
WRAP(FILES, int, lstat, (const char *path, struct stat *to), (path, to))
WRAP(FILES, int, fstat, (int fd, struct stat *to), (fd, to))
WRAP(FILES, int, fstatat, (int at, const char *path, struct stat *to, int flags),
     (at, path, to, flags))
VARIANT(stat, FILES, int, stat64, (const char *path, struct stat64 *to), (path, to))
VARIANT(lstat, FILES, int, lstat64, (const char *path, struct stat64 *to), (path, to))
VARIANT(fstat, FILES, int, fstat64, (int fd, struct stat64 *to), (fd, to))
VARIANT(fstatat, FILES, int, fstatat64, (int at, const char *path, struct stat64 *to, int flags),
        (at, path, to, flags))
WRAP(FILES, int, statx, (int at, const char *path, int flags, unsigned mask, struct statx *to),
     (at, path, flags, mask, to))

/* A program that was built for a glibc before 2.33 calls these instead. */
#define OLD_STAT(suffix) \
    VARIANT(stat, FILES, int, __xstat##suffix, (int version, const char *path, void *to), \
            (version, path, to)) \
    VARIANT(lstat, FILES, int, __lxstat##suffix, (int version, const char *path, void *to), \
            (version, path, to)) \
    VARIANT(fstat, FILES, int, __fxstat##suffix, (int version, int fd, void *to), \
            (version, fd, to)) \
    VARIANT(fstatat, FILES, int, __fxstatat##suffix, \
            (int version, int at, const char *path, void *to, int flags), \
            (version, at, path, to, flags))
OLD_STAT()
OLD_STAT(64)

WRAP(FILES, int, access, (const char *path, int mode), (path, mode))
WRAP(FILES, int, faccessat, (int at, const char *path, int mode, int flags),
     (at, path, mode, flags))
WRAP(FILES, int, mkdir, (const char *path, mode_t mode), (path, mode))
WRAP(FILES, int, mkdirat, (int at, const char *path, mode_t mode), (at, path, mode))
WRAP(FILES, int, rmdir, (const char *path), (path))
WRAP(FILES, int, unlink, (const char *path), (path))
WRAP(FILES, int, unlinkat, (int at, const char *path, int flags), (at, path, flags))
WRAP(FILES, int, rename, (const char *from, const char *to), (from, to))
WRAP(FILES, int, renameat, (int from_at, const char *from, int to_at, const char *to),
     (from_at, from, to_at, to))

#define SOCKETS GROUP_SOCKETS
#define PEER __SOCKADDR_ARG peer, socklen_t *length
WRAP(SOCKETS, int, connect, (int fd, __CONST_SOCKADDR_ARG peer, socklen_t length),
     (fd, peer, length))
WRAP(SOCKETS, int, accept, (int fd, PEER), (fd, peer, length))
WRAP(SOCKETS, int, accept4, (int fd, PEER, int flags), (fd, peer, length, flags))
WRAP(SOCKETS, int, shutdown, (int fd, int how), (fd, how))
WRAP(SOCKETS, ssize_t, recv, (int fd, void *to, size_t size, int flags), (fd, to, size, flags))
VARIANT(recv, SOCKETS, ssize_t, __recv_chk, (int fd, void *to, size_t size, size_t room, int flags),
        (fd, to, size, room, flags))
WRAP(SOCKETS, ssize_t, recvfrom, (int fd, void *to, size_t size, int flags, PEER),
     (fd, to, size, flags, peer, length))
VARIANT(recvfrom, SOCKETS, ssize_t, __recvfrom_chk,
        (int fd, void *to, size_t size, size_t room, int flags, PEER),
        (fd, to, size, room, flags, peer, length))
WRAP(SOCKETS, ssize_t, recvmsg, (int fd, struct msghdr *message, int flags), (fd, message, flags))
WRAP(SOCKETS, int, recvmmsg,
     (int fd, struct mmsghdr *messages, unsigned count, int flags, struct timespec *timeout),
     (fd, messages, count, flags, timeout))
WRAP(SOCKETS, ssize_t, send, (int fd, const void *from, size_t size, int flags),
     (fd, from, size, flags))
WRAP(SOCKETS, ssize_t, sendto,
     (int fd, const void *from, size_t size, int flags, __CONST_SOCKADDR_ARG peer,
      socklen_t length),
     (fd, from, size, flags, peer, length))
WRAP(SOCKETS, ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags),
     (fd, message, flags))
WRAP(SOCKETS, int, sendmmsg, (int fd, struct mmsghdr *messages, unsigned count, int flags),
     (fd, messages, count, flags))
WRAP_AS("getaddrinfo", SOCKETS, LOOKUP_ERROR, int, getaddrinfo,
        (const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **to),
        (host, service, hints, to))

#define POLL GROUP_POLL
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
WRAP(POLL, int, epoll_wait, (READY, int ms), (fd, to, count, ms))
WRAP(POLL, int, epoll_pwait, (READY, int ms, const sigset_t *mask), (fd, to, count, ms, mask))
WRAP(POLL, int, epoll_pwait2, (READY, MASKED), (fd, to, count, timeout, mask))

#define SLEEP GROUP_SLEEP
#define SPAN const struct timespec *time, struct timespec *left
WRAP_AS("sleep", SLEEP, TIME_LEFT, unsigned, sleep, (unsigned seconds), (seconds))
WRAP(SLEEP, int, usleep, (useconds_t microseconds), (microseconds))
WRAP(SLEEP, int, nanosleep, (SPAN), (time, left))
WRAP_AS("clock_nanosleep", SLEEP, IN_RESULT, int, clock_nanosleep,
        (clockid_t clock, int flags, SPAN), (clock, flags, time, left))
WRAP_AS("thrd_sleep", SLEEP, TIME_LEFT, int, thrd_sleep, (SPAN), (time, left))

#define WAIT GROUP_WAIT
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

    RECORD(is_ours ? 0 : GROUP_WAIT, "pthread_join", IN_RESULT, REAL(pthread_join)(thread, value));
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
        end_call(&(struct call){true, EINTR});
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
