/*
 * evlog: per-thread event tracing into a zstd-compressed file.
 *
 * Calls that return int give 0 or a negative errno, and evlog_error() then names the cause.
 * Event calls return nothing, leave errno alone, and may be made from any thread and from signal
 * handlers. An event that cannot be kept is counted in the trace.
 *
 * Each event call is a macro over an exported function of the same name. The macro evaluates its
 * arguments at most once, and not at all while no trace is open. A name is any C string; a string
 * literal takes the fastest path. An event made by a macro knows its file and line.
 *
 * With -DEVLOG_DISABLE every call compiles to nothing and the program needs no library.
 */
#ifndef EVLOG_H
#define EVLOG_H

#include <evlog/site.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EVLOG_VERSION "2.0.0"

/* The largest payload, in bytes. A larger one is counted as dropped, never cut. */
#define EVLOG_MAX_PAYLOAD 65536

/* What a thread waits for while it is off the CPU inside a call. */
enum evlog_wait {
    EVLOG_WAIT_OTHER = 0,
    EVLOG_WAIT_IO = 1,
    EVLOG_WAIT_SLEEP = 2,
    EVLOG_WAIT_LOCK = 3
};

/* How much a text matters. */
enum evlog_level {
    EVLOG_DEBUG = 1,
    EVLOG_INFO = 2,
    EVLOG_WARN = 3,
    EVLOG_ERROR = 4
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

/* Switches the names that match on or off, also those that come later. The last match wins. */
int evlog_enable(const char *glob, bool on);

/* Nothing begins in a pause. A phase, a call or a hold that is open still gets its end. */
int evlog_pause(void);
int evlog_resume(void);

/* Writes the `last` of the trace, like "10s", or with NULL all of it, as one sealed file. */
int evlog_snapshot(const char *path, const char *last);

/* The calling thread's last failure, valid until its next one. */
const char *evlog_error(void);

/* Whether a trace is open and not paused. */
bool evlog_enabled(void);

const char *evlog_version(void);

/* Names the calling thread, in up to 63 bytes. May come before the open. */
void evlog_thread_name(const char *name);

/* A binary message. */
void evlog_emit(const char *name, const void *data, size_t size);

/* Phases nest. An end closes the innermost open phase of its name on this thread. */
void evlog_begin(const char *name);
void evlog_begin_with(const char *name, const void *data, size_t size);
void evlog_end(const char *name);

/* A reading. The macro evlog_counter() takes either kind of value. */
void evlog_counter(const char *name, int64_t value);
void evlog_counter_real(const char *name, double value);

/* Text. The arguments are stored and the reader formats them. The format is the event's name. */
void evlog_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Text with a level. Below the option log-level, the macro evaluates no argument but the level. */
void evlog_log(enum evlog_level level, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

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
 * The rest of this file serves the macros. Programs do not use it directly. Each `site` is as
 * <evlog/site.h> describes.
 */
extern int evlog_active_;
extern int evlog_least_level_;

/*
 * What EVLOG_SCOPE keeps in its block. It is enough to give the phase its duration wherever the
 * block is left, since a coroutine may be resumed on another thread.
 */
struct evlog_scope_ {
    uint64_t serial_; /* 0 if nothing was begun, and then the rest is not set */
    uint64_t tick_;
    uint64_t stream_;
    uint32_t name_;
    uint32_t epoch_;
};

/*
 * The calls go through the PLT. A call through the GOT would save a jump, but is mispredicted
 * wherever the CPU has forgotten the call site, which is the usual case in a large program.
 */
#define EVLOG_ENTRY_ __attribute__((nothrow))

EVLOG_ENTRY_ void evlog_emit_(uintptr_t site, const char *name, const void *data, size_t size);
EVLOG_ENTRY_ void evlog_begin_(uintptr_t site, const char *name);
EVLOG_ENTRY_ void evlog_begin_with_(uintptr_t site, const char *name, const void *data,
                                    size_t size);
EVLOG_ENTRY_ void evlog_end_(uintptr_t site, const char *name);
EVLOG_ENTRY_ void evlog_scope_begin_(uintptr_t site, const char *name, struct evlog_scope_ *scope);
EVLOG_ENTRY_ void evlog_scope_end_(struct evlog_scope_ *scope);
EVLOG_ENTRY_ void evlog_counter_(uintptr_t site, const char *name, int64_t value);
EVLOG_ENTRY_ void evlog_counter_real_(uintptr_t site, const char *name, double value);
EVLOG_ENTRY_ void evlog_log_(enum evlog_level level, uintptr_t site, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
EVLOG_ENTRY_ void evlog_printf_(uintptr_t site, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
EVLOG_ENTRY_ void evlog_task_begin_(uintptr_t site, const char *name, uint64_t id);
EVLOG_ENTRY_ void evlog_task_step_(uintptr_t site, const char *name, uint64_t id);
EVLOG_ENTRY_ void evlog_task_end_(uintptr_t site, const char *name, uint64_t id);
EVLOG_ENTRY_ void evlog_lock_wait_(uintptr_t site, const char *name, const void *lock);
EVLOG_ENTRY_ void evlog_lock_acquired_(uintptr_t site, const char *name, const void *lock);
EVLOG_ENTRY_ void evlog_lock_failed_(uintptr_t site, const char *name, const void *lock);
EVLOG_ENTRY_ void evlog_alloc_(uintptr_t site, const char *name, const void *address,
                               size_t requested, size_t usable);
EVLOG_ENTRY_ void evlog_free_(uintptr_t site, const char *name, const void *address);
EVLOG_ENTRY_ void evlog_call_begin_(uintptr_t site, const char *name, enum evlog_wait wait);
EVLOG_ENTRY_ void evlog_call_end_(uintptr_t site, int error);
EVLOG_ENTRY_ void evlog_lock_released_(uintptr_t site, const void *lock);
EVLOG_ENTRY_ void evlog_memory_(uintptr_t site, size_t heap_bytes, size_t rss_bytes);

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
#define EVLOG_WHERE_(...) EVLOG_NO_SITE_

EVLOG_INLINE_ int evlog_disabled_(const char *first, const char *second)
{
    (void)first;
    (void)second;
    return 0;
}

#define evlog_open(path, options) evlog_disabled_(path, options)
#define evlog_flush() evlog_disabled_("", "")
#define evlog_close() evlog_disabled_("", "")
#define evlog_enable(glob, on) evlog_disabled_(glob, (on) ? "" : "off")
#define evlog_pause() evlog_disabled_("", "")
#define evlog_resume() evlog_disabled_("", "")
#define evlog_snapshot(path, last) evlog_disabled_(path, last)
#define evlog_error() ""
#define evlog_enabled() false
#define evlog_version() EVLOG_VERSION
#define evlog_thread_name(...) (0 ? (evlog_thread_name)(__VA_ARGS__) : EVLOG_NOTHING_)
#define evlog_log(level, ...) (0 ? (evlog_log)(level, __VA_ARGS__) : EVLOG_NOTHING_)

#define EVLOG_SCOPE_AS_(scope, ...) \
    const int EVLOG_JOIN_(scope, _unused) __attribute__((unused)) = 0 ? (__VA_ARGS__, 0) : 0
#define EVLOG_SCOPE_ADDRESS_(scope) EVLOG_NULL_

#else

#define EVLOG_ON_ __builtin_expect(__atomic_load_n(&evlog_active_, __ATOMIC_RELAXED), 0)
#define EVLOG_WHERE_(...) EVLOG_SITE_(__VA_ARGS__)

#define evlog_enabled() \
    (__builtin_expect(__atomic_load_n(&evlog_active_, __ATOMIC_RELAXED) == 1, 0) != 0)

#define evlog_log(level, ...) \
    EVLOG_LOG_AS_(EVLOG_JOIN_(evlog_level_, __COUNTER__), level, __VA_ARGS__)
#define EVLOG_LOG_AS_(variable, level, ...)                                                \
    (EVLOG_ON_ ? __extension__({                                                           \
        const enum evlog_level variable = (level);                                         \
        if (evlog_keeps_level_(variable))                                                  \
            evlog_log_(variable, EVLOG_WHERE_(EVLOG_FIRST_(__VA_ARGS__, 0)), __VA_ARGS__); \
    })                                                                                     \
               : EVLOG_NOTHING_)

EVLOG_INLINE_ bool evlog_keeps_level_(enum evlog_level level)
{
    const long number = level;

    return number >= __atomic_load_n(&evlog_least_level_, __ATOMIC_RELAXED);
}

EVLOG_INLINE_ void evlog_scope_leave_(struct evlog_scope_ *scope)
{
    if (scope->serial_ && EVLOG_ON_)
        evlog_scope_end_(scope);
}

/* Declares the variable `scope`. The other argument is a call that begins a phase in it. */
#define EVLOG_SCOPE_AS_(scope, ...) \
    EVLOG_DECLARE_SCOPE_(scope) =   \
        (scope.serial_ = 0, EVLOG_ON_ ? __VA_ARGS__ : EVLOG_NOTHING_, EVLOG_NULL_)
#define EVLOG_SCOPE_ADDRESS_(scope) &scope

#endif

#define EVLOG_CALL_(call, site, ...) (EVLOG_ON_ ? call(site, __VA_ARGS__) : EVLOG_NOTHING_)
#define EVLOG_NAMED_(call, ...) \
    EVLOG_CALL_(call, EVLOG_WHERE_(EVLOG_FIRST_(__VA_ARGS__, 0)), __VA_ARGS__)
#define EVLOG_UNNAMED_(call, ...) EVLOG_CALL_(call, EVLOG_WHERE_(""), __VA_ARGS__)

#define evlog_emit(...) EVLOG_NAMED_(evlog_emit_, __VA_ARGS__)
#define evlog_begin(...) EVLOG_CALL_(evlog_begin_, EVLOG_WHERE_(__VA_ARGS__), __VA_ARGS__)
#define evlog_begin_with(...) EVLOG_NAMED_(evlog_begin_with_, __VA_ARGS__)
#define evlog_end(...) EVLOG_CALL_(evlog_end_, EVLOG_WHERE_(__VA_ARGS__), __VA_ARGS__)
#define evlog_counter(...) EVLOG_COUNTER_(__VA_ARGS__)
#define EVLOG_COUNTER_(name, ...) EVLOG_NAMED_(EVLOG_COUNTER_FOR_(__VA_ARGS__), name, __VA_ARGS__)
#define evlog_counter_real(...) EVLOG_NAMED_(evlog_counter_real_, __VA_ARGS__)
#define evlog_printf(...) EVLOG_NAMED_(evlog_printf_, __VA_ARGS__)
#define evlog_task_begin(...) EVLOG_NAMED_(evlog_task_begin_, __VA_ARGS__)
#define evlog_task_step(...) EVLOG_NAMED_(evlog_task_step_, __VA_ARGS__)
#define evlog_task_end(...) EVLOG_NAMED_(evlog_task_end_, __VA_ARGS__)
#define evlog_lock_wait(...) EVLOG_NAMED_(evlog_lock_wait_, __VA_ARGS__)
#define evlog_lock_acquired(...) EVLOG_NAMED_(evlog_lock_acquired_, __VA_ARGS__)
#define evlog_lock_failed(...) EVLOG_NAMED_(evlog_lock_failed_, __VA_ARGS__)
#define evlog_lock_released(...) EVLOG_UNNAMED_(evlog_lock_released_, __VA_ARGS__)
#define evlog_alloc(...) EVLOG_NAMED_(evlog_alloc_, __VA_ARGS__)
#define evlog_free(...) EVLOG_NAMED_(evlog_free_, __VA_ARGS__)
#define evlog_memory(...) EVLOG_UNNAMED_(evlog_memory_, __VA_ARGS__)
#define evlog_call_begin(...) EVLOG_NAMED_(evlog_call_begin_, __VA_ARGS__)
#define evlog_call_end(...) EVLOG_UNNAMED_(evlog_call_end_, __VA_ARGS__)

/* A phase that ends when the enclosing block is left. */
#define EVLOG_SCOPE(...) EVLOG_SCOPE_IN_(EVLOG_JOIN_(evlog_scope_, __COUNTER__), __VA_ARGS__)
#define EVLOG_SCOPE_IN_(scope, ...)                                                   \
    EVLOG_SCOPE_AS_(scope, evlog_scope_begin_(EVLOG_WHERE_(__VA_ARGS__), __VA_ARGS__, \
                                              EVLOG_SCOPE_ADDRESS_(scope)))

#ifdef __cplusplus
}

/* Chooses a counter's function by the type that its value has in arithmetic. */
extern "C++" {
template <typename Number> struct evlog_if_real_ {
};
template <> struct evlog_if_real_<float> {
    typedef void type;
};
template <> struct evlog_if_real_<double> {
    typedef void type;
};
template <> struct evlog_if_real_<long double> {
    typedef void type;
};

template <typename Value>
__attribute__((always_inline)) inline auto evlog_counter_of_(uintptr_t site, const char *name,
                                                             const Value &value) ->
    typename evlog_if_real_<decltype(+value)>::type
{
    evlog_counter_real_(site, name, static_cast<double>(+value));
}

__attribute__((always_inline)) inline void evlog_counter_of_(uintptr_t site, const char *name,
                                                             int64_t value)
{
    evlog_counter_(site, name, value);
}
}

#define EVLOG_COUNTER_FOR_(...) evlog_counter_of_

#else

/* 8 is the class of every floating-point type. */
#define EVLOG_COUNTER_FOR_(...)                                                           \
    __builtin_choose_expr(__builtin_classify_type(__VA_ARGS__) == 8, evlog_counter_real_, \
                          evlog_counter_)

#endif

#include <evlog/fields.h>
#include <evlog/types.h>

#endif
