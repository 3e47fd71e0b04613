/* Locks, calls, tasks and memory. */
#include "plant.h"

#include "analysis/figures/live_blocks.h"

#include <errno.h>

static const struct evlog_summary_options plain;

static void lock_event(unsigned thread, int64_t time, enum evlog_kind kind, int64_t address)
{
    on_thread(thread);
    plant(time, kind, "queue", address);
}

START_TEST(waits_go_to_the_waiter_and_to_the_holder)
{
    plant_start(1000, plain);
    begin(0, "rebalance");
    lock_event(0, 0, EVLOG_LOCK_ACQUIRED, 1);
    on_thread(1);
    begin(0, "push");
    lock_event(1, 10, EVLOG_LOCK_WAIT, 1);
    lock_event(2, 20, EVLOG_LOCK_FAILED, 1);
    lock_event(2, 40, EVLOG_LOCK_WAIT, 1);
    lock_event(0, 100, EVLOG_LOCK_RELEASED, 1);
    lock_event(1, 105, EVLOG_LOCK_ACQUIRED, 1);
    lock_event(2, 120, EVLOG_LOCK_FAILED, 1);
    lock_event(1, 130, EVLOG_LOCK_RELEASED, 1);
    lock_event(0, 200, EVLOG_LOCK_ACQUIRED, 2);
    lock_event(0, 201, EVLOG_LOCK_RELEASED, 2);

    const struct evlog_summary *summary = plant_finish();
    const struct evlog_lock_summary *lock = ROW(summary->locks, "queue");

    ck_assert(lock->tries == 5 && lock->collisions == 3 && lock->failures == 2);
    ck_assert_int_eq(lock->wait_ns, 175);
    ck_assert_int_eq(lock->max_wait_ns, 95);
    ck_assert_int_eq(lock->hold_ns, 126);
    ck_assert_int_eq(ROW(lock->waiters, "push")->ns, 95);
    ck_assert_int_eq(ROW(lock->waiters, "(no phase)")->ns, 80);
    ck_assert_int_eq(ROW(lock->holders, "rebalance")->ns, 101);
    ck_assert_int_eq(ROW(lock->blockers, "rebalance")->ns, 150);
    ck_assert_int_eq(ROW(lock->blockers, "push")->ns, 15);
    ck_assert_uint_eq(summary->lock_instances.count, 2);
    ck_assert(summary->lock_instances.at[1]->address == 2 &&
              summary->lock_instances.at[1]->hold_ns == 1);
}
END_TEST

START_TEST(recursive_and_shared_holds)
{
    plant_start(1000, plain);
    lock_event(0, 0, EVLOG_LOCK_ACQUIRED, 1);
    lock_event(0, 10, EVLOG_LOCK_ACQUIRED, 1);
    lock_event(1, 15, EVLOG_LOCK_ACQUIRED, 1);
    lock_event(0, 20, EVLOG_LOCK_RELEASED, 1);
    lock_event(2, 25, EVLOG_LOCK_RELEASED, 1);
    lock_event(0, 50, EVLOG_LOCK_RELEASED, 1);
    lock_event(1, 55, EVLOG_LOCK_RELEASED, 1);

    const struct evlog_summary *summary = plant_finish();
    const struct evlog_lock_summary *lock = ROW(summary->locks, "queue");

    ck_assert(lock->tries == 3 && lock->collisions == 0);
    ck_assert_int_eq(lock->hold_ns, 90);
    ck_assert_int_eq(lock->max_hold_ns, 50);
}
END_TEST

