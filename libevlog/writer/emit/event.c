/* The slow path that all event calls share. */
#include "writer/emit/event.h"

#include "writer/emit/interruption.h"
#include "writer/sampling/sample.h"

/* Counts the event that a jump cut short, and lets the thread make events again. */
static void abandon_event(uintptr_t frame)
{
    struct thread *self = &evlog_self;

    /* Another jump may cut this short too. */
    self->pass = ~frame;
    atomic_signal_fence(memory_order_seq_cst);
    self->call_out = NULL;
    /* Entering from within an event fails, and counts the loss. */
    (void)evlog_thread_enter();
    evlog_phases_recount();
    /* The thread's clock and phases may be ahead of its rows. A new chunk states them afresh. */
    self->capacity = self->limit = self->edge_limit = 0;
    evlog_thread_leave();
}

bool evlog_event_enter(uintptr_t frame)
{
    struct call_out call_out;

    if (thread_is_busy()) {
        if (!evlog_event_was_abandoned(frame))
            return evlog_thread_enter();
        abandon_event(frame);
    }
    if (UNLIKELY(evlog_self.has_parked_sample))
        evlog_sample_write_parked();
    call_out_prepare(&call_out);

    bool entered = evlog_thread_enter();
    if (entered)
        evlog_self.pass = ~frame;
    call_out_forget(&call_out);
    return entered;
}

bool evlog_event_row(struct row *row, uint32_t tag, size_t size, enum edge edge)
{
    struct call_out call_out;

    call_out_begin(&call_out);

    bool started = evlog_thread_row(row, tag, size, edge);
    call_out_end(&call_out);
    return started;
}

bool evlog_event_put(enum row_kind kind, uint32_t id, const void *data, size_t size, enum edge edge)
{
    return put_row(kind, id, data, size, edge);
}
