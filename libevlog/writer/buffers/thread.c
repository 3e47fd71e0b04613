/* A thread's place in the trace: how it joins, forks and ends. */
#include "base/system.h"
#include "writer/buffers/chunks.h"
#include "writer/copies.h"
#include "writer/emit/event.h"
#include "writer/functions/frames.h"
#include "writer/local/bus_guard.h"
#include "writer/local/keeper.h"
#include "writer/sampling/sample.h"

#include <evlog.h>

#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>

/* Ended threads are looked for in batches, and new ones wait while this many are unwritten. */
#define REAP_BATCH 16
#define MOST_GONE 256
#define MOST_GONE_WHEN_DROPPING 1024

/* How long a child's thread waits for another to start the child's trace. */
#define OPEN_PATIENCE (10 * SECOND)

_Thread_local struct thread evlog_self __attribute__((tls_model("initial-exec")));

static pthread_key_t exit_key;
static bool has_exit_key;

void evlog_thread_mute(bool muted)
{
    evlog_self.muted = muted;
}

void evlog_thread_ask_name(void)
{
    if (!evlog_self.named && !evlog_heritage.is_confined) {
        memset(evlog_self.name, 0, sizeof evlog_self.name);
        prctl(PR_GET_NAME, evlog_self.name);
    }
}

static void forget_stream(void)
{
    struct thread *self = &evlog_self;

    self->stream = NULL;
    self->chunk = NULL;
    self->capacity = self->limit = self->edge_limit = 0;
}

static bool is_attached(void)
{
    return evlog_self.stream &&
           (uint32_t)evlog_self.epoch ==
               (uint32_t)atomic_load_explicit(&evlog_process.epoch, memory_order_relaxed);
}

static void let_go(void)
{
    struct thread *self = &evlog_self;

    if (self->stream && self->generation == evlog_heritage.generation &&
        self->stream->session->is_finished) {
        evlog_stream_free(self->stream);
        forget_stream();
    }
}

void evlog_thread_let_go(void)
{
    /* Unless this is a signal handler, and the event that it interrupted is still to finish. */
    if (!thread_is_busy())
        let_go();
}

static bool has_too_many_gone(const void *context)
{
    const struct session *session = context;

    return session_is_open(session) && session->streams.gone >= MOST_GONE;
}

/* Keeps the number of unwritten streams bounded while threads come and go. */
static bool make_way(struct session *session, struct guard *guard)
{
    struct stream_counts *streams = &session->streams;

    evlog_streams_reclaim(session);

    /* A thread whose first event comes after its destructors ends without a word. */
    bool looks_at_all = streams->alive >= streams->full_look_at + MOST_GONE;
    if (looks_at_all || streams->exits >= REAP_BATCH) {
        streams->exits = 0;
        evlog_streams_reap(looks_at_all);
        if (streams->gone >= REAP_BATCH)
            evlog_bell_ring(session->workers_bell, FIRST_WORKER);
    }
    if (looks_at_all)
        streams->full_look_at = 2 * (streams->alive - streams->gone);
    if (session->options.drop)
        return streams->gone < MOST_GONE_WHEN_DROPPING;
    evlog_session_await_collector(session, guard, PROGRESS_OF_ALL, has_too_many_gone, session);
    return session_is_open(session);
}

static void start_stream(struct stream *stream, struct chunk *chunk)
{
    struct thread *self = &evlog_self;
    struct session *session = stream->session;

    self->stream = stream;
    stream->thread = self;
    self->epoch = evlog_process.epoch;
    self->wipes = session->wipes;
    self->generation = session->generation;
    self->cpu_time = session->options.cpu_time;
    self->cpu_due = self->waits = false;
    self->has_dropped = false;
    memset(&self->losses, 0, sizeof self->losses);
    evlog_thread_follow_clock();
    self->last = self->cpu_read_at = clock_raw(self->clock.counter);
    evlog_thread_ask_name();
    evlog_thread_hold_chunk(chunk);
}

