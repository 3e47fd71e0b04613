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
#include <evlog/recording.h>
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

/*
 * The recorder's word of groups, once this process has joined. Until then it has UNSTARTED.
 */
extern const uint32_t *_Atomic switches;
#define UNSTARTED (1U << 31)

/* The switches that count in this process. None do once it is confined. */
extern _Atomic uint32_t visible_groups;

/* Whether this library's constructor has run. */
extern bool is_loaded;

/*
 * Set while the thread's locks and allocations are not the program's: inside the allocator, inside
 * fork(), and where evlog starts a thread. Volatile, as the compiler assumes that malloc() cannot
 * see it.
 */
extern PER_THREAD volatile bool muted;

/* Returns the switches, or 0 if it is too early to start. */
uint32_t start_recording(void);

INLINE bool is_on(uint32_t groups)
{
    uint32_t on =
        __atomic_load_n(atomic_load_explicit(&switches, memory_order_acquire), __ATOMIC_RELAXED);

    if (__builtin_expect(on & UNSTARTED, 0))
        on = start_recording();
    return on & groups & atomic_load_explicit(&visible_groups, memory_order_relaxed);
}

/* Puts the calling thread into the trace, and its process too if that is a new one. */
void enter_thread(void);

/* Says in the trace that something cannot be seen, if one of the groups is being recorded. */
void note_unseen(uint32_t groups, const char *what);

/* With true before an exec or _exit(), and with false if that returns. */
void note_leaving(bool is_leaving);

/* Copies as much as fits before `end`, adds a NUL, and returns the NUL's place. */
char *add_text(char *to, const char *end, const char *text);
char *add_number(char *to, const char *end, uint64_t number, unsigned base);

/* The same for a path, which it makes absolute. */
char *add_path(char *to, const char *end, const char *path);

/* The descriptor in the path of a library that was passed as one, or -1. */
int passed_descriptor(const char *path);

/* Whether a sanitizer or the executable stands between the program and the allocator's wrappers. */
bool is_intercepted(void);

/* The steps of a start. The first two come before the process joins. */
void bypass_interceptors(void);
void remember_environment(void);
void yield_to_interceptors(void);
void yield_to_gprof(void);
void wrap_allocator(void);
void wrap_streams(void);
void watch_bypasses(void);

/* Records the command line, if evlog-record was given --arguments. */
void record_arguments(int count, char *const *arguments);

/* Says once that the process does I/O which no wrapper sees. */
void note_io_uring(void);

/* Set if the allocator's wrappers are to do nothing but jump to the real functions. */
extern bool leaves_allocator_alone;

/* Records a reading of the heap and the RSS. The caller is muted. */
void take_reading(void);

#pragma GCC visibility pop

#endif
