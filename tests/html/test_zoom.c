/* The zoomable timeline's analysis, on events made here: what must survive any grain. */
#include "zoom/zoom.h"

#include <check.h>
#include <stdio.h>
#include <stdlib.h>

#define NAMES 40
#define THREADS 3000

static struct zoom zoom;
static struct evlog_process process = {.clock = "counter", .host = ""};
static struct evlog_thread threads[THREADS];
static struct evlog_name names[NAMES];
static uint64_t seed;

static int64_t random_below(int64_t limit)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(seed >> 33) % limit;
}

static char *describe(void *context, const struct span_source *source)
{
    const struct evlog_event *event = source->opener;

    (void)context;
    if (source->holder)
        return strdup(source->holder);
    return event && event->size ? strndup((const char *)event->payload, event->size) : NULL;
}

static void start(size_t budget, int64_t length_ns)
{
    static char texts[NAMES][sizeof "name 00"];

    zoom = (struct zoom){.options = {length_ns, budget, true, .describe = describe}};
    for (uint32_t i = 0; i < NAMES; i++) {
        snprintf(texts[i], sizeof texts[i], "name %u", i);
        names[i] = (struct evlog_name){.text = texts[i], .index = i};

        /* So the zoom knows each by 1 more than its index. */
        ck_assert_uint_eq(evlog_zoom_intern(&zoom, texts[i]), i + 1);
    }
    for (uint32_t i = 0; i < THREADS; i++)
        threads[i] =
            (struct evlog_thread){.process = &process, .name = "t", .tid = i + 1, .index = i};
}

static void finish(void)
{
    evlog_zoom_free(&zoom);
}

static void feed(struct evlog_event event)
{
    event.thread = event.thread ? event.thread : &threads[0];
    event.name = event.name ? event.name : &names[0];
    if (evlog_zoom_add(&zoom, &event, 1) < 0 || zoom.weight > zoom.options.budget)
        ck_abort_msg("failed, or over the budget");
}

static void add(size_t thread, int64_t time, enum evlog_kind kind, size_t name, int64_t value)
{
    feed((struct evlog_event){time, value, &threads[thread], &names[name], .kind = kind});
}

/* Returns the event as the reader would give it to its closer. */
static struct evlog_event add_opener(size_t thread, int64_t time, enum evlog_kind kind, size_t name,
                                     int64_t value, uint32_t slot)
{
    struct evlog_event event = {time,         value,        &threads[thread],
                                &names[name], .kind = kind, .slot = slot};

    feed(event);
    return event;
}

static void add_closer(const struct evlog_event *opener, int64_t time, enum evlog_kind kind,
                       int64_t value)
{
    feed((struct evlog_event){time, value, opener->thread, opener->name, .opener = opener,
                              .kind = kind, .slot = 99});
}

static void add_phase(size_t thread, int64_t time, int64_t duration, size_t name)
{
    struct evlog_event begin = add_opener(thread, time, EVLOG_BEGIN, name, 0, 0);

    add_closer(&begin, time + duration, EVLOG_END, duration);
}

static const struct track_span *spans_of(size_t lane, size_t track)
{
    return BUFFER_ITEMS(&zoom_band(&zoom, lane)->tracks[track], struct track_span);
}

static size_t count_of(size_t lane, size_t track)
{
    return BUFFER_COUNT(&zoom_band(&zoom, lane)->tracks[track], struct track_span);
}

static void check_span(const struct track_span *span, int64_t start_ns, int64_t end_ns,
                       uint32_t flags)
{
    ck_assert_int_eq(span->start_ns, start_ns);
    ck_assert_int_eq(span->end_ns, end_ns);
    ck_assert_uint_eq(span->flags, flags);
    ck_assert_uint_eq(span->count, 1);
}

