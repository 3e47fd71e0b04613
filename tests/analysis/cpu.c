#include "plant.h"

static const struct evlog_summary_options plain;

START_TEST(a_long_gap_takes_the_time_off_the_cpu)
{
    plant_start(10 * MS, (struct evlog_summary_options){.slices = 10});
    cpu(0, 5000);
    begin(0, "outer");
    phase(0, 10 * US, "work");
    begin(10 * US, "nap");
    cpu(9 * MS, 5000 + 10 * US);
    end(9 * MS, "nap");
    cpu(10 * MS, 5000 + 10 * US + MS);
    end(10 * MS, "outer");

    const struct evlog_summary *summary = plant_finish();
    const struct evlog_thread_summary *thread = summary->threads.at[0];

    ck_assert_int_eq(ROW(summary->phases, "work")->self_cpu_ns, 10 * US);
    ck_assert_int_eq(ROW(summary->phases, "nap")->cpu_ns, 0);
    ck_assert_int_eq(ROW(summary->phases, "outer")->self_cpu_ns, MS);
    ck_assert_int_eq(ROW(summary->phases, "outer")->cpu_ns, MS + 10 * US);
    ck_assert_int_eq(thread->off_cpu_ns, 9 * MS - 10 * US);
    ck_assert_int_eq(thread->slices[0].cpu_ns, 10 * US);
    ck_assert_int_eq(thread->slices[5].cpu_ns, 0);
    ck_assert_int_eq(thread->slices[9].cpu_ns, MS);
}
END_TEST

START_TEST(short_waits_are_spread_over_the_stretch)
{
    plant_start(MS, plain);
    cpu(0, 0);
    phase(0, 12 * US, "a");
    begin(12 * US, "b");
    cpu(16 * US, 8 * US);
    end(16 * US, "b");

    const struct evlog_summary *summary = plant_finish();

    ck_assert_int_eq(ROW(summary->phases, "a")->cpu_ns, 6 * US);
    ck_assert_int_eq(ROW(summary->phases, "b")->cpu_ns, 2 * US);
}
END_TEST

START_TEST(time_outside_the_readings_gets_no_cpu)
{
    plant_start(10 * MS, plain);
    cpu(0, 0);
    cpu(MS, MS);
    plant(2 * MS, EVLOG_LOST, "full", 1);
    cpu(5 * MS, 5 * MS);
    cpu(6 * MS, 6 * MS);
    phase(6 * MS, 10 * MS, "last");

    const struct evlog_summary *summary = plant_finish();

    ck_assert_int_eq(summary->cpu_ns, 2 * MS);
    ck_assert_int_eq(summary->threads.at[0]->unmeasured_ns, 8 * MS);
    ck_assert_int_eq(summary->threads.at[0]->off_cpu_ns, 0);
    ck_assert_int_eq(ROW(summary->phases, "last")->cpu_ns, EVLOG_UNKNOWN);
}
END_TEST

START_TEST(cpu_before_the_first_event_moves_the_start_back)
{
    plant_start(10 * MS, plain);
    plant(5 * MS, EVLOG_THREAD_START, "", 2 * MS);
    cpu(5 * MS, 77 * MS);
    begin(5 * MS, "work");
    cpu(6 * MS, 78 * MS);
    end(6 * MS, "work");

    const struct evlog_summary *summary = plant_finish();

    ck_assert_int_eq(summary->threads.at[0]->start_ns, 3 * MS);
    ck_assert_int_eq(summary->threads.at[0]->elapsed_ns, 3 * MS);
    ck_assert_int_eq(summary->no_phase.self_cpu_ns, 2 * MS);
    ck_assert_int_eq(summary->cpu_ns, 3 * MS);
}
END_TEST

START_TEST(time_off_the_cpu_is_split_by_what_was_awaited)
{
    plant_start(20 * MS, plain);
    cpu(0, 0);
    plant(0, EVLOG_CALL_BEGIN, "fetch", EVLOG_WAIT_IO);
    cpu(2 * MS, MS);
    plant(2 * MS, EVLOG_CALL_BEGIN, "sleep", EVLOG_WAIT_SLEEP);
    cpu(4 * MS, MS);
    plant(4 * MS, EVLOG_CALL_END, "sleep", 0);
    plant(4 * MS, EVLOG_LOCK_WAIT, "queue", 1);
    cpu(7 * MS, MS);
    plant(7 * MS, EVLOG_LOCK_ACQUIRED, "queue", 1);
    plant(7 * MS, EVLOG_CALL_END, "fetch", 0);
    cpu(12 * MS, 2 * MS);

    const int64_t *waits = plant_finish()->threads.at[0]->wait_ns;

    ck_assert_int_eq(waits[EVLOG_WAIT_IO], MS);
    ck_assert_int_eq(waits[EVLOG_WAIT_SLEEP], 2 * MS);
    ck_assert_int_eq(waits[EVLOG_WAIT_LOCK], 3 * MS);
    ck_assert_int_eq(waits[EVLOG_WAIT_OTHER], 4 * MS);
}
END_TEST

