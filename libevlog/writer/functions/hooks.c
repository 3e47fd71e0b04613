/*
 * The fast path of the hooks. __fentry__ and __return__ are called while a function's arguments or
 * its result are in registers. So this file is compiled to use no vector register, and saves them
 * all before it calls any other.
 */
#include "writer/functions/frames.h"

#include <evlog/hooks.h>

/* As row_try(). The calls of a handler that ran before the clock was read must be written first. */
ALWAYS_INLINE bool try_edge(struct row *row, uint32_t tag, enum edge edge)
{
    uint64_t last = evlog_self.last;

    if (UNLIKELY(!row_try(row, tag, 0, edge)))
        return false;
    if (LIKELY(!has_parked(&evlog_frames.stack->parking)))
        return true;
    evlog_self.last = last;
    return false;
}

/* For a thread that has entered. Returns false if it takes the slow path, and nothing was done. */
ALWAYS_INLINE bool try_push(const struct hook_call *call)
{
    const struct function *function = function_find(key_of(call));
    struct frame *top = evlog_frames.top;
    uintptr_t floor = call->floor;
    struct row row;

    if (UNLIKELY(!function || !top || top == evlog_frames.stack->ceiling))
        return false;
    if (!is_called_by(call, top)) {
        if (!is_inlined_in(call, function, top))
            return false;
        floor = top->entry.floor;
    }

    const struct name *name = function_name(function);
    if (UNLIKELY(!name))
        return false;

    if (name_is_on(name)) {
        uint32_t tag = name_tag(name, ROW_BEGIN);

        if (UNLIKELY(evlog_self.phases.top == evlog_self.phases.ceiling ||
                     !try_edge(&row, tag, OPENING_EDGE)))
            return false;
        phase_open(name, head_name(tag), &top[1].scope);
        row_publish(&row);
    } else if (name_is_off(name)) {
        top[1].scope.serial_ = 0;
    } else {
        return false;
    }
    top[1].entry = (struct hook_call){floor, call->function, call->return_address, call->place};
    atomic_signal_fence(memory_order_seq_cst);
    evlog_frames.top = top + 1;
    return true;
}

ALWAYS_INLINE bool is_exit_of(const struct hook_call *call, const struct frame *top)
{
    if (!call->function)
        return top->entry.floor == call->floor;
    return top->entry.function == call->function &&
           (is_tail_call(call) ? top - 1 : top)->entry.floor >= call->floor;
}

ALWAYS_INLINE bool try_pop(const struct hook_call *call)
{
    struct frame *top = evlog_frames.top;
    struct row row;

    if (UNLIKELY(!top || !is_exit_of(call, top)))
        return false;
    if (top->scope.serial_) {
        /* A thread that has a limit has a stack of phases. */
        if (UNLIKELY(!evlog_self.edge_limit || evlog_self.phases.top->key != top->scope.serial_ ||
                     !try_edge(&row, ROW_END, CLOSING_EDGE)))
            return false;
        evlog_self.phases.top--;
        row_publish(&row);
    }
    evlog_frames.top = top - 1;
    return true;
}

ALWAYS_INLINE bool is_done_quickly(const struct hook_call *call, bool is_entry)
{
    uint64_t pass;

    if (!EVLOG_ON_)
        return true;
    if (UNLIKELY(!thread_try_enter(&pass)))
        return false;

    bool is_done = is_entry ? try_push(call) : try_pop(call);
    thread_leave(pass);
    return LIKELY(is_done);
}

typedef void slow_path(const struct hook_call *call);

/* The call comes in parts, so that the fast path need not keep it in memory. */
NOINLINE void go_slowly(uintptr_t floor, uintptr_t function, uintptr_t return_address,
                        uintptr_t place, slow_path *path)
{
    path(&(struct hook_call){floor, function, return_address, place});
}

#define THIS_CALL                                                   \
    {                                                               \
        THIS_FRAME, (uintptr_t)function, (uintptr_t)return_address, \
            (uintptr_t)__builtin_return_address(0)                  \
    }

void evlog_hook_enter_(void *function, void *return_address)
{
    const struct hook_call call = THIS_CALL;

    if (function && !is_done_quickly(&call, true))
        go_slowly(call.floor, call.function, call.return_address, call.place, evlog_frames_enter);
}

