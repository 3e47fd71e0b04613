/*
 * Several copies of the library in one process, as when the program and a plug-in each link it
 * statically. The first to start does all the work, and the later ones pass their calls to it.
 *
 * No thread ever joins a trace in a later copy, so each of its fast paths falls into a slow one.
 * Only those, and the calls that have no fast path, need to forward. To add one, list it below,
 * begin it with FORWARD() and follow it with FORWARDED().
 */
#ifndef EVLOG_WRITER_COPIES_H
#define EVLOG_WRITER_COPIES_H

#include <stdbool.h>

#define FORWARDED_FUNCTIONS(X) \
    X(evlog_open)              \
    X(evlog_flush)             \
    X(evlog_close)             \
    X(evlog_error)             \
    X(evlog_enable)            \
    X(evlog_pause)             \
    X(evlog_resume)            \
    X(evlog_snapshot)          \
    X(evlog_describe_with_)    \
    X(evlog_types_with_)       \
    X(evlog_thread_name)       \
    X(evlog_stack_for)         \
    X(evlog_hook_unloaded_)    \
    X(enter_function)          \
    X(exit_function)           \
    X(record)                  \
    X(begin_slowly)            \
    X(end_slowly)              \
    X(end_scope_slowly)        \
    X(record_call_slowly)      \
    X(record_fields_slowly)    \
    X(print_slowly)

typedef void any_function(void);

#define FORWARD_INDEX(function) FORWARD_##function,
enum forward_index {
    FORWARDED_FUNCTIONS(FORWARD_INDEX) FORWARD_COUNT
};

#define FORWARD_TARGET(function) extern any_function *const evlog_own_##function;
FORWARDED_FUNCTIONS(FORWARD_TARGET)

/* False in a later copy, and in any copy before it has started. */
extern __attribute__((visibility("hidden"))) bool evlog_copy_is_first;

/* Starts this copy if need be. Returns the first copy's function, or NULL if this is the first. */
any_function *evlog_copies_find_function(enum forward_index index);

/* In a later copy, returns what the first copy's function does with these arguments. */
#define FORWARD(function, ...)                                                      \
    do {                                                                            \
        any_function *first = __builtin_expect(evlog_copy_is_first, true)           \
                                  ? NULL                                            \
                                  : evlog_copies_find_function(FORWARD_##function); \
        if (first)                                                                  \
            return ((__typeof__(&(function)))first)(__VA_ARGS__);                   \
    } while (0)

/* It takes an alias, since the loader may bind a public function's own name to another copy. */
#define FORWARDED(function)                                                        \
    static __typeof__(function) function##_here __attribute__((alias(#function))); \
    any_function *const evlog_own_##function = (any_function *)function##_here

/* Runs once. Returns true if this copy is a later one, which then has nothing else to start. */
bool evlog_copies_follow_first(void);

/* For a later copy that is about to be unloaded. */
void evlog_copies_leave(void);

/* Gives later copies the values that the event macros check. It needs the lock. */
void evlog_copies_announce(void);

#endif
