/* What moved between two summaries. */
#include "base/buffer.h"
#include "base/figures.h"

#include <errno.h>
#include <evlog/summary.h>
#include <math.h>
#include <stdlib.h>

/* A move is notable if it is at least this share of the baseline's whole, and at least this big. */
#define NOTABLE_SHARE 0.01
#define NOTABLE_NS 1e6
#define NOTABLE_BYTES 65536.0

/* A figure of each row of a table. Every row starts with its name. */
struct figure {
    const char *subject;
    const char *key;
    size_t offset;
    size_t count_offset; /* for the time of one of many: where the row says how many; or 0 */
    int64_t whole;       /* the baseline's elapsed time, CPU time or bytes */
    bool in_bytes;
    bool includes_idling;
};

struct changes {
    struct buffer list;
    int64_t elapsed_ns; /* of the baseline; it weighs all times, so that they rank by their size */
};

static void add_change(struct changes *changes, const struct figure *figure, const char *name,
                       int64_t before, int64_t after, uint64_t times)
{
    double moved = fabs((double)larger(after, 0) - (double)larger(before, 0)) * (double)times;
    struct evlog_change change = {
        .subject = figure->subject,
        .name = name,
        .figure = figure->key,
        .in_bytes = figure->in_bytes,
        .before = before,
        .after = after,
        .weight = moved / (double)larger(figure->in_bytes ? figure->whole : changes->elapsed_ns, 1),
        .includes_idling = figure->includes_idling,
        .notable = moved >= NOTABLE_SHARE * (double)figure->whole &&
                   moved >= (figure->in_bytes ? NOTABLE_BYTES : NOTABLE_NS),
    };

    if (moved > 0)
        buffer_append(&changes->list, &change, sizeof change);
}

static int64_t figure_at(const void *row, size_t offset)
{
    int64_t value = EVLOG_UNKNOWN;

    if (row)
        memcpy(&value, (const char *)row + offset, sizeof value);
    return value;
}

static const char *row_name(const void *row)
{
    return (*(const struct evlog_name *const *)row)->text;
}

/* One of the rows may be NULL. A figure that only one of two rows knows has not moved. */
static void compare_rows(struct changes *changes, const struct figure *figure, const void *before,
                         const void *after)
{
    const void *either = after ? after : before;

    if (!either)
        return;

    int64_t old = figure_at(before, figure->offset), current = figure_at(after, figure->offset);
    int64_t times = figure->count_offset ? figure_at(either, figure->count_offset) : 1;

    if (!before || !after || (old != EVLOG_UNKNOWN && current != EVLOG_UNKNOWN))
        add_change(changes, figure, row_name(either), old, current, (uint64_t)times);
}

struct sorted {
    void **rows;
    size_t count;
};

static int by_name(const void *first, const void *second)
{
    return strcmp(row_name(*(void *const *)first), row_name(*(void *const *)second));
}

static struct sorted sort_by_name(struct changes *changes, const void *rows, size_t count)
{
    struct buffer copy = {0};

    buffer_append(&copy, rows, count * sizeof(void *));
    changes->list.failed |= copy.failed;
    if (copy.size)
        qsort(copy.data, count, sizeof(void *), by_name);
    return (struct sorted){BUFFER_ITEMS(&copy, void *), BUFFER_COUNT(&copy, void *)};
}

/* Frees both tables. */
static void compare_tables(struct changes *changes, const struct figure *figure,
                           struct sorted before, struct sorted after)
{
    for (size_t i = 0, j = 0; i < before.count || j < after.count;) {
        int order = i == before.count  ? 1
                    : j == after.count ? -1
                                       : by_name(&before.rows[i], &after.rows[j]);
        const void *old = order <= 0 ? before.rows[i++] : NULL;
        const void *current = order >= 0 ? after.rows[j++] : NULL;

        compare_rows(changes, figure, old, current);
    }
    free(before.rows);
    free(after.rows);
}

/* The last arguments are members of struct figure. */
#define COMPARE_TABLES(table, type, member, ...)                                             \
    compare_tables(changes, &(struct figure){.offset = offsetof(type, member), __VA_ARGS__}, \
                   sort_by_name(changes, before->table.at, before->table.count),             \
                   sort_by_name(changes, after->table.at, after->table.count))

