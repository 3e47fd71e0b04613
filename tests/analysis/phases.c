#include "plant.h"

#include <stdio.h>
#include <stdlib.h>

static const struct evlog_summary_options plain;

START_TEST(nested_phases_give_a_tree_and_a_flat_table)
{
    plant_start(1000, (struct evlog_summary_options){.thread_phases = true, .thread_trees = true});
    begin(0, "request");
    phase(10, 40, "parse");
    phase(50, 100, "parse");
    end(120, "request");
    phase(200, 207, "parse");
    end_thread(300, 0);
    on_thread(1);
    begin(500, "request");
    phase(510, 600, "parse");
    end(600, "request");

    const struct evlog_summary *summary = plant_finish();
    const struct evlog_phase_summary *parse = ROW(summary->phases, "parse"),
                                     **tree = (void *)summary->tree.at;

    ck_assert_uint_eq(summary->events, 12);
    ck_assert_uint_eq(parse->count, 4);
    ck_assert_int_eq(parse->total_ns, 177);
    ck_assert_int_eq(parse->durations.min_ns, 7);
    ck_assert_int_eq(parse->durations.p50_ns, 30);
    ck_assert_int_eq(parse->durations.max_ns, 90);
    ck_assert_int_eq(parse->slowest_start_ns, 510);
    ck_assert_str_eq(parse->slowest_thread->name, "t1");
    ck_assert_int_eq(parse->cpu_ns, EVLOG_UNKNOWN);
    ck_assert_int_eq(ROW(summary->phases, "request")->self_ns, 50);
    ck_assert_int_eq(summary->no_phase.self_ns, 173);
    ck_assert_int_eq(summary->cpu_ns, EVLOG_UNKNOWN);
    ck_assert_uint_eq(summary->tree.count, 3);
    ck_assert_int_eq(tree[0]->total_ns, 220);
    ck_assert(tree[1]->parent == tree[0] && tree[1]->depth == 1 && tree[1]->total_ns == 170);
    ck_assert(!tree[2]->parent && tree[2]->total_ns == 7);
    ck_assert_int_eq(ROW(summary->threads.at[0]->phases, "parse")->total_ns, 87);
    ck_assert_uint_eq(summary->threads.at[1]->tree.count, 2);
}
END_TEST

START_TEST(a_phase_inside_itself_adds_to_the_total_once)
{
    plant_start(100, plain);
    begin(0, "walk");
    begin(10, "visit");
    phase(20, 50, "walk");
    end(60, "visit");
    end(100, "walk");

    const struct evlog_summary *summary = plant_finish();
    const struct evlog_phase_summary *walk = ROW(summary->phases, "walk");

    ck_assert_uint_eq(walk->count, 2);
    ck_assert_int_eq(walk->total_ns, 100);
    ck_assert_int_eq(walk->self_ns, 80);
    ck_assert_int_eq(walk->durations.min_ns, 30);
}
END_TEST

START_TEST(no_duration_crosses_a_loss)
{
    plant_start(1000, (struct evlog_summary_options){.slices = 10});
    begin(0, "work");
    plant_flagged(100, EVLOG_END, "work", EVLOG_UNKNOWN, EVLOG_IMPLIED | EVLOG_UNCLOSED);
    plant(100, EVLOG_LOST, "full", 7);
    plant_flagged(400, EVLOG_BEGIN, "work", 0, EVLOG_IMPLIED | EVLOG_RESUMED);
    plant_flagged(450, EVLOG_END, "work", EVLOG_UNKNOWN, EVLOG_RESUMED);
    plant_flagged(460, EVLOG_END, "work", EVLOG_UNKNOWN, EVLOG_UNMATCHED);
    phase(500, 505, "work");
    plant(600, EVLOG_LOST, "full", 3);
    plant_flagged(700, EVLOG_LOST, "damage", EVLOG_UNKNOWN, EVLOG_MISSING);

    const struct evlog_summary *summary = plant_finish();
    const struct evlog_phase_summary *work = ROW(summary->phases, "work");
    const struct evlog_loss *full = summary->losses.at[0];

    ck_assert(work->count == 2 && work->unclosed == 1 && work->unmatched == 1);
    ck_assert_int_eq(work->total_ns, 155);
    ck_assert_int_eq(work->durations.max_ns, 5);
    ck_assert_uint_eq(summary->events, 5);
    ck_assert_uint_eq(summary->dropped, 10);
    ck_assert(full->gaps == 2 && full->events == 10 && full->first_ns == 100);
    ck_assert(summary->losses.at[1]->missing && summary->losses.at[1]->events == EVLOG_UNKNOWN);
    ck_assert(summary->threads.at[0]->slices[1].lost && !summary->threads.at[0]->slices[2].lost);
}
END_TEST

