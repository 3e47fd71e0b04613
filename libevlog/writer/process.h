/*
 * The writer's state for the whole process, and the one lock over all that threads share.
 *
 * An event takes no lock. A thread takes it to get a buffer or to add a name, and blocks its
 * signals meanwhile, so a handler never finds the lock held by its own thread. Nobody allocates
 * from the host, touches a file or sleeps while holding it.
 */
#ifndef EVLOG_WRITER_PROCESS_H
#define EVLOG_WRITER_PROCESS_H

#include "base/lock.h"
#include "tracefile/options.h"

#include <signal.h>

#ifdef __x86_64__
#define LARGEST_PAGE 4096
#else
#define LARGEST_PAGE 65536
#endif

#define HIDDEN __attribute__((visibility("hidden")))

enum process_state {
    STATE_IDLE,
    STATE_PENDING, /* a child, which starts its own trace at its first event */
    STATE_OPENING,
    STATE_OPEN,
    STATE_CLOSING
};

/* Has a page to itself that a fork zeroes, so a child starts unlocked and with no session. */
struct process {
    /*
     * Every event reads this, and takes the slow path if it has changed. Its low half counts the
     * opens and closes of traces. Its high half changes whenever the threads are called in.
     */
    _Alignas(LARGEST_PAGE) _Atomic uint64_t epoch;

    _Alignas(128) struct mutex mutex;
    pid_t pid;          /* not that of a child of vfork(), which shares all of this */
    bool awake;         /* false until the first lock, also the first after a fork */
    bool main_has_left; /* by pthread_exit() */
    enum process_state state;
    struct session *session;
    struct stream *streams;   /* of all sessions, for as long as their threads may use them */
    struct condition changed; /* the state or the pool has moved on */
    _Atomic uint32_t guarded_segments; /* see local/bus_guard.h; 0 if there is no guard */
};

/* What a forked child keeps. The lock guards it. */
struct heritage {
    uint32_t trace_count;     /* how many opens and closes there have been */
    uint32_t trace_number;    /* of the latest trace */
    uint64_t generation;      /* how many forks lie between this process and the program's start */
    bool is_recorded;         /* its traces go to evlog-record */
    _Atomic bool is_confined; /* a seccomp filter forbids system calls that the library makes */
    bool must_look_for_fork;  /* the kernel does not clear `evlog_process` in a child */
    bool has_spare_stacks;
    bool passed_on; /* a child would trace too */
    bool adoptable; /* EVLOG started the trace, and evlog_open() has not been called */
    struct options options;
    char path[PATH_MAX]; /* absolute, and with its %p */
};

extern HIDDEN struct process evlog_process;
extern HIDDEN struct heritage evlog_heritage;

/* What a thread of the host had before it took the lock. The library's own threads pass NULL. */
struct guard {
    sigset_t signals;
    int cancel_state;
    int saved_errno;
    bool has_blocked;
    bool is_outermost;
};

/* Runs once, before any other use. */
void evlog_process_prepare(void);

/* Clears the state in a forked child. */
void evlog_process_start_child(void);

/* Does that if the process turns out to be a child that no fork handler has run in. */
void evlog_process_look_for_fork(void);

/* Makes each thread take the slow path at its next event. It is safe in a signal handler. */
void evlog_process_call_threads_in(void);

void evlog_lock(struct guard *guard);
void evlog_unlock(struct guard *guard);

/*
 * After evlog_unlock(NULL), lets the host's signals in again. Ring a bell between the two: a
 * handler that jumped out of the middle of a ring would leave its listener asleep for good.
 */
void evlog_guard_restore(struct guard *guard);

/* Lets go of the lock, and of the host's signals, until a signal or the timeout. May end early. */
void evlog_wait(struct guard *guard, struct condition *condition, int64_t timeout_ns);

static inline void wake(struct condition *condition)
{
    evlog_condition_signal(condition, &evlog_process.mutex);
}

/* The value of `evlog_active_` in a pause that has not drained: see switches/switches.h. */
#define ACTIVE_PAUSING 2

/* Sets the state, and with it whether event calls reach the library. */
void evlog_process_become(enum process_state state, bool active);

#endif
