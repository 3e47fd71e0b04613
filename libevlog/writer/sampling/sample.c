#include "writer/sampling/sample.h"

#include "unwind/unwind.h"
#include "writer/emit/event.h"
#include "writer/local/bus_guard.h"
#include "writer/recorded/membership.h"
#include "writer/sampling/signal.h"
#include "writer/stacks/stacks.h"
#include "writer/switches/switches.h"

#include <evlog.h>

#include <pthread.h>
#include <sys/mman.h>

/* Of this, a thread touches two or three pages. */
#define SAMPLER_SIZE (64 << 10)

/* More than the rows of a sample take, with the bookkeeping before them. */
#define SAMPLE_ROOM 512

struct sample {
    uint64_t cpu_ns;
    uint32_t trace;
    struct unwound stack;
    uintptr_t frames[MAX_STACK_DEPTH];
};

/* A thread maps this at its first sample. The rest of the mapping, below it, is the stack. */
struct sampler {
    _Alignas(16) struct sample parked;
};

struct tick {
    ucontext_t *context;
    uint64_t cpu_ns;
};

static _Atomic uint64_t sample_period_ns;

void evlog_sample_set_period(int64_t period_ns)
{
    sample_period_ns = (uint64_t)period_ns;
}

/* Calls `function` with `argument` on the stack that ends at `top`. */
HIDDEN void evlog_call_on_stack(void *argument, void (*function)(void *), void *top);

#if defined(__x86_64__)
#define CALL_ON_STACK                                            \
    "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n" \
    "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"               \
    "mov %rdx, %rsp; call *%rsi; leave; .cfi_def_cfa %rsp, 8; ret\n"
#elif defined(__aarch64__)
#define CALL_ON_STACK                                                     \
    "hint #34; stp x29, x30, [sp, #-16]!\n"                               \
    ".cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8\n" \
    "mov x29, sp; .cfi_def_cfa_register x29\n"                            \
    "mov sp, x2; blr x1; mov sp, x29; ldp x29, x30, [sp], #16\n"          \
    ".cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30; ret\n"
#else
#define CALL_ON_STACK "" /* no timer is ever started */
#endif

__asm__(".pushsection .text\n"
        ".balign 16\n"
        ".globl evlog_call_on_stack\n"
        ".hidden evlog_call_on_stack\n"
        ".type evlog_call_on_stack, %function\n"
        "evlog_call_on_stack: .cfi_startproc\n" CALL_ON_STACK ".cfi_endproc\n"
        ".size evlog_call_on_stack, . - evlog_call_on_stack\n"
        ".popsection");

static uint32_t trace_number(void)
{
    return (uint32_t)atomic_load_explicit(&evlog_process.epoch, memory_order_relaxed);
}

static bool takes_samples(void)
{
    const uint32_t *switches = evlog_heritage.is_recorded ? evlog_membership_switches() : NULL;

    return evlog_enabled() && !evlog_switches_are_paused() && trace_number() &&
           !evlog_heritage.is_confined &&
           (!switches || __atomic_load_n(switches, __ATOMIC_RELAXED));
}

static bool can_write(void)
{
    return !thread_is_busy() && !evlog_self.holds_lock;
}

/* Returns false if there is no room now. The thread's signals are blocked. */
static bool write_sample(const struct sample *sample)
{
    if (sample->trace != trace_number() || !takes_samples())
        return true;
    if (!event_enter())
        return false;

    bool has_room = evlog_thread_try_room(SAMPLE_ROOM);
    evlog_thread_leave();
    if (has_room)
        evlog_stack_sample(sample->frames, sample->stack, sample->cpu_ns);
    return has_room;
}

static void write_parked(void)
{
    if (evlog_self.has_parked_sample && write_sample(&evlog_self.sampler->parked))
        evlog_self.has_parked_sample = false;
}

/* Later samples inside the same event have the same callers, and add to the first one's weight. */
static void park(const struct sample *sample)
{
    struct thread *self = &evlog_self;
    struct sample *parked = &self->sampler->parked;

    if (!self->has_parked_sample || parked->trace != sample->trace)
        memcpy(parked, sample,
               offsetof(struct sample, frames) + sample->stack.count * sizeof *sample->frames);
    else if (!can_write())
        parked->cpu_ns += sample->cpu_ns;
    self->has_parked_sample = true;
    self->limit = self->edge_limit = 0;
}