#define DEEPEST 6

/* Random nesting, gaps and readings on one thread. Returns its CPU time. */
static int64_t plant_random_thread(uint64_t *seed)
{
    static const char *const names[] = {"a", "b", "c", "d"};
    const char *stack[DEEPEST];
    size_t depth = 0;
    int64_t now = 0, clock = 0;

    cpu(0, 0);
    for (int i = 0; i < 3000 || depth; i++) {
        int64_t gap = (int64_t)(next_random(seed) % (next_random(seed) % 20 ? 900 : 90000));

        now += gap;
        clock += (int64_t)(next_random(seed) % (uint64_t)(gap + gap / 8 + 1));
        if (gap > 25 * US || next_random(seed) % 50 == 0)
            cpu(now, clock);
        if (depth && (depth == DEEPEST || i >= 3000 || next_random(seed) % 2))
            end(now, stack[--depth]);
        else
            begin(now, stack[depth++] = names[next_random(seed) % 4]);
    }
    cpu(now, clock);
    end_thread(now, 0);
    return clock;
}

START_TEST(the_times_add_up_exactly)
{
    uint64_t seed = (uint64_t)_i << 32;

    plant_start(10 * MS, (struct evlog_summary_options){.slices = 37});

    int64_t planted = plant_random_thread(&seed);

    planted += plant_random_thread(&seed);

    const struct evlog_summary *summary = plant_finish();
    int64_t by_name = summary->no_phase.self_cpu_ns, by_path = by_name, by_slice = 0;
    int64_t elapsed = summary->no_phase.self_ns;

    for (size_t i = 0; i < summary->phases.count; i++) {
        by_name += summary->phases.at[i]->self_cpu_ns;
        elapsed += summary->phases.at[i]->self_ns;
    }
    for (size_t i = 0; i < summary->tree.count; i++)
        by_path += summary->tree.at[i]->depth ? 0 : summary->tree.at[i]->cpu_ns;
    for (size_t i = 0; i < summary->threads.count; i++)
        for (size_t j = 0; j < summary->threads.at[i]->slice_count; j++)
            by_slice += summary->threads.at[i]->slices[j].cpu_ns;
    ck_assert_int_eq(summary->cpu_ns, planted);
    ck_assert_int_eq(by_name, planted);
    ck_assert_int_eq(by_path, planted);
    ck_assert_int_eq(by_slice, planted);
    ck_assert_int_eq(elapsed, summary->thread_ns);
}
END_TEST

START_TEST(waiting_for_a_core_is_taken_from_the_other_waits_first)
{
    plant_start(10 * MS, plain);
    cpu(0, 0);
    plant(0, EVLOG_CALL_BEGIN, "read", EVLOG_WAIT_IO);
    cpu(4 * MS, 0);
    plant(4 * MS, EVLOG_CALL_END, "read", 0);
    plant_words(10 * MS, EVLOG_CPU, "", 3 * MS, _i ? 4 * MS : 2 * MS, 0);

    const struct evlog_thread_summary *thread = plant_finish()->threads.at[0];

    ck_assert_int_eq(thread->off_cpu_ns, 7 * MS);
    ck_assert_int_eq(thread->core_wait_ns, _i ? 4 * MS : 2 * MS);
    ck_assert_int_eq(thread->wait_ns[EVLOG_WAIT_OTHER], _i ? 0 : MS);
    ck_assert_int_eq(thread->wait_ns[EVLOG_WAIT_IO], _i ? 3 * MS : 4 * MS);
}
END_TEST

void add_cpu_tests(Suite *suite)
{
    TCase *tests = new_case(suite, "cpu");

    tcase_add_loop_test(tests, waiting_for_a_core_is_taken_from_the_other_waits_first, 0, 2);
    tcase_add_test(tests, a_long_gap_takes_the_time_off_the_cpu);
    tcase_add_test(tests, short_waits_are_spread_over_the_stretch);
    tcase_add_test(tests, time_outside_the_readings_gets_no_cpu);
    tcase_add_test(tests, cpu_before_the_first_event_moves_the_start_back);
    tcase_add_test(tests, time_off_the_cpu_is_split_by_what_was_awaited);
    tcase_add_loop_test(tests, the_times_add_up_exactly, 0, 10);
}
