#include "analysis/call_tree.h"

void call_tree_init(struct call_tree *tree)
{
    *tree = (struct call_tree){0};
    vector_push(&tree->nodes, (struct tree_node){0});
}

void call_tree_deinit(struct call_tree *tree)
{
    vector_deinit(&tree->nodes);
    map_deinit(&tree->children);
}

u32 call_tree_child(struct call_tree *tree, u32 parent, u32 row)
{
    u32 child = (u32)map_get(&tree->children, pair_key(parent, row));
    if (!child) {
        child = (u32)tree->nodes.count;
        vector_push(&tree->nodes, (struct tree_node){.row = row, .parent = parent});
        map_put(&tree->children, pair_key(parent, row), child);
    }
    return child;
}

struct sibling {
    u64 value;
    u32 parent, node;
};

static int compare_siblings(const void *left, const void *right)
{
    const struct sibling *a = left, *b = right;
    return COMPARE(a->parent, b->parent) ?: COMPARE(b->value, a->value) ?: COMPARE(a->node, b->node);
}

void call_tree_finish(struct call_tree *tree)
{
    map_deinit(&tree->children);
    SCOPED_FREE struct tree_node *nodes = tree->nodes.items;
    SCOPED(vector_deinit) VECTOR(struct sibling) siblings = {0};
    /* A parent was added before its children, so one pass backwards sums weights, and sizes in `end`. */
    for (size_t i = tree->nodes.count; i--;) {
        struct tree_node *node = &nodes[i];
        weight_add(&node->total, node->self);
        node->end++;
        if (!i || weight_is_zero(node->total))
            continue;
        weight_add(&nodes[node->parent].total, node->total);
        nodes[node->parent].end += node->end;
        vector_push(&siblings, (struct sibling){node->total.value, node->parent, (u32)i});
    }
    vector_sort(&siblings, compare_siblings);

    struct tree_node *ordered = NEW_ARRAY(struct tree_node, nodes[0].end);
    SCOPED_FREE u32 *place = NEW_ARRAY(u32, tree->nodes.count);
    ordered[0] = nodes[0];
    u32 next = 0;
    VECTOR_EACH (sibling, &siblings) {
        if (sibling == siblings.items || sibling->parent != sibling[-1].parent)
            next = place[sibling->parent] + 1;
        struct tree_node *node = &ordered[place[sibling->node] = next];
        *node = nodes[sibling->node];
        node->parent = place[sibling->parent];
        next = node->end += next;
    }
    tree->nodes.items = ordered;
    tree->nodes.count = tree->nodes.capacity = ordered[0].end;
}

void call_tree_arcs(const struct call_tree *tree, arc_vector *arcs)
{
    SCOPED(map_deinit) struct map known = {0};
    SCOPED_FREE u32 *counted_until = NEW_ARRAY(u32, tree->nodes.count + 1);
    EACH_ROW (node, &tree->nodes) {
        if (!node->parent)
            continue;
        u32 caller = tree->nodes.items[node->parent].row;
        size_t number = map_get(&known, pair_key(caller, node->row));
        if (!number) {
            vector_push(arcs, (struct arc){caller, node->row});
            map_put(&known, pair_key(caller, node->row), number = arcs->count);
        }
        weight_add(&arcs->items[number - 1].self, node->self);
        if (ROW_ID(node, &tree->nodes) >= counted_until[number]) {
            weight_add(&arcs->items[number - 1].total, node->total);
            counted_until[number] = node->end;
        }
    }
}

void call_tree_callers(const struct call_tree *tree, const id_vector *rows, struct call_tree *callers)
{
    call_tree_init(callers);
    const struct tree_node *nodes = tree->nodes.items;
    VECTOR_EACH (row, rows) {
        /* Only the outermost of recursive calls is taken, since it holds the others. */
        for (u32 i = 1; i < tree->nodes.count; i = nodes[i].row == *row ? nodes[i].end : i + 1) {
            u32 outermost = 0;
            for (u32 above = nodes[i].row == *row ? i : 0; above; above = nodes[above].parent)
                outermost = call_tree_child(callers, outermost, nodes[above].row);
            if (outermost)
                weight_add(&callers->nodes.items[outermost].self, nodes[i].total);
        }
    }
    call_tree_finish(callers);
}