static void compare_named(struct changes *changes, const struct evlog_summary *before,
                          const struct evlog_summary *after)
{
    int64_t elapsed = before->elapsed_ns;

    COMPARE_TABLES(phases, struct evlog_phase_summary, total_ns, .subject = "phase",
                   .key = "total_ns", .whole = elapsed);
    if (before->cpu_ns != EVLOG_UNKNOWN && after->cpu_ns != EVLOG_UNKNOWN)
        COMPARE_TABLES(phases, struct evlog_phase_summary, self_cpu_ns, .subject = "phase",
                       .key = "self_cpu_ns", .whole = before->cpu_ns);
    if (before->memory.allocations && after->memory.allocations)
        COMPARE_TABLES(phases, struct evlog_phase_summary, self_alloc_bytes, .subject = "phase",
                       .key = "self_alloc_bytes", .whole = (int64_t)before->memory.allocated_bytes,
                       .in_bytes = true);
    COMPARE_TABLES(locks, struct evlog_lock_summary, wait_ns, .subject = "lock", .key = "wait_ns",
                   .whole = elapsed);
    COMPARE_TABLES(calls, struct evlog_call_summary, total_ns, .subject = "call", .key = "total_ns",
                   .whole = elapsed, .includes_idling = true);
    COMPARE_TABLES(tasks, struct evlog_task_summary, durations.p50_ns, .subject = "task",
                   .key = "p50_ns", .whole = elapsed,
                   .count_offset = offsetof(struct evlog_task_summary, count));
    COMPARE_TABLES(tasks, struct evlog_task_summary, durations.p99_ns, .subject = "task",
                   .key = "p99_ns", .whole = elapsed);
}

static void compare_whole(struct changes *changes, const char *subject, const char *key,
                          int64_t before, int64_t after)
{
    const struct figure figure = {.subject = subject,
                                  .key = key,
                                  .whole = before,
                                  .in_bytes = strcmp(subject, "memory") == 0};

    if (before != EVLOG_UNKNOWN && after != EVLOG_UNKNOWN)
        add_change(changes, &figure, "", before, after, 1);
}

static int by_weight(const void *first, const void *second)
{
    const struct evlog_change *a = first, *b = second;

    if (a->weight != b->weight)
        return a->weight < b->weight ? 1 : -1;

    int order = strcmp(a->name, b->name);

    return order ? order : strcmp(a->figure, b->figure);
}

int evlog_compare(const struct evlog_summary *before, const struct evlog_summary *after,
                  struct evlog_comparison *comparison)
{
    const struct evlog_memory_summary *old = &before->memory, *current = &after->memory;
    struct changes changes = {.elapsed_ns = before->elapsed_ns};

    compare_whole(&changes, "run", "elapsed_ns", before->elapsed_ns, after->elapsed_ns);
    compare_whole(&changes, "run", "cpu_ns", before->cpu_ns, after->cpu_ns);
    if (old->allocations && current->allocations)
        compare_whole(&changes, "memory", "allocated_bytes", (int64_t)old->allocated_bytes,
                      (int64_t)current->allocated_bytes);
    compare_whole(&changes, "memory", "peak_live_bytes", old->peak_live_bytes,
                  current->peak_live_bytes);
    compare_whole(&changes, "memory", "peak_rss_bytes", old->peak_rss_bytes,
                  current->peak_rss_bytes);
    compare_named(&changes, before, after);
    if (changes.list.failed) {
        evlog_buffer_free(&changes.list);
        return -ENOMEM;
    }
    comparison->changes = BUFFER_ITEMS(&changes.list, struct evlog_change);
    comparison->count = BUFFER_COUNT(&changes.list, struct evlog_change);
    if (comparison->count)
        qsort(comparison->changes, comparison->count, sizeof(struct evlog_change), by_weight);
    return 0;
}

bool evlog_change_exceeds(const struct evlog_change *change, double percent)
{
    return change->notable && !change->includes_idling && change->before != EVLOG_UNKNOWN &&
           change->after > change->before &&
           ((double)change->after - (double)change->before) * 100 >
               (double)change->before * percent;
}
