#include "writer/sampling/timers.h"

#include "unwind/unwind.h"
#include "writer/buffers/thread.h"
#include "writer/sampling/sample.h"
#include "writer/sampling/signal.h"

#include <evlog/recording.h>

#include <fcntl.h>

/* A search for threads takes about a microsecond for each, so many are searched for less often. */
#define SEARCH_NS (50 * MILLISECOND)
#define SEARCH_NS_A_THREAD MILLISECOND
#define NO_SEARCH_NS (3600 * SECOND)

/* These sanitizers stand between the library and libc, and cannot be entered from a handler. */
extern void __tsan_init(void) __attribute__((weak));
extern void __msan_init(void) __attribute__((weak));

static bool is_sampled(const struct session *session)
{
    return session->options.sample_hz && !session->timers.has_stopped;
}

static void tell(struct session *session, const char *why)
{
    if (session->timers.has_told)
        return;
    session->timers.has_told = true;
    if (!session->keeper) {
        evlog_recording_unseen_(why);
        return;
    }
    session->timers.untold = why;
    evlog_bell_ring_lowest(session->workers_bell);
}

static struct timer *list_of(struct timers *timers)
{
    return timers->many.data ? timers->many.data : timers->few;
}

/* Makes room for one more. */
static bool make_room(struct timers *timers)
{
    size_t size = (timers->count + 1) * sizeof(struct timer);
    bool moves = !timers->many.data;

    if (size <= sizeof timers->few || size <= timers->many.size)
        return true;
    if (!evlog_page_array_add(&timers->many, size - timers->many.size))
        return false;
    if (moves)
        memcpy(timers->many.data, timers->few, sizeof timers->few);
    return true;
}