START_TEST(locks_past_the_limit_count_by_name)
{
    plant_start(MS, plain);
    for (int64_t i = 0; i < 12000; i++) {
        lock_event(0, 10 * i, EVLOG_LOCK_ACQUIRED, i);
        lock_event(1, 10 * i + 1, EVLOG_LOCK_WAIT, i);
        lock_event(0, 10 * i + 3, EVLOG_LOCK_RELEASED, i);
        lock_event(1, 10 * i + 3, EVLOG_LOCK_FAILED, i);
    }

    const struct evlog_summary *summary = plant_finish();

    ck_assert(summary->more_lock_instances && summary->lock_instances.count == 10000);
    ck_assert_int_eq(ROW(summary->locks, "queue")->hold_ns, 36000);
    ck_assert_int_eq(ROW(summary->locks, "queue")->blockers.at[0]->ns, 24000);
}
END_TEST

START_TEST(no_wait_hold_call_or_task_crosses_a_loss)
{
    plant_start(1000, plain);
    plant(0, EVLOG_TASK_BEGIN, "request", 1);
    lock_event(1, 0, EVLOG_LOCK_ACQUIRED, 1);
    lock_event(1, 0, EVLOG_LOCK_WAIT, 2);
    plant(0, EVLOG_CALL_BEGIN, "read", EVLOG_WAIT_IO);
    plant(100, EVLOG_LOST, "full", 9);
    plant(200, EVLOG_CALL_END, "", EIO);
    lock_event(1, 200, EVLOG_LOCK_RELEASED, 1);
    on_thread(0);
    plant(300, EVLOG_TASK_END, "request", 1);

    const struct evlog_summary *summary = plant_finish();

    ck_assert_int_eq(ROW(summary->locks, "queue")->hold_ns, 0);
    ck_assert_int_eq(ROW(summary->locks, "queue")->wait_ns, 0);
    ck_assert_int_eq(ROW(summary->calls, "read")->total_ns, 0);
    ck_assert_uint_eq(ROW(summary->tasks, "request")->unclosed, 1);
    ck_assert_int_eq(ROW(summary->tasks, "request")->durations.max_ns, EVLOG_UNKNOWN);
}
END_TEST

START_TEST(what_could_not_be_seen_is_no_drop)
{
    plant_start(100, plain);
    plant_flagged(10, EVLOG_LOST, "a child that seccomp confines", EVLOG_UNKNOWN,
                  EVLOG_MISSING | EVLOG_UNSEEN);
    plant(20, EVLOG_LOST, "full", 3);

    const struct evlog_summary *summary = plant_finish();

    ck_assert(summary->unseen == 1 && summary->dropped == 3);
    ck_assert(summary->losses.at[0]->unseen && !summary->losses.at[1]->unseen);
}
END_TEST

START_TEST(a_cut_off_thread_says_what_it_was_inside)
{
    const unsigned cut = EVLOG_IMPLIED | EVLOG_UNCLOSED | EVLOG_CUT_OFF;

    plant_start(100, plain);
    lock_event(1, 0, EVLOG_LOCK_ACQUIRED, 1);
    on_thread(0);
    begin(1, "outer");
    begin(2, "inner");
    lock_event(0, 3, EVLOG_LOCK_WAIT, 1);
    plant_flagged(100, EVLOG_END, "inner", EVLOG_UNKNOWN, cut);
    plant_flagged(100, EVLOG_END, "outer", EVLOG_UNKNOWN, cut);
    end_thread(100, EVLOG_CUT_OFF);
    on_thread(1);
    end_thread(100, EVLOG_CUT_OFF);

    const struct evlog_summary *summary = plant_finish();
    const struct evlog_thread_summary *waiter = summary->threads.at[1];

    ck_assert(waiter->cut_off && waiter->open.count == 3);
    ck_assert_str_eq(waiter->open.at[0]->name->text, "outer");
    ck_assert_int_eq(waiter->open.at[1]->since_ns, 2);
    ck_assert_ptr_eq(waiter->open.at[2]->holder, summary->threads.at[0]);
    ck_assert_int_eq(ROW(summary->locks, "queue")->wait_ns, 97);
}
END_TEST