/* With the larger budgets names stay apart; with the smaller, only the sum over names holds. */
START_TEST(counts_and_sums_survive_any_budget)
{
    size_t name_count = _i % 2 ? NAMES : 5;
    int64_t counts[NAMES] = {0}, sums[NAMES] = {0}, longest[NAMES] = {0}, time = 0;

    seed = (uint64_t)_i;
    start((size_t)300 << _i, 200000000);
    for (int i = 0; i < 20000; i++) {
        size_t name = (size_t)random_below((int64_t)name_count);
        int64_t duration = random_below((int64_t)2 << random_below(17));

        add_phase(0, time, duration, name);
        time += duration + random_below(300);
        counts[name]++;
        sums[name] += duration;
        longest[name] = duration > longest[name] ? duration : longest[name];
    }

    const struct track_span *spans = spans_of(0, TRACK_PHASES);
    bool mixed = false;
    for (size_t i = 0; i < count_of(0, TRACK_PHASES); i++) {
        ck_assert(!i || spans[i - 1].start_ns <= spans[i].start_ns);
        ck_assert_int_le(spans[i].busy_ns, spans[i].end_ns - spans[i].start_ns);
        counts[spans[i].name - 1] -= (int64_t)spans[i].count;
        sums[spans[i].name - 1] -= spans[i].busy_ns;
        mixed |= (spans[i].flags & SPAN_MIXED) != 0;
    }
    ck_assert(!mixed || name_count == NAMES || _i < 8);

    int64_t count_left = 0, sum_left = 0;
    for (uint32_t name = 0; name < name_count; name++) {
        ck_assert(mixed || (!counts[name] && !sums[name]));
        count_left += counts[name];
        sum_left += sums[name];
        ck_assert_int_eq(
            slowest_find(&zoom.slowest, SLOWEST_PHASE, name + 1)->items[0].span.busy_ns,
            longest[name]);
    }
    ck_assert(!count_left && !sum_left);
    ck_assert_uint_eq(zoom.weight, count_of(0, TRACK_PHASES) * SPAN_WEIGHT);
}
END_TEST

START_TEST(a_quiet_thread_and_a_rare_name_stay_exact)
{
    start(100000, 10000000);
    add_phase(1, 0, 3, 1);
    add_phase(1, 4, 3, 1);
    for (int64_t time = 0; time < 10000000; time += 100) {
        bool rare = time == 4000100;

        feed((struct evlog_event){time, .name = &names[rare ? 2 : 1], .kind = EVLOG_MESSAGE,
                                  .payload = (const uint8_t *)"why", .size = 3});
    }
    ck_assert_uint_eq(count_of(0, TRACK_PHASES), 2);
    ck_assert_uint_lt(count_of(1, TRACK_MARKS), 4000);

    const struct track_span *mark = spans_of(1, TRACK_MARKS);
    while (mark->name != 3)
        mark++;
    check_span(mark, 4000100, 4000100, SPAN_PAYLOAD);
    ck_assert_str_eq(mark->note, "why");
}
END_TEST

START_TEST(a_series_keeps_its_extremes_and_last_value)
{
    start(2000, 100000);
    for (int64_t time = 0; time < 100000; time++)
        add(0, time, EVLOG_COUNTER, 1, time == 777 ? INT64_MAX : time == 778 ? INT64_MIN : time);

    const struct buffer *list = &zoom_band(&zoom, 1)->tracks[0];
    const struct point *points = BUFFER_ITEMS(list, struct point);
    ck_assert_double_eq(points[0].max, 0x1p63);
    ck_assert_double_eq(points[0].min, -0x1p63);
    ck_assert_int_eq(points[0].last, points[1].time_ns - 1);
    ck_assert_int_eq((int64_t)points[0].count, points[1].time_ns);
    ck_assert_int_eq(points[BUFFER_COUNT(list, struct point) - 1].last, 99999);
}
END_TEST

START_TEST(time_off_the_cpu_lies_at_the_end_of_its_stretch)
{
    start(SIZE_MAX, 1000000);
    add(0, 0, EVLOG_CPU, 0, 500);
    add(0, 100000, EVLOG_CPU, 0, 30500);
    add(0, 200000, EVLOG_CPU, 0, 130600);
    add(0, 210000, EVLOG_LOST, 1, 7);
    add(0, 900000, EVLOG_CPU, 0, 140000);
    ck_assert_uint_eq(count_of(0, TRACK_OFF_CPU), 1);
    check_span(spans_of(0, TRACK_OFF_CPU), 30000, 100000, 0);
}
END_TEST

