/* The figures that come from stacks: functions, sites and stalls. */
#include "plant.h"

#include <errno.h>
#include <stdio.h>

static const struct evlog_summary_options plain;

static void sample(int64_t time, int64_t ns, const char *stack)
{
    plant_stack(time, EVLOG_SAMPLE, "", ns, 0, stack);
}

static void allocate(int64_t time, int64_t address, uint64_t size, const char *stack)
{
    plant_stack(time, EVLOG_ALLOC, "malloc", address, size, stack);
}

static const struct evlog_function_summary *function(const struct evlog_summary *summary,
                                                     const char *name)
{
    for (size_t i = 0; i < summary->profile.functions.count; i++)
        if (strcmp(summary->profile.functions.at[i]->frame->function, name) == 0)
            return summary->profile.functions.at[i];
    ck_abort_msg("no function is named %s", name);
}

static void assert_site(const struct evlog_code_site *site, const char *name, uint32_t line)
{
    ck_assert_ptr_nonnull(site->frame);
    ck_assert_str_eq(site->frame->function, name);
    ck_assert_uint_eq(site->frame->line, line);
}

START_TEST(samples_go_to_functions_and_recursion_counts_once)
{
    plant_start(100, plain);
    cpu(0, 0);
    sample(10, 10, "main walk:1 walk:2");
    sample(20, 15, "main walk:3");
    sample(30, 10, "main walk:1 walk:1 walk:2");
    sample(40, 30, "main walk:1 _memcpy");
    sample(50, 7, "! ?code");
    cpu(100, 80);

    const struct evlog_summary *summary = plant_finish();
    const struct evlog_function_summary *walk = function(summary, "walk");

    ck_assert_ptr_eq(summary->profile.functions.at[0], walk);
    ck_assert(walk->self_cpu_ns == 35 && walk->cpu_ns == 65 && walk->self_samples == 3);
    ck_assert_uint_eq(walk->frame->line, 2);
    ck_assert(function(summary, "main")->self_cpu_ns == 0 &&
              function(summary, "main")->cpu_ns == 65);
    ck_assert(summary->profile.cpu_ns == 80 && summary->profile.unsampled_ns == 8);
    ck_assert(summary->profile.unnamed_ns == 7 && summary->profile.cut_ns == 7);
    ck_assert(summary->events == 0 && summary->probe_events == 5);
}
END_TEST

START_TEST(functions_add_up_to_the_measured_time)
{
    static const char *const stacks[] = {"main", "main a", "main a b", "main b", "main b a b"};
    uint64_t seed = (uint64_t)_i;

    plant_start(1000 * MS, plain);
    for (unsigned thread = 0; thread < 6; thread++) {
        on_thread(thread);
        cpu(0, 0);
        for (int64_t i = 0, count = (int64_t)(next_random(&seed) % 40); i < count; i++)
            sample(i * MS, (int64_t)(next_random(&seed) % (8 * MS)),
                   stacks[next_random(&seed) % 5]);
        cpu(1000 * MS, (int64_t)(next_random(&seed) % (160 * MS)));
    }

    const struct evlog_summary *summary = plant_finish();
    int64_t sum = summary->profile.unsampled_ns;

    for (size_t i = 0; i < summary->profile.functions.count; i++)
        sum += summary->profile.functions.at[i]->self_cpu_ns;
    ck_assert_int_eq(sum, summary->cpu_ns);
    ck_assert_int_eq(summary->profile.cpu_ns, summary->cpu_ns);
    ck_assert_int_eq(function(summary, "main")->cpu_ns, sum - summary->profile.unsampled_ns);
}
END_TEST

START_TEST(the_time_in_evlog_is_no_function_of_the_program)
{
    plant_start(100, plain);
    sample(1, 1, "@start main load @malloc +record +unwind");
    sample(2, 2, "@start main load @malloc +record _clock");
    sample(3, 4, "@start main load @malloc @leave");
    sample(4, 8, "@start main load @malloc _malloc");
    sample(5, 16, "@start main load");

    const struct evlog_summary *summary = plant_finish();

    ck_assert(summary->profile.evlog_ns == 7 && summary->profile.cpu_ns == 31);
    ck_assert(function(summary, "load")->self_cpu_ns == 16 &&
              function(summary, "load")->cpu_ns == 31);
    ck_assert_int_eq(function(summary, "_malloc")->self_cpu_ns, 8);
    ck_assert_uint_eq(summary->profile.functions.count, 3);
}
END_TEST

