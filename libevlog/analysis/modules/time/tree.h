/* A tree with one node for each path of nested phases. */
#ifndef EVLOG_ANALYSIS_MODULES_TIME_TREE_H
#define EVLOG_ANALYSIS_MODULES_TIME_TREE_H

#include "analysis/figures/histogram.h"
#include "analysis/figures/rows.h"

/* A row of phases in the making. */
struct tally {
    struct evlog_phase_summary phase;
    struct histogram durations;
};

struct node {
    struct tally tally;
    struct node *parent;
    int64_t begin_ns; /* a path is open at most once on its thread */
    uint32_t name_index;
    bool touched;       /* it is in its thread's list of those that ran since the CPU reading */
    bool resumed;       /* the open phase's begin was not seen */
    bool recursive;     /* a node above has the same name */
    bool in_overhead;   /* it or a node above is overhead */
    int64_t settled_ns; /* the part of self_ns whose CPU time is settled */
    int64_t sliced_ns;  /* the part of self_ns that lies in finished slices or long waits */
    struct node *next;  /* in that list; or its next sibling, while rows are made */
    struct node *link;  /* its twin, during a merge; or its first child, while rows are made */
    struct evlog_phase_summary *row;
};

/* Starts zeroed, and then needs evlog_tree_init(). */
struct tree {
    struct node root;    /* "(no phase)" */
    struct buffer nodes; /* the others, each after its parent */
    struct map children; /* by parent and name */
};

void evlog_tally_init(struct tally *tally, const struct evlog_name *name);

/* Adds the counts, and the figures that leave out the phases inside. */
void evlog_phase_add_self(struct evlog_phase_summary *into, const struct evlog_phase_summary *from);

/* Without `totals`, adds only counts and self figures. Returns false if there is no memory. */
bool evlog_tally_add(struct tally *into, const struct tally *from, bool totals);

/* The same, to the tally of its name in a table. */
void evlog_tallies_add(struct analysis_context *context, struct buffer *table,
                       const struct tally *from, bool totals);

void evlog_tree_init(struct tree *tree);

static inline size_t tree_size(const struct tree *tree)
{
    return BUFFER_COUNT(&tree->nodes, void *);
}

static inline struct node *tree_find(const struct tree *tree, const struct node *parent,
                                     const struct evlog_name *name)
{
    struct map_entry *entry = map_find(&tree->children, (uintptr_t)parent, name->index);

    return entry ? entry->pointer : NULL;
}

/* Returns NULL if there is no memory. */
struct node *evlog_tree_add(struct tree *tree, struct node *parent, const struct evlog_name *name);

/* Works out each node's cpu_ns and alloc_bytes from the self figures. Once between prunings. */
void evlog_tree_sum(struct tree *tree);

/* Adds a summed tree, but for its root. Returns false if there is no memory. */
bool evlog_tree_merge(struct tree *into, struct tree *from);

/* Frees all but the path to `open`, and clears that path's figures. */
void evlog_tree_prune(struct tree *tree, struct node *open);

/* Turns the nodes into rows and leaves the tree with none. */
evlog_phase_rows evlog_tree_take(struct analysis_context *context, struct tree *tree);

#endif
