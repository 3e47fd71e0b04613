/* The phases: a tree or a flat list, of all threads or of each. */
#include "summary/text/sections.h"

#include <math.h>

/* Deeper rows give their depth as a number. */
#define MAX_INDENT 8

static const struct column columns[] = {
    {"PHASE", true, 0},     {"COUNT", false, 1},     {"ELAPSED", false, 0},
    {"SELF", false, 0},     {"SELF CPU", false, 0},  {"%CPU", false, 2},
    {"ALLOCS", false, 8},   {"ALLOCATED", false, 4}, {"%ALLOC", false, 3},
    {"P50", false, 5},      {"P99", false, 7},       {"MAX", false, 6},
    {"UNCLOSED", false, 3}, {"UNMATCHED", false, 3}, {0},
};

/* One table. Shares are of the whole run also in a thread's table. */
struct listing {
    const struct view *view;
    struct table table;
    struct evlog_phase_summary hidden; /* the sum of the rows that are not shown */
    size_t hidden_count;
};

static void add_self(struct listing *listing, const struct evlog_phase_summary *phase)
{
    const struct evlog_summary *summary = listing->view->summary;
    struct table *table = &listing->table;
    bool allocates = phase->self_allocations;

    table_duration(table, summary->cpu_ns == EVLOG_UNKNOWN ? phase->self_ns : EVLOG_UNKNOWN);
    table_duration(table, phase->self_cpu_ns);
    table_share(table, phase->self_cpu_ns, summary->cpu_ns);
    table_nonzero(table, phase->self_allocations);
    table_text(table, allocates ? human_size(phase->self_alloc_bytes).text : "");
    table_text(table, allocates ? human_share(share_of((int64_t)phase->self_alloc_bytes,
                                                       (int64_t)summary->memory.allocated_bytes))
                                      .text
                                : "");
}

static void add_phase(struct listing *listing, const struct evlog_phase_summary *phase)
{
    struct table *table = &listing->table;

    if (phase->depth <= MAX_INDENT)
        table_printf(table, "%*s%s", (int)(2 * phase->depth), "", phase->name->text);
    else
        table_printf(table, "%*u %s", 2 * MAX_INDENT + 1, phase->depth, phase->name->text);
    table_count(table, phase->count);
    table_duration(table, phase->total_ns);
    add_self(listing, phase);
    table_duration(table, phase->durations.p50_ns);
    table_duration(table, phase->durations.p99_ns);
    table_duration(table, phase->durations.max_ns);
    table_nonzero(table, phase->unclosed);
    table_nonzero(table, phase->unmatched);
}

static void hide_phase(struct listing *listing, const struct evlog_phase_summary *phase)
{
    evlog_phase_add_self(&listing->hidden, phase);
    listing->hidden_count++;
}

/* No phase weighs more than the one around it, so the heaviest ones form a tree. */
static double weight(const struct evlog_summary *summary, const struct evlog_phase_summary *phase)
{
    return fmax(
        fmax(share_of(phase->total_ns, summary->thread_ns),
             share_of(phase->cpu_ns, summary->cpu_ns)),
        fmax(share_of((int64_t)phase->alloc_bytes, (int64_t)summary->memory.allocated_bytes), 0));
}

static int heaviest_first(const void *first, const void *second)
{
    double a = *(const double *)first, b = *(const double *)second;

    return (a < b) - (a > b);
}

static void add_tree(struct listing *listing, evlog_phase_rows rows)
{
    const struct evlog_summary *summary = listing->view->summary;
    size_t shown = page_rows_or(listing->view->page, rows.count, MANY_ROWS);
    double *weights = calloc(rows.count, sizeof *weights);

    if (!weights) {
        listing->table.cells.failed = true;
        return;
    }
    for (size_t i = 0; i < rows.count; i++)
        weights[i] = weight(summary, rows.at[i]);
    qsort(weights, rows.count, sizeof *weights, heaviest_first);

    double least = weights[shown - 1];
    size_t ties = 0;
    uint32_t open_depth = 0;

    for (size_t i = 0; i < shown; i++)
        ties += weights[i] == least;
    for (size_t i = 0; i < rows.count; i++) {
        const struct evlog_phase_summary *phase = rows.at[i];
        double own = weight(summary, phase);

        if (phase->depth <= open_depth && (own > least || (own == least && ties))) {
            ties -= own == least;
            open_depth = phase->depth + 1;
            add_phase(listing, phase);
        } else {
            open_depth = (uint32_t)smaller(open_depth, phase->depth);
            hide_phase(listing, phase);
        }
    }
    free(weights);
}

