/*
 * The instrumented functions that a thread is in. Each has a scope, as if its body began with
 * EVLOG_SCOPE, so deep recursion, forks and phases that cross functions need nothing of their own.
 *
 * An exception or a longjmp() may leave functions without their exit hooks. No return address is
 * changed to catch that. Instead each frame knows where it lies on the stack, and the next hook
 * that runs above that place ends it.
 *
 * The frames are touched only inside an event, which keeps signal handlers out (parking.h).
 */
#ifndef EVLOG_WRITER_FRAMES_H
#define EVLOG_WRITER_FRAMES_H

#include "writer/functions/parking.h"

/* What a hook knows. For __fentry__ and __return__, `function` and `return_address` are 0. */
struct hook_call {
    uintptr_t floor; /* while the function runs, its callees' return addresses lie below this */
    uintptr_t function;
    uintptr_t return_address; /* the function's, or that of the one into which it was inlined */
    uintptr_t place;          /* the hook's own return address */
};

struct frame {
    struct hook_call entry;
    struct evlog_scope_ scope; /* its serial is 0 if the function has no phase */
};

struct frame_stack {
    struct frame *ceiling; /* the last that there is room for */
    size_t size;
    struct parking parking;
    _Alignas(64) struct frame frames[]; /* the first stands for all that is not instrumented */
};

struct thread_frames {
    struct frame *top; /* NULL, as is `stack`, until the thread's first function */
    struct frame_stack *stack;
};

extern HIDDEN _Thread_local struct thread_frames evlog_frames
    __attribute__((tls_model("initial-exec")));

/* The address by which the table knows the function of an entry hook. */
ALWAYS_INLINE uintptr_t key_of(const struct hook_call *call)
{
    return call->function ? call->function : call->place;
}

ALWAYS_INLINE bool holds_return_address(uintptr_t slot, const struct hook_call *call)
{
    uintptr_t word = *(const uintptr_t *)slot; /* NOLINT(performance-no-int-to-ptr) */

#ifdef __aarch64__
    /* The top bits may be a signature. */
    return (word ^ call->return_address) << 16 == 0;
#else
    return word == call->return_address;
#endif
}

/*
 * Where the function's return address lies, or `limit` if it is not below that. An old copy of it
 * may be found first, which can only make a frame that is gone seem alive for a while.
 */
ALWAYS_INLINE uintptr_t find_return_slot(const struct hook_call *call, uintptr_t limit)
{
    uintptr_t slot = call->floor;

#if defined(__x86_64__) || defined(__aarch64__)
    while (call->function && slot < limit && !holds_return_address(slot, call))
        slot += sizeof slot;
#endif
    return slot < limit ? slot : limit;
}

/* Whether a function that is being entered has its frame below that of `caller`. */
ALWAYS_INLINE bool is_called_by(const struct hook_call *call, const struct frame *caller)
{
    uintptr_t floor = caller->entry.floor;

    if (call->floor >= floor)
        return false;
    /* A direct call has put the return address just below. So near, that is on the same stack. */
    if (call->function && floor - call->floor < 4096 &&
        holds_return_address(floor - sizeof floor, call))
        return true;
    return find_return_slot(call, floor) < floor;
}

/* Whether a function that is being entered was inlined into the same function as `top`. */
ALWAYS_INLINE bool is_inlined_in(const struct hook_call *call, const struct function *function,
                                 const struct frame *top)
{
    bool is_own_code = call->place - call->function < function->size, is_recursive = false;

    if (!call->function || call->return_address != top->entry.return_address)
        return false;
    for (const struct frame *frame = top; frame->entry.floor == top->entry.floor; frame--) {
        if (frame->entry.place == call->place)
            return false;
        is_recursive |= frame->entry.function == call->function;
    }
    return !is_own_code || is_recursive;
}

/* Whether the compiler has made the exit hook a tail call, after the function's frame is gone. */
ALWAYS_INLINE bool is_tail_call(const struct hook_call *call)
{
    return call->place == call->return_address;
}

/* The slow paths. They may be called whether or not the thread is in a trace. */
void evlog_frames_enter(const struct hook_call *call);
void evlog_frames_exit(const struct hook_call *call);

/* For a thread that is ending. Ends the functions that it is still in, and frees their memory. */
void evlog_frames_release(void);

#endif