START_TEST(a_slice_goes_to_the_name_with_most_of_it)
{
    plant_start(500, (struct evlog_summary_options){.slices = 5});
    phase(100, 140, "a");
    phase(140, 170, "b");
    begin(170, "c");
    phase(170, 200, "b");
    end(420, "c");
    end_thread(499, 0);

    const struct evlog_thread_summary *thread = plant_finish()->threads.at[0];

    ck_assert(thread->first_slice == 1 && thread->slice_count == 4);
    ck_assert_str_eq(thread->slices[0].phase->text, "b");
    ck_assert_str_eq(thread->slices[1].phase->text, "c");
    ck_assert_str_eq(thread->slices[2].phase->text, "c");
    ck_assert_ptr_null(thread->slices[3].phase);
}
END_TEST

START_TEST(a_slice_goes_to_the_phase_that_ran_or_else_that_waited)
{
    plant_start(4 * MS, (struct evlog_summary_options){.slices = 4});
    cpu(0, 0);
    begin(0, "work");
    cpu(100 * US, 100 * US);
    end(100 * US, "work");
    begin(100 * US, "wait");
    cpu(2900 * US, 100 * US);
    end(2900 * US, "wait");
    begin(2900 * US, "work");
    cpu(3 * MS, 200 * US);
    end(3 * MS, "work");
    begin(3 * MS, "wait");
    cpu(4 * MS, 200 * US);
    end(4 * MS, "wait");

    const struct evlog_thread_slice *slices = plant_finish()->threads.at[0]->slices;

    ck_assert_str_eq(slices[0].phase->text, "work");
    ck_assert_str_eq(slices[1].phase->text, "wait");
    ck_assert_str_eq(slices[2].phase->text, "work");
    ck_assert_str_eq(slices[3].phase->text, "wait");
}
END_TEST

#define MODEL_NAMES 3
#define MODEL_DEPTH 3

static const char *const model_names[MODEL_NAMES] = {"a", "b", "c"};

/* The plain way to the figures of each name. */
struct model {
    struct evlog_phase_summary phases[MODEL_NAMES];
    uint64_t messages[MODEL_NAMES];
};

struct model_thread {
    int64_t now;
    size_t depth;
    size_t names[MODEL_DEPTH];
    int64_t begins[MODEL_DEPTH];
};

static void model_end(struct model *model, struct model_thread *thread)
{
    size_t name = thread->names[--thread->depth];
    struct evlog_phase_summary *phase = &model->phases[name];
    int64_t duration = thread->now - thread->begins[thread->depth];
    bool recursive = false;

    for (size_t i = 0; i < thread->depth; i++)
        recursive |= thread->names[i] == name;
    phase->total_ns += recursive ? 0 : duration;
    if (duration > phase->durations.max_ns)
        phase->durations.max_ns = duration;
    end(thread->now, model_names[name]);
}