START_TEST(time_off_the_cpu_that_no_gap_can_hold_is_spread)
{
    start(SIZE_MAX, 1000000);
    add(0, 0, EVLOG_CPU, 0, 0);
    add(0, 90000, EVLOG_MESSAGE, 1, 0);
    add(0, 100000, EVLOG_CPU, 0, 30000);
    ck_assert_uint_eq(count_of(0, TRACK_OFF_CPU), 2);
    check_span(spans_of(0, TRACK_OFF_CPU), 0, 90000, SPAN_SPREAD);
    ck_assert_int_eq(spans_of(0, TRACK_OFF_CPU)->busy_ns, 60000);
    check_span(spans_of(0, TRACK_OFF_CPU) + 1, 90000, 100000, 0);
}
END_TEST

START_TEST(nothing_is_timed_across_a_gap)
{
    start(SIZE_MAX, 1000);

    struct evlog_event call = add_opener(0, 10, EVLOG_CALL_BEGIN, 1, 0, 0);
    struct evlog_event wait = add_opener(0, 20, EVLOG_LOCK_WAIT, 2, 0x10, 1);

    add_closer(&wait, 50, EVLOG_UNFINISHED, EVLOG_UNKNOWN);
    add_closer(&call, 50, EVLOG_UNFINISHED, EVLOG_UNKNOWN);
    add(0, 50, EVLOG_LOST, 3, 7);
    add(0, 90, EVLOG_LOCK_ACQUIRED, 2, 0x10);
    add(0, 95, EVLOG_CALL_END, 0, 0);
    check_span(spans_of(0, TRACK_GAPS), 20, 90, 0);
    check_span(spans_of(0, TRACK_CALLS), 10, 20, SPAN_OPEN_END);
    check_span(spans_of(0, TRACK_LOCKS), 20, 20, SPAN_OPEN_END);
    ck_assert_ptr_null(slowest_find(&zoom.slowest, SLOWEST_CALL, 2));
    ck_assert_ptr_null(slowest_find(&zoom.slowest, SLOWEST_LOCK, 3));
}
END_TEST

START_TEST(calls_that_never_end_hide_no_later_one)
{
    start(SIZE_MAX, 1000);

    struct evlog_event calls[31];

    for (uint32_t i = 0; i < 30; i++)
        calls[i] = add_opener(0, i, EVLOG_CALL_BEGIN, 1, 0, i);
    calls[30] = add_opener(0, 100, EVLOG_CALL_BEGIN, 2, 0, 30);
    add_closer(&calls[30], 150, EVLOG_CALL_END, 11);
    for (int i = 29; i >= 0; i--)
        add_closer(&calls[i], 200, EVLOG_UNFINISHED, 200 - i);
    add(0, 200, EVLOG_THREAD_END, 0, 0);
    ck_assert_uint_eq(count_of(0, TRACK_INNER_CALLS), 1);
    check_span(spans_of(0, TRACK_INNER_CALLS), 100, 150, SPAN_FAILED);
    check_span(spans_of(0, TRACK_CALLS), 0, 200, SPAN_OPEN_END);
}
END_TEST

START_TEST(only_a_hold_that_makes_another_wait_is_drawn)
{
    start(SIZE_MAX, 1000);

    struct evlog_event hold = add_opener(0, 0, EVLOG_LOCK_ACQUIRED, 1, 0x10, 0);

    add_closer(&hold, 5, EVLOG_LOCK_RELEASED, 0x10);
    hold = add_opener(0, 10, EVLOG_LOCK_ACQUIRED, 1, 0x10, 0);

    struct evlog_event wait = add_opener(1, 20, EVLOG_LOCK_WAIT, 1, 0x10, 1);

    add_closer(&hold, 50, EVLOG_LOCK_RELEASED, 0x10);
    add_closer(&wait, 55, EVLOG_LOCK_ACQUIRED, 0x10);
    ck_assert_uint_eq(count_of(0, TRACK_HOLDS), 1);
    check_span(spans_of(0, TRACK_HOLDS), 10, 50, 0);
    ck_assert_str_eq(spans_of(1, TRACK_LOCKS)->note, "t");
    ck_assert_uint_eq(zoom.locks.count, 0);
}
END_TEST

