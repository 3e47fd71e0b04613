/*
 * Which threads get a row. Of too many, the busiest do, and the others are summed by family: names
 * that differ only in their numbers.
 */
#include "summary/sections.h"

#include "base/map.h"

#define DIGITS "0123456789"

/* Where there are too many, these many get rows: threads unless --top is given, and families. */
#define BUSIEST 6
#define FAMILIES 8

/* A run of threads in an array. */
struct family {
    const struct evlog_thread_summary **members;
    size_t count;
    int64_t work_ns;
};

/* Time in phases stands in for an unknown CPU time, such as that of a GHC capability. */
static int64_t work_of(const struct evlog_thread_summary *thread)
{
    return thread->cpu_ns != EVLOG_UNKNOWN ? thread->cpu_ns
                                           : thread->elapsed_ns - thread->no_phase.self_ns;
}

typedef int thread_order(const void *first, const void *second);

static int in_order(const void *first, const void *second, void *order)
{
    return (*(thread_order **)order)(*(const void *const *)first, *(const void *const *)second);
}

static void sort_threads(void *threads, size_t count, thread_order *order)
{
    if (count)
        qsort_r(threads, count, sizeof(void *), in_order, (void *)&order);
}

static int by_start(const void *first, const void *second)
{
    const struct evlog_thread_summary *a = first, *b = second;

    if (a->start_ns != b->start_ns)
        return larger_first(b->start_ns, a->start_ns);
    return (a->index > b->index) - (a->index < b->index);
}

static int by_work(const void *first, const void *second)
{
    const struct evlog_thread_summary *a = first, *b = second;

    if (work_of(a) != work_of(b))
        return larger_first(work_of(a), work_of(b));
    if (a->events != b->events)
        return larger_first((int64_t)a->events, (int64_t)b->events);
    return by_start(a, b);
}

static int by_name(const void *first, const void *second)
{
    const struct evlog_thread_summary *a = first, *b = second;

    return strcmp(a->name, b->name);
}

/* Takes the next character of a family's name, in which "*" stands for a number. */
static char take_character(const char **name)
{
    size_t digits = strspn(*name, DIGITS);
    char character = **name;

    *name += digits ? digits : character != '\0';
    if (digits)
        return '*';
    return character;
}

static int by_family(const void *first, const void *second)
{
    const char *a = ((const struct evlog_thread_summary *)first)->name;
    const char *b = ((const struct evlog_thread_summary *)second)->name;
    int order = 0;

    while (!order && (*a || *b))
        order = take_character(&a) - take_character(&b);
    return order;
}

static int busiest_family_first(const void *first, const void *second)
{
    const struct family *a = first, *b = second;

    return a->work_ns != b->work_ns ? larger_first(a->work_ns, b->work_ns)
                                    : by_family(a->members[0], b->members[0]);
}

/* The slice goes to the phase with most of its CPU time, if there is one: a majority vote. */
static void add_slice(struct evlog_thread_slice *sum, int64_t *lead_ns,
                      const struct evlog_thread_slice *slice)
{
    int64_t votes = slice->measured_ns ? slice->cpu_ns : 1;

    if (sum->phase != slice->phase && votes >= *lead_ns) {
        sum->phase = slice->phase;
        *lead_ns = votes - *lead_ns;
    } else {
        add_figure(lead_ns, sum->phase == slice->phase ? votes : -votes);
    }
    add_figure(&sum->cpu_ns, slice->cpu_ns);
    add_figure(&sum->measured_ns, slice->measured_ns);
    add_figure(&sum->lock_wait_ns, slice->lock_wait_ns);
    sum->lost |= slice->lost;
}

/* A sum is drawn as one thread that did all the work, and waited for locks if most members did. */
static void finish_slices(struct evlog_thread_summary *sum, int64_t slice_ns)
{
    for (struct evlog_thread_slice *slice = sum->slices; slice < sum->slices + sum->slice_count;
         slice++) {
        if (slice->measured_ns > slice_ns)
            slice->lock_wait_ns = slice->lock_wait_ns > slice->measured_ns / 2 ? slice_ns : 0;
        if (slice->measured_ns || (!slice->phase && sum->cpu_ns != EVLOG_UNKNOWN))
            slice->measured_ns = slice_ns;
    }
}