static void model_step(struct model *model, struct model_thread *thread, uint64_t *seed)
{
    int64_t gap = (int64_t)(next_random(seed) % 50);
    size_t name = next_random(seed) % MODEL_NAMES, choice = next_random(seed) % 5;

    thread->now += gap;
    if (thread->depth)
        model->phases[thread->names[thread->depth - 1]].self_ns += gap;
    if (next_random(seed) % 500 == 0)
        cpu(thread->now, thread->now);
    if (choice == 0 && thread->now > gap) {
        model->messages[name]++;
        plant(thread->now, EVLOG_MESSAGE, model_names[name], 0);
    } else if (thread->depth == MODEL_DEPTH || (thread->depth && choice > 2)) {
        model_end(model, thread);
    } else {
        model->phases[name].count++;
        thread->names[thread->depth] = name;
        thread->begins[thread->depth++] = thread->now;
        begin(thread->now, model_names[name]);
    }
}

/* Enough events on few paths that most take the fast one. */
START_TEST(interleaved_threads_agree_with_a_model)
{
    uint64_t seed = (uint64_t)_i << 32;
    struct model model = {0};
    struct model_thread threads[2] = {0};

    plant_start(2 * MS, (struct evlog_summary_options){.slices = 50});
    for (unsigned i = 0, turn = 0; i < 150000; i++) {
        turn ^= next_random(&seed) % 8 == 0;
        on_thread(turn);
        model_step(&model, &threads[turn], &seed);
    }
    for (unsigned turn = 0; turn < 2; turn++)
        for (on_thread(turn); threads[turn].depth;)
            model_end(&model, &threads[turn]);

    const struct evlog_summary *summary = plant_finish();

    for (size_t i = 0; i < MODEL_NAMES; i++) {
        const struct evlog_phase_summary *found = ROW(summary->phases, model_names[i]);

        ck_assert_uint_eq(found->count, model.phases[i].count);
        ck_assert_int_eq(found->total_ns, model.phases[i].total_ns);
        ck_assert_int_eq(found->self_ns, model.phases[i].self_ns);
        ck_assert_int_eq(found->durations.max_ns, model.phases[i].durations.max_ns);
        ck_assert_uint_eq(ROW(summary->messages, model_names[i])->count, model.messages[i]);
    }
}
END_TEST

START_TEST(overhead_inside_overhead_counts_once)
{
    static const char *const globs[] = {"gc*", "log"};

    plant_start(100, (struct evlog_summary_options){.overhead = globs, .overhead_count = 2});
    cpu(0, 0);
    begin(0, "gc");
    phase(5, 15, "gc mark");
    end(20, "gc");
    begin(20, "work");
    phase(30, 40, "log");
    cpu(100, 50);
    end(100, "work");

    const struct evlog_overhead *overhead = &plant_finish()->overhead;

    ck_assert_uint_eq(overhead->count, 2);
    ck_assert_int_eq(overhead->elapsed_ns, 30);
    ck_assert_int_le(llabs(overhead->cpu_ns - 15), 1);
}
END_TEST

/* With readings, without any, and with too few for the tree to wait for one. */
START_TEST(figures_by_name_stay_exact_past_the_limit_on_paths)
{
    const int64_t names = 120000, reading_every[] = {1000, 0, names};
    char name[16];

    plant_start(names * 10, (struct evlog_summary_options){.slices = 7, .thread_phases = true});
    begin(0, "outer");
    for (int64_t i = 0; i < names; i++) {
        if (reading_every[_i] && i % reading_every[_i] == 0)
            cpu(i * 10, i * 10);
        snprintf(name, sizeof name, "%d", (int)i);
        begin(i * 10, name);
        phase(i * 10 + 1, i * 10 + 4, "leaf");
        end(i * 10 + 6, name);
    }
    if (reading_every[_i])
        cpu(names * 10, names * 10);
    end(names * 10, "outer");

    const struct evlog_summary *summary = plant_finish();
    int64_t self_ns = 0, cpu_ns = summary->no_phase.self_cpu_ns;

    ck_assert_uint_eq(summary->phases.count, names + 2);
    ck_assert_uint_eq(summary->threads.at[0]->phases.count, names + 2);
    ck_assert_int_eq(ROW(summary->phases, "leaf")->total_ns, names * 3);
    ck_assert_int_eq(ROW(summary->phases, "119999")->total_ns, 6);
    ck_assert_int_eq(ROW(summary->phases, "outer")->durations.max_ns, names * 10);
    ck_assert_int_eq(ROW(summary->phases, "outer")->self_ns, names * 4);
    ck_assert_uint_lt(summary->tree.count, 33000);
    ck_assert_int_gt(ROW(summary->tree, "(other paths)")->self_ns, 0);
    for (size_t i = 0; i < summary->tree.count; i++) {
        self_ns += summary->tree.at[i]->self_ns;
        if (summary->tree.at[i]->self_cpu_ns != EVLOG_UNKNOWN)
            cpu_ns += summary->tree.at[i]->self_cpu_ns;
    }
    ck_assert_int_eq(self_ns, names * 10);
    ck_assert_int_eq(cpu_ns, reading_every[_i] ? names * 10 : EVLOG_UNKNOWN);
    if (_i == 0)
        ck_assert_int_eq(ROW(summary->phases, "outer")->cpu_ns, names * 10);
}
END_TEST