void evlog_hook_exit_(void *function, void *return_address)
{
    const struct hook_call call = THIS_CALL;

    if (function && !is_done_quickly(&call, false))
        go_slowly(call.floor, call.function, call.return_address, call.place, evlog_frames_exit);
}

#ifdef __x86_64__

#include <cpuid.h>

/* The states of x87, SSE, AVX and AVX-512, and the most that XSAVE takes for them. */
#define VECTOR_STATES 0xe7
#define VECTOR_AREA_SIZE 2688
#define LEGACY_AREA_SIZE 512
#define AREA_HEADER_SIZE 64

ALWAYS_INLINE bool has_xsave(void)
{
    /* It is asked only once, since cpuid is slow in a virtual machine. */
    static _Atomic unsigned features;

    if (!atomic_load_explicit(&features, memory_order_relaxed)) {
        unsigned a, b, c, d;

        __cpuid(1, a, b, c, d);
        atomic_store_explicit(&features, c | 1, memory_order_relaxed);
    }
    return atomic_load_explicit(&features, memory_order_relaxed) & bit_OSXSAVE;
}

/* `floor` is where the function's return address lies. The hook's own is just below. */
NOINLINE __attribute__((force_align_arg_pointer)) void
go_slowly_keeping_vectors(const uintptr_t *floor, slow_path *path)
{
    _Alignas(64) volatile uint64_t area[VECTOR_AREA_SIZE / 8];
    bool is_extended = has_xsave();

    for (size_t i = 0; i < AREA_HEADER_SIZE / 8; i++)
        area[LEGACY_AREA_SIZE / 8 + i] = 0;
    if (is_extended)
        __asm__ volatile("xsave64 (%0)" : : "r"(area), "a"(VECTOR_STATES), "d"(0) : "memory");
    else
        __asm__ volatile("fxsave64 (%0)" : : "r"(area) : "memory");
    path(&(struct hook_call){.floor = (uintptr_t)floor, .place = floor[-1]});
    if (is_extended)
        __asm__ volatile("xrstor64 (%0)" : : "r"(area), "a"(VECTOR_STATES), "d"(0) : "memory");
    else
        __asm__ volatile("fxrstor64 (%0)" : : "r"(area) : "memory");
}

static __attribute__((used)) void on_fentry(const uintptr_t *floor)
{
    if (!is_done_quickly(&(struct hook_call){.floor = (uintptr_t)floor, .place = floor[-1]}, true))
        go_slowly_keeping_vectors(floor, evlog_frames_enter);
}

static __attribute__((used)) void on_return(const uintptr_t *floor)
{
    if (!is_done_quickly(&(struct hook_call){.floor = (uintptr_t)floor}, false))
        go_slowly_keeping_vectors(floor, evlog_frames_exit);
}

/*
 * Each register may hold something: rax counts a variadic call's vectors, r10 is a nested
 * function's chain, and __return__ also comes before a tail call, whose target may be in r11.
 */
#define EACH_REGISTER "rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11"
#define EACH_REGISTER_BACKWARD "r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax"

/* clang-format off */
#define DEFINE_HOOK(name, body)                          \
    __asm__(".pushsection .text\n"                       \
            ".p2align 6\n"                               \
            ".globl " #name "\n"                         \
            ".type " #name ", @function\n"               \
            #name ":\n"                                  \
            ".cfi_startproc\n"                           \
            "endbr64\n"                                  \
            ".irp each, " EACH_REGISTER "\n"             \
            "push %\\each\n"                             \
            ".cfi_adjust_cfa_offset 8\n"                 \
            ".endr\n"                                    \
            "lea 80(%rsp), %rdi\n"                       \
            "call " #body "\n"                           \
            ".irp each, " EACH_REGISTER_BACKWARD "\n"    \
            "pop %\\each\n"                              \
            ".cfi_adjust_cfa_offset -8\n"                \
            ".endr\n"                                    \
            "ret\n"                                      \
            ".cfi_endproc\n"                             \
            ".size " #name ", . - " #name "\n"           \
            ".popsection")
/* clang-format on */

DEFINE_HOOK(evlog_hook_fentry_, on_fentry);
DEFINE_HOOK(evlog_hook_return_, on_return);

#endif
