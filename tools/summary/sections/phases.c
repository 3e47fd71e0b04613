/* The phases: by name and as a tree, of all threads or of each. */
#include "summary/sections.h"

#include <math.h>

/* In text, deeper rows give their depth as a number. */
#define MAX_INDENT 8

/* The page gives this many of the innermost names of a path, and of a thread's phases. */
#define PATH_NAMES 4
#define PAGE_PHASES_OF_THREAD 6

/* One table. Its shares are of the whole run, also in a thread's table. */
struct listing {
    struct document *document;
    const struct report *report;
    const char *title;
    bool is_tree;
    struct evlog_phase_summary hidden; /* the sum of the rows that are not shown */
    size_t hidden_count;
};

/* The figures that leave out the phases inside. */
static void add_self(struct document *document, const struct report *report,
                     const struct evlog_phase_summary *phase)
{
    const struct evlog_summary *summary = report->summary;
    int64_t bytes = if_allocating(report, phase->self_alloc_bytes);
    bool allocates = phase->self_allocations;

    cell_duration(document,
                  COLUMN("self_ns", summary->cpu_ns == EVLOG_UNKNOWN ? "SELF" : NULL, "Self"),
                  phase->self_ns);
    cell_duration(document, COLUMN("self_cpu_ns", "SELF CPU", "Self CPU"), phase->self_cpu_ns);
    cell_share(document, COLUMN(NULL, "%CPU", "%CPU", .spare = 2),
               share_of(phase->self_cpu_ns, summary->cpu_ns));
    cell_count(document, COLUMN("self_allocations", "ALLOCS", .spare = 8, .hides_zero = true),
               if_allocating(report, phase->self_allocations));
    cell_bytes(
        document,
        COLUMN("self_alloc_bytes", "ALLOCATED", "Self allocated", 4, .hides_zero = !allocates),
        bytes);
    cell_share(document, TEXT_ONLY("%ALLOC", .spare = 3, .hides_zero = !allocates),
               share_of(bytes, (int64_t)summary->memory.allocated_bytes));
}

static void add_path(struct listing *listing, const struct evlog_phase_summary *phase)
{
    const struct evlog_phase_summary *path[PATH_NAMES], *outer = phase;
    struct buffer text = {0};
    size_t count = 0;

    for (; outer && count < PATH_NAMES; outer = outer->parent)
        path[count++] = outer;
    append_text(&text, outer ? "… › " : "");
    while (count--)
        evlog_buffer_printf(&text, "%.100s%s", path[count]->name->text, count ? " › " : "");
    cell_name(listing->document, PAGE_ONLY("Path"), text.data);
    evlog_buffer_free(&text);
}

static void add_name(struct listing *listing, const struct evlog_phase_summary *phase)
{
    struct document *document = listing->document;
    const char *name = phase->name->text;

    cell_name(document, COLUMN("name", NULL, listing->is_tree ? NULL : "Phase"), name);
    if (phase->depth <= MAX_INDENT)
        cell_printf(document, TEXT_ONLY(listing->title), "%*s%s", (int)(2 * phase->depth), "",
                    name);
    else
        cell_printf(document, TEXT_ONLY(listing->title), "%*u %s", 2 * MAX_INDENT + 1, phase->depth,
                    name);
    link_to_name(document, LINK_PHASE, phase->name);
    if (!listing->is_tree)
        return;
    cell_count(document, JSON_ONLY("depth"), phase->depth);
    add_path(listing, phase);
    if (phase->slowest_thread)
        link_on_thread(document, phase->slowest_thread,
                       (struct link){LINK_PATH, name, .start_ns = phase->slowest_start_ns,
                                     .end_ns = phase->slowest_start_ns + phase->durations.max_ns,
                                     .number = phase->depth});
}

static void add_phase(struct listing *listing, const struct evlog_phase_summary *phase)
{
    struct document *document = listing->document;

    table_row(document);
    add_name(listing, phase);
    cell_count(document, COLUMN("count", "COUNT", "Count", .spare = 1), phase->count);
    cell_duration(document, COLUMN("total_ns", "ELAPSED", "Elapsed"), phase->total_ns);
    cell_duration(document, JSON_ONLY("cpu_ns"), phase->cpu_ns);
    cell_bytes(document, JSON_ONLY("alloc_bytes"),
               if_allocating(listing->report, phase->alloc_bytes));
    add_self(document, listing->report, phase);
    cells_of_spread(document, &phase->durations, 5, 7, 6);
    cell_count(document, COLUMN("unclosed", "UNCLOSED", "Unclosed", 3, .hides_zero = true),
               phase->unclosed);
    cell_count(document, COLUMN("unmatched", "UNMATCHED", "Unmatched", 3, .hides_zero = true),
               phase->unmatched);
    cell_count(document, JSON_ONLY("resumed"), phase->resumed);
    if (!phase->slowest_thread) {
        cell_text(document, JSON_ONLY("slowest"), NULL);
        return;
    }
    group_begin(document, "slowest");
    cell_time(document, JSON_ONLY("start_ns"), phase->slowest_start_ns);
    cells_of_ids(document, phase->slowest_thread);
    cell_flag(document, JSON_ONLY("cut"), phase->slowest_is_cut);
    group_end(document);
}