START_TEST(calls_count_their_errors_by_errno)
{
    static const int errors[] = {0, EINTR, EAGAIN, -EAGAIN, 0, 1 << 20};

    plant_start(1000, plain);
    begin(0, "serve");
    for (int i = 0; i < 6; i++) {
        plant(100 * i, EVLOG_CALL_BEGIN, "read", EVLOG_WAIT_IO);
        plant(100 * i + i, EVLOG_CALL_END, "read", errors[i]);
    }

    const struct evlog_summary *summary = plant_finish();
    const struct evlog_call_summary *read = ROW(summary->calls, "read");

    ck_assert(read->calls == 6 && read->errors == 4 && read->total_ns == 15);
    ck_assert_uint_eq(read->by_errno.count, 2);
    ck_assert(read->by_errno.at[0]->number == EAGAIN && read->by_errno.at[0]->count == 2);
    ck_assert_int_eq(ROW(read->phases, "serve")->ns, 15);
}
END_TEST

START_TEST(the_slowest_tasks_keep_their_steps)
{
    plant_start(MS, plain);
    for (int64_t id = 0; id < 20; id++) {
        int64_t start = 1000 * id, duration = 100 + id * 7 % 20;

        on_thread(0);
        plant(start, EVLOG_TASK_BEGIN, "request", id);
        on_thread(1);
        for (int step = 0; step < (duration == 119 ? 100 : 1); step++)
            plant(start + step, EVLOG_TASK_STEP, "request", id);
        plant(start + duration, EVLOG_TASK_END, "request", id);
    }
    plant(30000, EVLOG_TASK_END, "request", 99);
    plant(30000, EVLOG_TASK_BEGIN, "request", 50);
    on_process(1, MS);
    plant(30001, EVLOG_TASK_END, "request", 50);

    const struct evlog_summary *summary = plant_finish();
    const struct evlog_task_summary *tasks = ROW(summary->tasks, "request");

    ck_assert(tasks->count == 21 && tasks->unclosed == 1 && tasks->unmatched == 2);
    ck_assert_int_eq(tasks->durations.p50_ns, 109);
    for (int i = 0; i < EVLOG_SLOWEST; i++)
        ck_assert_int_eq(tasks->slowest[i]->duration_ns, 119 - i);
    ck_assert_uint_eq(tasks->slowest[0]->step_count + tasks->slowest[0]->steps_omitted, 102);
    ck_assert_int_eq(tasks->slowest[0]->steps[tasks->slowest[0]->step_count - 1].time_ns, 17119);
    ck_assert_str_eq(tasks->slowest[1]->steps[0].thread->name, "t0");
    ck_assert_str_eq(tasks->slowest[1]->steps[1].thread->name, "t1");
}
END_TEST

START_TEST(the_peak_is_split_into_live_slop_and_the_rest)
{
    plant_start(100, (struct evlog_summary_options){.slices = 10});
    plant(0, EVLOG_FREE, "malloc", 0x99);
    begin(0, "load");
    plant_words(1, EVLOG_ALLOC, "malloc", 0x10, 100, 104);
    begin(2, "index");
    plant_words(12, EVLOG_ALLOC, "malloc", 0x20, 1000, 201000);
    plant_words(13, EVLOG_MEMORY, "", 300000, 400000, 0);
    plant(35, EVLOG_FREE, "malloc", 0x20);
    end(36, "index");
    plant_words(50, EVLOG_ALLOC, "malloc", 0x20, 10, 24);
    plant_words(60, EVLOG_MEMORY, "", 900000, 500000, 0);

    const struct evlog_summary *summary = plant_finish();
    const struct evlog_memory_summary *memory = &summary->memory;

    ck_assert(memory->allocations == 3 && memory->allocated_bytes == 1110);
    ck_assert(memory->peak_live_bytes == 1100 && memory->peak_time_ns == 12);
    ck_assert_int_eq(memory->slop_bytes, 200004);
    ck_assert_int_eq(memory->rest_of_heap_bytes, 300000 - 1100 - 200004);
    ck_assert(memory->rss_bytes == 400000 && memory->peak_rss_bytes == 500000);
    ck_assert_int_eq(memory->slices[2].live_bytes, 1100);
    ck_assert_int_eq(memory->slices[4].live_bytes, 100);
    ck_assert_int_eq(memory->slices[9].live_bytes, 110);
    ck_assert_uint_eq(ROW(summary->phases, "load")->alloc_bytes, 1110);
    ck_assert_uint_eq(ROW(summary->phases, "load")->self_alloc_bytes, 110);
}
END_TEST

