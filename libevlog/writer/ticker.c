/*
 * The thread that keeps time: it begins the timed flushes and looks after threads that are idle or
 * gone. It shares the host's descriptor table, and opens nothing in it.
 */
#include "writer/buffers/thread.h"
#include "writer/session.h"

#include <stdlib.h>
#include <sys/prctl.h>

/* Idle threads are looked at in turns, so that a thousand cost no more than this many. */
#define IDLE_LOOKS 32

#define PREFAULT_CHUNKS 64
#define PREFAULT_SPARES 4

/* After a crash, times rest on the last anchor, so one is laid now and then even when idle. */
#define IDLE_ANCHOR_NS (60 * SECOND)

struct prefaults {
    size_t count;
    struct {
        struct chunk_header *header;
        size_t from;
        size_t to;
    } ranges[PREFAULT_CHUNKS];
};

static void add_prefault(struct prefaults *prefaults, const struct chunk *chunk, size_t from)
{
    if (prefaults->count < PREFAULT_CHUNKS) {
        prefaults->ranges[prefaults->count].header = chunk->header;
        prefaults->ranges[prefaults->count].from = from;
        prefaults->ranges[prefaults->count++].to = chunk->size;
    }
}

/* Write-back protects each page that it cleans. This takes the fault before a traced thread does.
 */
static void prefault(struct session *session, struct prefaults *prefaults)
{
    if (!prefaults->count || session->pool.fd < 0)
        return;
    for (size_t class = 0; class < CHUNK_CLASSES; class ++) {
        const struct chunk *spare = session->pool.free[class];

        for (size_t n = 0; spare && n < PREFAULT_SPARES; n++, spare = spare->next)
            add_prefault(prefaults, spare, 0);
    }
    evlog_unlock(NULL);
    for (size_t i = 0; i < prefaults->count; i++)
        evlog_pool_prefault(prefaults->ranges[i].header, prefaults->ranges[i].from,
                            prefaults->ranges[i].to);
    evlog_lock(NULL);
}

static void look_after_streams(struct session *session, uint64_t round)
{
    struct prefaults prefaults = {0};
    struct reading now = evlog_clock_read(session->clock.view.counter);
    uint64_t turns = 1 + session->stream_count / IDLE_LOOKS;

    if (now.ns - session->clock.view.latest.ns > IDLE_ANCHOR_NS ||
        !evlog_clock_agrees(&session->clock.view, now))
        evlog_clock_update(&session->clock, now);
    evlog_streams_reap(round % turns == 0);
    for (struct stream *stream = evlog_process.streams; stream; stream = stream->next) {
        if (stream->session != session || stream->ending)
            continue;

        bool busy = evlog_stream_is_dirty(stream);
        if (busy || (stream->id + round) % turns == 0)
            evlog_stream_observe(stream);
        if (busy)
            add_prefault(&prefaults, stream->newest, stream->newest->header->used);
    }
    prefault(session, &prefaults);
}

/*
 * A process ends with its last thread, and ours must not count. The exit has to happen here: only a
 * thread with the host's descriptors can flush the host's streams.
 */
static void exit_if_abandoned(struct session *session)
{
    /* One too many would take the host's last thread for ours. Too few only waits another turn. */
    unsigned ours = 1 + session->workers_seen;

    evlog_unlock(NULL);

    bool abandoned = evlog_system_only_ours_remain(ours);

    evlog_lock(NULL);
    if (abandoned && !session->closing) {
        evlog_unlock(NULL);
        evlog_thread_mute(false);
        exit(0);
    }
}

void *evlog_ticker_run(void *argument)
{
    struct session *session = argument;
    /* A little early, to leave time for the write. */
    const int64_t flush_period = session->options.flush_ns / 10 * 9;
    const int64_t look_period = SECOND / 10 * 9;
    int64_t now = clock_ns(CLOCK_MONOTONIC), flush_at = now + flush_period;
    int64_t look_at = now + look_period;

    evlog_thread_mute(true);
    prctl(PR_SET_NAME, "evlog-ticker");
    evlog_lock(NULL);
    for (uint64_t round = 0; !session->closing;) {
        int64_t timeout = (flush_at < look_at ? flush_at : look_at) - now;

        if (evlog_process.main_has_left && timeout > 20 * MILLISECOND)
            timeout = 20 * MILLISECOND;
        evlog_wait(NULL, &session->tick, timeout);
        now = clock_ns(CLOCK_MONOTONIC);

        bool looks = now >= look_at, flushes = now >= flush_at;
        look_at = looks ? now + look_period : look_at;
        flush_at = flushes ? now + flush_period : flush_at;
        if (looks && session_is_open(session))
            look_after_streams(session, round++);
        if (flushes && session_is_open(session))
            evlog_streams_flush(session);
        if ((looks || evlog_process.main_has_left) && session_is_open(session))
            exit_if_abandoned(session);
    }
    evlog_retire(session);
    return NULL;
}