START_TEST(inside_phases_only_their_time_counts)
{
    plant_overview()->picks_within_threads = true;
    plant_start(1000, plain);
    cpu(0, 0);
    begin(600, "request");
    sample(700, 150, "main serve");
    end(800, "request");
    cpu(1000, 1000);

    const struct evlog_profile *profile = &plant_finish()->profile;

    ck_assert(profile->cpu_ns == 200 && profile->unsampled_ns == 50);
}
END_TEST

START_TEST(memory_goes_to_sites)
{
    plant_start(100, plain);
    allocate(1, 0x10, 1000, "main load:7 _strdup");
    begin(2, "later");
    allocate(3, 0x20, 500, "main:2 load:7 _strdup");
    allocate(4, 0x30, 300, "main load:9");
    plant(5, EVLOG_FREE, "malloc", 0x10);
    plant(6, EVLOG_FREE, "malloc", 0x30);
    for (int i = 0; i < 3; i++) {
        allocate(10 + 2 * i, 0x40, 200, "main scratch");
        plant(11 + 2 * i, EVLOG_FREE, "malloc", 0x40);
    }
    plant_words(20, EVLOG_ALLOC, "malloc", 0x50, 8, 8);

    const struct evlog_memory_summary *memory = &plant_finish()->memory;
    struct evlog_memory_site **sites = memory->sites.at;

    ck_assert_uint_eq(memory->sites.count, 4);
    assert_site(&sites[0]->site, "load", 7);
    ck_assert(sites[0]->allocations == 2 && sites[0]->allocated_bytes == 1500);
    ck_assert(sites[0]->peak_bytes == 1500 && sites[0]->leaked_bytes == 500 &&
              !sites[0]->temporary);
    assert_site(&sites[1]->site, "load", 9);
    ck_assert(sites[1]->peak_bytes == 300 && !sites[1]->leaked_bytes && !sites[1]->temporary);
    assert_site(&sites[2]->site, "scratch", 0);
    ck_assert(sites[2]->allocated_bytes == 600 && !sites[2]->peak_bytes &&
              sites[2]->temporary == 3);
    ck_assert(!sites[3]->site.stack && sites[3]->leaked_bytes == 8);
    ck_assert(memory->peak_phases.at[0]->live_bytes == 1000 && !memory->peak_phases.at[0]->phase);
}
END_TEST

START_TEST(sites_agree_with_a_plain_count)
{
    enum {
        SITES = 7,
        BLOCKS = 50
    };
    struct evlog_memory_site expected[SITES] = {0};
    int64_t sizes[BLOCKS] = {0}, live = 0, peak = 0;
    uint64_t seed = (uint64_t)_i << 32, owners[BLOCKS] = {0}, latest = BLOCKS;

    plant_start(5000, plain);
    for (int64_t time = 0; time < 5000; time++) {
        uint64_t block = next_random(&seed) % BLOCKS;
        char stack[32];

        if (sizes[block]) {
            plant(time, EVLOG_FREE, "malloc", (int64_t)block * 16);
            expected[owners[block]].temporary += latest == block;
            expected[owners[block]].leaked_bytes -= sizes[block];
            live -= sizes[block];
            sizes[block] = 0;
            latest = BLOCKS;
            continue;
        }
        owners[block] = next_random(&seed) % SITES;
        sizes[block] = 1 + (int64_t)(next_random(&seed) % 1000);
        snprintf(stack, sizeof stack, "main:%d make:%d", (int)time % 3, (int)owners[block]);
        allocate(time, (int64_t)block * 16, (uint64_t)sizes[block], stack);
        expected[owners[block]].allocations++;
        expected[owners[block]].allocated_bytes += sizes[block];
        expected[owners[block]].leaked_bytes += sizes[block];
        latest = block;
        live += sizes[block];
        for (size_t i = 0; i < SITES && live > peak; i++)
            expected[i].peak_bytes = expected[i].leaked_bytes;
        peak = live > peak ? live : peak;
    }

    const struct evlog_memory_summary *memory = &plant_finish()->memory;

    ck_assert_uint_eq(memory->sites.count, SITES);
    for (size_t i = 0; i < SITES; i++) {
        const struct evlog_memory_site *site = memory->sites.at[i];

        expected[site->site.frame->line].site = site->site;
        ck_assert_mem_eq(site, &expected[site->site.frame->line], sizeof *site);
    }
}
END_TEST