static int64_t sort_key(const struct evlog_phase_summary *phase, enum phase_order order)
{
    switch (order) {
    case ORDER_CPU:
        return phase->self_cpu_ns;
    case ORDER_ELAPSED:
        return phase->total_ns;
    case ORDER_COUNT:
        return (int64_t)phase->count;
    case ORDER_MAX:
        return phase->durations.max_ns;
    case ORDER_ALLOC:
        return (int64_t)phase->self_alloc_bytes;
    default:
        return 0;
    }
}

static int in_order(const void *first, const void *second, void *context)
{
    const struct evlog_phase_summary *a = *(const struct evlog_phase_summary *const *)first;
    const struct evlog_phase_summary *b = *(const struct evlog_phase_summary *const *)second;
    enum phase_order order = *(enum phase_order *)context;
    int result = larger_first(sort_key(a, order), sort_key(b, order));

    if (!result && order != ORDER_NAME)
        result = larger_first(a->self_ns, b->self_ns);
    return result ? result : evlog_name_order(a->name, b->name);
}

static void add_flat(struct listing *listing, evlog_phase_rows rows)
{
    enum phase_order order = listing->view->options->order;
    const struct evlog_phase_summary **sorted = calloc(rows.count, sizeof(void *));

    if (!sorted) {
        listing->table.cells.failed = true;
        return;
    }
    memcpy(sorted, rows.at, rows.count * sizeof(void *));
    qsort_r(sorted, rows.count, sizeof(void *), in_order, &order);
    for (size_t i = 0; i < rows.count; i++) {
        if (i < page_rows_or(listing->view->page, rows.count, MANY_ROWS))
            add_phase(listing, sorted[i]);
        else
            hide_phase(listing, sorted[i]);
    }
    free(sorted);
}

static void print_listing(const struct view *view, const char *title, evlog_phase_rows rows,
                          const struct evlog_phase_summary *no_phase)
{
    struct listing listing = {.view = view, .hidden.self_cpu_ns = EVLOG_UNKNOWN};
    struct table *table = &listing.table;
    struct column titled[sizeof columns / sizeof *columns];

    if (!rows.count)
        return;
    memcpy(titled, columns, sizeof columns);
    titled[0].title = title;
    table_start(table, view->page, titled);
    if (view->options->flat)
        add_flat(&listing, rows);
    else
        add_tree(&listing, rows);
    if (table_more(table, listing.hidden_count)) {
        table_count(table, listing.hidden.count);
        table_text(table, "");
        add_self(&listing, &listing.hidden);
        table_end_row(table);
    }
    table->style = STYLE_DIM;
    table_text(table, phase_label(NULL));
    table_text(table, "");
    table_duration(table, no_phase->self_ns);
    add_self(&listing, no_phase);
    table_print(table);
}

static void print_thread_listing(const struct view *view, const struct evlog_thread_summary *thread)
{
    struct buffer title = {0};

    append_text(&title, "PHASE ON ");
    append_thread(&title, view, thread);
    append_char(&title, '\0');
    if (title.failed)
        view->page->output->buffer.failed = true;
    else
        print_listing(view, title.data, view->options->flat ? thread->phases : thread->tree,
                      &thread->no_phase);
    evlog_buffer_free(&title);
}

void print_phases(const struct view *view)
{
    const struct evlog_summary *summary = view->summary;

    if (!view->options->by_thread)
        print_listing(view, "PHASE", view->options->flat ? summary->phases : summary->tree,
                      &summary->no_phase);
    for (size_t i = 0; view->options->by_thread && i < view->threads.count; i++)
        print_thread_listing(view, view->threads.at[i]);
}

static void add_overhead(struct table *table, const char *label, int64_t part, int64_t whole)
{
    if (whole <= 0)
        return;
    table_text(table, label);
    table_duration(table, part);
    table_duration(table, whole);
    table_share(table, part, whole);
    table_text(table, human_share(1 - share_of(part, whole)).text);
}

void print_overhead(const struct view *view)
{
    static const struct column overhead_columns[] = {
        {"OVERHEAD", true, 0}, {"TIME", false, 1},         {"OUT OF", false, 2},
        {"SHARE", false, 0},   {"PRODUCTIVITY", false, 0}, {0},
    };
    const struct evlog_summary *summary = view->summary;
    struct table table;

    if (!summary->overhead.count && !summary->overhead.elapsed_ns)
        return;
    table_start(&table, view->page, overhead_columns);
    add_overhead(&table, "CPU", summary->overhead.cpu_ns, summary->cpu_ns);
    add_overhead(&table, "elapsed", summary->overhead.elapsed_ns, summary->thread_ns);
    table_print(&table);
}