/* Where the thread's timer is, or belongs. */
static size_t place_of(struct timers *timers, uint32_t tid)
{
    const struct timer *list = list_of(timers);
    size_t low = 0, high = timers->count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (list[middle].tid < tid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct timer *timer_of(struct timers *timers, uint32_t tid)
{
    struct timer *list = list_of(timers);
    size_t place = place_of(timers, tid);

    return place < timers->count && list[place].tid == tid ? &list[place] : NULL;
}

static void delete_timer(struct timers *timers, struct timer *timer)
{
    if (!timer)
        return;
    SYSTEM(timer_delete, (long)timer->id);
    timers->count--;
    memmove(timer, timer + 1, (size_t)(list_of(timers) + timers->count - timer) * sizeof *timer);
}

/* Returns the kernel's id of a running timer, or a negative errno. */
static int start_timer(uint32_t tid, int64_t period_ns, void *recipient)
{
    struct timespec period = {period_ns / SECOND, period_ns % SECOND};
    /* The kernel's struct sigevent. Each libc has another name for the thread's member. */
    struct {
        void *value;
        int signal, notify, tid;
        int rest[12];
    } event = {recipient, SAMPLE_SIGNAL, SIGEV_THREAD_ID, (int)tid, {0}};
    int id = 0;
    long error = SYSTEM(timer_create, (long)thread_cpu_clock(tid), &event, &id);

    if (error)
        return (int)error;
    if ((error = SYSTEM(timer_settime, (long)id, 0L, &(struct itimerspec){period, period}, NULL)))
        SYSTEM(timer_delete, (long)id);
    return error ? (int)error : id;
}

static void add_timer(struct session *session, uint32_t tid, void *recipient)
{
    struct timers *timers = &session->timers;
    size_t place = place_of(timers, tid), count = timers->count;
    int id = start_timer(tid, SECOND / session->options.sample_hz, recipient);

    if (id >= 0 && !make_room(timers)) {
        SYSTEM(timer_delete, (long)id);
        id = -ENOMEM;
    }
    if (id < 0) {
        /* Unless the thread has ended this very moment. */
        if (evlog_system_thread_exists(tid))
            tell(session, "the CPU samples of a thread that the kernel gave no timer");
        return;
    }

    struct timer *timer = list_of(timers) + place;
    memmove(timer + 1, timer, (count - place) * sizeof *timer);
    *timer = (struct timer){tid, timers->search, id};
    timers->count++;
}

void evlog_timers_stop(struct session *session, const char *why)
{
    struct timers *timers = &session->timers;
    const struct timer *list = list_of(timers);

    if (!is_sampled(session) || !session_is_ours(session))
        return;
    for (size_t i = 0; i < timers->count; i++)
        SYSTEM(timer_delete, (long)list[i].id);
    evlog_page_array_free(&timers->many);
    timers->count = 0;
    timers->has_stopped = true;
    if (why)
        tell(session, why);
}

/* Returns whether timers may be started. The preload library takes libevlog past a sanitizer. */
static bool prepare(struct session *session)
{
    if (!is_sampled(session))
        return false;
    if (!evlog_unwind_is_possible())
        evlog_timers_stop(session, "CPU samples, which need glibc 2.35 on x86-64 or arm64");
    else if (session->keeper && (__tsan_init || __msan_init))
        evlog_timers_stop(session, "the CPU samples of a program that is built with "
                                   "ThreadSanitizer or MemorySanitizer");
    else if (!evlog_signal_take())
        evlog_timers_stop(session, "CPU samples, since their signal cannot be handled");
    evlog_sample_set_period(SECOND / session->options.sample_hz);
    return is_sampled(session);
}

void evlog_timers_start_thread(struct session *session)
{
    uint32_t tid = evlog_self.stream->tid;
    stack_t stack;

    if (evlog_self.has_ended || !prepare(session))
        return;
    /* The preload library tells of every signal stack. */
    if (session->keeper && !SYSTEM(sigaltstack, NULL, &stack))
        evlog_signal_note_stack(&stack);
    /* The keeper's timer stays if it has brought the thread here. Another may be a dead thread's.
     */
    if (evlog_self.is_sampling)
        return;
    delete_timer(&session->timers, timer_of(&session->timers, tid));
    add_timer(session, tid, &evlog_self);
}

void evlog_timers_check_thread(struct session *session, const struct guard *guard)
{
    if (is_sampled(session) && evlog_signal_is_held_up(&guard->signals))
        tell(session, "the CPU samples of a thread that blocks signal 33 by a system call");
    else if (is_sampled(session) && !evlog_signal_is_ours())
        tell(session, "the CPU samples from when signal 33 got another handler");
}

void evlog_timers_end_thread(struct session *session, const struct guard *guard)
{
    evlog_timers_check_thread(session, guard);
    if (is_sampled(session))
        delete_timer(&session->timers, timer_of(&session->timers, evlog_self.stream->tid));
}

static void on_thread_found(void *context, uint64_t tid)
{
    struct session *session = context;

    evlog_lock(NULL);

    struct timer *timer = timer_of(&session->timers, (uint32_t)tid);
    if (timer)
        timer->search = session->timers.search;
    else if (is_sampled(session))
        add_timer(session, (uint32_t)tid, NULL);
    evlog_unlock(NULL);
}

int64_t evlog_timers_find_threads(struct session *session)
{
    struct timers *timers = &session->timers;

    if (!prepare(session))
        return NO_SEARCH_NS;
    evlog_signal_shield_all();
    timers->search++;
    evlog_unlock(NULL);

    bool is_listed =
        evlog_system_list_numbered(AT_FDCWD, "/proc/self/task", "", on_thread_found, session);

    evlog_lock(NULL);
    if (!is_listed)
        tell(session, "the CPU samples of threads that make no event, since /proc is out of reach");
    for (size_t i = timers->count; i--;) {
        struct timer *timer = list_of(timers) + i;

        if (timer->search != timers->search && !evlog_system_thread_exists(timer->tid))
            delete_timer(timers, timer);
    }

    int64_t wait_ns = (int64_t)timers->count * SEARCH_NS_A_THREAD;
    return wait_ns > SEARCH_NS ? wait_ns : SEARCH_NS;
}
