/* Readings that evlog-record asks for. */
#include "writer/session.h"

#include <evlog.h>

#include <stdlib.h>

#define READING_PATIENCE (100 * MILLISECOND)

void evlog_take_stock_(void)
{
    struct guard guard;

    evlog_lock(&guard);
    if (evlog_process.state == STATE_OPEN) {
        struct session *session = evlog_process.session;

        for (struct stream *stream = evlog_process.streams; stream; stream = stream->next)
            if (stream->session == session && !stream->ending)
                evlog_stream_observe(stream);
        evlog_clock_update(&session->clock, evlog_clock_read(session->clock.view.counter));
    }
    evlog_unlock(&guard);
}

void evlog_session_read_resident(struct session *session)
{
    uint64_t asked = session->resident_asked;
    char text[128];

    evlog_unlock(NULL);

    const char *pages =
        evlog_system_read_text("/proc/self/statm", text, sizeof text) ? strchr(text, ' ') : NULL;

    evlog_lock(NULL);
    session->resident_bytes = pages ? strtoul(pages, NULL, 10) * (size_t)getpagesize() : 0;
    if (session->resident_answered < asked)
        session->resident_answered = asked;
    wake(&evlog_process.changed);
}

/* A worker reads it, since a descriptor opened here would shift the numbers that the host gets. */
size_t evlog_resident_size_(void)
{
    int64_t now = clock_ns(CLOCK_MONOTONIC), deadline = now + READING_PATIENCE;
    struct guard guard;
    size_t bytes = 0;

    evlog_lock(&guard);
    if (evlog_process.state == STATE_OPEN) {
        struct session *session = evlog_process.session;
        uint64_t asked = ++session->resident_asked;

        session->users++;
        evlog_workers_call(session);
        for (; session->resident_answered < asked && session_is_open(session) && now < deadline;
             now = clock_ns(CLOCK_MONOTONIC))
            evlog_wait(&guard, &evlog_process.changed, deadline - now);
        bytes = session->resident_answered >= asked ? session->resident_bytes : 0;
        evlog_session_release(session);
    }
    evlog_unlock(&guard);
    return bytes;
}
