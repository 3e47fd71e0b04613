/*
 * An event that finds its thread in the middle of another is in one of three situations. It is in a
 * signal handler that has interrupted that event. Or the library has called a function that the
 * host has replaced, such as malloc(), which makes events of its own. Or a handler has left by
 * longjmp(), and the other event will never finish. Only in the last may the new event go on.
 *
 * The fast path pays nothing to tell them apart: it marks the thread as busy with the address of
 * its stack frame, where any value would do.
 */
#ifndef EVLOG_WRITER_INTERRUPTION_H
#define EVLOG_WRITER_INTERRUPTION_H

#include "writer/buffers/thread.h"

#define CALL_OUT_CANARY 0x6576616c6c6f7574

/*
 * Lies on the stack while an event runs code that may call a function of the host's. The thread's
 * `pass` is PASS_BUSY meanwhile, and the frame is noted here.
 */
struct call_out {
    volatile uint64_t canary; /* if it or `frame` has been overwritten, the event is gone */
    const struct call_out *outer;
    uintptr_t frame;
    uint64_t pass;
};

/* These two are for around evlog_thread_enter(), which sets PASS_BUSY itself. */
ALWAYS_INLINE void call_out_prepare(struct call_out *call_out)
{
    call_out->canary = CALL_OUT_CANARY ^ THIS_FRAME;
    call_out->outer = evlog_self.call_out;
    call_out->frame = THIS_FRAME;
    atomic_signal_fence(memory_order_seq_cst);
    evlog_self.call_out = call_out;
    atomic_signal_fence(memory_order_seq_cst);
}

ALWAYS_INLINE void call_out_forget(const struct call_out *call_out)
{
    atomic_signal_fence(memory_order_seq_cst);
    evlog_self.call_out = call_out->outer;
}

/* These two are for a thread that has entered. */
ALWAYS_INLINE void call_out_begin(struct call_out *call_out)
{
    call_out->pass = evlog_self.pass;
    call_out_prepare(call_out);
    evlog_self.pass = PASS_BUSY;
}

ALWAYS_INLINE void call_out_end(const struct call_out *call_out)
{
    evlog_self.pass = call_out->pass;
    call_out_forget(call_out);
}

/* For a busy thread, whose new event has this frame. In doubt it returns false. It keeps errno. */
bool evlog_event_was_abandoned(uintptr_t frame);

#endif
