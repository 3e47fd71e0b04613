/* Weighted stacks as a tree of functions, the outermost at its top. */
#ifndef EVLOG_TOOLS_CALL_TREE_H
#define EVLOG_TOOLS_CALL_TREE_H

#include "base/buffer.h"
#include "base/map.h"
#include "common/stacks.h"

#include <evlog/summary.h>

/* Nodes are known by number. Number 0 is the root, which stands for nothing. */
struct call_node {
    const char *name;
    const struct evlog_frame *frame; /* one of its function's, or NULL for a label */
    int64_t self;
    int64_t total;
    uint32_t parent;
    uint32_t depth; /* 0 at the top, just under the root */
    uint32_t first_child;
    uint32_t next_sibling;
};

/* Starts zeroed. */
struct call_tree {
    bool skips_start; /* leave out the C library's frames around main() or a thread's function */
    bool failed;      /* for lack of memory */
    struct buffer nodes;
    struct map children; /* by parent, and by function or label */
    struct map by_frame; /* by the node that a stack was added under, and the frame */
    struct buffer pending;
};

/* The node under `parent` for something that is no function. Its text must outlast the tree. */
uint32_t call_tree_label(struct call_tree *tree, uint32_t parent, const char *text);

/* Adds a stack under a node. If `stack` is NULL, the weight goes to the label `missing`. */
void call_tree_add(struct call_tree *tree, uint32_t under, const struct evlog_frame *stack,
                   const char *missing, int64_t weight);

/* Adds samples by their CPU time. */
void call_tree_add_samples(struct call_tree *tree, uint32_t under,
                           const struct evlog_sampled_stack *row);

/* Adds the stacks that waited for any lock, weighted by how long. */
void call_tree_add_lock_waits(struct call_tree *tree, const struct evlog_summary *summary);

/* How many nodes there are besides the root. */
size_t call_tree_size(const struct call_tree *tree);

/* Works out the totals, and keeps the `most` heaviest nodes. Call it once, after the last stack. */
void call_tree_finish(struct call_tree *tree, size_t most);

/*
 * The kept node after `node`: each is followed by those under it, the heaviest first. NULL gives
 * the first and follows the last.
 */
const struct call_node *call_tree_next(const struct call_tree *tree, const struct call_node *node);

void call_tree_free(struct call_tree *tree);

#endif
