#include "collector/clock.h"

/* NTP slews by at most 500 ppm either way, and adjtime() by as much again. */
#define SLEW 0.002

/* Far more than a reading is ever off, even under an emulator. */
#define READING_ERROR_NS 20000.0

/* The counter's rate is measured over at most this long. A longer span could hide a small jump. */
#define LONGEST_RATE_SPAN (120 * SECOND)

/*
 * A read of the counter takes about 10 ns and is not ordered with the code around it, so what lies
 * below this is noise, which would cost more to store than all the rest of a phase event.
 */
#define GRAIN_NS 4.0
#define MOST_GRAIN 1024

/* After a crash, times rest on the last anchor, so one is laid now and then even when idle. */
#define IDLE_ANCHOR_NS (60 * SECOND)

/*
 * Some counters advance by many ticks at a time. A measured step longer than this is not believed.
 */
#define LONGEST_STEP_NS 100.0

/* A step of the counter that is too small to be a jump would spoil the rate of a short span. */
static bool bears_out(const struct trace_clock_state *clock, double rate, double error)
{
    double change = rate / clock->view.ticks_per_ns - 1, allowed = clock->view.rate_error + error;

    return !clock->rate_span_ns || (change <= allowed && change >= -allowed);
}

static void measure_rate(struct trace_clock_state *clock, struct reading now)
{
    int64_t span = now.ns - clock->base.ns, ticks = (int64_t)(now.raw - clock->base.raw);

    if (span <= clock->rate_span_ns && span < SECOND / 2)
        return;

    double rate = (double)ticks / (double)span, error = SLEW + READING_ERROR_NS / (double)span;
    if ((span <= LONGEST_RATE_SPAN || clock->rate_span_ns < SECOND / 2) && ticks > 0 &&
        (span >= SECOND / 2 || bears_out(clock, rate, error))) {
        clock->view.ticks_per_ns = rate;
        clock->view.rate_error = error;
        clock->rate_span_ns = span;
    }
    if (span >= SECOND / 2)
        clock->base = now;
}

static struct anchor newest(const struct trace_clock_state *clock)
{
    return clock->anchors[(clock->anchor_count - 1) % MAX_ANCHORS];
}

static void copy_to_live_file(const struct trace_clock_state *clock, uint64_t first)
{
    struct live_header *header = clock->live_header;

    if (!header)
        return;
    for (uint64_t i = first; i < clock->anchor_count; i++)
        header->anchors[i % MAX_ANCHORS] = clock->anchors[i % MAX_ANCHORS];
    header->start_date_ns = clock->start_date_ns;
    /* Pairs with a reader of the live file, which loads the count first. */
    atomic_store_explicit(&header->anchor_count, clock->anchor_count, memory_order_release);
}

static uint64_t oldest_number(const struct trace_clock_state *clock)
{
    return clock->anchor_count < MAX_ANCHORS ? 0 : clock->anchor_count - MAX_ANCHORS;
}

void evlog_clock_use_live_header(struct trace_clock_state *clock, struct live_header *header)
{
    clock->live_header = header;
    copy_to_live_file(clock, oldest_number(clock));
}

static void lay_anchor(struct trace_clock_state *clock, uint64_t tick, int64_t monotonic_ns)
{
    struct anchor anchor = {tick, monotonic_ns - clock->start_ns};

    if (clock->anchor_count) {
        struct anchor last = newest(clock);

        anchor.tick = anchor.tick > last.tick ? anchor.tick : last.tick + 1;
        anchor.ns = anchor.ns > last.ns ? anchor.ns : last.ns;
    }
    clock->anchors[clock->anchor_count++ % MAX_ANCHORS] = anchor;
    copy_to_live_file(clock, clock->anchor_count - 1);
}

static void note_date(struct trace_clock_state *clock)
{
    int64_t date = clock_ns(CLOCK_REALTIME) - (clock_ns(CLOCK_MONOTONIC) - clock->start_ns);
    int64_t change = date - clock->start_date_ns;

    /* Only a step of the date counts, not the noise of reading two clocks. */
    if (change > JUMP_NS || change < -JUMP_NS) {
        clock->start_date_ns = date;
        copy_to_live_file(clock, clock->anchor_count);
    }
}