START_TEST(threads_past_the_limit_share_a_row)
{
    const int64_t count = 400;

    /* Each of these threads has a timeline of 400 KB. */
    plant_start(10000, (struct evlog_summary_options){.slices = 10000});
    for (int64_t i = 0; i < count; i++) {
        phase(0, 10000, "life");
        end_thread(10000, 0);
    }

    const struct evlog_summary *summary = plant_finish();
    const struct evlog_thread_summary *rest = summary->threads.at[summary->threads.count - 1];

    ck_assert_ptr_null(rest->process);
    ck_assert_uint_eq(rest->thread_count + summary->threads.count - 1, count);
    ck_assert_uint_eq(rest->events, 2 * rest->thread_count);
    ck_assert_int_eq(ROW(summary->phases, "life")->total_ns, count * 10000);
}
END_TEST

START_TEST(messages_and_counters_are_exact)
{
    plant_start(100, plain);
    plant_words(1, EVLOG_MESSAGE, "packet", 0, 0, 0);
    plant(2, EVLOG_MESSAGE, "packet", 0);
    plant(3, EVLOG_TEXT, "%d", 0);
    plant(4, EVLOG_COUNTER, "depth", -5);
    plant(5, EVLOG_COUNTER, "depth", INT64_MIN);
    plant(6, EVLOG_COUNTER, "depth", -7);
    plant(7, EVLOG_FREE, "malloc", 16);

    const struct evlog_summary *summary = plant_finish();
    const struct evlog_counter_summary *depth = ROW(summary->counters, "depth");

    ck_assert(summary->events == 6 && summary->probe_events == 1);
    ck_assert_uint_eq(ROW(summary->messages, "packet")->count, 2);
    ck_assert_uint_eq(ROW(summary->messages, "packet")->bytes, 24);
    ck_assert_uint_eq(ROW(summary->texts, "%d")->count, 1);
    ck_assert(depth->count == 3 && depth->min.value == INT64_MIN && depth->max.value == -5 &&
              depth->last.value == -7);
}
END_TEST

void add_phase_tests(Suite *suite)
{
    TCase *tests = new_case(suite, "phases");

    tcase_add_test(tests, nested_phases_give_a_tree_and_a_flat_table);
    tcase_add_test(tests, a_phase_inside_itself_adds_to_the_total_once);
    tcase_add_test(tests, no_duration_crosses_a_loss);
    tcase_add_test(tests, a_slice_goes_to_the_name_with_most_of_it);
    tcase_add_test(tests, a_slice_goes_to_the_phase_that_ran_or_else_that_waited);
    tcase_add_loop_test(tests, interleaved_threads_agree_with_a_model, 0, 5);
    tcase_add_test(tests, overhead_inside_overhead_counts_once);
    tcase_add_loop_test(tests, figures_by_name_stay_exact_past_the_limit_on_paths, 0, 3);
    tcase_add_test(tests, threads_past_the_limit_share_a_row);
    tcase_add_test(tests, messages_and_counters_are_exact);
}
