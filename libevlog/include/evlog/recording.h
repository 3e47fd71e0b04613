/*
 * The calls that the library of evlog-record makes into libevlog. Programs do not use them, and
 * they may change in any release.
 *
 * A recorded process has no thread and no file of evlog's. It asks the recorder for shared memory,
 * over a socket that it opens only for the request, and publishes its events there. The variable
 * EVLOG_RECORD tells it where the recorder listens. Every call here is safe in a signal handler and
 * inside the host's allocator, leaves errno alone, and does nothing outside a recording.
 */
#ifndef EVLOG_RECORDING_H
#define EVLOG_RECORDING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EVLOG_RECORD_VARIABLE "EVLOG_RECORD"

/* The most files that a program has to load in order to be recorded. */
#define EVLOG_RECORDING_LIBRARIES 3

/* The signal by which CPU samples are taken. It is one of those that glibc keeps from programs. */
#define EVLOG_RECORDING_SIGNAL 33

/* The system calls that libevlog makes in a recorded process. It needs <sys/syscall.h>. */
#define EVLOG_RECORDING_SYSTEM_CALLS                                                               \
    SYS_socket, SYS_socketpair, SYS_connect, SYS_getpeername, SYS_sendmsg, SYS_recvmsg, SYS_ppoll, \
        SYS_fcntl, SYS_openat, SYS_read, SYS_close, SYS_mmap, SYS_munmap, SYS_mremap, SYS_madvise, \
        SYS_futex, SYS_rt_sigprocmask, SYS_rt_sigaction, SYS_getpid, SYS_gettid, SYS_tgkill,       \
        SYS_prctl, SYS_clock_gettime, SYS_getrusage, SYS_nanosleep, SYS_timer_create,              \
        SYS_timer_settime, SYS_timer_delete, SYS_rt_sigreturn, SYS_rt_sigpending, SYS_sigaltstack, \
        SYS_getdents64

#pragma GCC visibility push(default)

/*
 * Joins the recording, unless this process has already. A forked child joins by this call or by its
 * first event. Returns the recorder's switches: a word that has the groups to record, and that
 * turns to 0 when the recording ends. The calling thread is in the trace from then on.
 * Returns NULL if there is no recording to join, and in a child of vfork().
 */
const uint32_t *evlog_recording_join_(void);

/*
 * Puts a gap into the trace, for something that cannot be recorded from here on or at all. `why` is
 * a phrase such as "a library loaded with RTLD_DEEPBIND". It also works in a child of vfork().
 */
void evlog_recording_unseen_(const char *why);

/*
 * Says that the process is about to run a program that will not be recorded, by exec or in a child.
 * The recorder looks for the reason. It also works in a child of vfork().
 */
void evlog_recording_runs_(const char *path);

/*
 * Call it with true before an exec or _exit(), and with false if that returns. It notes each
 * thread's CPU time, and that the process did not crash.
 */
void evlog_recording_leaving_(bool is_leaving);

/*
 * Call it before the process installs a seccomp filter that may forbid one of the calls above. From
 * then on evlog makes no system call in it or in its forked children. They are not recorded any
 * more, and the trace says so. It waits up to a second for other threads to leave the library.
 */
void evlog_recording_confine_(void);

/*
 * Call it after the process has installed a filter that allows them all. A program that starts with
 * a filter for which nobody has vouched is confined from its start.
 */
void evlog_recording_accept_filter_(void);

/*
 * Call it before the process, or a child, enters another network namespace, from which the
 * recorder's address is out of reach. It opens a connection and keeps it, without FD_CLOEXEC.
 * Returns its descriptor, which is the same on every call, or -1.
 */
int evlog_recording_hold_connection_(void);

/* The descriptor of that connection, also if it was inherited through an exec, or -1. */
int evlog_recording_held_connection_(void);

/* The value that EVLOG_RECORD must have in a program that this process runs, or NULL. */
const char *evlog_recording_address_(void);

/*
 * For a program that could not open the libraries by their paths, as after a change of user or of
 * root. Gets descriptors of them from the recorder, without FD_CLOEXEC, in the order for
 * LD_PRELOAD. Returns how many there are, or 0.
 */
size_t evlog_recording_libraries_(int fds[EVLOG_RECORDING_LIBRARIES]);

/*
 * These begin a call, as evlog_call_begin() does, with the field `fd`, or with `path` and for a
 * second path `to`. A path may be a bad pointer. A site serves one name and one of these functions.
 */
void evlog_recording_call_on_fd_(uintptr_t site, const char *name, int wait, int fd);
void evlog_recording_call_on_paths_(uintptr_t site, const char *name, const char *const *paths,
                                    size_t count);

enum evlog_recording_result {
    EVLOG_RECORDING_BYTES,
    EVLOG_RECORDING_FD
};

/* Ends a call, as evlog_call_end() does, with its result as the field `bytes` or `fd`. */
void evlog_recording_call_end_(uintptr_t site, const char *name, int error,
                               enum evlog_recording_result meaning, int64_t result);

/*
 * Call these after the thread has set a signal stack, and after the process has set a signal's
 * action. They keep samples off a signal stack that is too small for them.
 */
void evlog_recording_signal_stack_(void);
void evlog_recording_signal_action_(int number);

/* Call it before the process changes the action of EVLOG_RECORDING_SIGNAL. It ends the samples. */
void evlog_recording_give_up_signal_(void);

/* Whether the calling thread may be inside a hold of this lock whose begin the library has seen. */
bool evlog_recording_holds_(const void *lock);

/*
 * As evlog_lock_released(), where the function that took the lock has left the stack, as by a tail
 * call. `taken_from` is the return address of the acquisition, and goes on top of any stack.
 */
void evlog_recording_released_(const void *lock, const void *taken_from);

/* The RSS in bytes, as the recorder last read it, or 0 if it is not known. */
size_t evlog_recording_resident_size_(void);

/*
 * This one is the preload library's, and libevlog calls it if it exists. Of the copies of libevlog
 * in a process, it makes the one that the preload library calls the first, which the others follow.
 */
void evlog_recording_choose_copy_(void);

#pragma GCC visibility pop

#endif
