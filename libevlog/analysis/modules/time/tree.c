#include "analysis/modules/time/tree.h"

/* What a merged tree may hold. A thread's own tree has no limit, but is merged when it is large. */
#define MAX_PATHS 32768

static const struct evlog_name other_paths = {
    .text = "(other paths)",
    .length = sizeof "(other paths)" - 1,
    .index = UINT32_MAX,
};

void evlog_tally_init(struct tally *tally, const struct evlog_name *name)
{
    *tally = (struct tally){.phase = {.name = name,
                                      .cpu_ns = EVLOG_UNKNOWN,
                                      .self_cpu_ns = EVLOG_UNKNOWN,
                                      .slowest_start_ns = EVLOG_UNKNOWN}};
}

/* Of equally slow ones the earliest wins, so that the order of the threads does not matter. */
static bool has_slower(const struct tally *tally, const struct tally *than)
{
    if (!tally->durations.buckets.count || !than->durations.buckets.count)
        return tally->durations.buckets.count;
    if (tally->durations.max != than->durations.max)
        return tally->durations.max > than->durations.max;
    return tally->phase.slowest_start_ns < than->phase.slowest_start_ns;
}

void evlog_phase_add_self(struct evlog_phase_summary *into, const struct evlog_phase_summary *from)
{
    into->count += from->count;
    into->unclosed += from->unclosed;
    into->unmatched += from->unmatched;
    into->resumed += from->resumed;
    add_figure(&into->self_ns, from->self_ns);
    add_figure(&into->self_cpu_ns, from->self_cpu_ns);
    into->self_alloc_bytes += from->self_alloc_bytes;
    into->self_allocations += from->self_allocations;
}

bool evlog_tally_add(struct tally *into, const struct tally *from, bool totals)
{
    evlog_phase_add_self(&into->phase, &from->phase);
    if (totals) {
        add_figure(&into->phase.total_ns, from->phase.total_ns);
        add_figure(&into->phase.cpu_ns, from->phase.cpu_ns);
        into->phase.alloc_bytes += from->phase.alloc_bytes;
    }
    if (has_slower(from, into)) {
        into->phase.slowest_start_ns = from->phase.slowest_start_ns;
        into->phase.slowest_thread = from->phase.slowest_thread;
        into->phase.slowest_is_cut = from->phase.slowest_is_cut;
    }
    return evlog_histogram_merge(&into->durations, &from->durations);
}

void evlog_tallies_add(struct analysis_context *context, struct buffer *table,
                       const struct tally *from, bool totals)
{
    const struct evlog_name *name = from->phase.name;
    struct tally *tally = row_find(table, name);

    if (!tally && (tally = evlog_row_add(context, table, name, sizeof *tally)))
        evlog_tally_init(tally, name);
    require(context, tally && evlog_tally_add(tally, from, totals));
}

void evlog_tree_init(struct tree *tree)
{
    evlog_tally_init(&tree->root.tally, NULL);
}

struct node *evlog_tree_add(struct tree *tree, struct node *parent, const struct evlog_name *name)
{
    struct map_entry *entry = evlog_map_put(&tree->children, (uintptr_t)parent, name->index);
    struct node *node =
        entry && buffer_reserve(&tree->nodes, sizeof(void *)) ? calloc(1, sizeof *node) : NULL;

    if (node) {
        evlog_tally_init(&node->tally, name);
        node->parent = parent;
        node->name_index = name->index;
        entry->pointer = node;
        buffer_append(&tree->nodes, &node, sizeof(void *));
    }
    return node;
}

void evlog_tree_sum(struct tree *tree)
{
    for (size_t i = tree_size(tree); i-- > 0;) {
        struct node *node = BUFFER_ITEMS(&tree->nodes, void *)[i];
        struct evlog_phase_summary *phase = &node->tally.phase;

        add_figure(&phase->cpu_ns, phase->self_cpu_ns);
        phase->alloc_bytes += phase->self_alloc_bytes;
        add_figure(&node->parent->tally.phase.cpu_ns, phase->cpu_ns);
        node->parent->tally.phase.alloc_bytes += phase->alloc_bytes;
    }
}

