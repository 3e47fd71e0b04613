/* Follows a thread's phases through its tree, and merges the tree into the totals. */
#include "analysis/modules/time/thread_time.h"

#include <fnmatch.h>

/* Past this many nodes in the living threads' trees, the large trees are merged. */
#define NODE_BUDGET 32768

static bool is_overhead(const struct evlog_summary_options *options, const struct evlog_name *name)
{
    for (size_t i = 0; i < options->overhead_count; i++)
        if (fnmatch(options->overhead[i], name->text, 0) == 0)
            return true;
    return false;
}

static bool is_inside(const struct node *node, const struct evlog_name *name)
{
    for (; node->parent; node = node->parent)
        if (node->tally.phase.name->index == name->index)
            return true;
    return false;
}

static void add_by_name(struct thread_time *thread, const struct node *node)
{
    struct analysis_context *context = thread->context;
    const struct evlog_name *name = node->tally.phase.name;

    evlog_tallies_add(context, &thread->totals->phases, &node->tally, !node->recursive);
    if (!context->options.thread_phases || !thread->row->process)
        return;

    struct tally *tally = evlog_row_by_keys(context, &thread->phases_by_name, name->index, 0,
                                            &thread->phases, sizeof *tally);

    if (tally && !tally->phase.name)
        evlog_tally_init(tally, name);
    require(context, tally && evlog_tally_add(tally, &node->tally, !node->recursive));
}

static void add_overhead(struct evlog_overhead *overhead, const struct node *node)
{
    if (node->in_overhead && !node->parent->in_overhead) {
        overhead->count += node->tally.phase.count;
        add_figure(&overhead->elapsed_ns, node->tally.phase.total_ns);
        add_figure(&overhead->cpu_ns, node->tally.phase.cpu_ns);
    }
}

/* Moves the figures of the thread's tree into the totals, and keeps only its open phases. */
static void merge(struct thread_time *thread)
{
    struct time_totals *totals = thread->totals;
    struct tree *tree = &thread->tree;

    evlog_slices_vote(thread, 0);
    evlog_cpu_release_nodes(thread);
    evlog_tree_sum(tree);
    for (EACH_ROW(struct node, node, &tree->nodes)) {
        add_by_name(thread, node);
        add_overhead(&totals->overhead, node);
        *recent_place(totals, node->parent, node->name_index) = NULL;
    }
    require(thread->context, evlog_tree_merge(&totals->paths, tree));
    if (thread->context->options.thread_trees && thread->row->process)
        require(thread->context, evlog_tree_merge(&thread->paths, tree));
    totals->living_nodes -= tree_size(tree);
    evlog_tree_prune(tree, thread->current);
    thread->kept_nodes = tree_size(tree);
    totals->living_nodes += thread->kept_nodes;
}

/*
 * A thread whose tree is within its share of the limit keeps it. Otherwise one thread with a large
 * tree would force all the others to merge theirs.
 */
static bool is_too_large(const struct thread_time *thread, size_t budget)
{
    const struct time_totals *totals = thread->totals;

    return totals->living_nodes > budget &&
           tree_size(&thread->tree) > 2 * thread->kept_nodes + budget / totals->living_threads + 64;
}

void evlog_phases_trim(struct thread_time *thread)
{
    if (is_too_large(thread, NODE_BUDGET))
        merge(thread);
}

static struct node *new_child(struct thread_time *thread, const struct evlog_name *name)
{
    struct time_totals *totals = thread->totals;
    struct node *parent = thread->current;

    /* A merge is best left to the next CPU reading, which comes within a millisecond. */
    if (is_too_large(thread, thread->cpu.has_reading ? 3 * NODE_BUDGET : NODE_BUDGET))
        merge(thread);

    struct node *node = allocated(thread->context, evlog_tree_add(&thread->tree, parent, name));

    if (node) {
        node->recursive = is_inside(parent, name);
        node->in_overhead = parent->in_overhead || is_overhead(&thread->context->options, name);
        totals->living_nodes++;
    }
    return node;
}

/* The node for `name` inside the current one. Returns NULL if there is no memory. */
static struct node *child(struct thread_time *thread, const struct evlog_name *name)
{
    struct node *node = tree_find(&thread->tree, thread->current, name);

    if (!node)
        node = new_child(thread, name);
    *recent_place(thread->totals, thread->current, name->index) = node;
    return node;
}