static void hide_phase(struct listing *listing, const struct evlog_phase_summary *phase)
{
    struct evlog_phase_summary *sum = &listing->hidden;

    sum->count += phase->count;
    add_figure(&sum->self_ns, phase->self_ns);
    add_figure(&sum->self_cpu_ns, phase->self_cpu_ns);
    sum->self_alloc_bytes += phase->self_alloc_bytes;
    sum->self_allocations += phase->self_allocations;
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

static void add_heaviest_paths(struct listing *listing, evlog_phase_rows rows, size_t shown)
{
    const struct evlog_summary *summary = listing->report->summary;
    double *weights = calloc(rows.count, sizeof *weights);

    if (!weights) {
        listing->document->output->failed = true;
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
    return result ? result : strcmp(a->name->text, b->name->text);
}

static void add_sorted(struct listing *listing, evlog_phase_rows rows, size_t shown)
{
    enum phase_order order = listing->report->settings->order;
    const struct evlog_phase_summary **sorted = calloc(rows.count, sizeof(void *));

    if (!sorted) {
        listing->document->output->failed = true;
        return;
    }
    memcpy(sorted, rows.at, rows.count * sizeof(void *));
    qsort_r(sorted, rows.count, sizeof(void *), in_order, &order);
    for (size_t i = 0; i < rows.count; i++) {
        if (i < shown)
            add_phase(listing, sorted[i]);
        else
            hide_phase(listing, sorted[i]);
    }
    free(sorted);
}

/* In text, the rows end with those that are left out and with `no_phase`, so that they add up. */
static void write_listing(struct listing listing, struct table table, evlog_phase_rows rows,
                          const struct evlog_phase_summary *no_phase)
{
    struct document *document = listing.document;

    table.key = listing.is_tree ? "tree" : "phases";
    table.usual_rows = MANY_ROWS;
    table.skips_text |= listing.is_tree == listing.report->settings->flat;
    listing.hidden.self_cpu_ns = EVLOG_UNKNOWN;

    size_t shown = table_begin(document, &table, rows.count);

    if (shown && listing.is_tree && shown < rows.count)
        add_heaviest_paths(&listing, rows, shown);
    else if (shown && !listing.is_tree && document->terminal)
        add_sorted(&listing, rows, shown);
    else
        for (size_t i = 0; i < shown; i++)
            add_phase(&listing, rows.at[i]);
    if (table_rest(document, listing.hidden_count)) {
        cell_count(document, TEXT_ONLY("COUNT"), listing.hidden.count);
        add_self(document, listing.report, &listing.hidden);
    }
    if (shown && document->terminal) {
        table_row(document);
        document->style = STYLE_DIM;
        cell_text(document, TEXT_ONLY(listing.title), phase_label(NULL));
        cell_duration(document, TEXT_ONLY("ELAPSED"), no_phase->self_ns);
        add_self(document, listing.report, no_phase);
    }
    table_end(document);
}

static void write_no_phase(struct document *document, const struct report *report,
                           const struct evlog_phase_summary *no_phase)
{
    if (document->format != DOCUMENT_JSON)
        return;
    group_begin(document, "no_phase");
    add_self(document, report, no_phase);
    group_end(document);
}

void write_phases_of_thread(struct document *document, const struct report *report,
                            const struct evlog_thread_summary *thread)
{
    struct listing listing = {.document = document, .report = report};
    evlog_phase_rows phases = thread->phases;

    if (report->is_for_page && phases.count > PAGE_PHASES_OF_THREAD)
        phases.count = PAGE_PHASES_OF_THREAD;
    write_no_phase(document, report, &thread->no_phase);
    write_listing(listing, (struct table){0}, phases, NULL);
    listing.is_tree = true;
    if (report->options->thread_trees && !report->is_for_page)
        write_listing(listing, (struct table){0}, thread->tree, NULL);
}

static void print_each_thread(struct document *document, const struct report *report)
{
    for (size_t i = 0; i < report->shown_threads.count; i++) {
        const struct evlog_thread_summary *thread = report->shown_threads.at[i];
        bool is_tree = !report->settings->flat;
        struct buffer title = {0};

        append_text(&title, "PHASE ON ");
        append_thread(&title, report, thread);
        append_char(&title, '\0');
        document->output->failed |= title.failed;
        if (!title.failed)
            write_listing((struct listing){document, report, title.data, .is_tree = is_tree},
                          (struct table){0}, is_tree ? thread->tree : thread->phases,
                          &thread->no_phase);
        evlog_buffer_free(&title);
    }
}

void phases_section(struct document *document, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_phase_summary *no_phase = &summary->no_phase;
    struct listing listing = {document, report, .title = "PHASE"};
    struct buffer note = {0};
    bool nests = false;

    if (document->terminal && report->settings->by_thread) {
        print_each_thread(document, report);
        return;
    }
    if (document->format == DOCUMENT_PAGE && no_phase->self_ns) {
        evlog_buffer_printf(&note, "In no phase: %s", human_duration(no_phase->self_ns).text);
        if (no_phase->self_cpu_ns != EVLOG_UNKNOWN)
            evlog_buffer_printf(&note, ", %s of CPU", human_duration(no_phase->self_cpu_ns).text);
    }
    for (size_t i = 0; i < summary->tree.count; i++)
        nests |= summary->tree.at[i]->depth > 0;
    write_listing(listing, (struct table){.tab = "Phases", .note = note.data}, summary->phases,
                  no_phase);
    write_no_phase(document, report, no_phase);
    listing.is_tree = true;
    write_listing(listing, (struct table){.tab = nests ? "Paths" : NULL}, summary->tree, no_phase);
    evlog_buffer_free(&note);
}
