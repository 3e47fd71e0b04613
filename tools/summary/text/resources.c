/* The tables of locks, calls and memory. */
#include "summary/text/sections.h"

#define NAMED_PHASES 3
#define NAMED_ERRORS 3

/* How many of the locks with the longest waits get the phases behind them named. */
#define EXPLAINED_LOCKS 3

static bool names_a_phase(evlog_share_rows rows)
{
    return rows.count > 1 || (rows.count && rows.at[0]->phase);
}

/* "rebalance 91.0%, push 4.2%" */
static void append_shares(struct buffer *text, evlog_share_rows rows, int64_t whole, size_t most)
{
    for (size_t i = 0; i < rows.count && i < most && rows.at[i]->ns; i++)
        evlog_buffer_printf(text, "%s%.80s %s", i ? ", " : "", phase_label(rows.at[i]->phase),
                            human_share(share_of(rows.at[i]->ns, whole)).text);
}

static void table_shares(struct table *table, evlog_share_rows rows, int64_t whole, size_t most)
{
    struct buffer text = {0};

    if (most > 1 || (rows.count && rows.at[0]->phase))
        append_shares(&text, rows, whole, most);
    table_buffer(table, &text);
}

static void table_lock(struct table *table, const struct view *view,
                       const struct evlog_lock_summary *lock)
{
    struct buffer label = {0};

    append_text(&label, lock->name->text);
    if (lock->process)
        evlog_buffer_printf(&label, " %#llx", (unsigned long long)lock->address);
    if (lock->process && evlog_reader_process(view->report->reader, 1))
        evlog_buffer_printf(&label, " in %u", lock->process->pid);
    table_buffer(table, &label);
}

static void add_lock_phases(struct table *table, const struct view *view,
                            const struct evlog_lock_summary *lock)
{
    const struct {
        const char *label;
        evlog_share_rows rows;
        int64_t whole;
    } parts[] = {
        {"waited in", lock->waiters, lock->wait_ns},
        {"while held in", lock->blockers, lock->wait_ns},
        {"held in", lock->holders, lock->hold_ns},
    };
    bool first = true;

    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        if (!names_a_phase(parts[i].rows) || !parts[i].whole)
            continue;
        if (first)
            table_lock(table, view, lock);
        else
            table_text(table, "");
        table_text(table, parts[i].label);
        table_shares(table, parts[i].rows, parts[i].whole, NAMED_PHASES);
        first = false;
    }
}

static void print_lock_phases(const struct view *view, evlog_lock_rows locks)
{
    static const struct column columns[] = {
        {"LOCK", true, 0}, {"TIME", true, 0}, {"PHASES", true, 0}, {0}};
    size_t most = view->page->top ? view->page->top : EXPLAINED_LOCKS;
    struct table table;

    table_start(&table, view->page, columns);
    for (size_t i = 0; i < locks.count && i < most; i++)
        if (view->page->top || locks.at[i]->wait_ns > (i ? view->summary->elapsed_ns / 100 : 0))
            add_lock_phases(&table, view, locks.at[i]);
    table_print(&table);
}

void print_locks(const struct view *view)
{
    static const struct column columns[] = {
        {"LOCK", true, 0},        {"TRIES", false, 1},
        {"COLLISIONS", false, 0}, {"%TRIES", false, 4},
        {"FAILED", false, 6},     {"WAITED", false, 0},
        {"%RUN", false, 5},       {"MAX WAIT", false, 3},
        {"HELD", false, 2},       {0},
    };
    const struct evlog_summary *summary = view->summary;
    evlog_lock_rows locks = view->options->by_instance ? summary->lock_instances : summary->locks;
    size_t shown = page_rows(view->page, locks.count);
    struct table table;

    table_start(&table, view->page, columns);
    for (size_t i = 0; i < shown; i++) {
        const struct evlog_lock_summary *lock = locks.at[i];

        table_lock(&table, view, lock);
        table_count(&table, lock->tries);
        table_count(&table, lock->collisions);
        table_share(&table, (int64_t)lock->collisions, (int64_t)lock->tries);
        table_nonzero(&table, lock->failures);
        table_duration(&table, lock->wait_ns);
        table_share(&table, lock->wait_ns, summary->elapsed_ns);
        table_duration(&table, lock->max_wait_ns);
        table_duration(&table, lock->hold_ns);
    }
    table_more(&table, locks.count - shown);
    table_print(&table);
    if (view->options->by_instance && summary->more_lock_instances)
        page_paragraph(view->page, "", STYLE_DIM,
                       "There were too many locks to tell apart: later ones count only by name.");
    print_lock_phases(view, locks);
}