START_TEST(short_threads_take_turns_in_a_lane)
{
    start(100000, 1000000);
    for (int64_t i = 0; i < 100000; i++) {
        threads[0].index = (uint64_t)i;
        add(0, i * 10, EVLOG_THREAD_START, 0, 0);
        add_phase(0, i * 10, 5, 1);
        add(0, i * 10 + 7, EVLOG_THREAD_END, 0, 0);
    }
    ck_assert_uint_eq(zoom.lane_count, OWN_LANES + 1);
    ck_assert_uint_eq(zoom.threads.count, 0);

    uint64_t lives = 0;
    for (size_t i = 0; i < count_of(OWN_LANES, TRACK_THREADS); i++)
        lives += spans_of(OWN_LANES, TRACK_THREADS)[i].count;
    ck_assert_uint_eq(lives, 100000 - OWN_LANES);
}
END_TEST

static void read_memory(int64_t time_ns, uint64_t heap_bytes, uint64_t rss_bytes)
{
    const uint64_t words[] = {heap_bytes, rss_bytes};

    feed((struct evlog_event){.kind = EVLOG_MEMORY,
                              .time_ns = time_ns,
                              .value = (int64_t)heap_bytes,
                              .payload = (const uint8_t *)words,
                              .size = sizeof words});
}

START_TEST(the_reading_early_in_a_fall_stands_from_the_peak_on)
{
    start(SIZE_MAX, 1000);
    add(0, 0, EVLOG_THREAD_START, 0, 0);
    read_memory(10, 100, 200);
    add(0, 11, EVLOG_ALLOC, 0, 0);
    read_memory(300, 400, 500);
    add(0, 301, EVLOG_ALLOC, 0, 0);
    add(0, 400, EVLOG_ALLOC, 0, 0);
    add(0, 899, EVLOG_FREE, 0, 0);
    read_memory(900, 700, 800);
    add(0, 901, EVLOG_FREE, 0, 0);
    ck_assert_uint_eq(zoom_band_count(&zoom), 3);
    for (size_t i = 1; i < 3; i++) {
        const struct buffer *series = &zoom_band(&zoom, i)->tracks[0];
        const struct point *points = BUFFER_ITEMS(series, struct point);

        ck_assert_uint_eq(BUFFER_COUNT(series, struct point), 3);
        ck_assert(points[0].time_ns == 10 && points[1].time_ns == 300 && points[2].time_ns == 400);
    }
}
END_TEST

/* In loose order, a thread may be over before an earlier one is seen. */
START_TEST(threads_alive_at_once_share_no_lane)
{
    start(SIZE_MAX, 1000);
    for (size_t i = 0; i < THREADS; i++) {
        add(i, 0, EVLOG_THREAD_START, 0, 0);
        add(i, 1000, EVLOG_THREAD_END, 0, 0);
    }
    ck_assert_uint_eq(zoom.lane_count, MAX_LANES);
    ck_assert_uint_eq(zoom.hidden_threads, THREADS - MAX_LANES);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("zoom");
    TCase *cases = tcase_create("zoom");

    tcase_set_timeout(cases, 120);
    tcase_add_checked_fixture(cases, NULL, finish);
    tcase_add_loop_test(cases, counts_and_sums_survive_any_budget, 0, 13);
    tcase_add_test(cases, a_quiet_thread_and_a_rare_name_stay_exact);
    tcase_add_test(cases, a_series_keeps_its_extremes_and_last_value);
    tcase_add_test(cases, time_off_the_cpu_lies_at_the_end_of_its_stretch);
    tcase_add_test(cases, time_off_the_cpu_that_no_gap_can_hold_is_spread);
    tcase_add_test(cases, the_reading_early_in_a_fall_stands_from_the_peak_on);
    tcase_add_test(cases, nothing_is_timed_across_a_gap);
    tcase_add_test(cases, calls_that_never_end_hide_no_later_one);
    tcase_add_test(cases, only_a_hold_that_makes_another_wait_is_drawn);
    tcase_add_test(cases, short_threads_take_turns_in_a_lane);
    tcase_add_test(cases, threads_alive_at_once_share_no_lane);
    suite_add_tcase(suite, cases);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
