#include "plant.h"

#include "analysis/figures/histogram.h"

#include <stdlib.h>

static int ascending(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;

    return (a > b) - (a < b);
}

static void assert_within_one_percent(int64_t found, int64_t exact)
{
    ck_assert_msg(llabs(found - exact) <= exact / 100, "%lld for %lld", (long long)found,
                  (long long)exact);
}

/* Sizes on both sides of each change of form, spread over parts that are then merged. */
START_TEST(percentiles_are_within_one_percent)
{
    static const size_t sizes[] = {1, 2, 8, 9, 33, 128, 129, 300, 5000};
    static int64_t values[5000];
    uint64_t seed = (uint64_t)_i << 32;

    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        struct histogram parts[3] = {0}, all = {0};
        size_t count = sizes[i];

        for (size_t j = 0; j < count; j++) {
            unsigned bits = 1 + next_random(&seed) % (1 + (unsigned)_i * 62 / 19);

            values[j] = (int64_t)(next_random(&seed) >> (64 - bits));
            if (!histogram_add(&parts[j % 7 % 3], values[j]))
                ck_abort();
        }
        for (size_t j = 0; j < 3; j++) {
            ck_assert(evlog_histogram_merge(&all, &parts[j]));
            evlog_histogram_take(&parts[j]);
        }
        qsort(values, count, sizeof *values, ascending);

        struct evlog_spread spread = evlog_histogram_take(&all);

        ck_assert_int_eq(spread.min_ns, values[0]);
        ck_assert_int_eq(spread.max_ns, values[count - 1]);
        assert_within_one_percent(spread.p50_ns, values[(count + 1) / 2 - 1]);
        assert_within_one_percent(spread.p99_ns, values[(count * 99 + 99) / 100 - 1]);
    }
}
END_TEST

START_TEST(every_small_value_and_the_largest_keep_their_size)
{
    for (int64_t i = 0; i < 2000; i++) {
        int64_t value = i < 1999 ? i : INT64_MAX - 1;
        struct histogram histogram = {0};

        ck_assert(histogram_add(&histogram, 0) && histogram_add(&histogram, value) &&
                  histogram_add(&histogram, INT64_MAX));
        assert_within_one_percent(evlog_histogram_take(&histogram).p50_ns, value);
    }
}
END_TEST

START_TEST(counts_outgrow_a_cell)
{
    struct histogram part = {0}, all = {0};
    bool ok = true;

    for (int i = 0; i < 300000; i++)
        ok &= histogram_add(&part, i < 140000 ? 40 : i < 290000 ? 50 : 1000000);
    ck_assert(ok && evlog_histogram_merge(&all, &part) && evlog_histogram_merge(&all, &part));

    struct evlog_spread spread = evlog_histogram_take(&all);

    ck_assert_int_eq(spread.p50_ns, 50);
    ck_assert_int_eq(spread.p99_ns, 1000000);
    evlog_histogram_take(&part);
}
END_TEST

START_TEST(no_value_gives_no_figure)
{
    struct histogram histogram = {0};

    ck_assert_int_eq(evlog_histogram_take(&histogram).p50_ns, EVLOG_UNKNOWN);
    ck_assert_int_eq(evlog_histogram_take(&histogram).max_ns, EVLOG_UNKNOWN);
}
END_TEST

void add_histogram_tests(Suite *suite)
{
    TCase *tests = new_case(suite, "histogram");

    tcase_add_loop_test(tests, percentiles_are_within_one_percent, 0, 20);
    tcase_add_test(tests, every_small_value_and_the_largest_keep_their_size);
    tcase_add_test(tests, counts_outgrow_a_cell);
    tcase_add_test(tests, no_value_gives_no_figure);
}