/* Returns false if there is no memory. */
static bool sum_slices(struct evlog_thread_summary *sum, struct family family, int64_t slice_ns)
{
    int64_t first = UINT32_MAX, end = 0;

    for (size_t i = 0; i < family.count; i++) {
        const struct evlog_thread_summary *thread = family.members[i];

        first = thread->slice_count ? smaller(first, thread->first_slice) : first;
        end = larger(end, thread->first_slice + thread->slice_count);
    }
    if (first >= end)
        return true;

    int64_t *leads = calloc((size_t)(end - first), sizeof *leads);

    sum->slices = leads ? calloc((size_t)(end - first), sizeof *sum->slices) : NULL;
    sum->first_slice = (uint32_t)first;
    sum->slice_count = sum->slices ? (uint32_t)(end - first) : 0;
    for (size_t i = 0; sum->slices && i < family.count; i++) {
        const struct evlog_thread_summary *thread = family.members[i];

        for (size_t j = 0, at = thread->first_slice - sum->first_slice; j < thread->slice_count;
             j++)
            add_slice(&sum->slices[at + j], &leads[at + j], &thread->slices[j]);
    }
    finish_slices(sum, slice_ns);
    free(leads);
    return sum->slices;
}

/* Returns false if there is no memory. */
static bool sum_figures(struct evlog_thread_summary *sum, struct family family)
{
    struct map waits = {0}; /* from a lock's or a call's name to the time waited for it */
    bool ok = true;

    sum->cpu_ns = sum->off_cpu_ns = sum->core_wait_ns = EVLOG_UNKNOWN;
    for (int wait = 0; wait < EVLOG_WAIT_KINDS; wait++)
        sum->wait_ns[wait] = EVLOG_UNKNOWN;
    for (size_t i = 0; i < family.count; i++) {
        const struct evlog_thread_summary *thread = family.members[i];

        sum->thread_count += thread->thread_count;
        add_figure(&sum->elapsed_ns, thread->elapsed_ns);
        add_figure(&sum->cpu_ns, thread->cpu_ns);
        add_figure(&sum->off_cpu_ns, thread->off_cpu_ns);
        add_figure(&sum->core_wait_ns, thread->core_wait_ns);
        add_figure(&sum->unmeasured_ns, thread->unmeasured_ns);
        for (int wait = 0; wait < EVLOG_WAIT_KINDS; wait++)
            add_figure(&sum->wait_ns[wait], thread->wait_ns[wait]);
        if (!thread->most_awaited)
            continue;

        struct map_entry *waited = evlog_map_put(&waits, thread->most_awaited->index, 0);

        ok &= waited != NULL;
        if (waited &&
            (int64_t)(waited->number += (uint64_t)thread->most_awaited_ns) > sum->most_awaited_ns) {
            sum->most_awaited = thread->most_awaited;
            sum->most_awaited_ns = (int64_t)waited->number;
        }
    }
    evlog_map_free(&waits);
    return ok;
}

static void append_family(struct buffer *text, struct family family)
{
    const char *name = family.members[0]->name;
    bool differs = false;

    for (size_t i = 1; i < family.count; i++)
        differs |= by_name(family.members[0], family.members[i]) != 0;
    if (!differs)
        append_text(text, name);
    while (differs && *name)
        append_char(text, take_character(&name));
    append_char(text, ' ');
}

/* Adds a row to report.thread_sums. Returns false if there is no memory. */
static bool add_sum(struct report *report, struct family family, bool named)
{
    struct evlog_thread_summary *sum = calloc(1, sizeof *sum);
    struct buffer name = {0};

    if (sum)
        buffer_append(&report->thread_sums, (const void *)&sum, sizeof(void *));
    if (report->thread_sums.failed) {
        free(sum);
        return false;
    }
    if (!sum || !sum_figures(sum, family) || !sum_slices(sum, family, report->summary->slice_ns))
        return false;
    if (named)
        append_family(&name, family);
    evlog_buffer_printf(&name, "(%s more)", human_count(sum->thread_count).text);
    sum->name = name.data;
    return !name.failed;
}

