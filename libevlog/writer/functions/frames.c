/* The slow path of the hooks: new functions, a new chunk, and frames that a jump has left. */
#include "writer/functions/frames.h"

#include "base/pages.h"
#include "writer/emit/interruption.h"

#include <evlog/hooks.h>

#include <pthread.h>
#include <signal.h>

#define FIRST_STACK_SIZE 32768

/* A frame that lies less than this below a new one is on the same stack. */
#define SURELY_SAME_STACK 1024

/* One that lies further below than this is taken to be on another, such as a coroutine's. */
#define SURELY_OTHER_STACK (1 << 20)

_Thread_local struct thread_frames evlog_frames __attribute__((tls_model("initial-exec")));

/* Only the library that has the hooks defines it. */
#pragma weak evlog_hook_demangle_

/* The thread's own key frees the frames before other destructors have run. This one does after. */
static pthread_key_t late_key;
static bool has_late_key;

static void release_late(void *unused)
{
    (void)unused;
    if (!evlog_heritage.is_confined)
        evlog_frames_release();
}

/* The lock keeps a handler that jumps away from leaving this half done. */
static bool grow(void)
{
    struct frame_stack *old = evlog_frames.stack;
    size_t size = old ? 2 * old->size : FIRST_STACK_SIZE;
    struct guard guard;

    evlog_lock(&guard);

    struct frame_stack *stack = evlog_pages_new(size);
    if (stack) {
        stack->frames[0].entry.floor = UINTPTR_MAX;
        if (old)
            memcpy(stack, old, old->size);
        stack->size = size;
        stack->ceiling = stack->frames + (size - sizeof *stack) / sizeof *stack->frames - 1;
        evlog_frames = (struct thread_frames){
            stack->frames + (old ? evlog_frames.top - old->frames : 0), stack};
        evlog_pages_free(old, size / 2);
        has_late_key = has_late_key || pthread_key_create(&late_key, release_late) == 0;
    }
    if (stack && !old && has_late_key)
        pthread_setspecific(late_key, &evlog_frames);
    evlog_unlock(&guard);
    return stack != NULL;
}

/* Ends this frame and those inside it. */
static void end_from(const struct frame *outermost)
{
    while (evlog_frames.top >= outermost) {
        const struct frame *frame = evlog_frames.top--;

        atomic_signal_fence(memory_order_seq_cst);
        evlog_phase_end_scope(&frame->scope);
    }
}

/* Whether a frame that lies below the return address of a new function is on another stack. */
static bool is_on_other_stack(const struct frame *frame, uintptr_t slot)
{
    uintptr_t distance = slot - frame->entry.floor;
    stack_t signal_stack = {0};
    int saved = errno;

    if (distance < SURELY_SAME_STACK || distance > SURELY_OTHER_STACK)
        return distance > SURELY_OTHER_STACK;
    SYSTEM(sigaltstack, NULL, &signal_stack);
    errno = saved;
    return signal_stack.ss_flags & SS_ONSTACK && frame->entry.floor < (uintptr_t)signal_stack.ss_sp;
}

/* Ends the frames whose part of the stack the new function has taken. */
static void end_abandoned(const struct hook_call *call)
{
    uintptr_t slot = find_return_slot(call, UINTPTR_MAX);
    const struct frame *alive = evlog_frames.top;

    /* No frame of a stack lies above its caller, so one that does is the first on a new stack. */
    while (alive->entry.floor <= slot && alive[-1].entry.floor >= alive->entry.floor)
        alive--;

    const struct frame *outermost = alive->entry.floor <= slot ? alive : alive + 1;
    if (outermost <= evlog_frames.top && !is_on_other_stack(outermost, slot))
        end_from(outermost);
}

static void push(const struct hook_call *call, const struct function *function)
{
    struct hook_call entry = *call;

    if (!is_called_by(call, evlog_frames.top)) {
        if (is_inlined_in(call, function, evlog_frames.top))
            entry.floor = evlog_frames.top->entry.floor;
        else
            end_abandoned(call);
    }

    struct frame *frame = evlog_frames.top + 1;
    *frame = (struct frame){.entry = entry};
    begin_function_scope(function->name, &frame->scope);
    atomic_signal_fence(memory_order_seq_cst);
    evlog_frames.top = frame;
}

/* As event_enter(), but in a signal handler it may park the call instead. `key` is 0 for an exit.
 */
ALWAYS_INLINE bool enter_or_park(uintptr_t key, bool is_fentry, demangler *demangle)
{
    if (thread_is_busy() && evlog_frames.stack && !evlog_event_was_abandoned(THIS_FRAME) &&
        evlog_parking_add(&evlog_frames.stack->parking, key, is_fentry))
        return false;
    if (!event_enter())
        return false;
    if (evlog_frames.stack)
        evlog_parking_write(&evlog_frames.stack->parking, demangle);
    return true;
}

NOINLINE void enter_function(const struct hook_call *call, demangler *demangle)
{
    struct function function;

    FORWARD(enter_function, call, demangle);
    if (!enter_or_park(key_of(call), !call->function, demangle))
        return;

    bool has_room = (evlog_frames.top && evlog_frames.top != evlog_frames.stack->ceiling) || grow();
    if (!has_room)
        evlog_thread_drop(LOSS_NO_MEMORY, 1);
    else if (evlog_function_resolve(key_of(call), !call->function, demangle, &function))
        push(call, &function);
    evlog_thread_leave();
}
FORWARDED(enter_function);

void evlog_frames_enter(const struct hook_call *call)
{
    enter_function(call, evlog_hook_demangle_);
}

/* The frame of a function that is returning, or NULL if it was entered before the trace began. */
static const struct frame *find_frame(const struct hook_call *call)
{
    const struct frame *found = NULL;

    for (const struct frame *frame = evlog_frames.top; frame > evlog_frames.stack->frames;
         frame--) {
        if (frame->entry.function != call->function ||
            (!call->function && frame->entry.floor != call->floor))
            continue;
        /* The same function may be there again further in, where a jump has left it. */
        if (frame->entry.floor >= call->floor)
            return found && is_tail_call(call) ? found : frame;
        found = frame;
    }
    return found;
}

NOINLINE void exit_function(const struct hook_call *call, demangler *demangle)
{
    FORWARD(exit_function, call, demangle);
    if (!enter_or_park(0, false, demangle))
        return;

    const struct frame *frame = evlog_frames.top ? find_frame(call) : NULL;
    if (frame)
        end_from(frame);
    evlog_thread_leave();
}
FORWARDED(exit_function);

void evlog_frames_exit(const struct hook_call *call)
{
    exit_function(call, evlog_hook_demangle_);
}

void evlog_frames_release(void)
{
    struct guard guard;

    if (!evlog_frames.stack)
        return;
    if (EVLOG_ON_ && enter_or_park(0, false, evlog_hook_demangle_)) {
        end_from(evlog_frames.stack->frames + 1);
        evlog_thread_leave();
    }
    evlog_lock(&guard);

    struct frame_stack *stack = evlog_frames.stack;
    evlog_frames = (struct thread_frames){0};
    evlog_pages_free(stack, stack->size);
    evlog_unlock(&guard);
}