/*
 * Finds how many ticks the counter advances by at a time, as the greatest common divisor of several
 * uneven waits. It waits because two reads within one step may differ by a single tick.
 */
static uint64_t measure_step(void)
{
    uint64_t step = 0, before = counter_read();

    for (unsigned wait = 0; wait < 24 && step != 1; wait++) {
        for (volatile unsigned spin = 0; spin < 300 + 13 * wait; spin++)
            ;

        uint64_t now = counter_read();
        for (uint64_t other = now - before, rest; other; step = other, other = rest)
            rest = step % other;
        before = now;
    }
    return step ? step : 1;
}

void evlog_clock_start(struct trace_clock_state *clock, struct posted_view *posted, bool counter,
                       struct reading start)
{
    uint64_t step = counter ? measure_step() : 1;
    struct reading now = evlog_clock_read(counter);

    *clock = (struct trace_clock_state){
        .view = {.counter = counter, .ticks_per_ns = 1, .rate_error = 1, .latest = now},
        .posted = posted,
        .start_ns = start.ns,
        .step = step,
        .base = start,
    };
    measure_rate(clock, now);
    lay_anchor(clock, start.raw, start.ns);
    if (counter)
        lay_anchor(clock, now.raw, now.ns);
    else
        lay_anchor(clock, start.raw + MAX_TIME_NS, start.ns + MAX_TIME_NS);
    note_date(clock);
    evlog_clock_view_post(posted, &clock->view);
}

static void lay_anchors_ahead(struct trace_clock_state *clock, struct reading now)
{
    uint64_t tick = now.raw + clock->view.offset, horizon = newest(clock).tick;

    if (tick < horizon)
        return;

    /* The rate is good for about as long as it was measured over. */
    measure_rate(clock, now);
    int64_t ahead_ns = clock->rate_span_ns < SECOND ? clock->rate_span_ns : SECOND;
    uint64_t ahead = (uint64_t)((double)ahead_ns * clock->view.ticks_per_ns);

    if (tick - horizon > ahead / 2)
        lay_anchor(clock, tick, now.ns);
    lay_anchor(clock, tick + ahead, now.ns + ahead_ns);
}

uint64_t evlog_clock_update(struct trace_clock_state *clock, bool is_in_use)
{
    struct reading now = evlog_clock_read(clock->view.counter);

    if (evlog_clock_view_advance(&clock->view, now))
        clock->base = now;
    note_date(clock);
    if (is_in_use || now.ns - clock->start_ns - newest(clock).ns > IDLE_ANCHOR_NS)
        lay_anchors_ahead(clock, now);
    evlog_clock_view_post(clock->posted, &clock->view);
    return now.raw + clock->view.offset;
}

size_t evlog_clock_anchors(const struct trace_clock_state *clock, struct anchor origin,
                           struct anchor anchors[MAX_ANCHORS])
{
    size_t count = 0;

    for (uint64_t i = oldest_number(clock); i < clock->anchor_count; i++) {
        struct anchor anchor = clock->anchors[i % MAX_ANCHORS];

        if (anchor.tick <= origin.tick) {
            anchor = origin;
            count = 0;
        }
        anchors[count++] = (struct anchor){anchor.tick, anchor.ns - origin.ns};
    }
    return count;
}

struct anchor evlog_clock_now(struct trace_clock_state *clock)
{
    struct anchor anchors[MAX_ANCHORS];
    uint64_t tick = evlog_clock_update(clock, true);
    size_t count = evlog_clock_anchors(clock, (struct anchor){0}, anchors);

    return (struct anchor){tick, evlog_anchor_time(anchors, count, tick)};
}

uint16_t evlog_clock_grain(const struct trace_clock_state *clock)
{
    double per_ns = clock->view.ticks_per_ns;
    uint64_t step = (double)clock->step <= LONGEST_STEP_NS * per_ns ? clock->step : 1;
    double steps = clock->view.counter ? GRAIN_NS * per_ns / (double)step : 1;
    uint16_t grain = (uint16_t)(step <= MOST_GRAIN ? step : 1);

    /*
     * The grain grows only in powers of two, so a small error in the estimated rate does not change
     * it.
     */
    while (steps >= 2 && grain <= MOST_GRAIN / 2) {
        grain *= 2;
        steps /= 2;
    }
    return grain;
}