START_TEST(blocks_are_told_apart_by_allocator_and_process)
{
    plant_start(100, plain);
    on_process(1, 10);
    plant_words(1, EVLOG_ALLOC, "malloc", 0x10, 500, 500);
    on_process(0, 100);
    plant_words(20, EVLOG_ALLOC, "malloc", 0x10, 600, 600);
    plant_words(21, EVLOG_ALLOC, "pool", 0x10, 8, 8);
    plant(22, EVLOG_FREE, "pool", 0x10);
    plant(23, EVLOG_FREE, "pool", 0x10);
    plant_words(24, EVLOG_ALLOC, "pool", 0x18, 5, 8);
    plant(25, EVLOG_FREE, "release", 0x18);

    const struct evlog_memory_summary *memory = &plant_finish()->memory;

    ck_assert_int_eq(memory->peak_live_bytes, 608);
    ck_assert_int_eq(ROW(memory->allocators, "malloc")->live_bytes, 500 + 600);
    ck_assert_int_eq(ROW(memory->allocators, "pool")->live_bytes, 0);
    ck_assert_int_eq(memory->peak_rss_bytes, EVLOG_UNKNOWN);
}
END_TEST

/* Addresses that crowd one table, and some blocks too large for an entry, against a plain array. */
START_TEST(live_blocks_survive_growth_and_churn)
{
    static struct live_block model[20000];
    struct live_blocks blocks = {0};
    uint64_t seed = 7;
    size_t wrong = 0;

    for (int i = 0; i < 600000; i++) {
        size_t index = next_random(&seed) % (i < 300000 ? 20000 : 300);
        uint64_t bits = next_random(&seed), address = index % 2 ? index : index << 24;
        struct live_block found, block = {0};

        if (bits % 3) {
            block.size = (int64_t)(bits >> (bits % 50 ? 50 : 20));
            block.slop = bits >> 8 & (bits % 70 ? 0xff : 0xfffff);
            block.owner = 1 + (bits >> 32 & 0xfffff);
            found = evlog_live_blocks_put(&blocks, address, block);
        } else {
            found = evlog_live_blocks_take(&blocks, address);
        }
        wrong += found.size != model[index].size || found.slop != model[index].slop ||
                 found.owner != model[index].owner;
        model[index] = block;
    }
    evlog_live_blocks_clear(&blocks, NULL, NULL);
    ck_assert(!wrong && !blocks.failed);
}
END_TEST

void add_resource_tests(Suite *suite)
{
    TCase *tests = new_case(suite, "resources");

    tcase_add_test(tests, live_blocks_survive_growth_and_churn);
    tcase_add_test(tests, waits_go_to_the_waiter_and_to_the_holder);
    tcase_add_test(tests, recursive_and_shared_holds);
    tcase_add_test(tests, locks_past_the_limit_count_by_name);
    tcase_add_test(tests, no_wait_hold_call_or_task_crosses_a_loss);
    tcase_add_test(tests, what_could_not_be_seen_is_no_drop);
    tcase_add_test(tests, a_cut_off_thread_says_what_it_was_inside);
    tcase_add_test(tests, calls_count_their_errors_by_errno);
    tcase_add_test(tests, the_slowest_tasks_keep_their_steps);
    tcase_add_test(tests, the_peak_is_split_into_live_slop_and_the_rest);
    tcase_add_test(tests, blocks_are_told_apart_by_allocator_and_process);
}
