#include "common/call_tree.h"

#include "base/figures.h"

#include <stdlib.h>

#define LABEL_BIT (UINT64_C(1) << 32)

static struct call_node *node_at(const struct call_tree *tree, uint32_t number)
{
    return &BUFFER_ITEMS(&tree->nodes, struct call_node)[number];
}

size_t call_tree_size(const struct call_tree *tree)
{
    return tree->nodes.size ? BUFFER_COUNT(&tree->nodes, struct call_node) - 1 : 0;
}

/* Returns 0 if there is no memory. */
static uint32_t child_of(struct call_tree *tree, uint32_t parent, const char *name,
                         const struct evlog_frame *frame)
{
    struct map_entry *entry =
        frame ? evlog_map_put(&tree->children, parent, frame->function_index)
              : evlog_map_put(&tree->children, LABEL_BIT | parent, hash_bytes(name, strlen(name)));

    if (entry && entry->number)
        return (uint32_t)entry->number;
    if (!entry || (!tree->nodes.size && !BUFFER_PUSH(&tree->nodes, struct call_node)) ||
        !BUFFER_PUSH(&tree->nodes, struct call_node)) {
        tree->failed = true;
        return 0;
    }
    entry->number = call_tree_size(tree);
    *node_at(tree, (uint32_t)entry->number) = (struct call_node){
        name, frame, .parent = parent, .depth = parent ? node_at(tree, parent)->depth + 1 : 0};
    return (uint32_t)entry->number;
}

uint32_t call_tree_label(struct call_tree *tree, uint32_t parent, const char *text)
{
    return child_of(tree, parent, text, NULL);
}

/* The innermost of the frames that only start the program or the thread, or NULL. */
static const struct evlog_frame *start_of(const struct evlog_frame *stack)
{
    const struct evlog_frame *start = NULL;

    /* The outermost frame does not count as own, since the program's _start calls the C library. */
    for (const struct evlog_frame *frame = stack; frame->caller; frame = frame->caller)
        if (frame->is_own)
            start = frame->caller;
    return start && (start->caller || !start->is_own) ? start : NULL;
}

static uint32_t node_of(struct call_tree *tree, uint32_t under, const struct evlog_frame *stack)
{
    const struct evlog_frame *start = tree->skips_start && !stack->is_cut ? start_of(stack) : NULL;
    uint32_t node = stack->is_cut ? call_tree_label(tree, under, CALLERS_UNKNOWN) : under;

    tree->pending.size = 0;
    for (const struct evlog_frame *frame = stack; frame != start; frame = frame->caller) {
        const struct map_entry *known =
            tree->skips_start ? NULL : map_find(&tree->by_frame, under, frame->index);

        if (known) {
            node = (uint32_t)known->number;
            break;
        }
        buffer_append(&tree->pending, &frame, sizeof(void *));
    }
    tree->failed |= tree->pending.failed;
    for (size_t i = BUFFER_COUNT(&tree->pending, void *); i-- > 0 && !tree->failed;) {
        const struct evlog_frame *frame = BUFFER_ITEMS(&tree->pending, void *)[i];
        struct map_entry *known = evlog_map_put(&tree->by_frame, under, frame->index);

        if (!evlog_frame_is_evlogs(frame))
            node = child_of(tree, node, frame->function, frame);
        if (known)
            known->number = node;
    }
    return node;
}

void call_tree_add(struct call_tree *tree, uint32_t under, const struct evlog_frame *stack,
                   const char *missing, int64_t weight)
{
    if (weight <= 0 || tree->failed)
        return;

    uint32_t node = stack ? node_of(tree, under, stack) : call_tree_label(tree, under, missing);

    if (!tree->failed)
        add_figure(&node_at(tree, node)->self, weight);
}

void call_tree_add_samples(struct call_tree *tree, uint32_t under,
                           const struct evlog_sampled_stack *row)
{
    if (!row->is_in_evlog)
        call_tree_add(tree, under, row->stack, NOT_SAMPLED, row->cpu_ns);
    else if (row->cpu_ns > 0 && !tree->failed)
        call_tree_add(tree, row->stack ? node_of(tree, under, row->stack) : under, NULL, IN_EVLOG,
                      row->cpu_ns);
}

void call_tree_add_lock_waits(struct call_tree *tree, const struct evlog_summary *summary)
{
    for (size_t i = 0; i < summary->locks.count; i++) {
        evlog_timed_site_rows rows = summary->locks.at[i]->waiter_sites;

        for (size_t row = 0; row < rows.count; row++)
            call_tree_add(tree, 0, rows.at[row]->site.stack, NO_STACK, rows.at[row]->ns);
    }
}

/* No node weighs more than its parent, so in this order every node comes after its parent. */
static int heaviest_first(const void *first, const void *second)
{
    const struct call_node *a = *(void *const *)first, *b = *(void *const *)second;

    if (a->total != b->total)
        return larger_first(a->total, b->total);
    return a->depth != b->depth ? larger_first(b->depth, a->depth) : strcmp(a->name, b->name);
}

void call_tree_finish(struct call_tree *tree, size_t most)
{
    size_t count = call_tree_size(tree);
    struct call_node **sorted = count ? calloc(count, sizeof(void *)) : NULL;

    tree->failed |= count && !sorted;
    if (!sorted)
        return;
    for (size_t i = count; i > 0; i--) {
        struct call_node *node = sorted[i - 1] = node_at(tree, (uint32_t)i);

        add_figure(&node->total, node->self);
        add_figure(&node_at(tree, node->parent)->total, node->total);
    }
    qsort(sorted, count, sizeof(void *), heaviest_first);
    for (size_t i = most < count ? most : count; i-- > 0;) {
        struct call_node *parent = node_at(tree, sorted[i]->parent);

        sorted[i]->next_sibling = parent->first_child;
        parent->first_child = (uint32_t)(sorted[i] - node_at(tree, 0));
    }
    free(sorted);
}

const struct call_node *call_tree_next(const struct call_tree *tree, const struct call_node *node)
{
    if (!tree->nodes.size)
        return NULL;
    if (!node)
        node = node_at(tree, 0);
    if (node->first_child)
        return node_at(tree, node->first_child);
    while (node->parent && !node->next_sibling)
        node = node_at(tree, node->parent);
    return node->next_sibling ? node_at(tree, node->next_sibling) : NULL;
}

void call_tree_free(struct call_tree *tree)
{
    evlog_buffer_free(&tree->nodes);
    evlog_buffer_free(&tree->pending);
    evlog_map_free(&tree->children);
    evlog_map_free(&tree->by_frame);
}
