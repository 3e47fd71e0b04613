#include "writer/clock.h"

/* A disagreement below this is not a jump. */
#define JUMP_NS (2 * MILLISECOND)

/* NTP slews by at most 500 ppm either way, and adjtime() by as much again. */
#define SLEW 0.002

/* Far more than a reading is ever off, even under an emulator. */
#define READING_ERROR_NS 20000.0

/* A rate measured over longer may hold a jump too small to notice. */
#define LONGEST_RATE_SPAN (120 * SECOND)

/*
 * A read of the counter takes about 10 ns and is not ordered with the code around it, so what lies
 * below this is noise, which would cost more to store than all the rest of a phase event.
 */
#define GRAIN_NS 4.0
#define MOST_GRAIN 1024

/* Some counters move many ticks at a time. What seems a longer step than this is not believed. */
#define LONGEST_STEP_NS 100.0

struct reading evlog_clock_read(bool counter)
{
    struct reading best = {0};
    uint64_t best_width = UINT64_MAX;

    if (!counter) {
        best.ns = clock_ns(CLOCK_MONOTONIC);
        best.raw = (uint64_t)best.ns;
        return best;
    }
    /* The narrowest of a few, since any one may be interrupted. */
    for (int i = 0; i < 3; i++) {
        uint64_t before = counter_read();
        int64_t ns = clock_ns(CLOCK_MONOTONIC);
        uint64_t width = counter_read() - before;

        if (width <= best_width) {
            best = (struct reading){before + width / 2, ns};
            best_width = width;
        }
    }
    return best;
}

bool evlog_clock_agrees(const struct clock_view *view, struct reading now)
{
    double passed = (double)(now.ns - view->latest.ns);
    double counted = (double)(int64_t)(now.raw - view->latest.raw) / view->ticks_per_ns;
    double allowed = (double)JUMP_NS + passed * view->rate_error;

    return counted <= passed + allowed && counted >= passed - allowed;
}

static void measure_rate(struct trace_clock_state *clock, struct reading now)
{
    int64_t span = now.ns - clock->base.ns;

    if (span <= clock->rate_span_ns && span < SECOND / 2)
        return;
    if ((span <= LONGEST_RATE_SPAN || clock->rate_span_ns < SECOND / 2) &&
        (int64_t)(now.raw - clock->base.raw) > 0) {
        clock->view.ticks_per_ns = (double)(now.raw - clock->base.raw) / (double)span;
        clock->view.rate_error = SLEW + READING_ERROR_NS / (double)span;
        clock->rate_span_ns = span;
    }
    if (span >= SECOND / 2)
        clock->base = now;
}

static struct anchor newest(const struct trace_clock_state *clock)
{
    return clock->header->anchors[(clock->header->anchor_count - 1) % MAX_ANCHORS];
}

static void lay_anchor(struct trace_clock_state *clock, uint64_t tick, int64_t monotonic_ns)
{
    struct live_header *header = clock->header;
    struct anchor anchor = {tick, monotonic_ns - clock->start_ns};
    uint64_t count = header->anchor_count;

    if (count) {
        struct anchor last = newest(clock);

        anchor.tick = anchor.tick > last.tick ? anchor.tick : last.tick + 1;
        anchor.ns = anchor.ns > last.ns ? anchor.ns : last.ns;
    }
    header->anchors[count % MAX_ANCHORS] = anchor;
    /* Pairs with a reader of the live file, which loads the count first. */
    atomic_store_explicit(&header->anchor_count, count + 1, memory_order_release);
}

static void note_date(struct trace_clock_state *clock)
{
    int64_t date = clock_ns(CLOCK_REALTIME) - (clock_ns(CLOCK_MONOTONIC) - clock->start_ns);
    int64_t change = date - clock->header->start_date_ns;

    /* Only a step of the date counts, not the noise of reading two clocks. */
    if (change > JUMP_NS || change < -JUMP_NS)
        clock->header->start_date_ns = date;
}

/* The greatest common divisor of some uneven waits. Two reads within a step may differ by one. */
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

void evlog_clock_start(struct trace_clock_state *clock, struct live_header *header, bool counter,
                       struct reading start, struct reading now)
{
    *clock = (struct trace_clock_state){
        .view = {.counter = counter, .ticks_per_ns = 1, .rate_error = 1, .latest = now},
        .start_ns = start.ns,
        .step = counter ? measure_step() : 1,
        .base = start,
        .header = header,
    };
    measure_rate(clock, now);
    lay_anchor(clock, start.raw, start.ns);
    if (counter)
        lay_anchor(clock, now.raw, now.ns);
    else
        lay_anchor(clock, start.raw + MAX_TIME_NS, start.ns + MAX_TIME_NS);
    note_date(clock);
}

void evlog_clock_update(struct trace_clock_state *clock, struct reading now)
{
    struct clock_view *view = &clock->view;

    if (!evlog_clock_agrees(view, now)) {
        double due = (double)(now.ns - view->latest.ns) * view->ticks_per_ns;

        view->offset += view->latest.raw + (uint64_t)due - now.raw;
        clock->base = now;
    }
    view->latest = now;
    note_date(clock);

    uint64_t tick = now.raw + view->offset, horizon = newest(clock).tick;
    if (tick < horizon)
        return;

    /* The rate is good for about as long as it was measured over. */
    measure_rate(clock, now);
    int64_t ahead_ns = clock->rate_span_ns < SECOND ? clock->rate_span_ns : SECOND;
    uint64_t ahead = (uint64_t)((double)ahead_ns * view->ticks_per_ns);

    if (tick - horizon > ahead / 2)
        lay_anchor(clock, tick, now.ns);
    lay_anchor(clock, tick + ahead, now.ns + ahead_ns);
}

size_t evlog_clock_anchors(const struct trace_clock_state *clock, struct anchor *anchors)
{
    uint64_t end = clock->header->anchor_count;
    size_t count = end < MAX_ANCHORS ? end : MAX_ANCHORS;

    for (size_t i = 0; i < count; i++)
        anchors[i] = clock->header->anchors[(end - count + i) % MAX_ANCHORS];
    return count;
}

uint16_t evlog_clock_grain(const struct trace_clock_state *clock)
{
    double per_ns = clock->view.ticks_per_ns;
    uint64_t step = (double)clock->step <= LONGEST_STEP_NS * per_ns ? clock->step : 1;
    double steps = clock->view.counter ? GRAIN_NS * per_ns / (double)step : 1;
    uint16_t grain = (uint16_t)(step <= MOST_GRAIN ? step : 1);

    /* Only by doubling, so that an estimate of the rate that wavers does not move it. */
    while (steps >= 2 && grain <= MOST_GRAIN / 2) {
        grain *= 2;
        steps /= 2;
    }
    return grain;
}
