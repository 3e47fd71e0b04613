/* Decides which events get a stack, and takes it. */
#include "writer/stacks/stacks.h"

#include "writer/emit/event.h"
#include "writer/stacks/frames.h"

#include <evlog/recording.h>

#pragma weak evlog_recording_choose_copy_

/* A call that lasts this long gets a stack, which then adds well under 1% to it. */
#define SLOW_CALL_NS 100000

/*
 * A release may be far from its acquisition, whose stack says more about the holder. So after a
 * wait for a lock, this many of its acquisitions get a stack, in case they are waited for too.
 */
#define ACQUISITIONS_AFTER_WAIT 8

/* More than the frames of evlog's own that lie between the caller and the unwinder. */
#define OWN_FRAMES 12

_Atomic uint64_t evlog_stackless_epoch = UINT64_MAX;
struct contention evlog_contention[1 << CONTENTION_BITS];

static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    struct contention *awaited;
    const void *taken_from;
    uint64_t sampled_at;     /* the raw clock of the latest sample */
    uint64_t before_samples; /* that of the last row before it that was no sample */
} mine;

static uint64_t latest_event(void)
{
    return evlog_self.last == mine.sampled_at ? mine.before_samples : evlog_self.last;
}

void evlog_stack_sample(const uintptr_t *addresses, struct unwound stack, uint64_t cpu_ns)
{
    if (!event_enter())
        return;

    uint64_t words[] = {cpu_ns, evlog_frames_intern(addresses, stack)};
    mine.before_samples = latest_event();
    evlog_event_put(ROW_SAMPLE, 0, words, sizeof words, NO_EDGE);
    mine.sampled_at = evlog_self.last;
    evlog_thread_leave();
}

void evlog_stack_set_holder(const void *taken_from)
{
    mine.taken_from = taken_from;
}

static bool call_was_slow(void)
{
    uint64_t ticks = clock_raw(evlog_self.clock.counter) - latest_event();

    return (double)ticks >= SLOW_CALL_NS * evlog_self.clock.ticks_per_ns;
}

static void stop_waiting(void)
{
    if (mine.awaited)
        atomic_fetch_sub_explicit(&mine.awaited->waiters, 1, memory_order_relaxed);
    mine.awaited = NULL;
}

/* Threads may race over `stacks_due`, which only changes how many stacks there are. */
static bool lock_event_needs_stack(enum row_kind kind, uint64_t lock)
{
    struct contention *contention = contention_of(lock);
    uint32_t due = atomic_load_explicit(&contention->stacks_due, memory_order_relaxed);

    stop_waiting();
    if (kind == ROW_LOCK_WAIT) {
        mine.awaited = contention;
        atomic_fetch_add_explicit(&contention->waiters, 1, memory_order_relaxed);
        atomic_store_explicit(&contention->stacks_due, ACQUISITIONS_AFTER_WAIT,
                              memory_order_relaxed);
        return true;
    }
    if (kind == ROW_LOCK_ACQUIRED && due) {
        atomic_store_explicit(&contention->stacks_due, due - 1, memory_order_relaxed);
        return true;
    }
    return kind == ROW_LOCK_RELEASED &&
           atomic_load_explicit(&contention->waiters, memory_order_relaxed);
}

static bool needs_stack(enum row_kind kind, uint64_t word)
{
    if (!evlog_self.stream->session->options.stacks) {
        stop_waiting();
        atomic_store_explicit(&evlog_stackless_epoch, evlog_self.epoch, memory_order_relaxed);
        return false;
    }
    if (kind == ROW_CALL_END)
        return word || call_was_slow();
    return kind == ROW_ALLOC || lock_event_needs_stack(kind, word);
}

/* The wrappers of evlog-record's library are no part of the program's stack. */
static bool is_in_wrapper(uintptr_t address)
{
    static _Atomic uintptr_t start, end;
    struct unwind_module module;

    if (!end && evlog_recording_choose_copy_ &&
        evlog_unwind_module((uintptr_t)evlog_recording_choose_copy_, &module)) {
        start = module.start;
        end = module.end;
    }
    return address < end && address >= start;
}

/* Other events of the thread, from a signal handler, can go on while it unwinds. */
NOINLINE uint32_t take_stack(uintptr_t caller, uintptr_t on_top)
{
    uintptr_t addresses[OWN_FRAMES + MAX_STACK_DEPTH];
    uint32_t skipped = 0;

    if (!evlog_unwind_start())
        return NO_FRAME;

    struct unwound stack = evlog_unwind_caller(addresses, OWN_FRAMES + MAX_STACK_DEPTH);
    while (skipped < stack.count && addresses[skipped] != caller - 1)
        skipped++;
    while (skipped < stack.count && is_in_wrapper(addresses[skipped]))
        skipped++;
    if (on_top && skipped)
        addresses[--skipped] = on_top - 1;
    stack.count -= skipped;
    if (!event_enter())
        return STACK_REFUSED;

    uint32_t id = evlog_frames_intern(addresses + skipped, stack);
    evlog_thread_leave();
    return id;
}

uint32_t evlog_stack_for(enum row_kind kind, uint64_t word, const void *caller)
{
    FORWARD(evlog_stack_for, kind, word, caller);
    /* The event itself finds out whether it has interrupted another. */
    if (thread_is_busy())
        return NO_FRAME;
    if (!event_enter())
        return STACK_REFUSED;

    bool is_needed = needs_stack(kind, word);
    evlog_thread_leave();
    if (!is_needed)
        return NO_FRAME;
    return take_stack((uintptr_t)caller,
                      kind == ROW_LOCK_RELEASED ? (uintptr_t)mine.taken_from : 0);
}
FORWARDED(evlog_stack_for);