/* Returns false if the event cannot be kept, having counted it if there is a trace. */
static bool join(struct session *session, struct guard *guard, int64_t *cpu_ns)
{
    bool has_way = make_way(session, guard);
    struct chunk *chunk = has_way ? evlog_thread_take_chunk(session, guard, SMALL, false) : NULL;
    struct stream *stream =
        chunk ? evlog_stream_new(session, (uint32_t)evlog_system_thread_id()) : NULL;

    if (stream) {
        if (session->options.cpu_time)
            *cpu_ns =
                evlog_early_threads_cpu_so_far(&session->early, stream->tid, session->start_ns);
        start_stream(stream, chunk);
        evlog_timers_start_thread(session);
        return true;
    }
    if (chunk)
        evlog_pool_give(&session->pool, chunk);

    uint64_t lost = !evlog_self.is_sampling + atomic_exchange(&evlog_self.early_drops, 0);
    evlog_self.loss_reason = !has_way || session_is_short(session) ? LOSS_FULL : LOSS_NO_MEMORY;
    evlog_self.loss_epoch = session->number;
    if (lost && session_is_open(session))
        evlog_strays_lose(session, evlog_self.loss_reason, lost);
    return false;
}

static void await_open(struct guard *guard)
{
    int64_t since = clock_ns(CLOCK_MONOTONIC);

    if (evlog_process.state == STATE_PENDING)
        evlog_open_pending(guard);
    while (evlog_process.state == STATE_OPENING && evlog_process.session->mode == CLAIM_BESIDE &&
           clock_ns(CLOCK_MONOTONIC) - since < OPEN_PATIENCE)
        evlog_wait(guard, &evlog_process.changed, SECOND);
}

static __attribute__((noinline)) bool attach(void)
{
    struct thread *self = &evlog_self;
    struct guard guard;
    int64_t cpu_ns = 0;

    evlog_lock(&guard);

    /* What a child of vfork() started or joined would end at its exec, under its parent's feet. */
    bool may_join = evlog_process.pid == getpid();
    if (may_join)
        await_open(&guard);
    let_go();
    if (!may_join || evlog_process.state != STATE_OPEN) {
        self->early_drops = 0;
        evlog_unlock(&guard);
        return false;
    }

    /* A stream that is left now is a copy of the one that the thread had in its parent. */
    struct session *session = evlog_process.session;
    bool inherits = self->stream && (uint32_t)self->epoch == session->parent_number;
    forget_stream();
    session->users++;

    bool joined = join(session, &guard, &cpu_ns);
    evlog_session_release(session);
    /* Signals stay blocked, since a handler that jumped would leave the thread half joined. */
    evlog_unlock(NULL);

    /* A late key allocates, and the allocator's holder may be waiting for the lock. */
    if (has_exit_key)
        pthread_setspecific(exit_key, self);
    if (joined) {
        evlog_thread_note(ROW_THREAD_START, (uint64_t)cpu_ns);
        if (self->cpu_time)
            evlog_thread_note(ROW_CPU, 0);
        evlog_phases_start(inherits);
        if (self->early_drops)
            evlog_thread_drop(LOSS_REENTERED, atomic_exchange(&self->early_drops, 0));
    }
    evlog_guard_restore(&guard);
    return joined;
}

/* For a signal handler that has interrupted an event. */
static __attribute__((noinline)) void drop_reentered(void)
{
    struct thread *self = &evlog_self;
    struct guard guard;

    if (is_attached()) {
        evlog_thread_drop(LOSS_REENTERED, 1);
    } else if (!self->stream || self->generation != evlog_heritage.generation) {
        /* The thread is about to join, and will then count it. */
        self->early_drops += !self->muted;
    } else {
        /* The event belongs to an earlier trace, and the thread may never join this one. */
        evlog_lock(&guard);
        if (evlog_process.state == STATE_OPEN)
            evlog_strays_lose(evlog_process.session, LOSS_REENTERED, 1);
        else if (self->generation != evlog_heritage.generation)
            self->early_drops++;
        evlog_unlock(&guard);
    }
}

/* Answers evlog_process_call_threads_in(). */
static __attribute__((noinline)) void check_in(void)
{
    struct thread *self = &evlog_self;
    uint64_t epoch = evlog_process.epoch;
    uint32_t wipes = self->stream->session->wipes;

    /* If the trace has closed this very moment, the next event finds out. */
    if ((uint32_t)epoch == (uint32_t)self->epoch)
        self->epoch = epoch;
    evlog_bus_guard_protect_thread();
    if (wipes != self->wipes)
        self->capacity = self->limit = self->edge_limit = 0;
    self->wipes = wipes;
}

