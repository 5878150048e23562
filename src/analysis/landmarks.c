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
    SCOPED_FREE u32 *guests = NEW_ARRAY(u32, tree->nodes.count);
    SCOPED(map_deinit) struct map sums = {0};
    EACH_ROW (node, &tree->nodes) {
        u32 host = nearest[ROW_ID(node, &tree->nodes)] =
            is_landmark(functions, node) ? node->row : nearest[node->parent];
        u32 guest = guests[ROW_ID(node, &tree->nodes)] =
            functions->rows.items[node->row].is_guest ? node->row : guests[node->parent];
        host = guest && !node->is_inlined ? guest : host;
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
    bool has_guest = false;
    /* The heaviest child comes right after its parent. */
    for (u32 i = 1; i < tree[i - 1].end && share_of(tree[i].total.value, tree[0].total.value) >= LEAST_SHARE_ON_PATH;
         i++) {
        bool is_guest = functions->rows.items[tree[i].row].is_guest;
        /* In a VM the path is that of the program which it runs. */
        if (is_guest && !has_guest)
            nodes->count = 0;
        has_guest |= is_guest;
        if ((has_guest ? is_guest : is_landmark(functions, &tree[i])) && !is_on_path[tree[i].row] &&
            !is_start_up(functions->rows.items[tree[i].row].name))
            vector_push(nodes, i);
        is_on_path[tree[i].row] = true;
    }
}

u64 *guest_values(const struct breakdown *functions)
{
    u64 *values = NEW_ARRAY(u64, functions->rows.count);
    SCOPED_FREE u32 *guests = NEW_ARRAY(u32, functions->tree.nodes.count);
    EACH_ROW (node, &functions->tree.nodes) {
        u32 guest = guests[ROW_ID(node, &functions->tree.nodes)] =
            functions->rows.items[node->row].is_guest ? node->row : guests[node->parent];
        values[guest] += node->self.value;
    }
    return values;
}
