/*
 * Which threads get a row. Of too many, the busiest do, and the others are summed by family: names
 * that differ only in their numbers.
 */
#include "summary/text/sections.h"

#define DIGITS "0123456789"

/* The rows of a crowd: for threads of their own unless --top is given, and for families. */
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

static int by_work(const void *first, const void *second)
{
    const struct evlog_thread_summary *a = first, *b = second;

    if (work_of(a) != work_of(b))
        return larger_first(work_of(a), work_of(b));
    if (a->events != b->events)
        return larger_first((int64_t)a->events, (int64_t)b->events);
    return evlog_thread_order(a, b);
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
    struct shares waits = {0};
    evlog_share_rows rows;
    bool ok = true;

    sum->cpu_ns = sum->off_cpu_ns = EVLOG_UNKNOWN;
    for (int wait = 0; wait < EVLOG_WAIT_KINDS; wait++)
        sum->wait_ns[wait] = EVLOG_UNKNOWN;
    for (size_t i = 0; i < family.count; i++) {
        const struct evlog_thread_summary *thread = family.members[i];

        sum->thread_count += thread->thread_count;
        add_figure(&sum->elapsed_ns, thread->elapsed_ns);
        add_figure(&sum->cpu_ns, thread->cpu_ns);
        add_figure(&sum->off_cpu_ns, thread->off_cpu_ns);
        add_figure(&sum->unmeasured_ns, thread->unmeasured_ns);
        for (int wait = 0; wait < EVLOG_WAIT_KINDS; wait++)
            add_figure(&sum->wait_ns[wait], thread->wait_ns[wait]);
        if (thread->most_awaited)
            ok &= evlog_shares_add(
                &waits, &(struct evlog_share){thread->most_awaited, 1, thread->most_awaited_ns});
    }
    ok &= evlog_shares_take(&waits, &rows);
    if (rows.count) {
        sum->most_awaited = rows.at[0]->phase;
        sum->most_awaited_ns = rows.at[0]->ns;
    }
    FREE_ROWS(rows);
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

/* Adds a row to view.sums. Returns false if there is no memory. */
static bool add_sum(struct view *view, struct family family, bool named)
{
    struct evlog_thread_summary *sum = evlog_row_append(&view->sums, sizeof *sum);
    struct buffer name = {0};

    if (!sum || !sum_figures(sum, family) || !sum_slices(sum, family, view->summary->slice_ns))
        return false;
    if (named)
        append_family(&name, family);
    evlog_buffer_printf(&name, "(%s more)", human_count(sum->thread_count).text);
    sum->name = name.data;
    view->page->has_more = true;
    return !name.failed;
}

static void find_families(struct buffer *families, const struct evlog_thread_summary **threads,
                          size_t count)
{
    evlog_rows_sort(threads, count, by_family);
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
static bool add_families(struct view *view, struct buffer *shown,
                         const struct evlog_thread_summary **threads, size_t count)
{
    struct buffer families = {0}, rest = {0};
    bool ok = true;

    find_families(&families, threads, count);
    for (size_t i = 0; i < BUFFER_COUNT(&families, struct family); i++) {
        struct family family = BUFFER_ITEMS(&families, struct family)[i];

        if (i >= FAMILIES || (family.count == 1 && view->page->top))
            buffer_append(&rest, family.members, family.count * sizeof(void *));
        else if (family.count == 1)
            buffer_append(shown, family.members, sizeof(void *));
        else
            ok &= add_sum(view, family, true);
    }
    if (rest.data)
        ok &= add_sum(view,
                      (struct family){BUFFER_ITEMS(&rest, const struct evlog_thread_summary *),
                                      BUFFER_COUNT(&rest, void *), 0},
                      false);
    ok &= !families.failed && !rest.failed;
    evlog_buffer_free(&families);
    evlog_buffer_free(&rest);
    return ok;
}

void choose_threads(struct view *view)
{
    struct buffer all = {0}, shown = {0};

    buffer_append(&all, view->summary->threads.at, view->summary->threads.count * sizeof(void *));

    const struct evlog_thread_summary **threads =
        BUFFER_ITEMS(&all, const struct evlog_thread_summary *);
    size_t count = BUFFER_COUNT(&all, void *), own = page_rows_or(view->page, count, MANY_ROWS);

    view->page->output->buffer.failed |= all.failed;
    if (!threads)
        return;
    evlog_rows_sort(threads, count, by_name);
    for (size_t i = 1; i < count; i++)
        view->shows_tids |= by_name(threads[i - 1], threads[i]) == 0;
    if (own < count && !view->page->top && !view->options->by_thread)
        own = BUSIEST;
    evlog_rows_sort(threads, count, by_work);
    buffer_append(&shown, threads, own * sizeof(void *));

    bool ok = own == count || add_families(view, &shown, threads + own, count - own);

    evlog_rows_sort(shown.data, BUFFER_COUNT(&shown, void *), evlog_thread_order);
    if (ok)
        buffer_append(&shown, view->sums.data, view->sums.size);
    view->page->output->buffer.failed |= !ok || shown.failed;
    TAKE_ROWS(view->threads, &shown, NULL);
    evlog_buffer_free(&all);
}

void free_threads(struct view *view)
{
    for (EACH_ROW(struct evlog_thread_summary, sum, &view->sums)) {
        free(sum->name);
        free(sum->slices);
        free(sum);
    }
    evlog_buffer_free(&view->sums);
    free(view->threads.at);
}