static void find_families(struct buffer *families, const struct evlog_thread_summary **threads,
                          size_t count)
{
    sort_threads(threads, count, by_family);
    for (size_t i = 0; i < count;) {
        struct family family = {.members = threads + i};

        for (; i < count && by_family(family.members[0], threads[i]) == 0; i++, family.count++)
            add_figure(&family.work_ns, work_of(threads[i]));
        buffer_append(families, &family, sizeof family);
    }
    if (families->size)
        qsort(families->data, BUFFER_COUNT(families, struct family), sizeof(struct family),
              busiest_family_first);
}

/* A family of one is added to `shown`. Returns false if there is no memory. */
static bool add_families(struct report *report, struct buffer *shown,
                         const struct evlog_thread_summary **threads, size_t count)
{
    struct buffer families = {0}, rest = {0};
    bool ok = true;

    find_families(&families, threads, count);
    for (size_t i = 0; i < BUFFER_COUNT(&families, struct family); i++) {
        struct family family = BUFFER_ITEMS(&families, struct family)[i];

        if (i >= FAMILIES || (family.count == 1 && report->settings->top))
            buffer_append(&rest, family.members, family.count * sizeof(void *));
        else if (family.count == 1)
            buffer_append(shown, family.members, sizeof(void *));
        else
            ok &= add_sum(report, family, true);
    }
    if (rest.data)
        ok &= add_sum(report,
                      (struct family){BUFFER_ITEMS(&rest, const struct evlog_thread_summary *),
                                      BUFFER_COUNT(&rest, void *), 0},
                      false);
    ok &= !families.failed && !rest.failed;
    evlog_buffer_free(&families);
    evlog_buffer_free(&rest);
    return ok;
}

bool report_choose_threads(struct report *report)
{
    struct buffer all = {0}, shown = {0};
    size_t top = report->settings->top;

    buffer_append(&all, report->summary->threads.at,
                  report->summary->threads.count * sizeof(void *));

    const struct evlog_thread_summary **threads =
        BUFFER_ITEMS(&all, const struct evlog_thread_summary *);
    size_t count = BUFFER_COUNT(&all, void *);
    size_t own = document_rows(&(struct document){.most_rows = top}, count, MANY_ROWS);

    report->busiest_threads = threads;
    if (!count)
        return !all.failed;
    sort_threads(threads, count, by_name);
    for (size_t i = 1; i < count; i++)
        report->shows_tids |= by_name(threads[i - 1], threads[i]) == 0;
    if (own < count && !top && !report->settings->by_thread)
        own = BUSIEST;
    sort_threads(threads, count, by_work);
    buffer_append(&shown, threads, own * sizeof(void *));

    bool ok = own == count || add_families(report, &shown, threads + own, count - own);

    sort_threads(shown.data, BUFFER_COUNT(&shown, void *), by_start);
    if (ok)
        buffer_append(&shown, report->thread_sums.data, report->thread_sums.size);
    report->shown_threads.at = BUFFER_ITEMS(&shown, const struct evlog_thread_summary *);
    report->shown_threads.count = BUFFER_COUNT(&shown, void *);
    sort_threads(threads, count, by_work);
    return ok && !shown.failed;
}

void report_free_threads(struct report *report)
{
    for (size_t i = 0; i < BUFFER_COUNT(&report->thread_sums, void *); i++) {
        struct evlog_thread_summary *sum =
            BUFFER_ITEMS(&report->thread_sums, struct evlog_thread_summary *)[i];

        free(sum->name);
        free(sum->slices);
        free(sum);
    }
    evlog_buffer_free(&report->thread_sums);
    free(report->shown_threads.at);
    free(report->busiest_threads);
}