bool evlog_thread_enter(void)
{
    struct thread *self = &evlog_self;

    if (UNLIKELY(evlog_heritage.must_look_for_fork))
        evlog_process_look_for_fork();
    if (UNLIKELY(thread_is_busy())) {
        drop_reentered();
        return false;
    }
    self->pass = PASS_BUSY;
    atomic_signal_fence(memory_order_seq_cst);
    if (LIKELY(is_attached())) {
        if (UNLIKELY(self->epoch !=
                     atomic_load_explicit(&evlog_process.epoch, memory_order_relaxed)))
            check_in();
        return true;
    }
    if (!self->muted && attach())
        return true;
    evlog_thread_leave();
    return false;
}

bool evlog_thread_join(void)
{
    if (!thread_is_busy() && event_enter())
        evlog_thread_leave();
    return is_attached() && evlog_process.pid == getpid();
}

void(evlog_thread_name)(const char *name)
{
    struct thread *self = &evlog_self;
    size_t size = name ? strnlen(name, MAX_THREAD_NAME_SIZE) : 0;
    struct guard guard;
    struct row row;

    FORWARD(evlog_thread_name, name);
    /* A name that is too long is cut between characters. */
    for (size_t most = size; size + 3 > most && size && (name[size] & 0xc0) == 0x80;)
        size--;
    memset(self->name, 0, sizeof self->name);
    put_bytes((uint8_t *)self->name, name, size);
    self->named = size > 0;
    evlog_thread_ask_name();
    size = strlen(self->name);
    if (thread_is_busy() || !is_attached() || !size || !event_enter())
        return;
    evlog_lock(&guard);
    if (is_attached() && !(self->stream->thread_flags & THREAD_NAMED) == self->named)
        evlog_stream_set_flags(self->stream, self->stream->thread_flags ^ THREAD_NAMED);
    evlog_unlock(&guard);
    if (evlog_thread_row(&row, row_tag(ROW_THREAD_NAME, 0), size, NO_EDGE)) {
        memcpy(row.payload, self->name, size);
        row_publish(&row);
    }
    evlog_thread_leave();
}
FORWARDED(evlog_thread_name);

/* The stream stays until the thread is gone, since other destructors may yet emit. */
static void on_thread_exit(void *unused)
{
    struct thread *self = &evlog_self;
    struct guard guard;

    (void)unused;
    if (evlog_heritage.is_confined)
        return;
    /* An event that a cancellation or a longjmp cut short will never finish. */
    evlog_thread_leave();
    evlog_frames_release();
    evlog_sample_end_thread();
    if (is_attached() && evlog_thread_enter()) {
        evlog_thread_note(self->cpu_time ? ROW_CPU : ROW_ADVANCE, 0);
        evlog_thread_leave();
    }
    evlog_phases_release();

    evlog_lock(&guard);
    if (is_attached()) {
        evlog_timers_end_thread(self->stream->session, &guard);
        evlog_thread_ask_name();
        if (!self->named)
            copy_thread_name(self->chunk->thread_name, self->name);
        SHARED_STORE(self->chunk->seen_tick, 0);
        /* Without room for the notice, the collector hears of it when the thread has gone. */
        if (!evlog_stream_set_flags(self->stream, self->stream->thread_flags | THREAD_EXITING))
            self->stream->thread_flags |= THREAD_EXITING;
        self->stream->session->streams.exits++;
    }
    let_go();
    if (evlog_system_thread_id() == getpid()) {
        evlog_process.main_has_left = true;
        if (evlog_process.session && evlog_process.session->keeper)
            evlog_keeper_note_main_left(evlog_process.session->keeper);
    }
    evlog_unlock(&guard);
}

static void on_fork_in_child(void)
{
    struct thread *self = &evlog_self;
    int saved = errno;

    if (evlog_heritage.is_confined)
        return;
    /* If a signal handler forked, the event that it interrupted goes on here, with no chunk. */
    if (thread_is_busy() && self->chunk) {
        size_t before = (uintptr_t)self->chunk % (size_t)getpagesize();

        SYSTEM(mmap, (uint8_t *)self->chunk - before, before + self->chunk_size,
               PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0L);
    }
    /* An event in an earlier fork handler may have started the child's trace already. */
    if (evlog_process.pid != getpid())
        evlog_process_start_child();
    errno = saved;
}

void evlog_thread_prepare(void)
{
    /* An early key is one of those that glibc sets with no allocation. */
    has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
    if (has_exit_key)
        pthread_setspecific(exit_key, &evlog_self);
    pthread_atfork(NULL, NULL, on_fork_in_child);
}
