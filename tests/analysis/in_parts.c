/*
 * Usage: in_parts PARTS TRACE [KEY]
 *
 * Deals the trace's threads to that many analyses, merges them, and prints figures of every table.
 */
#include <err.h>
#include <evlog/summary.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_PARTS 8

/* NOLINTBEGIN(bugprone-macro-parentheses): `row` is a new variable */
#define EACH(row, rows) \
    for (__typeof__(*(rows).at) *row = (rows).at; row && row < (rows).at + (rows).count; row++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define PRINT(table, name, ...) \
    print(table, name, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))

static void print(const char *table, const char *name, const double *figures, size_t count)
{
    printf("%s %s", table, name);
    for (size_t i = 0; i < count; i++)
        printf(" %.12g", figures[i]);
    putchar('\n');
}

static void print_phases(const char *table, evlog_phase_rows rows)
{
    EACH(at, rows)
    {
        const struct evlog_phase_summary *row = *at;

        PRINT(table, row->name->text, row->depth, row->count, row->total_ns, row->self_cpu_ns,
              row->alloc_bytes, row->durations.p50_ns, row->durations.p99_ns,
              row->slowest_start_ns);
    }
}

static void print_events(const struct evlog_summary *all)
{
    EACH(row, all->slowest_phases)
    PRINT("slowest", (*row)->name->text, (*row)->start_ns, (*row)->field_count);
    EACH(row, all->outliers)
    PRINT("outlier", (*row)->subject, (*row)->cause);
    EACH(row, all->messages)
    EACH(range, (*row)->ranges)
    PRINT("message", (*range)->name, (*row)->count, (*range)->min.value, (*range)->max.value);
    EACH(row, all->counters)
    PRINT("counter", (*row)->name->text, (*row)->count, (*row)->min.value, (*row)->last.value);
    EACH(row, all->groups)
    PRINT("group", (*row)->key ? (*row)->key->text : "", (*row)->count, (*row)->sum.value,
          (*row)->p99.value, (*row)->max_time_ns);
}

static void print_resources(const struct evlog_summary *all)
{
    EACH(row, all->tasks)
    PRINT("task", (*row)->name->text, (*row)->count, (*row)->unclosed, (*row)->durations.p50_ns,
          (*row)->slowest[(*row)->slowest_count - 1]->duration_ns);
    EACH(row, all->lock_instances)
    PRINT("lock", (*row)->name->text, (*row)->tries, (*row)->wait_ns, (*row)->holders.at[0]->ns);
    EACH(row, all->calls)
    PRINT("call", (*row)->name->text, (*row)->calls, (*row)->errors, (*row)->by_errno.count,
          (*row)->total_ns, (*row)->durations.p99_ns);
    EACH(row, all->memory.allocators)
    PRINT("allocator", (*row)->name->text, (*row)->allocations, (*row)->frees, (*row)->live_bytes);
    EACH(row, all->losses)
    PRINT("loss", (*row)->thread->name, (*row)->events, (*row)->gaps);
    EACH(row, all->cost_centres)
    PRINT("centre", (*row)->name, (*row)->samples, (*row)->self_samples);
    if (all->gc)
        PRINT("gc", "", all->gc->collections, all->gc->copied_bytes, all->gc->mutator_ns);
}

int main(int argc, char **argv)
{
    const struct evlog_summary_options options = {.by = (const char *const *)argv + 3,
                                                  .by_count = argc > 3};
    struct evlog_reader *reader = evlog_reader_new();
    struct evlog_analysis *parts[MAX_PARTS];
    size_t part_count = argc > 2 ? strtoul(argv[1], NULL, 10) : 0;
    const struct evlog_event *events;
    int count;

    if (!part_count || part_count > MAX_PARTS || evlog_reader_add_path(reader, argv[2]) < 0 ||
        evlog_reader_start(reader, EVLOG_SUMMARY_READ_FLAGS) < 0)
        errx(2, "usage: in_parts PARTS TRACE [KEY]");
    for (size_t i = 0; i < part_count; i++)
        parts[i] = evlog_analysis_new(reader, &options);
    while ((count = evlog_reader_next(reader, &events)) > 0)
        for (int i = 0; i < count; i++)
            evlog_analysis_add(parts[events[i].thread->index % part_count], &events[i], 1);
    for (size_t i = 1; i < part_count; i++) {
        if (evlog_analysis_merge(parts[0], parts[i]) < 0)
            errx(1, "the merge failed");
        evlog_analysis_free(parts[i]);
    }

    const struct evlog_summary *all = evlog_analysis_finish(parts[0]);

    PRINT("run", "", all->events, all->probe_events, all->dropped, all->thread_count,
          all->thread_ns, all->cpu_ns, all->no_phase.self_ns, all->memory.frees);
    print_phases("phase", all->phases);
    print_phases("path", all->tree);
    print_events(all);
    print_resources(all);
    evlog_analysis_free(parts[0]);
    evlog_reader_free(reader);
    return 0;
}
