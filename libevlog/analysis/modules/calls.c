/* Calls that may block: how many, how long, which errors on which paths, and who made them. */
#include "analysis/figures/histogram.h"
#include "analysis/figures/sites.h"
#include "analysis/module.h"

/* Larger numbers are no errno. They count as errors, but get no row. */
#define MAX_ERRNO 4095

/* A call that fails on more paths than this has rows for the first ones. */
#define MAX_FAILED_PATHS 100000

struct call_tally {
    struct evlog_call_summary row;
    struct histogram durations;
    struct shares phases;
    struct buffer errors;
    struct sites sites;
    struct map paths_by_text; /* by the hash of a path, and the errno */
    struct buffer paths;
};

struct calls {
    struct buffer tallies; /* by name */
    struct buffer made_in; /* the phase of each open call, by its slot */
};

static void begin_call(struct calls *calls, const struct event_run *run,
                       const struct evlog_event *event)
{
    struct call_tally *tally = row_of(run->context, &calls->tallies, event->name, sizeof *tally);
    const struct evlog_name **phase =
        item_at(run->context, &calls->made_in, event->slot, sizeof(void *));

    if (tally && phase) {
        *phase = enclosing_phase(run, event);
        tally->row.calls++;
        tally->row.wait = wait_of_call(event);
    }
}

static void count_errno(struct analysis_context *context, struct call_tally *tally, int number,
                        uint64_t count)
{
    for (EACH_ROW(struct evlog_call_error, error, &tally->errors)) {
        if (error->number == number) {
            error->count += count;
            return;
        }
    }

    struct evlog_call_error *error = evlog_row_append(context, &tally->errors, sizeof *error);

    if (error)
        *error = (struct evlog_call_error){number, count};
}

static void count_path(struct analysis_context *context, struct call_tally *tally, struct span path,
                       int number, uint64_t count)
{
    uint64_t hash = hash_bytes(path.data, path.size), key = (uint64_t)number << 32 | path.size;

    if (tally->paths_by_text.count >= MAX_FAILED_PATHS &&
        !map_find(&tally->paths_by_text, hash, key)) {
        context->is_full = true;
        return;
    }

    struct evlog_failed_path *row =
        evlog_row_by_keys(context, &tally->paths_by_text, hash, key, &tally->paths, sizeof *row);

    if (row && !row->path)
        row->path = evlog_keep_text(context, path.data, path.size);
    if (row)
        *row = (struct evlog_failed_path){row->path ? row->path : "", number, row->count + count};
}

static void count_failure(struct analysis_context *context, struct call_tally *tally,
                          const struct evlog_event *end)
{
    struct evlog_value path;

    tally->row.errors++;
    if (end->value < -MAX_ERRNO || end->value > MAX_ERRNO)
        return;
    count_errno(context, tally, abs((int)end->value), 1);
    if (evlog_event_find(end, "path", &path) && path.type == EVLOG_FIELD_CHARS && path.size)
        count_path(context, tally, (struct span){path.bytes, path.size}, abs((int)end->value), 1);
}

/* A call that never returned counts for as long as it was seen, in the total and in the spread. */
static void end_call(struct calls *calls, struct analysis_context *context,
                     const struct evlog_event *event)
{
    struct call_tally *tally = row_find(&calls->tallies, event->opener->name);
    const struct evlog_name **phase =
        item_at(context, &calls->made_in, event->opener->slot, sizeof(void *));
    int64_t ns = time_open(event);

    if (!tally || !phase)
        return;
    add_figure(&tally->row.total_ns, ns);
    evlog_shares_add(context, &tally->phases, &(struct evlog_share){*phase, 1, ns});
    if (ns != EVLOG_UNKNOWN)
        require(context, histogram_add(&tally->durations, ns));
    if (event->kind == EVLOG_UNFINISHED) {
        tally->row.unclosed++;
        return;
    }

    const struct evlog_frame *stack = evlog_event_stack(event);

    if (stack)
        evlog_timed_sites_add(
            context, &tally->sites,
            &(struct evlog_timed_site){{.stack = stack}, 1, event->value != 0, ns});
    if (event->value)
        count_failure(context, tally, event);
}

static void add(void *state, const struct event_run *run)
{
    for (const struct evlog_event *event = run->first; event < run->end; event++) {
        if (event->kind == EVLOG_CALL_BEGIN)
            begin_call(state, run, event);
        else if (closes(event, EVLOG_CALL_BEGIN))
            end_call(state, run->context, event);
    }
}

static void merge_row(struct analysis_context *context, void *into, void *from)
{
    struct call_tally *sum = into, *part = from;

    sum->row.wait = part->row.wait;
    sum->row.calls += part->row.calls;
    sum->row.unclosed += part->row.unclosed;
    sum->row.errors += part->row.errors;
    add_figure(&sum->row.total_ns, part->row.total_ns);
    require(context, evlog_histogram_merge(&sum->durations, &part->durations));
    evlog_shares_merge(context, &sum->phases, &part->phases);
    for (EACH_ROW(struct evlog_call_error, error, &part->errors))
        count_errno(context, sum, error->number, error->count);
    evlog_timed_sites_merge(context, &sum->sites, &part->sites);
    for (EACH_ROW(struct evlog_failed_path, row, &part->paths))
        count_path(context, sum, span_of(row->path), row->number, row->count);
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    struct calls *sum = into, *part = from;

    evlog_rows_merge(context, &sum->tallies, &part->tallies, sizeof(struct call_tally), merge_row);
}

static int by_count(const void *first, const void *second)
{
    const struct evlog_call_error *a = first, *b = second;

    return a->count != b->count ? larger_first((int64_t)a->count, (int64_t)b->count)
                                : a->number - b->number;
}

static int by_failures(const void *first, const void *second)
{
    const struct evlog_failed_path *a = first, *b = second;
    int order = larger_first((int64_t)a->count, (int64_t)b->count);

    order = order ? order : strcmp(a->path, b->path);
    return order ? order : a->number - b->number;
}

static int by_time(const void *first, const void *second)
{
    const struct evlog_call_summary *a = first, *b = second;

    return a->total_ns != b->total_ns ? larger_first(a->total_ns, b->total_ns)
                                      : evlog_name_order(a->name, b->name);
}

static void finish(void *state, struct analysis_context *context)
{
    struct calls *calls = state;

    for (EACH_ROW(struct call_tally, tally, &calls->tallies)) {
        tally->row.durations = evlog_histogram_take(&tally->durations);
        tally->row.phases = evlog_shares_take(context, &tally->phases);
        TAKE_ROWS(context, tally->row.by_errno, &tally->errors, by_count);
        tally->row.sites = evlog_timed_sites_take(context, &tally->sites);
        TAKE_ROWS(context, tally->row.failed_paths, &tally->paths, by_failures);
        evlog_map_free(&tally->paths_by_text);
    }
    TAKE_ROWS(context, context->summary.calls, &calls->tallies, by_time);
    evlog_buffer_free(&calls->made_in);
}

const struct analysis_module evlog_calls_module = {
    .kinds = KIND_BIT(EVLOG_CALL_BEGIN) | KIND_BIT(EVLOG_CALL_END) | KIND_BIT(EVLOG_UNFINISHED),
    .state_size = sizeof(struct calls),
    .add = add,
    .merge = merge,
    .finish = finish,
};
