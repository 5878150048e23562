/* A tree of weights over rows, laid out in preorder, so that nothing that reads it needs to recurse. */
#pragma once

#include "analysis/selection.h"
#include "base/hash.h"

/* Node 0 is above all roots. A node's descendants follow it, the heaviest child first. */
struct tree_node {
    u32 row, parent;
    u32 end; /* the index after its last descendant */
    bool is_inlined;
    struct weight self, total;
};

struct call_tree {
    VECTOR(struct tree_node) nodes;
    struct map children; /* until it is finished */
};

void call_tree_init(struct call_tree *tree);
/* The child of `parent` for a row, added if it is new. */
u32 call_tree_child(struct call_tree *tree, u32 parent, u32 row);
/* Once the self weights are in: sums the totals, drops what has no weight and renumbers the nodes. */
void call_tree_finish(struct call_tree *tree);
void call_tree_deinit(struct call_tree *tree);

#define EACH_CHILD(child, tree, node)                                                                                  \
    for (u32 child = (node) + 1; (child) < (tree)->nodes.items[node].end; (child) = (tree)->nodes.items[child].end)

struct arc {
    u32 caller, callee;        /* rows */
    struct weight self, total; /* the callee's, under this caller; a recursive arc counts once */
    u64 calls;
    bool is_timeless; /* it closes a cycle in a profile without stacks, so its cost is unknown */
};
typedef VECTOR(struct arc) arc_vector;

void call_tree_arcs(const struct call_tree *tree, arc_vector *arcs);
/* A finished tree whose roots are the chosen rows and whose children are their callers. */
void call_tree_callers(const struct call_tree *tree, const id_vector *rows, struct call_tree *callers);