static void begin(struct thread_time *thread, const struct evlog_event *event)
{
    int64_t now = phases_charge(thread, event->time_ns);
    struct node *node = child(thread, event->name);

    if (!node)
        return;
    node->resumed = event->flags & EVLOG_RESUMED;
    node->tally.phase.resumed += node->resumed;
    node->tally.phase.count += !(event->flags & (EVLOG_RESUMED | EVLOG_CROSSED));
    node->begin_ns = now;
    thread->current = node;
}

/*
 * Closes the current phase, and returns the time that this adds to its total. A scope that did not
 * nest adds nothing when it is set aside, and its whole duration at its real end.
 */
static int64_t leave(struct thread_time *thread, const struct evlog_event *end)
{
    struct node *node = thread->current;
    int64_t duration = phases_charge(thread, end->time_ns) - node->begin_ns;

    if (end->flags & EVLOG_CROSSED)
        duration = larger(end->value, 0);
    add_figure(&node->tally.phase.total_ns, duration);
    node->resumed = false;
    thread->current = node->parent;
    return duration;
}

static void end_with_duration(struct thread_time *thread, const struct evlog_event *event)
{
    struct node *node = thread->current;
    int64_t duration = leave(thread, event);

    if (duration > node->tally.durations.max || !node->tally.durations.buckets.count) {
        node->tally.phase.slowest_start_ns = thread->last_ns - duration;
        node->tally.phase.slowest_thread = thread->row;
        node->tally.phase.slowest_is_cut = is_cut(event);
    }
    require(thread->context, histogram_add(&node->tally.durations, duration));
}

/*
 * An unclosed phase adds the time for which it was seen, so that the totals add up. That time does
 * not go into the percentiles.
 */
static void end_without_duration(struct thread_time *thread, const struct evlog_event *event)
{
    struct node *node = thread->current;

    node->tally.phase.unclosed += !!(event->flags & EVLOG_UNCLOSED);
    leave(thread, event);
}

static void end_unmatched(struct thread_time *thread, const struct evlog_event *event)
{
    phases_charge(thread, event->time_ns);

    struct node *node = child(thread, event->name);

    if (node) {
        node->tally.phase.unmatched++;
        touch(thread, node);
    }
}

void evlog_phases_add(struct thread_time *thread, const struct evlog_event *event)
{
    if (event->kind == EVLOG_BEGIN)
        begin(thread, event);
    else if (event->flags & EVLOG_UNMATCHED)
        end_unmatched(thread, event);
    else if (!thread->current->parent)
        return; /* a filter took its begin */
    else if (event->value == EVLOG_UNKNOWN || thread->current->resumed)
        end_without_duration(thread, event);
    else
        end_with_duration(thread, event);
}

static int by_cost(const void *first, const void *second)
{
    const struct evlog_phase_summary *a = first, *b = second;

    if (a->self_cpu_ns != b->self_cpu_ns)
        return larger_first(a->self_cpu_ns, b->self_cpu_ns);
    if (a->self_ns != b->self_ns)
        return larger_first(a->self_ns, b->self_ns);
    return evlog_name_order(a->name, b->name);
}

evlog_phase_rows evlog_phases_take(struct analysis_context *context, struct buffer *tallies)
{
    evlog_phase_rows rows;

    for (EACH_ROW(struct tally, tally, tallies))
        tally->phase.durations = evlog_histogram_take(&tally->durations);
    TAKE_ROWS(context, rows, tallies, by_cost);
    return rows;
}

/* Merges the tree of a thread that has ended, and fills in its row. */
void evlog_phases_report(struct thread_time *thread)
{
    struct evlog_thread_summary *row = thread->row;
    const struct evlog_event unclosed = {.time_ns = thread->last_ns, .flags = EVLOG_UNCLOSED};

    while (thread->current->parent)
        end_without_duration(thread, &unclosed);
    merge(thread);
    evlog_phase_add_self(&row->no_phase, &thread->tree.root.tally.phase);
    evlog_buffer_free(&thread->tree.nodes);
    evlog_map_free(&thread->tree.children);
    evlog_map_free(&thread->phases_by_name);
    row->phases = evlog_phases_take(thread->context, &thread->phases);
    row->tree = evlog_tree_take(thread->context, &thread->paths);
}