static void table_errors(struct table *table, const struct evlog_call_summary *call)
{
    struct buffer text = {0};

    for (size_t i = 0; i < call->by_errno.count && i < NAMED_ERRORS; i++) {
        evlog_buffer_printf(&text, "%s%s", i ? ", " : "",
                            human_errno(call->by_errno.at[i]->number).text);
        if (call->by_errno.count > 1)
            evlog_buffer_printf(&text, " %s", human_count(call->by_errno.at[i]->count).text);
    }
    append_text(&text, call->by_errno.count > NAMED_ERRORS ? ", …" : "");
    table_buffer(table, &text);
}

void print_calls(const struct view *view)
{
    static const struct column columns[] = {
        {"CALL", true, 0},    {"CALLS", false, 0},    {"TIME", false, 0},
        {"A CALL", false, 2}, {"MAX", false, 4},      {"ERRORS", false, 0},
        {"ERRNO", true, 1},   {"MOSTLY IN", true, 3}, {0},
    };
    size_t count = view->summary->calls.count, shown = 0;
    struct table table;

    table_start(&table, view->page, columns);
    for (size_t i = 0; i < count && shown < page_rows_or(view->page, count, MANY_ROWS); i++) {
        const struct evlog_call_summary *call = view->summary->calls.at[i];

        if (i >= page_rows(view->page, count) && !call->errors)
            continue;
        shown++;
        table_text(&table, call->name->text);
        table_count(&table, call->calls);
        table_duration(&table, call->total_ns);
        table_duration(&table, call->calls ? call->total_ns / (int64_t)call->calls : EVLOG_UNKNOWN);
        table_duration(&table, call->durations.max_ns);
        table_nonzero(&table, call->errors);
        table_errors(&table, call);
        table_shares(&table, call->phases, call->total_ns, 1);
    }
    table_more(&table, count - shown);
    table_print(&table);
}

static void print_allocators(const struct view *view)
{
    static const struct column columns[] = {
        {"ALLOCATOR", true, 0},
        {"ALLOCATIONS", false, 0},
        {"FREES", false, 2},
        {"ALLOCATED", false, 0},
        {"PEAK LIVE", false, 1},
        {"NOT FREED", false, 1},
        {0},
    };
    const struct evlog_memory_summary *memory = &view->summary->memory;
    size_t shown = page_rows(view->page, memory->allocators.count);
    struct table table;

    table_start(&table, view->page, columns);
    for (size_t i = 0; i < shown; i++) {
        const struct evlog_allocator_summary *allocator = memory->allocators.at[i];

        table_text(&table, allocator->name->text);
        table_count(&table, allocator->allocations);
        table_count(&table, allocator->frees);
        table_text(&table, human_size(allocator->allocated_bytes).text);
        table_bytes(&table, allocator->peak_live_bytes);
        table_bytes(&table, allocator->live_bytes);
    }
    table_more(&table, memory->allocators.count - shown);
    table_print(&table);
}

void print_memory(const struct view *view)
{
    static const struct column columns[] = {
        {"MEMORY", true, 0},
        {"LIVE", false, 0},
        {"SLOP", false, 0},
        {"REST OF HEAP", false, 1},
        {"RSS", false, 0},
        {"PEAK RSS", false, 2},
        {0},
    };
    const struct evlog_memory_summary *memory = &view->summary->memory;
    struct table table;

    print_allocators(view);
    if (!memory->allocations && memory->peak_rss_bytes == EVLOG_UNKNOWN)
        return;
    table_start(&table, view->page, columns);
    if (memory->allocations)
        table_printf(&table, "peak at %s", human_time(memory->peak_time_ns).text);
    else
        table_text(&table, "sampled");
    table_bytes(&table, memory->peak_live_bytes);
    table_bytes(&table, memory->slop_bytes);
    table_bytes(&table, memory->rest_of_heap_bytes);
    table_bytes(&table, memory->rss_bytes);
    table_bytes(&table, memory->peak_rss_bytes);
    table_print(&table);
}
