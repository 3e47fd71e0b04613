/* The slow path of a row: room, losses, long gaps, jumps of the clock and CPU readings. */
#include "writer/buffers/thread.h"

/* More than the bookkeeping before one row can take. */
#define BOOKKEEPING_ROOM 320

/* The CPU clock is read at an edge after a gap this long, and else about this often. */
#define LONG_GAP_NS 25000
#define STRETCH_NS MILLISECOND

/* An edge takes the slow path after this many bytes of rows, to see whether a reading is due. */
#define STRETCH_BYTES 16384

void evlog_thread_follow_clock(void)
{
    struct thread *self = &evlog_self;
    struct clock_view clock = evlog_session_clock(self->stream->session);
    uint64_t shift = self->clock.offset - clock.offset;

    /* The ticks of what has happened stay the same, so their raw values move. */
    self->last += shift;
    self->cpu_read_at += shift;
    evlog_phases_shift(shift);
    self->clock = clock;

    double gap = LONG_GAP_NS * self->clock.ticks_per_ns;
    self->long_gap = self->cpu_time && gap < ROW_MAX_DELTA ? (uint64_t)gap + 1 : ROW_MAX_DELTA + 1;
}

/* Any jump of the counter shows as a gap that is negative or too long for a head. */
static uint64_t check_clock(void)
{
    struct thread *self = &evlog_self;
    struct reading now = evlog_clock_read(self->clock.counter);

    if (evlog_clock_agrees(&self->clock, now)) {
        self->clock.latest = now;
        return now.raw;
    }
    evlog_thread_follow_clock();
    return clock_raw(self->clock.counter);
}

static uint64_t read_clock(void)
{
    uint64_t now = clock_raw(evlog_self.clock.counter);

    return now - evlog_self.last > ROW_MAX_DELTA && evlog_self.clock.counter ? check_clock() : now;
}

static void put_words(enum row_kind kind, const uint64_t *words, size_t count, uint64_t delta)
{
    struct row row;

    row_start(&row, row_tag(kind, 0), 8 * count, delta);
    memcpy(row.payload, words, 8 * count);
    row_publish(&row);
}

/* Moves the thread's time up to `raw`, never back, and returns the delta for the next head. */
static uint64_t advance_to(uint64_t raw)
{
    uint64_t delta = raw - evlog_self.last;

    if ((int64_t)delta < 0)
        return 0;
    evlog_self.last = raw;
    evlog_self.cpu_due |= delta >= evlog_self.long_gap;
    if (delta <= ROW_MAX_DELTA)
        return delta;
    put_words(ROW_ADVANCE, &delta, 1, 0);
    return 0;
}

void evlog_thread_drop(enum loss_reason reason, uint64_t count)
{
    struct thread *self = &evlog_self;

    atomic_fetch_add_explicit(&self->losses.totals[reason], count, memory_order_relaxed);
    /* Pairs with the load in evlog_piece_describe(). */
    atomic_fetch_add_explicit(&self->chunk->losses[reason].total, count, memory_order_release);
    self->loss_reason = reason;
    self->loss_epoch = self->epoch;
    if (!self->has_dropped) {
        self->chunk->loss_tick = self->losses.began_tick = clock_tick(&self->clock);
        self->has_dropped = true;
    }
    self->limit = self->edge_limit = 0;
}

static void announce_losses(uint64_t now)
{
    struct thread *self = &evlog_self;
    uint64_t began = self->losses.began_tick - self->clock.offset;

    self->has_dropped = false;
    for (size_t reason = 0; reason < LOSS_REASONS; reason++) {
        uint64_t words[] = {reason, self->losses.totals[reason]};

        if (words[1] > self->losses.announced[reason]) {
            self->losses.announced[reason] = words[1];
            put_words(ROW_LOSS, words, 2, advance_to((int64_t)(now - began) > 0 ? began : now));
        }
    }
    evlog_phases_mark_loss();
}

static bool cpu_is_due(uint64_t now)
{
    const struct thread *self = &evlog_self;

    return self->cpu_due || now - self->last >= self->long_gap ||
           now - self->cpu_read_at >= self->long_gap * (STRETCH_NS / LONG_GAP_NS);
}

static void read_cpu(uint64_t now)
{
    uint64_t ns = (uint64_t)clock_ns(CLOCK_THREAD_CPUTIME_ID);

    put_words(ROW_CPU, &ns, 1, advance_to(now));
    evlog_self.cpu_due = false;
    evlog_self.cpu_read_at = now;
}

/* Opens the fast path again, from the end of the row that is being written. */
static void set_limits(uint64_t end)
{
    struct thread *self = &evlog_self;
    uint64_t edge_limit = end + STRETCH_BYTES;

    if (!self->clock.counter || evlog_heritage.must_look_for_fork)
        return;
    self->limit = self->capacity;
    self->edge_limit = edge_limit < self->capacity ? edge_limit : self->capacity;
    if (self->cpu_time && self->cpu_due)
        self->edge_limit = 0;
    /* A signal handler may have dropped an event since the losses were announced, or parked a
     * sample. */
    atomic_signal_fence(memory_order_seq_cst);
    if (self->has_dropped || self->has_parked_sample)
        self->limit = self->edge_limit = 0;
}

bool evlog_thread_row(struct row *row, uint32_t tag, size_t size, enum edge edge)
{
    struct thread *self = &evlog_self;
    size_t need = row_length(size) + BOOKKEEPING_ROOM;
    bool extends = self->used + need > self->capacity;

    if (extends) {
        enum extension result = evlog_thread_extend(need);

        if (result != EXTENDED) {
            /* No smaller row may slip in: only a new chunk says which phases are open by then. */
            self->capacity = self->limit = self->edge_limit = 0;
            if (result != TRACE_CLOSED && row_is_event(head_kind(tag)))
                evlog_thread_drop(result == NO_ROOM ? LOSS_FULL : LOSS_NO_MEMORY, 1);
            return false;
        }
    }

    uint64_t now = read_clock();
    if (self->has_dropped)
        announce_losses(now);
    if (self->cpu_time && (extends || (edge ? cpu_is_due(now) : cpu_reading_is_old(now)))) {
        read_cpu(now);
        now = edge == CLOSING_EDGE ? now : read_clock();
    }
    row_start(row, tag, size, advance_to(now));
    set_limits(row->end);
    return true;
}

void evlog_thread_note(enum row_kind kind, uint64_t word)
{
    struct row row;

    if (evlog_thread_row(&row, row_tag(kind, 0), sizeof word, NO_EDGE)) {
        store64(row.payload, kind == ROW_CPU ? (uint64_t)clock_ns(CLOCK_THREAD_CPUTIME_ID) : word);
        row_publish(&row);
    }
}
