/*
 * evlog: per-thread event tracing into a zstd-compressed file.
 *
 * Calls that return int give 0 or a negative errno, and evlog_error() then names the cause.
 * Event calls return nothing, leave errno alone, and may be made from any thread and from signal
 * handlers. An event that cannot be kept is counted in the trace.
 *
 * Each event call is a macro over an exported function of the same name. The macro evaluates its
 * arguments at most once, and not at all while no trace is open. A name is any C string; a string
 * literal takes the fastest path.
 *
 * With -DEVLOG_DISABLE every call compiles to nothing and the program needs no library.
 */
#ifndef EVLOG_H
#define EVLOG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EVLOG_VERSION "1.0.0"

/* The largest payload, in bytes. A larger one is counted as dropped, never cut. */
#define EVLOG_MAX_PAYLOAD 65536

/* What a thread waits for while it is off the CPU inside a call. */
enum evlog_wait {
    EVLOG_WAIT_OTHER = 0,
    EVLOG_WAIT_IO = 1,
    EVLOG_WAIT_SLEEP = 2,
    EVLOG_WAIT_LOCK = 3
};

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Starts the process's trace. `options` is NULL or like "on-full=drop,max-size=1G". */
int evlog_open(const char *path, const char *options);

/* Returns once every event finished before the call is in the file. It does not fsync. */
int evlog_flush(void);

/* Finishes the file, as exit() does. Fails if a write failed. Safe while other threads emit. */
int evlog_close(void);

/* The calling thread's last failure, valid until its next one. */
const char *evlog_error(void);

bool evlog_enabled(void);
const char *evlog_version(void);

/* Gives the fields of a name's payloads, like "u64 bytes, u32 fd". May come before the open. */
int evlog_describe(const char *name, const char *layout);

/* Names the calling thread, in up to 63 bytes. May come before the open. */
void evlog_thread_name(const char *name);

/* A binary message. */
void evlog_emit(const char *name, const void *data, size_t size);

/* Phases nest. An end closes the innermost open phase of its name on this thread. */
void evlog_begin(const char *name);
void evlog_begin_with(const char *name, const void *data, size_t size);
void evlog_end(const char *name);

void evlog_counter(const char *name, int64_t value);

/* Text. The arguments are stored and the reader formats them. The format is the event's name. */
void evlog_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* One piece of work that crosses threads, matched by name and id within the process. */
void evlog_task_begin(const char *name, uint64_t id);
void evlog_task_step(const char *name, uint64_t id);
void evlog_task_end(const char *name, uint64_t id);

/*
 * A lock, told apart from others of its name by its address. Call `wait` when a first try fails and
 * the thread is about to block, `acquired` once it has the lock, `failed` if it goes on without,
 * and `released` before it lets go. <evlog/mutex.h> does this for a pthread mutex.
 */
void evlog_lock_wait(const char *name, const void *lock);
void evlog_lock_acquired(const char *name, const void *lock);
void evlog_lock_failed(const char *name, const void *lock);
void evlog_lock_released(const void *lock);

/* An allocator, which `name` names. Call `alloc` after it allocates and `free` before it frees. */
void evlog_alloc(const char *name, const void *address, size_t requested, size_t usable);
void evlog_free(const char *name, const void *address);

/* A reading of the bytes that the allocator has from the system, and of the RSS; 0 if unknown. */
void evlog_memory(size_t heap_bytes, size_t rss_bytes);

/* A call that may block. `error` is 0 or an errno. An end belongs to the innermost open call. */
void evlog_call_begin(const char *name, enum evlog_wait wait);
void evlog_call_end(int error);

/*
 * The rest of this file serves the macros. Programs do not use it directly.
 *
 * The library knows a literal by its address together with the evlog_module_ of the executable or
 * shared object that holds it. Each has its own, zero when loaded, so a literal of a plug-in is
 * never taken for one that an unloaded plug-in had at the same address. A NULL module means that
 * the name is not a literal.
 */
extern int evlog_active_;

#if defined(__GNUC__) && !defined(__clang__)
#define EVLOG_ENTRY_ __attribute__((noplt, nothrow))
#else
#define EVLOG_ENTRY_ __attribute__((nothrow))
#endif

EVLOG_ENTRY_ void evlog_emit_(uint64_t *module, const char *name, const void *data, size_t size);
EVLOG_ENTRY_ void evlog_begin_(uint64_t *module, const char *name);
EVLOG_ENTRY_ void evlog_begin_with_(uint64_t *module, const char *name, const void *data,
                                    size_t size);
