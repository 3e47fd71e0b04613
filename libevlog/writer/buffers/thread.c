/* A thread's place in the trace: how it joins, gets its chunks, forks and ends. */
#include "writer/buffers/thread.h"

#include "base/pages.h"

#include <evlog.h>

#include <sys/mman.h>
#include <sys/prctl.h>

/* A thread gets large chunks once it has filled a small one; if many have, it must fill more. */
#define MANY_LARGE_CHUNKS 128
#define FILLS_WHEN_MANY 8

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

static void ask_name(void)
{
    if (!evlog_self.named) {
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
           evlog_self.epoch == atomic_load_explicit(&evlog_process.epoch, memory_order_relaxed);
}

static void let_go(void)
{
    struct thread *self = &evlog_self;

    if (self->stream && self->generation == evlog_heritage.generation && self->stream->ended &&
        self->stream->session->finished) {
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

static void hold_chunk(struct chunk *chunk)
{
    struct thread *self = &evlog_self;
    struct stream *stream = self->stream;
    struct chunk_header *header = evlog_stream_extend(stream, chunk, (uint32_t)thread_depth());

    evlog_phases_put((uint8_t *)header + CHUNK_HEADER_SIZE, self->clock.offset, self->has_dropped);
    header->tick = self->last + self->clock.offset;
    memcpy(header->thread_name, self->name, sizeof self->name);
    stream->named = self->named;
    header->type = CHUNK_ROWS;

    self->chunk = header;
    self->used = header->settled;
    self->capacity = self->chunk_size = chunk->size;
    self->limit = self->edge_limit = 0;
}

static enum chunk_class class_for(const struct stream *stream, bool needs_large)
{
    const struct session *session = stream->session;
    unsigned fills = session->pool.large_count < MANY_LARGE_CHUNKS ? 1 : FILLS_WHEN_MANY;

    if (needs_large)
        return LARGE;
    return stream->small_fills >= fills && session->options.buffer >= 2 * (uint64_t)CHUNK_LARGE
               ? LARGE
               : SMALL;
}

/* A thread may always have two chunks, so that one can be written while it fills the other. */
static bool has_budget(const struct stream *stream)
{
    uint64_t backlog = atomic_load_explicit(&stream->backlog, memory_order_relaxed);

    return !backlog || backlog + 2 * evlog_self.chunk_size <= stream->session->options.buffer;
}

static bool must_wait(const struct stream *stream)
{
    const struct session *session = stream->session;

    return !has_budget(stream) || (!session->options.drop && stream->backlog &&
                                   session->backlog >= session_most_backlog(session));
}

/* Returns NULL if the pool will not grow, or the trace has closed. */
static struct chunk *take_chunk(struct session *session, struct guard *guard,
                                enum chunk_class class, bool needs_large)
{
    int64_t patience = evlog_self.stream ? NEXT_CHUNK_PATIENCE : FIRST_CHUNK_PATIENCE;

    for (;;) {
        struct chunk *chunk = evlog_pool_take(&session->pool, class);

        if (!chunk && class == LARGE && !needs_large)
            chunk = evlog_pool_take(&session->pool, SMALL);
        if (chunk && pool_wants_growth(&session->pool))
            evlog_workers_call(session);
        if (chunk || !evlog_session_await_growth(session, guard, patience) ||
            !session_is_open(session))
            return chunk;
    }
}

static enum extension extend(struct guard *guard, size_t need)
{
    struct stream *stream = evlog_self.stream;
    struct session *session = stream->session;
    bool needs_large = need + thread_depth() * OPEN_PHASE_SIZE > CHUNK_SMALL / 2;

    while (session_is_open(session) && must_wait(stream)) {
        if (stream->queued)
            evlog_workers_call(session);
        if (session->options.drop)
            return NO_ROOM;
        evlog_wait(guard, &stream->drained, FOREVER);
    }
    if (!session_is_open(session))
        return TRACE_CLOSED;

    stream->small_fills += stream->small_fills < FILLS_WHEN_MANY;
    struct chunk *chunk = take_chunk(session, guard, class_for(stream, needs_large), needs_large);
    if (!chunk)
        return !session_is_open(session)   ? TRACE_CLOSED
               : session->pool.short_since ? NO_ROOM
                                           : NO_MEMORY;
    evlog_thread_follow_clock();
    hold_chunk(chunk);

    /* A wake costs as much as a thousand events, so it waits for a few chunks where it safely can.
     */
    if (stream->queued &&
        (session->options.drop || stream->backlog >= session->options.buffer / 2 ||
         session->backlog >= session->options.buffer))
        evlog_workers_call(session);
    return EXTENDED;
}

enum extension evlog_thread_extend(size_t need)
{
    struct stream *stream = evlog_self.stream;
    struct guard guard;

    /* Dropping must stay cheap, so only the first of a run of drops takes the lock. */
    if (!evlog_self.capacity && stream->session->options.drop && !has_budget(stream))
        return NO_ROOM;
    evlog_lock(&guard);
    ask_name();

    enum extension result = extend(&guard, need);
    evlog_unlock(&guard);
    return result;
}

/* The CPU time that the thread has used since the trace began. */
static int64_t cpu_so_far(struct session *session, uint32_t tid)
{
    int64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t most = clock_ns(CLOCK_MONOTONIC) - session->clock.start_ns;

    if (!session->options.cpu_time || session->early_count < 0)
        return 0;
    for (long i = 0; i < session->early_count; i++) {
        if (session->early[i].tid == tid) {
            cpu -= session->early[i].cpu_ns;
            session->early[i] = session->early[--session->early_count];
            break;
        }
    }
    return cpu < 0 ? 0 : cpu < most ? cpu : most;
}

/* Keeps the number of unwritten streams bounded while threads come and go. */
static bool make_way(struct session *session, struct guard *guard)
{
    /* A thread whose first event comes after its destructors ends without a word. */
    bool looks_at_all = session->stream_count >= session->full_look_at + MOST_GONE;

    if (looks_at_all || session->exits >= REAP_BATCH) {
        session->exits = 0;
        evlog_streams_reap(looks_at_all);
    }
    if (looks_at_all)
        session->full_look_at = 2 * (session->stream_count - session->gone_count);
    if (session->gone_count >= REAP_BATCH)
        evlog_workers_call(session);
    if (session->options.drop)
        return session->gone_count < MOST_GONE_WHEN_DROPPING;
    while (session->gone_count >= MOST_GONE && session_is_open(session))
        evlog_wait(guard, &evlog_process.changed, FOREVER);
    return session_is_open(session);
}

static void start_stream(struct stream *stream, struct chunk *chunk)
{
    struct thread *self = &evlog_self;
    struct session *session = stream->session;

    self->stream = stream;
    self->epoch = session->epoch;
    self->generation = session->generation;
    self->cpu_time = session->options.cpu_time;
    self->cpu_due = self->waits = false;
    self->has_dropped = false;
    memset(self->announced, 0, sizeof self->announced);
    evlog_clock_update(&session->clock, evlog_clock_read(session->clock.view.counter));
    evlog_thread_follow_clock();
    self->last = self->cpu_read_at = clock_raw(self->clock.counter);
    ask_name();
    hold_chunk(chunk);
}

/* Returns false if the event cannot be kept, having counted it if there is a trace. */
static bool join(struct session *session, struct guard *guard, int64_t *cpu_ns)
{
    bool has_way = make_way(session, guard);
    struct chunk *chunk = has_way ? take_chunk(session, guard, SMALL, false) : NULL;
    struct stream *stream = chunk ? evlog_stream_new(session, (uint32_t)gettid()) : NULL;

    if (stream) {
        *cpu_ns = cpu_so_far(session, stream->tid);
        start_stream(stream, chunk);
        return true;
    }
    if (chunk)
        evlog_pool_give(&session->pool, chunk);

    uint64_t lost = 1 + atomic_exchange(&evlog_self.early_drops, 0);
    evlog_self.loss_reason = !has_way || session->pool.short_since ? LOSS_FULL : LOSS_NO_MEMORY;
    evlog_self.loss_epoch = session->epoch;
    if (session_is_open(session))
        evlog_stream_lose_strays(session, evlog_self.loss_reason, lost);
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
    struct stream *inherited = self->stream;
    bool inherits = inherited && self->epoch == session->parent_epoch;
    forget_stream();
    session->users++;

    bool joined = join(session, &guard, &cpu_ns);
    evlog_session_release(session);
    evlog_unlock(&guard);

    /* A late key allocates, and the allocator's holder may be waiting for the lock. */
    if (has_exit_key)
        pthread_setspecific(exit_key, self);
    errno = guard.saved_errno;

    if (joined) {
        evlog_thread_note(ROW_THREAD_START, (uint64_t)cpu_ns);
        if (self->cpu_time)
            evlog_thread_note(ROW_CPU, 0);
        evlog_phases_start(inherits);
        if (self->early_drops)
            evlog_thread_drop(LOSS_REENTERED, atomic_exchange(&self->early_drops, 0));
    }
    evlog_pages_free(inherited, sizeof *inherited);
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
            evlog_stream_lose_strays(evlog_process.session, LOSS_REENTERED, 1);
        else if (self->generation != evlog_heritage.generation)
            self->early_drops++;
        evlog_unlock(&guard);
    }
}

bool evlog_thread_enter(void)
{
    struct thread *self = &evlog_self;

    if (UNLIKELY(thread_is_busy())) {
        drop_reentered();
        return false;
    }
    self->pass = PASS_BUSY;
    atomic_signal_fence(memory_order_seq_cst);
    if (LIKELY(is_attached()) || (!self->muted && attach()))
        return true;
    evlog_thread_leave();
    return false;
}

void(evlog_thread_name)(const char *name)
{
    struct thread *self = &evlog_self;
    size_t size = name ? strnlen(name, MAX_THREAD_NAME_SIZE) : 0;
    struct guard guard;
    struct row row;

    /* A name that is too long is cut between characters. */
    for (size_t most = size; size + 3 > most && size && (name[size] & 0xc0) == 0x80;)
        size--;
    memset(self->name, 0, sizeof self->name);
    put_bytes((uint8_t *)self->name, name, size);
    self->named = size > 0;
    ask_name();
    size = strlen(self->name);
    if (thread_is_busy() || !is_attached() || !size || !evlog_thread_enter())
        return;
    if (self->stream->named != self->named) {
        evlog_lock(&guard);
        self->stream->named = self->named;
        evlog_unlock(&guard);
    }
    if (evlog_thread_row(&row, row_tag(ROW_THREAD_NAME, 0), size, NO_EDGE)) {
        memcpy(row.payload, self->name, size);
        row_publish(&row);
    }
    evlog_thread_leave();
}

/* The stream stays until the thread is gone, since other destructors may yet emit. */
static void on_thread_exit(void *unused)
{
    struct thread *self = &evlog_self;
    struct guard guard;

    (void)unused;
    /* An event that a cancellation or a longjmp cut short will never finish. */
    evlog_thread_leave();
    if (is_attached() && evlog_thread_enter()) {
        evlog_thread_note(self->cpu_time ? ROW_CPU : ROW_ADVANCE, 0);
        evlog_thread_leave();
    }
    evlog_phases_release();

    evlog_lock(&guard);
    if (is_attached()) {
        ask_name();
        if (!self->named)
            memcpy(self->chunk->thread_name, self->name, sizeof self->name);
        self->chunk->seen_tick = 0;
        self->stream->exiting = true;
        self->stream->session->exits++;
    }
    let_go();
    if (gettid() == getpid()) {
        evlog_process.main_has_left = true;
        if (evlog_process.session)
            wake(&evlog_process.session->tick);
    }
    evlog_unlock(&guard);
}

static void on_fork_in_child(void)
{
    struct thread *self = &evlog_self;
    int saved = errno;

    /* If a signal handler forked, the event that it interrupted goes on here, with no chunk. */
    if (thread_is_busy() && self->chunk) {
        size_t before = (uintptr_t)self->chunk % LARGEST_PAGE;

        SYSTEM(mmap, (uint8_t *)self->chunk - before, before + self->chunk_size,
               PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0L);
    }
    /* An event in an earlier fork handler may have started the child's trace already. */
    if (evlog_process.pid != getpid()) {
        memset(&evlog_process, 0, offsetof(struct process, changed) + sizeof evlog_process.changed);
        evlog_process.pid = getpid();
        __atomic_store_n(&evlog_active_, evlog_heritage.passed_on, __ATOMIC_RELAXED);
    }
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
