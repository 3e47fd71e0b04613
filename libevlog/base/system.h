/*
 * What the writer asks of the kernel. The calls are raw: libc's are cancellation points, and may be
 * interposed by code that takes locks or emits events. They fail with a negative errno.
 */
#ifndef EVLOG_WRITER_SYSTEM_H
#define EVLOG_WRITER_SYSTEM_H

#include "base/bytes.h"
#include "base/counter.h"

#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef RENAME_NOREPLACE /* musl lacks it */
#define RENAME_NOREPLACE 1
#endif

#define MILLISECOND ((int64_t)1000000)
#define SECOND ((int64_t)1000000000)

static inline long system_result(long result)
{
    return result < 0 ? -errno : result;
}

#define SYSTEM(name, ...) system_result(syscall(SYS_##name, __VA_ARGS__))

/* Gives -1 if the clock cannot be read. */
static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;

    return clock_gettime(clock, &now) ? -1 : now.tv_sec * SECOND + now.tv_nsec;
}

/* Whether the kernel itself keeps time by the cycle counter, and so trusts it across CPUs. */
bool evlog_system_has_counter(void);

/* The kernel's id for a thread's scheduler clock. A pthread_t may have been freed by now. */
static inline clockid_t thread_cpu_clock(uint32_t tid)
{
    return (clockid_t)(~tid << 3 | 6);
}

/* The calling thread's. glibc has gettid() only from 2.30 on. */
pid_t evlog_system_thread_id(void);

/* Whether the process is known to have no other thread. */
bool evlog_system_is_single_threaded(void);

/* The CPU clock of a thread of this process, or -1. */
int64_t evlog_system_thread_cpu(uint32_t tid);
bool evlog_system_thread_exists(uint32_t tid);

/* The letter for the state of a thread of this process, as in ps, or 0 if it cannot be read. */
char evlog_system_thread_state(uint32_t tid);

/* The CPU clock of any process, or -1. A pid of 0 is this process. */
int64_t evlog_system_process_cpu(uint32_t pid);

/* Whether the main thread has ended and no thread is left but `ours`. It opens no descriptor. */
bool evlog_system_only_ours_remain(unsigned ours);

/* With the pid and the boot id, this tells a process from any other. Gives 0 if not known. */
uint64_t evlog_system_process_start(void);
void evlog_system_boot_id(uint8_t id[16]);

/*
 * Gives the calling thread, and those that it starts, an empty descriptor table of their own, so
 * that the host can neither close the trace nor have its files written to.
 */
void evlog_system_own_descriptors(void);

/* Names up to two descriptors that such a table starts with. -1 stands for none. */
void evlog_system_spare_descriptors(int first, int second);

/* Opens with mode 0600, and never as a descriptor that libc would print to. */
int evlog_system_open(int folder, const char *path, int flags);
void evlog_system_close(int *fd);

/* Reads the start of a file as a string without its last newline. Returns false if it can't. */
bool evlog_system_read_text(const char *path, char *text, size_t size);

/* Calls `visit` for each entry of the folder at `path`, or of `folder` itself if that is NULL. */
bool evlog_system_list(int folder, const char *path, void (*visit)(void *context, const char *name),
                       void *context);

/* Calls `visit` for each entry of a folder that is `prefix` and then a number. */
bool evlog_system_list_numbered(int folder, const char *path, const char *prefix,
                                void (*visit)(void *context, uint64_t number), void *context);

#endif
