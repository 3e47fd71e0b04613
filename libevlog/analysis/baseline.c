#include "analysis/baseline.h"

#include "analysis/rows.h"

#include <errno.h>
#include <math.h>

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
    double whole;
    bool in_bytes;
};

static void add_change(struct buffer *changes, const struct figure *figure, const char *name,
                       int64_t before, int64_t after, uint64_t times)
{
    double moved = fabs((double)larger(after, 0) - (double)larger(before, 0)) * (double)times;
    struct change change = {
        .subject = figure->subject,
        .name = name,
        .figure = figure->key,
        .in_bytes = figure->in_bytes,
        .before = before,
        .after = after,
        .weight = moved / fmax(figure->whole, 1),
    };

    change.notable =
        change.weight >= NOTABLE_SHARE && moved >= (figure->in_bytes ? NOTABLE_BYTES : NOTABLE_NS);
    if (moved > 0)
        buffer_append(changes, &change, sizeof change);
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
static void compare_rows(struct buffer *changes, const struct figure *figure, const void *before,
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
    return strcmp(row_name(first), row_name(second));
}

static struct sorted sort_by_name(struct buffer *changes, const void *rows, size_t count)
{
    struct buffer copy = {0};
    struct sorted sorted;

    buffer_append(&copy, rows, count * sizeof(void *));
    changes->failed |= copy.failed;
    sorted.rows = evlog_rows_take(&copy, by_name, &sorted.count);
    return sorted;
}

/* Frees both tables. */
static void compare_tables(struct buffer *changes, const struct figure *figure,
                           struct sorted before, struct sorted after)
{
    for (size_t i = 0, j = 0; i < before.count || j < after.count;) {
        int order = i == before.count  ? 1
                    : j == after.count ? -1
                                       : by_name(before.rows[i], after.rows[j]);
        const void *old = order <= 0 ? before.rows[i++] : NULL;
        const void *current = order >= 0 ? after.rows[j++] : NULL;

        compare_rows(changes, figure, old, current);
    }
    free(before.rows);
    free(after.rows);
}

#define COMPARE_TABLES(table, ...)                                               \
    compare_tables(changes, &(struct figure){__VA_ARGS__},                       \
                   sort_by_name(changes, before->table.at, before->table.count), \
                   sort_by_name(changes, after->table.at, after->table.count))

static void compare_named(struct buffer *changes, const struct summary *before,
                          const struct summary *after)
{
    double elapsed = (double)before->elapsed_ns;
    double cpu = (double)before->cpu_ns;

    COMPARE_TABLES(phases, "phase", "total_ns", offsetof(struct phase, total_ns), 0, elapsed,
                   false);
    if (before->cpu_ns != EVLOG_UNKNOWN && after->cpu_ns != EVLOG_UNKNOWN)
        COMPARE_TABLES(phases, "phase", "self_cpu_ns", offsetof(struct phase, self_cpu_ns), 0, cpu,
                       false);
    if (before->memory.allocations && after->memory.allocations)
        COMPARE_TABLES(phases, "phase", "self_alloc_bytes",
                       offsetof(struct phase, self_alloc_bytes), 0,
                       (double)before->memory.allocated_bytes, true);
    COMPARE_TABLES(locks, "lock", "wait_ns", offsetof(struct lock_summary, wait_ns), 0, elapsed,
                   false);
    COMPARE_TABLES(calls, "call", "total_ns", offsetof(struct call_summary, total_ns), 0, elapsed,
                   false);
    COMPARE_TABLES(tasks, "task", "p50_ns", offsetof(struct task_summary, durations.p50_ns),
                   offsetof(struct task_summary, count), elapsed, false);
    COMPARE_TABLES(tasks, "task", "p99_ns", offsetof(struct task_summary, durations.p99_ns), 0,
                   elapsed, false);
}

static void compare_whole(struct buffer *changes, const char *subject, const char *key,
                          int64_t before, int64_t after)
{
    const struct figure figure = {.subject = subject,
                                  .key = key,
                                  .whole = (double)before,
                                  .in_bytes = strcmp(subject, "memory") == 0};

    if (before != EVLOG_UNKNOWN && after != EVLOG_UNKNOWN)
        add_change(changes, &figure, "", before, after, 1);
}

static int by_weight(const void *first, const void *second)
{
    const struct change *a = first, *b = second;

    if (a->weight != b->weight)
        return a->weight < b->weight ? 1 : -1;

    int order = strcmp(a->name, b->name);

    return order ? order : strcmp(a->figure, b->figure);
}

int evlog_compare(const struct summary *before, const struct summary *after,
                  struct comparison *comparison)
{
    const struct memory_summary *old = &before->memory, *current = &after->memory;
    struct buffer changes = {0};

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
    if (changes.failed) {
        evlog_buffer_free(&changes);
        return -ENOMEM;
    }
    comparison->changes = BUFFER_ITEMS(&changes, struct change);
    comparison->count = BUFFER_COUNT(&changes, struct change);
    if (comparison->count)
        qsort(comparison->changes, comparison->count, sizeof(struct change), by_weight);
    return 0;
}

bool evlog_change_exceeds(const struct change *change, double percent)
{
    return change->notable && change->before != EVLOG_UNKNOWN && change->after > change->before &&
           ((double)change->after - (double)change->before) * 100 >
               (double)change->before * percent;
}