/* The return from the handler undoes both of these changes. */
static void prepare_for_faults(const ucontext_t *context)
{
    uint64_t bus = SIGNAL_BIT(SIGBUS);

    /* Off its signal stack, the thread would take another signal at the top of it, over this one.
     */
    if ((uintptr_t)context - (uintptr_t)context->uc_stack.ss_sp < context->uc_stack.ss_size)
        SYSTEM(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL);
    if (evlog_process.guarded_segments && load64(&context->uc_sigmask) & bus)
        SYSTEM(rt_sigprocmask, (long)SIG_UNBLOCK, &bus, NULL, sizeof bus);
}

static void take_on_own_stack(void *argument)
{
    const struct tick *tick = argument;
    struct sample sample;

    prepare_for_faults(tick->context);
    evlog_signal_note_stack(&tick->context->uc_stack);
    sample.cpu_ns = tick->cpu_ns;
    sample.trace = trace_number();
    evlog_unwind_start();
    sample.stack = evlog_unwind_context(tick->context, sample.frames, MAX_STACK_DEPTH);
    if (!can_write()) {
        park(&sample);
        return;
    }
    write_parked();
    if (!write_sample(&sample))
        park(&sample);
    /* If the sample has answered a call to check in, the thread's own mask is still unchecked. */
    if (evlog_process.guarded_segments && load64(&tick->context->uc_sigmask) & SIGNAL_BIT(SIGBUS))
        thread_call_in();
}

/* A thread that a runtime has made by clone(), or given other thread-local storage, has none of
 * ours. */
static bool has_own_storage(const siginfo_t *info)
{
    clockid_t clock;

    if (info->si_value.sival_ptr)
        return info->si_value.sival_ptr == &evlog_self;
    return !pthread_getcpuclockid(pthread_self(), &clock) &&
           clock == thread_cpu_clock((uint32_t)SYSTEM(gettid, 0));
}

static struct sampler *map_sampler(void)
{
    long address = SYSTEM(mmap, NULL, (size_t)SAMPLER_SIZE, (long)(PROT_READ | PROT_WRITE),
                          (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);

    return address < 0 ? NULL : (struct sampler *)(address + SAMPLER_SIZE) - 1;
}

void evlog_sample_take(const siginfo_t *info, void *context)
{
    struct thread *self = &evlog_self;
    struct tick tick = {context, sample_period_ns * (1 + (uint64_t)info->si_overrun)};

    /* emit/interruption.c would take what remains of the context for a handler that has jumped. */
    tick.context->uc_link = context;
    if (!takes_samples() || !has_own_storage(info) || self->muted || self->has_ended ||
        self->is_sampling)
        return;

    int saved = errno;
    if (self->sampler || (self->sampler = map_sampler())) {
        self->is_sampling = true;
        evlog_call_on_stack(&tick, take_on_own_stack, self->sampler);
        self->is_sampling = false;
    }
    errno = saved;
}

void evlog_sample_write_parked(void)
{
    uint64_t blocked = BLOCKED_WHILE_SAMPLING, before;
    int saved = errno;

    if (!evlog_self.has_parked_sample || evlog_self.is_sampling || !can_write() ||
        evlog_heritage.is_confined || evlog_self.has_dropped)
        return;
    /* A handler's event in the middle of this would be a loss that the sample had caused. */
    SYSTEM(rt_sigprocmask, (long)SIG_BLOCK, &blocked, &before, sizeof before);
    evlog_self.is_sampling = true;
    write_parked();
    evlog_self.is_sampling = false;
    SYSTEM(rt_sigprocmask, (long)SIG_SETMASK, &before, NULL, sizeof before);
    errno = saved;
}

void evlog_sample_end_thread(void)
{
    struct thread *self = &evlog_self;

    self->has_ended = true;
    atomic_signal_fence(memory_order_seq_cst);
    evlog_sample_write_parked();
    self->has_parked_sample = false;
    if (self->sampler)
        SYSTEM(munmap, (uint8_t *)(self->sampler + 1) - SAMPLER_SIZE, (size_t)SAMPLER_SIZE);
    self->sampler = NULL;
}
