/* The calls of evlog/recording.h, but for those about the recorder's address. */
#include "writer/buffers/thread.h"
#include "writer/recorded/membership.h"
#include "writer/recorded/requests.h"
#include "writer/recorded/stragglers.h"
#include "writer/sampling/sample.h"
#include "writer/sampling/signal.h"
#include "writer/switches/switches.h"

#include <evlog.h>
#include <evlog/recording.h>

#include <fcntl.h>
#include <sys/resource.h>

const uint32_t *evlog_recording_join_(void)
{
    static uint32_t own_switches;

    evlog_prepare();
    if (!evlog_recorder_address() || evlog_heritage.is_confined ||
        (!EVLOG_ON_ && !evlog_switches_are_paused()) || !evlog_thread_join())
        return NULL;
    if (evlog_heritage.is_recorded)
        return evlog_membership_switches();
    /* It has an EVLOG of its own, and records into that trace. */
    SHARED_STORE(own_switches, (uint32_t)evlog_recorder_address()->switches);
    return &own_switches;
}

void evlog_recording_unseen_(const char *why)
{
    if (evlog_recorder_tell(REQUEST_UNSEEN, why))
        evlog_membership_leave_note(why);
}

void evlog_recording_runs_(const char *path)
{
    if (evlog_recorder_tell(REQUEST_RUNS_ALONE, path))
        evlog_membership_leave_note("a program whose parent could not reach the recorder");
}

/* It needs the lock. Returns NULL also in a child of vfork(), whose parent's session it would be.
 */
static struct session *recorded_session(void)
{
    bool is_ours = evlog_process.state == STATE_OPEN && evlog_process.pid == getpid();

    return is_ours && !evlog_process.session->keeper ? evlog_process.session : NULL;
}

/* The recorder cannot read the clocks of threads that have gone. */
static void note_leaving(const struct session *session)
{
    struct clock_view clock = evlog_session_clock(session);

    for (const struct stream *stream = evlog_process.streams; stream; stream = stream->next) {
        if (stream->session != session || !stream->tid ||
            (stream->thread_flags & (THREAD_EXITING | THREAD_GONE)))
            continue;
        SHARED_STORE(stream->held->header->seen_cpu_ns,
                     session->options.cpu_time ? evlog_system_thread_cpu(stream->tid) : -1);
        SHARED_STORE(stream->held->header->seen_tick, clock_tick(&clock));
    }
    session->exchange->leaving_cpu_ns = evlog_system_process_cpu(0);
}

void evlog_recording_leaving_(bool is_leaving)
{
    struct guard guard;

    if (!evlog_heritage.is_recorded || evlog_heritage.is_confined)
        return;
    evlog_sample_write_parked();
    evlog_lock(&guard);

    struct session *session = recorded_session();
    if (session && is_leaving) {
        evlog_timers_check_thread(session, &guard);
        note_leaving(session);
    }
    if (session)
        session->exchange->is_leaving = is_leaving;
    evlog_unlock(&guard);
    if (has_sample_signal(&guard.signals))
        evlog_signal_unshield_thread();
    errno = guard.saved_errno;
}

void evlog_recording_signal_stack_(void)
{
    int saved = errno;
    stack_t stack;

    if (!evlog_heritage.is_confined && evlog_heritage.options.sample_hz &&
        !SYSTEM(sigaltstack, NULL, &stack))
        evlog_signal_note_stack(&stack);
    errno = saved;
}

void evlog_recording_signal_action_(int number)
{
    int saved = errno;

    if (!evlog_heritage.is_confined)
        evlog_signal_shield(number);
    errno = saved;
}

void evlog_recording_give_up_signal_(void)
{
    struct guard guard;

    if (evlog_heritage.is_confined)
        return;
    evlog_lock(&guard);
    if (evlog_process.state == STATE_OPEN && evlog_process.pid == getpid())
        evlog_timers_stop(evlog_process.session,
                          "the CPU samples of a process that takes signal 33 by a system call");
    evlog_unlock(&guard);
}

void evlog_recording_confine_(void)
{
    struct guard guard;

    if (!evlog_heritage.is_recorded || evlog_heritage.is_confined)
        return;
    evlog_recording_unseen_("a process that seccomp confines, with all that it starts");
    evlog_lock(&guard);

    struct session *session = recorded_session();
    if (session) {
        note_leaving(session);
        session->exchange->is_leaving = true;
        evlog_session_begin_close(session);
        session->is_exiting = true;
    }
    if (evlog_process.pid == getpid()) {
        evlog_heritage.is_confined = true;
        evlog_heritage.passed_on = false;
        evlog_process_become(session ? STATE_CLOSING : STATE_IDLE, false);
    }
    evlog_unlock(&guard);
    if (evlog_heritage.is_confined)
        evlog_stragglers_await();
    errno = guard.saved_errno;
}

size_t evlog_recording_libraries_(int fds[EVLOG_RECORDING_LIBRARIES])
{
    struct received received;
    struct reply reply;
    int saved = errno;

    _Static_assert(EVLOG_RECORDING_LIBRARIES >= JOIN_FILES, "a reply may have so many");
    evlog_recorder_ask(REQUEST_LIBRARIES, "", &reply, (struct iovec){0}, &received);
    for (size_t i = 0; i < received.fd_count; i++)
        SYSTEM(fcntl, fds[i] = received.fds[i], F_SETFD, 0L);
    errno = saved;
    return received.fd_count;
}

/*
 * The recorder's reading is up to a tick old. But when the kernel's record of the highest RSS has
 * just risen, that record is the present figure, and those are the moments that matter.
 */
size_t evlog_recording_resident_size_(void)
{
    static long highest_kib;
    struct rusage usage = {0};
    struct guard guard;
    size_t bytes = 0;

    if (evlog_heritage.is_confined)
        return 0;
    evlog_lock(&guard);

    const struct session *session = recorded_session();
    if (session) {
        bytes = session->exchange->resident_bytes;
        session->exchange->wants_resident = true;
    }
    SYSTEM(getrusage, RUSAGE_SELF, &usage);
    if (highest_kib && usage.ru_maxrss > highest_kib)
        bytes = (size_t)usage.ru_maxrss << 10;
    highest_kib = usage.ru_maxrss;
    evlog_unlock(&guard);
    return bytes;
}