static bool add_to_other_paths(struct tree *tree, const struct evlog_phase_summary *from)
{
    struct node *other = tree_find(tree, &tree->root, &other_paths);

    if (!other && !(other = evlog_tree_add(tree, &tree->root, &other_paths)))
        return false;

    struct evlog_phase_summary *phase = &other->tally.phase;

    evlog_phase_add_self(phase, from);
    phase->total_ns = phase->self_ns;
    phase->cpu_ns = phase->self_cpu_ns;
    phase->alloc_bytes = phase->self_alloc_bytes;
    return true;
}

bool evlog_tree_merge(struct tree *into, struct tree *from)
{
    bool ok = true;

    from->root.link = &into->root;
    for (EACH_ROW(struct node, node, &from->nodes)) {
        struct node *parent = node->parent->link;
        const struct evlog_name *name = node->tally.phase.name;

        node->link = parent ? tree_find(into, parent, name) : NULL;
        if (!node->link && parent && tree_size(into) < MAX_PATHS) {
            node->link = evlog_tree_add(into, parent, name);
            ok &= node->link != NULL;
        }
        ok &= node->link ? evlog_tally_add(&node->link->tally, &node->tally, true)
                         : add_to_other_paths(into, &node->tally.phase);
    }
    return ok;
}

void evlog_tree_prune(struct tree *tree, struct node *open)
{
    size_t kept = 0;

    for (EACH_ROW(struct node, node, &tree->nodes))
        node->link = NULL;
    for (; open != &tree->root; open = open->parent)
        open->link = open;
    for (EACH_ROW(struct node, node, &tree->nodes)) {
        const struct evlog_name *name = node->tally.phase.name;

        evlog_buckets_free(&node->tally.durations.buckets);
        if (node->link) {
            evlog_tally_init(&node->tally, name);
            node->settled_ns = node->sliced_ns = 0;
            BUFFER_ITEMS(&tree->nodes, void *)[kept++] = node;
        } else {
            evlog_map_remove(&tree->children,
                             map_find(&tree->children, (uintptr_t)node->parent, name->index));
            free(node);
        }
    }
    tree->nodes.size = kept * sizeof(void *);
}

static int by_total_ascending(const void *first, const void *second)
{
    const struct evlog_phase_summary *a = *(void *const *)first, *b = *(void *const *)second;

    return a->total_ns != b->total_ns ? larger_first(b->total_ns, a->total_ns)
                                      : evlog_name_order(b->name, a->name);
}

/* Lists the children of each node, the longest first. */
static void link_children(struct tree *tree)
{
    if (tree_size(tree) > 1)
        qsort(tree->nodes.data, tree_size(tree), sizeof(void *), by_total_ascending);
    tree->root.link = tree->root.next = NULL;
    for (EACH_ROW(struct node, node, &tree->nodes))
        node->link = NULL;
    for (EACH_ROW(struct node, node, &tree->nodes)) {
        node->next = node->parent->link;
        node->parent->link = node;
    }
}

/* The node after this one when each comes before its children. */
static struct node *following(struct node *node)
{
    if (node->link)
        return node->link;
    while (node && !node->next)
        node = node->parent;
    return node ? node->next : NULL;
}

evlog_phase_rows evlog_tree_take(struct analysis_context *context, struct tree *tree)
{
    struct buffer table = {0};
    evlog_phase_rows rows;

    link_children(tree);
    for (struct node *node = tree->root.link; node; node = following(node)) {
        struct evlog_phase_summary *phase = &node->tally.phase;

        phase->parent = node->parent->row;
        phase->depth = phase->parent ? phase->parent->depth + 1 : 0;
        phase->durations = evlog_histogram_take(&node->tally.durations);
        if ((node->row = evlog_row_append(context, &table, sizeof *phase)))
            *node->row = *phase;
    }
    for (EACH_ROW(struct node, node, &tree->nodes))
        free(node);
    evlog_buffer_free(&tree->nodes);
    evlog_map_free(&tree->children);
    TAKE_ROWS(context, rows, &table, NULL);
    return rows;
}