START_TEST(a_process_that_ends_leaks_what_it_kept)
{
    plant_start(100, plain);
    on_process(1, 10);
    allocate(1, 0x10, 64, "main child");
    on_process(0, 100);
    allocate(50, 0x10, 100, "main parent");
    plant(60, EVLOG_FREE, "malloc", 0x10);

    const struct evlog_memory_summary *memory = &plant_finish()->memory;

    ck_assert(memory->sites.at[0]->peak_bytes == 100 && !memory->sites.at[0]->leaked_bytes);
    ck_assert(!memory->sites.at[1]->peak_bytes && memory->sites.at[1]->leaked_bytes == 64);
}
END_TEST

START_TEST(with_no_stacks_there_are_no_sites)
{
    plant_start(100, plain);
    plant_words(1, EVLOG_ALLOC, "malloc", 0x50, 8, 8);
    plant(2, EVLOG_LOCK_WAIT, "queue", 1);
    plant(3, EVLOG_LOCK_ACQUIRED, "queue", 1);

    const struct evlog_summary *summary = plant_finish();

    ck_assert(!summary->memory.sites.count && !summary->locks.at[0]->waiter_sites.count);
    ck_assert(!summary->profile.cpu_ns && !summary->profile.stacks.count);
}
END_TEST

START_TEST(a_wait_goes_to_the_code_that_waited_and_to_the_code_that_held)
{
    plant_start(1000, plain);
    plant(0, EVLOG_LOCK_ACQUIRED, "queue", 1);
    on_thread(1);
    plant_stack(10, EVLOG_LOCK_WAIT, "queue", 1, 0, "worker push:4 _lock");
    on_thread(2);
    plant_stack(60, EVLOG_LOCK_WAIT, "queue", 1, 0, "worker pop:8 _lock");
    on_thread(0);
    plant_stack(100, EVLOG_LOCK_RELEASED, "queue", 1, 0, "main rebalance:30 _unlock");
    on_thread(1);
    plant_stack(100, EVLOG_LOCK_ACQUIRED, "queue", 1, 0, "worker push:4 _lock");
    plant_stack(105, EVLOG_LOCK_RELEASED, "queue", 1, 0, "worker _unlock");
    on_thread(2);
    plant(105, EVLOG_LOCK_ACQUIRED, "queue", 1);

    const struct evlog_lock_summary *lock = plant_finish()->locks.at[0];

    ck_assert(lock->waiter_sites.count == 2 && lock->blocker_sites.count == 2);
    assert_site(&lock->waiter_sites.at[0]->site, "push", 4);
    assert_site(&lock->waiter_sites.at[1]->site, "pop", 8);
    ck_assert(lock->waiter_sites.at[0]->ns == 90 && lock->waiter_sites.at[1]->ns == 45);
    assert_site(&lock->blocker_sites.at[0]->site, "rebalance", 30);
    assert_site(&lock->blocker_sites.at[1]->site, "push", 4);
    ck_assert(lock->blocker_sites.at[0]->ns == 130 && lock->blocker_sites.at[1]->ns == 5);
}
END_TEST

/* Polls `count` times, with 100 µs between the polls. Returns the time when the last returned. */
static int64_t turn(int64_t time, int count)
{
    for (int i = 0; i < count; i++, time += 200 * US) {
        plant(time, EVLOG_CALL_BEGIN, "epoll_wait", EVLOG_WAIT_IO);
        plant(time + 100 * US, EVLOG_CALL_END, "epoll_wait", 0);
    }
    return time - 100 * US;
}