EVLOG_ENTRY_ void evlog_end_(uint64_t *module, const char *name);
EVLOG_ENTRY_ uint64_t evlog_scope_begin_(uint64_t *module, const char *name);
EVLOG_ENTRY_ void evlog_scope_end_(uint64_t scope);
EVLOG_ENTRY_ void evlog_counter_(uint64_t *module, const char *name, int64_t value);
EVLOG_ENTRY_ void evlog_printf_(uint64_t *module, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
EVLOG_ENTRY_ void evlog_task_begin_(uint64_t *module, const char *name, uint64_t id);
EVLOG_ENTRY_ void evlog_task_step_(uint64_t *module, const char *name, uint64_t id);
EVLOG_ENTRY_ void evlog_task_end_(uint64_t *module, const char *name, uint64_t id);
EVLOG_ENTRY_ void evlog_lock_wait_(uint64_t *module, const char *name, const void *lock);
EVLOG_ENTRY_ void evlog_lock_acquired_(uint64_t *module, const char *name, const void *lock);
EVLOG_ENTRY_ void evlog_lock_failed_(uint64_t *module, const char *name, const void *lock);
EVLOG_ENTRY_ void evlog_alloc_(uint64_t *module, const char *name, const void *address,
                               size_t requested, size_t usable);
EVLOG_ENTRY_ void evlog_free_(uint64_t *module, const char *name, const void *address);
EVLOG_ENTRY_ void evlog_call_begin_(uint64_t *module, const char *name, enum evlog_wait wait);

/* For evlog-record, before an _exit() or exec: notes the time and each thread's CPU time. */
void evlog_take_stock_(void);

/* For evlog-record: the RSS in bytes, or 0 if it is not known. */
size_t evlog_resident_size_(void);

/* For evlog-record, as a signal handler jumps out: drops the event that it interrupted, if any. */
void evlog_abandon_event_(void);

#pragma GCC visibility pop

/* External linkage, so that a C inline function may use these without a warning. */
#define EVLOG_INLINE_ extern __inline__ __attribute__((gnu_inline, always_inline))
#define EVLOG_JOIN_(a, b) EVLOG_PASTE_(a, b)
#define EVLOG_PASTE_(a, b) a##b
#define EVLOG_FIRST_(first, ...) first

#ifdef __cplusplus
#define EVLOG_NULL_ nullptr
#define EVLOG_NOTHING_ static_cast<void>(0)
#else
#define EVLOG_NULL_ NULL
#define EVLOG_NOTHING_ ((void)0)
#endif

#ifdef EVLOG_DISABLE

/* The branch that is never taken keeps the arguments checked and used. */
#define EVLOG_ON_ 0
#define EVLOG_MODULE_(...) EVLOG_NULL_

EVLOG_INLINE_ int evlog_disabled_(const char *first, const char *second)
{
    return first && second ? 0 : 0;
}

#define evlog_open(path, options) evlog_disabled_(path, options)
#define evlog_describe(name, layout) evlog_disabled_(name, layout)
#define evlog_flush() evlog_disabled_("", "")
#define evlog_close() evlog_disabled_("", "")
#define evlog_error() ""
#define evlog_enabled() false
#define evlog_version() EVLOG_VERSION
#define evlog_thread_name(...) (0 ? (evlog_thread_name)(__VA_ARGS__) : EVLOG_NOTHING_)

#else

extern uint64_t evlog_module_ __attribute__((weak, visibility("hidden")));
uint64_t evlog_module_; /* NOLINT(misc-definitions-in-headers): weak, one for each module */

#define EVLOG_ON_ __builtin_expect(__atomic_load_n(&evlog_active_, __ATOMIC_RELAXED), 0)
#define EVLOG_MODULE_(...) \
    (__builtin_constant_p(EVLOG_FIRST_(__VA_ARGS__, 0)) ? &evlog_module_ : EVLOG_NULL_)

#define evlog_enabled() (EVLOG_ON_ != 0)

#endif

#define EVLOG_NAMED_(call, ...) \
    (EVLOG_ON_ ? call(EVLOG_MODULE_(__VA_ARGS__), __VA_ARGS__) : EVLOG_NOTHING_)
#define EVLOG_UNNAMED_(call, ...) (EVLOG_ON_ ? (call)(__VA_ARGS__) : EVLOG_NOTHING_)

#define evlog_emit(...) EVLOG_NAMED_(evlog_emit_, __VA_ARGS__)
#define evlog_begin(...) EVLOG_NAMED_(evlog_begin_, __VA_ARGS__)
#define evlog_begin_with(...) EVLOG_NAMED_(evlog_begin_with_, __VA_ARGS__)
#define evlog_end(...) EVLOG_NAMED_(evlog_end_, __VA_ARGS__)
#define evlog_counter(...) EVLOG_NAMED_(evlog_counter_, __VA_ARGS__)
#define evlog_printf(...) EVLOG_NAMED_(evlog_printf_, __VA_ARGS__)
#define evlog_task_begin(...) EVLOG_NAMED_(evlog_task_begin_, __VA_ARGS__)
#define evlog_task_step(...) EVLOG_NAMED_(evlog_task_step_, __VA_ARGS__)
#define evlog_task_end(...) EVLOG_NAMED_(evlog_task_end_, __VA_ARGS__)
#define evlog_lock_wait(...) EVLOG_NAMED_(evlog_lock_wait_, __VA_ARGS__)
#define evlog_lock_acquired(...) EVLOG_NAMED_(evlog_lock_acquired_, __VA_ARGS__)
#define evlog_lock_failed(...) EVLOG_NAMED_(evlog_lock_failed_, __VA_ARGS__)
#define evlog_lock_released(...) EVLOG_UNNAMED_(evlog_lock_released, __VA_ARGS__)
#define evlog_alloc(...) EVLOG_NAMED_(evlog_alloc_, __VA_ARGS__)
#define evlog_free(...) EVLOG_NAMED_(evlog_free_, __VA_ARGS__)
#define evlog_memory(...) EVLOG_UNNAMED_(evlog_memory, __VA_ARGS__)
#define evlog_call_begin(...) EVLOG_NAMED_(evlog_call_begin_, __VA_ARGS__)
#define evlog_call_end(...) EVLOG_UNNAMED_(evlog_call_end, __VA_ARGS__)

EVLOG_INLINE_ void evlog_scope_leave_(const uint64_t *scope)
{
    if (EVLOG_ON_ && *scope)
        evlog_scope_end_(*scope);
}

/* A phase that ends when the enclosing block is left. Never goto past it. */
#define EVLOG_SCOPE(...)                                       \
    const uint64_t EVLOG_JOIN_(evlog_scope_, __COUNTER__)      \
        __attribute__((cleanup(evlog_scope_leave_), unused)) = \
            EVLOG_ON_ ? evlog_scope_begin_(EVLOG_MODULE_(__VA_ARGS__), __VA_ARGS__) : 0

#ifdef __cplusplus
}
#endif

#endif
