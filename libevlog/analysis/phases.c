#include "analysis/phases.h"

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

static struct tally *new_tally(struct evlog_analysis *analysis, void **slot,
                               const struct evlog_name *name)
{
    if (slot && !*slot && (*slot = malloc(sizeof(struct tally))))
        evlog_tally_init(*slot, name);
    return allocated(analysis, slot ? *slot : NULL);
}

static void add_by_name(struct thread_state *thread, const struct node *node)
{
    struct evlog_analysis *analysis = thread->analysis;
    const struct evlog_name *name = node->tally.phase.name;
    struct tally *tally = new_tally(analysis, evlog_row_slot(&analysis->phases, name), name);

    require(analysis, tally && evlog_tally_add(tally, &node->tally, !node->recursive));
    if (analysis->options.thread_phases && thread->row->process) {
        struct map_entry *entry = evlog_map_put(&thread->phases, name->index, 0);

        tally = new_tally(analysis, entry ? &entry->pointer : NULL, name);
        require(analysis, tally && evlog_tally_add(tally, &node->tally, !node->recursive));
    }
}

static void add_overhead(struct evlog_overhead *overhead, const struct node *node)
{
    if (node->in_overhead && !node->parent->in_overhead) {
        overhead->count += node->tally.phase.count;
        add_figure(&overhead->elapsed_ns, node->tally.phase.total_ns);
        add_figure(&overhead->cpu_ns, node->tally.phase.cpu_ns);
    }
}

/* Moves the figures of the thread's tree into the results, and keeps only its open phases. */
static void merge(struct thread_state *thread)
{
    struct evlog_analysis *analysis = thread->analysis;
    struct tree *tree = &thread->tree;

    evlog_slices_vote(thread, 0);
    evlog_cpu_release_nodes(thread);
    evlog_tree_sum(tree);
    for (EACH_ROW(struct node, node, &tree->nodes)) {
        add_by_name(thread, node);
        add_overhead(&analysis->summary.overhead, node);
        *recent_slot(analysis, node->parent, node->name_index) = NULL;
    }
    require(analysis, evlog_tree_merge(&analysis->paths, tree));
    if (analysis->options.thread_trees && thread->row->process)
        require(analysis, evlog_tree_merge(&thread->paths, tree));
    analysis->living_nodes -= tree_size(tree);
    evlog_tree_prune(tree, thread->current);
    thread->kept_nodes = tree_size(tree);
    analysis->living_nodes += thread->kept_nodes;
}

/* A thread within its share keeps its tree, or one large tree would have all others merged. */
static bool is_too_large(const struct thread_state *thread, size_t budget)
{
    const struct evlog_analysis *analysis = thread->analysis;

    return analysis->living_nodes > budget &&
           tree_size(&thread->tree) > 2 * thread->kept_nodes + budget / analysis->living_count + 64;
}

void evlog_phases_trim(struct thread_state *thread)
{
    if (is_too_large(thread, NODE_BUDGET))
        merge(thread);
}

static struct node *new_child(struct thread_state *thread, const struct evlog_name *name)
{
    struct evlog_analysis *analysis = thread->analysis;
    struct node *parent = thread->current;

    /* A merge is best left to the next CPU reading, which comes within a millisecond. */
    if (is_too_large(thread, thread->has_reading ? 3 * NODE_BUDGET : NODE_BUDGET))
        merge(thread);

    struct node *node = allocated(analysis, evlog_tree_add(&thread->tree, parent, name));

    if (node) {
        node->recursive = is_inside(parent, name);
        node->in_overhead = parent->in_overhead || is_overhead(&analysis->options, name);
        analysis->living_nodes++;
    }
    return node;
}

/* The node for `name` inside the current one. Returns NULL if there is no memory. */
static struct node *child(struct thread_state *thread, const struct evlog_name *name)
{
    struct node *node = tree_find(&thread->tree, thread->current, name);

    if (!node)
        node = new_child(thread, name);
    *recent_slot(thread->analysis, thread->current, name->index) = node;
    return node;
}

