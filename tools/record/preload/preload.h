/*
 * What the wrappers of the preload library share. Include it first.
 *
 * A wrapper may run before this library's constructor, in a signal handler, in a child of fork() or
 * vfork(), and under the allocator's locks. So nothing here allocates or takes a lock, and no
 * wrapper changes errno beyond what its real function does. A handler's stack may be as small as
 * 8 KiB, so those that are safe to call there keep their frames small.
 */
#ifndef EVLOG_RECORD_PRELOAD_H
#define EVLOG_RECORD_PRELOAD_H

/* These would make libc's headers rename or define the functions that this library defines. */
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#undef _FORTIFY_SOURCE

#include "record/protocol.h"

#include <errno.h>
#include <evlog.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/types.h>

#define WRAPPER __attribute__((visibility("default")))
#define COLD __attribute__((cold, noinline))
#define INLINE static inline __attribute__((always_inline))
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#pragma GCC visibility push(hidden)

/* Looks a function up for REAL(), and keeps its address. */
void *find_real(_Atomic(void *) *kept, const char *name);

/* The function that a wrapper of this name hides. It is looked up when it is first needed. */
#define REAL(function) REAL_AS(function, #function)
#define REAL_AS(function, name)                                                                  \
    (__extension__({                                                                             \
        static _Atomic(void *) kept_;                                                            \
        void *real_ = atomic_load_explicit(&kept_, memory_order_relaxed);                        \
        (__typeof__(&(function)))(__builtin_expect(real_ != NULL, 1) ? real_                     \
                                                                     : find_real(&kept_, name)); \
    }))

/* A system call of this library's own. It leaves errno alone, and fails with a negative errno. */
long call_kernel(long number, const long arguments[6]);
#define KERNEL(name, ...) call_kernel(SYS_##name, (const long[6]){__VA_ARGS__})

/* Zeroed pages, or NULL. */
void *map_memory(size_t size);

/* Is SWITCH_FILE's word, once this process has started to record. Until then it has UNSTARTED. */
extern _Atomic(const _Atomic uint32_t *) switches;
#define UNSTARTED (1U << 31)

/*
 * Set while the thread's locks and allocations are not the program's: inside the allocator, inside
 * fork(), and where evlog starts a thread. Volatile, as the compiler assumes that malloc() cannot
 * see it.
 */
extern PER_THREAD volatile bool muted;

/* Returns the switches, or 0 if this caller cannot start the recording. */
uint32_t start_recording(uint32_t groups);

INLINE bool is_on(uint32_t groups)
{
    uint32_t on = atomic_load_explicit(atomic_load_explicit(&switches, memory_order_acquire),
                                       memory_order_relaxed);

    if (__builtin_expect(on & UNSTARTED, 0))
        on = start_recording(groups);
    return on & groups;
}

/* Closes this process's trace, which ends evlog's threads. The reason is its last event. */
void stop_recording(const char *reason);

/* The tid of one of evlog's threads in this process, or 0 if it has none. */
pid_t evlog_thread(void);
extern _Atomic pid_t evlog_tid;

/* Whether this process is part of a recording, without starting its trace. */
enum membership {
    NOT_RECORDED,
    RECORDED,
    RECORDING_OVER
};

enum membership membership(void);

/* Leaves a note for evlog-record. */
void leave_note(const char *kind, uint64_t number, const char *target);

/* Notes that the process leaves its trace open by choice. Returns what takes the note back. */
uint64_t note_leaving(void);
void unnote_leaving(uint64_t note);

/* Copies as much as fits before `end`, adds a NUL, and returns the NUL's place. */
char *add_text(char *to, const char *end, const char *text);
char *add_number(char *to, const char *end, uint64_t number, unsigned base);

/* The same for a path, which it makes absolute. */
char *add_path(char *to, const char *end, const char *path);

/* Puts the calling thread into the trace. */
void enter_thread(void);

/* Says in the trace that something cannot be recorded. */
void note_unseen(const char *what);

/* Wraps what a shared allocator offers besides the malloc family. */
void wrap_allocator(void);

/* Keeps the variables that make a process part of the recording, for the programs that it runs. */
void remember_environment(void);

/* Records a reading of the heap and the RSS. The caller is muted. */
void take_reading(void);

#pragma GCC visibility pop

#endif
