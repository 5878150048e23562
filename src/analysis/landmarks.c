#include "analysis/landmarks.h"

#include "base/text.h"

static const double LEAST_SHARE_ON_PATH = 0.25;

static bool is_landmark(const struct breakdown *functions, const struct tree_node *node)
{
    const struct row *row = &functions->rows.items[node->row];
    return !node->is_inlined && row->kind == FUNCTION_NAMED && row->category != CATEGORY_KERNEL;
}

struct host *find_hosts(const struct breakdown *functions)
{
    const struct call_tree *tree = &functions->tree;
    struct host *hosts = NEW_ARRAY(struct host, functions->rows.count);
    SCOPED_FREE u32 *nearest = NEW_ARRAY(u32, tree->nodes.count);
    SCOPED(map_deinit) struct map sums = {0};
    EACH_ROW (node, &tree->nodes) {
        u32 host = nearest[ROW_ID(node, &tree->nodes)] =
            is_landmark(functions, node) ? node->row : nearest[node->parent];
        if (!host || host == node->row || !node->self.value)
            continue;
        u64 sum = map_get(&sums, pair_key(node->row, host)) + node->self.value;
        map_put(&sums, pair_key(node->row, host), sum);
        if (sum > functions->rows.items[node->row].self.value / 2)
            hosts[node->row] = (struct host){host, sum};
    }
    return hosts;
}

static bool is_start_up(const char *name)
{
    static const char *const prefixes[] = {"__libc_start", "std::rt::lang_start",
                                           "std::sys::", "std::sys_common::", "core::ops::function::"};
    static const char *const names[] = {"_start", "clone", "clone3", "__clone", "__clone3", "start_thread"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(name, prefixes[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equals(name, names[i]))
            return true;
    return false;
}

void find_hot_path(const struct breakdown *functions, id_vector *nodes)
{
    const struct tree_node *tree = functions->tree.nodes.items;
    SCOPED_FREE bool *is_on_path = NEW_ARRAY(bool, functions->rows.count);
    /* The heaviest child comes right after its parent. */
    for (u32 i = 1; i < tree[i - 1].end && share_of(tree[i].total.value, tree[0].total.value) >= LEAST_SHARE_ON_PATH;
         i++) {
        if (is_landmark(functions, &tree[i]) && !is_on_path[tree[i].row] &&
            !is_start_up(functions->rows.items[tree[i].row].name))
            vector_push(nodes, i);
        is_on_path[tree[i].row] = true;
    }
}