static void begin(struct thread_state *thread, const struct evlog_event *event)
{
    int64_t now = phases_charge(thread, event->time_ns);
    struct node *node = child(thread, event->name);

    if (!node)
        return;
    node->resumed = event->flags & EVLOG_RESUMED;
    node->tally.phase.resumed += node->resumed;
    node->tally.phase.count += !node->resumed;
    node->begin_ns = now;
    thread->current = node;
}

/* Closes the current phase, and returns how long it was seen to be open. */
static int64_t leave(struct thread_state *thread, int64_t now)
{
    struct node *node = thread->current;
    int64_t duration = phases_charge(thread, now) - node->begin_ns;

    node->tally.phase.total_ns += duration;
    node->resumed = false;
    thread->current = node->parent;
    return duration;
}

static void end_with_duration(struct thread_state *thread, int64_t now)
{
    struct node *node = thread->current;
    int64_t duration = leave(thread, now);

    if (duration > node->tally.durations.max || !node->tally.durations.count) {
        node->tally.phase.slowest_start_ns = node->begin_ns;
        node->tally.phase.slowest_thread = thread->row;
    }
    require(thread->analysis, histogram_add(&node->tally.durations, duration));
}

/* The time that was seen counts, so that the times add up, but it is no duration. */
static void end_without_duration(struct thread_state *thread, const struct evlog_event *event)
{
    struct node *node = thread->current;

    if (event->flags & EVLOG_CUT_OFF)
        evlog_thread_was_inside(thread, EVLOG_OPEN_PHASE, node->tally.phase.name, node->begin_ns);
    node->tally.phase.unclosed += !!(event->flags & EVLOG_UNCLOSED);
    leave(thread, event->time_ns);
}

static void end_unmatched(struct thread_state *thread, const struct evlog_event *event)
{
    phases_charge(thread, event->time_ns);

    struct node *node = child(thread, event->name);

    if (node) {
        node->tally.phase.unmatched++;
        touch(thread, node);
    }
}

void evlog_phases_add(struct thread_state *thread, const struct evlog_event *event)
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
        end_with_duration(thread, event->time_ns);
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

static evlog_phase_rows take_thread_phases(struct thread_state *thread)
{
    struct buffer table = {0};
    evlog_phase_rows rows;

    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&thread->phases, entry));) {
        struct evlog_phase_summary *row =
            entry->pointer ? evlog_tally_to_row(entry->pointer) : NULL;

        buffer_append(&table, &row, sizeof(void *));
        if (table.failed) {
            thread->analysis->failed = true;
            free(row);
        }
    }
    evlog_map_free(&thread->phases);
    TAKE_ROWS(rows, &table, by_cost);
    return rows;
}

size_t evlog_phases_report(struct thread_state *thread)
{
    struct evlog_thread_summary *row = thread->row;
    const struct evlog_event unclosed = {.time_ns = thread->last_ns, .flags = EVLOG_UNCLOSED};

    while (thread->current->parent)
        end_without_duration(thread, &unclosed);
    merge(thread);
    evlog_phase_add_self(&row->no_phase, &thread->tree.root.tally.phase);
    evlog_phase_add_self(&thread->analysis->summary.no_phase, &thread->tree.root.tally.phase);
    evlog_buffer_free(&thread->tree.nodes);
    evlog_map_free(&thread->tree.children);
    row->phases = take_thread_phases(thread);
    row->tree = evlog_tree_take(&thread->paths);
    return row->phases.count * sizeof(struct tally) + row->tree.count * sizeof(struct node);
}

void evlog_phases_finish(struct evlog_analysis *analysis)
{
    void **rows = BUFFER_ITEMS(&analysis->phases, void *);

    for (size_t i = 0; i < BUFFER_COUNT(&analysis->phases, void *); i++)
        if (rows[i])
            rows[i] = evlog_tally_to_row(rows[i]);
    TAKE_ROWS(analysis->summary.phases, &analysis->phases, by_cost);
    analysis->summary.tree = evlog_tree_take(&analysis->paths);
}