START_TEST(stalls_name_what_their_samples_share_or_what_they_waited_for)
{
    plant_start(1000 * MS, plain);
    sample(1, 4 * MS, "main setup");

    int64_t busy = turn(200 * MS, 20);

    sample(busy + 10 * MS, 20 * MS, "main loop call keys match");
    sample(busy + 20 * MS, 20 * MS, "main loop call keys reply _memcpy");
    sample(busy + 30 * MS, 8 * MS, "main loop flush deep deeper deepest");

    int64_t blocked = turn(busy + 50 * MS, 20);

    plant(blocked + MS, EVLOG_CALL_BEGIN, "fsync", EVLOG_WAIT_IO);
    plant_stack(blocked + 29 * MS, EVLOG_CALL_END, "fsync", 0, 0, "main loop save:5 _fsync");

    int64_t lost = turn(blocked + 30 * MS, 20);

    plant(lost + MS, EVLOG_LOST, "full", 9);

    int64_t paused = turn(lost + 100 * MS, 1);

    plant_switch(paused + 90 * MS);
    turn(paused + 100 * MS, 1);
    on_thread(1);
    turn(turn(0, 3) + 500 * MS, 3);

    const struct evlog_summary *summary = plant_finish();
    struct evlog_stall **stalls = summary->stalls.at;

    ck_assert_uint_eq(summary->stalls.count, 2);
    ck_assert(stalls[0]->start_ns == busy && stalls[0]->duration_ns == 50 * MS);
    ck_assert(stalls[0]->sampled_ns == 48 * MS && stalls[0]->sites.count == 3);
    ck_assert(!stalls[0]->is_waiting && stalls[0]->usual_ns == 100 * US);
    ck_assert_str_eq(stalls[0]->frame->function, "keys");
    ck_assert(stalls[1]->is_waiting && stalls[1]->wait_ns == 28 * MS);
    ck_assert_str_eq(stalls[1]->wait->text, "fsync");
    ck_assert_str_eq(stalls[1]->frame->function, "save");
}
END_TEST

START_TEST(the_longest_stalls_of_all_threads_are_kept)
{
    plant_start(10000 * MS, plain);
    for (unsigned thread = 0; thread < 2; thread++) {
        on_thread(thread);
        for (int64_t i = 0, time = 0; i <= 31; i++) {
            time = turn(time, 2);
            sample(time, MS, "main work");
            time += (1 + 2 * (i * 7 % 31) + thread) * MS;
        }
    }

    const struct evlog_summary *summary = plant_finish();

    ck_assert_uint_eq(summary->stalls.count, 10);
    for (int64_t i = 0; i < 10; i++) {
        ck_assert_int_eq(summary->stalls.at[i]->duration_ns, (62 - i) * MS);
        ck_assert_int_eq(summary->stalls.at[i]->sites.at[0]->ns, MS);
    }
}
END_TEST

START_TEST(failed_calls_go_to_their_callers)
{
    plant_start(100, plain);
    for (int64_t i = 0; i < 3; i++) {
        plant(10 * i, EVLOG_CALL_BEGIN, "open", EVLOG_WAIT_IO);
        plant_stack(10 * i + 2, EVLOG_CALL_END, "open", i ? ENOENT : 0, 0, "main probe:3 _fopen");
    }

    const struct evlog_call_summary *call = plant_finish()->calls.at[0];

    assert_site(&call->sites.at[0]->site, "probe", 3);
    ck_assert(call->sites.at[0]->count == 3 && call->sites.at[0]->errors == 2);
}
END_TEST

void add_code_tests(Suite *suite)
{
    TCase *tests = new_case(suite, "code");

    tcase_add_test(tests, samples_go_to_functions_and_recursion_counts_once);
    tcase_add_loop_test(tests, functions_add_up_to_the_measured_time, 0, 10);
    tcase_add_test(tests, the_time_in_evlog_is_no_function_of_the_program);
    tcase_add_test(tests, inside_phases_only_their_time_counts);
    tcase_add_test(tests, memory_goes_to_sites);
    tcase_add_loop_test(tests, sites_agree_with_a_plain_count, 0, 5);
    tcase_add_test(tests, a_process_that_ends_leaks_what_it_kept);
    tcase_add_test(tests, with_no_stacks_there_are_no_sites);
    tcase_add_test(tests, a_wait_goes_to_the_code_that_waited_and_to_the_code_that_held);
    tcase_add_test(tests, stalls_name_what_their_samples_share_or_what_they_waited_for);
    tcase_add_test(tests, the_longest_stalls_of_all_threads_are_kept);
    tcase_add_test(tests, failed_calls_go_to_their_callers);
}
