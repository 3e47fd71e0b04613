#include "writer/local/draining.h"

#include "writer/buffers/thread.h"

#include <sys/uio.h>

/* A deeper stack is taken to have an open phase. */
#define MOST_ENTRIES_READ 256

/* A thread that has run for this long has finished the event that it was about to begin. */
#define EVENT_NS 20000

struct watched_thread {
    uint32_t tid;
    const struct thread *state;
    const struct activities *activities;
    int64_t quiet_at_cpu_ns; /* its CPU clock when it was first seen with nothing open, or -1 */
};

bool evlog_draining_begin(struct draining *draining, const struct session *session)
{
    evlog_page_array_free(&draining->threads);
    for (const struct stream *stream = evlog_process.streams; stream; stream = stream->next) {
        if (stream->session != session || !stream->tid ||
            stream->thread_flags & (THREAD_EXITING | THREAD_GONE))
            continue;

        struct watched_thread *thread = evlog_page_array_add(&draining->threads, sizeof *thread);
        if (!thread)
            return false;
        *thread = (struct watched_thread){stream->tid, stream->thread, &stream->activities, -1};
    }
    return true;
}

static bool peek(void *to, const void *from, size_t size)
{
    struct iovec own = {to, size}, other = {(void *)from, size};

    return SYSTEM(process_vm_readv, SYSTEM(gettid, 0), &own, 1L, &other, 1L, 0L) == (long)size;
}

static bool may_have_open_phase(const struct phase_stack *stack)
{
    struct open_phase entries[1 + MOST_ENTRIES_READ];
    size_t count = ((uintptr_t)stack->top - (uintptr_t)stack->floor) / sizeof *entries;

    if (!stack->floor || count > MOST_ENTRIES_READ ||
        !peek(entries, stack->floor, (1 + count) * sizeof *entries))
        return true;
    for (size_t i = 1; i <= count; i++)
        if (entries[i].state != PHASE_OFF && entries[i].state != PHASE_DROPPED)
            return true;
    return false;
}

static bool is_quiet(const struct watched_thread *thread)
{
    struct activities activities;
    struct thread state;

    return peek(&state, thread->state, sizeof state) && !(state.pass >> 63) && !state.waits &&
           !may_have_open_phase(&state.phases) &&
           peek(&activities, thread->activities, sizeof activities) && !activities.calls &&
           !activities.recorded_holds;
}

static bool is_runnable(uint32_t tid)
{
    return evlog_system_thread_state(tid) == 'R';
}

/*
 * A thread may have lost its core just after it found a name switched on. So it has to be quiet
 * twice, and to have run or gone to sleep in between. After that it can open nothing.
 */
static bool has_drained(struct watched_thread *thread)
{
    int64_t cpu_ns = evlog_system_thread_cpu(thread->tid), since_ns = thread->quiet_at_cpu_ns;
    bool has_moved = since_ns >= 0 && (cpu_ns > since_ns + EVENT_NS || !is_runnable(thread->tid));

    if (cpu_ns < 0)
        return !evlog_system_thread_exists(thread->tid);
    if (!is_quiet(thread))
        return false;
    if (since_ns < 0)
        thread->quiet_at_cpu_ns = cpu_ns;
    return has_moved;
}

bool evlog_draining_look(struct draining *draining)
{
    struct watched_thread *threads = draining->threads.data;
    size_t count = draining->threads.size / sizeof *threads;

    /* One thread that has not drained is answer enough, but each needs its first look. */
    for (size_t i = count; i--;) {
        bool was_seen = threads[i].quiet_at_cpu_ns >= 0;

        if (has_drained(&threads[i]))
            threads[i] = threads[--count];
        else if (was_seen || threads[i].quiet_at_cpu_ns < 0)
            break;
    }
    draining->threads.size = count * sizeof *threads;
    return !count;
}
