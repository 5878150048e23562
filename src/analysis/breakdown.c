#include "analysis/breakdown.h"

#include "analysis/grouping.h"
#include "base/text.h"

enum { MOST_CANDIDATES_SHOWN = 8 };

const char *key_name(enum key key)
{
    static const char *const names[KEY_COUNT] = {
        [KEY_FUNCTION] = "function", [KEY_MODULE] = "module",     [KEY_LINE] = "line",   [KEY_THREAD] = "thread",
        [KEY_PROCESS] = "process",   [KEY_CATEGORY] = "category", [KEY_STATE] = "state",
    };
    return names[key < KEY_COUNT ? key : KEY_FUNCTION];
}

bool key_has_stacks(enum key key)
{
    return key != KEY_THREAD && key != KEY_PROCESS && key != KEY_STATE;
}

struct expansion {
    struct grouping *grouping;
    u32 *frame_rows; /* by frame: its row + 1, once it is known */
    id_vector chain;
};

/* Adds a location's frames under `parent`, outermost first, and returns the last node. */
static u32 expand_location(struct expansion *expansion, u32 parent, u32 location)
{
    struct breakdown *breakdown = expansion->grouping->breakdown;
    const struct frame *frames = breakdown->profile->frames.items;
    for (u32 frame = breakdown->profile->locations.items[location].frame; frame; frame = frames[frame].caller)
        vector_push(&expansion->chain, frame);
    bool joins_repeats = breakdown->key == KEY_MODULE || breakdown->key == KEY_CATEGORY;
    while (expansion->chain.count) {
        u32 frame = expansion->chain.items[--expansion->chain.count];
        if (!expansion->frame_rows[frame])
            expansion->frame_rows[frame] = grouping_frame_row(expansion->grouping, &frames[frame]) + 1;
        u32 row = expansion->frame_rows[frame] - 1;
        if (!row || (joins_repeats && breakdown->tree.nodes.items[parent].row == row))
            continue;
        parent = call_tree_child(&breakdown->tree, parent, row);
        breakdown->tree.nodes.items[parent].is_inlined = frames[frame].caller && !joins_repeats;
    }
    return parent;
}

static void add_weight(struct grouping *grouping, u32 node, struct weight weight)
{
    struct call_tree *tree = &grouping->breakdown->tree;
    if (weight_is_zero(weight))
        return;
    node = node ?: call_tree_child(tree, 0, grouping_unknown_row(grouping));
    weight_add(&tree->nodes.items[node].self, weight);
}

static void add_stacks(struct grouping *grouping, const struct weight *weights)
{
    const struct profile *profile = grouping->breakdown->profile;
    const struct node *nodes = profile->nodes.items;
    SCOPED_FREE bool *is_needed = NEW_ARRAY(bool, profile->nodes.count);
    for (size_t id = profile->nodes.count; id--;)
        if (is_needed[id] || !weight_is_zero(weights[id]))
            is_needed[id] = is_needed[nodes[id].parent] = true;

    SCOPED_FREE u32 *tree_nodes = NEW_ARRAY(u32, profile->nodes.count);
    SCOPED_FREE u32 *frame_rows = NEW_ARRAY(u32, profile->frames.count);
    struct expansion expansion = {grouping, frame_rows};
    for (size_t id = 0; id < profile->nodes.count; id++) {
        if (id && is_needed[id])
            tree_nodes[id] = expand_location(&expansion, tree_nodes[nodes[id].parent], nodes[id].location);
        add_weight(grouping, tree_nodes[id], weights[id]);
    }
    vector_deinit(&expansion.chain);
}

static void add_contexts(struct grouping *grouping, const struct weight *weights)
{
    const struct profile *profile = grouping->breakdown->profile;
    VECTOR_EACH (context, &profile->contexts) {
        struct weight weight = weights[ROW_ID(context, &profile->contexts)];
        if (!weight_is_zero(weight))
            add_weight(grouping,
                       call_tree_child(&grouping->breakdown->tree, 0, grouping_context_row(grouping, context)), weight);
    }
}

static void sum_rows(struct breakdown *breakdown)
{
    SCOPED_FREE u32 *counted_until = NEW_ARRAY(u32, breakdown->rows.count);
    EACH_ROW (node, &breakdown->tree.nodes) {
        struct row *row = &breakdown->rows.items[node->row];
        weight_add(&row->self, node->self);
        if (ROW_ID(node, &breakdown->tree.nodes) >= counted_until[node->row]) {
            weight_add(&row->total, node->total);
            counted_until[node->row] = node->end;
        }
    }
}

static int compare_rows(const void *left, const void *right, void *all_rows)
{
    const struct row *a = (const struct row *)all_rows + *(const u32 *)left,
                     *b = (const struct row *)all_rows + *(const u32 *)right;
    return COMPARE(b->self.value, a->self.value) ?: COMPARE(b->total.value, a->total.value) ?: COMPARE(a, b);
}

static void sort_rows(struct breakdown *breakdown)
{
    size_t count = breakdown->rows.count;
    SCOPED_FREE struct row *unsorted = breakdown->rows.items;
    SCOPED_FREE u32 *order = NEW_ARRAY(u32, count);
    SCOPED_FREE u32 *place = NEW_ARRAY(u32, count);
    for (u32 i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order + 1, count - 1, sizeof *order, compare_rows, unsorted);
    breakdown->rows.items = NEW_ARRAY(struct row, breakdown->rows.capacity = count);
    for (u32 i = 0; i < count; i++) {
        breakdown->rows.items[i] = unsorted[order[i]];
        place[order[i]] = i;
    }
    EACH_ROW (node, &breakdown->tree.nodes)
        node->row = place[node->row];
}

void breakdown_init(struct breakdown *breakdown, const struct selected *selected, enum key key)
{
    *breakdown = (struct breakdown){.profile = selected->profile, .key = key};
    call_tree_init(&breakdown->tree);
    SCOPED(grouping_deinit) struct grouping grouping;
    grouping_init(&grouping, breakdown);
    if (key_has_stacks(key))
        add_stacks(&grouping, selected->nodes);
    else
        add_contexts(&grouping, selected->contexts);
    call_tree_finish(&breakdown->tree);
    sum_rows(breakdown);
    sort_rows(breakdown);
}

void breakdown_deinit(struct breakdown *breakdown)
{
    vector_deinit(&breakdown->rows);
    call_tree_deinit(&breakdown->tree);
    arena_deinit(&breakdown->names);
}

/* "parse" is what people call "ns::parse<int>(char const*)". */
static bool is_short_for(const char *full_name, const char *name)
{
    for (const char *at = full_name; *name && (at = strstr(at, name)); at++) {
        size_t before = (size_t)(at - full_name);
        bool is_outside_brackets = !memchr(full_name, '(', before) || text_starts_with(full_name, "(anonymous");
        if ((!before || strchr(":.", at[-1])) && strchr("(<[", at[strlen(name)]) && is_outside_brackets)
            return true;
    }
    return false;
}

static bool contains(const char *full_name, const char *name)
{
    return strstr(full_name, name) != NULL;
}

static struct error *check_unambiguous(const struct breakdown *breakdown, const char *name, const id_vector *rows)
{
    SCOPED_BUFFER(candidates);
    bool differ = false;
    VECTOR_EACH (id, rows) {
        const char *candidate = breakdown->rows.items[*id].name;
        differ |= !text_equals(candidate, breakdown->rows.items[rows->items[0]].name);
        if (id - rows->items < MOST_CANDIDATES_SHOWN)
            buffer_printf(&candidates, "\n  %s", candidate);
    }
    if (!differ)
        return NULL;
    return error_advise(error_failure("'%s' fits %zu %s names", name, rows->count, key_name(breakdown->key)),
                        "Give one in full:%s", buffer_text(&candidates));
}

struct error *breakdown_find(const struct breakdown *breakdown, const char *name, id_vector *rows)
{
    static bool (*const tests[])(const char *, const char *) = {text_equals, is_short_for, contains};
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        EACH_ROW (row, &breakdown->rows)
            if (tests[i](row->name, name))
                vector_push(rows, ROW_ID(row, &breakdown->rows));
        if (rows->count)
            return check_unambiguous(breakdown, name, rows);
    }
    struct suggestion suggestion = {.typed = name};
    EACH_ROW (row, &breakdown->rows)
        suggestion_offer(&suggestion, row->name);
    struct error *error = error_failure("no sample has a %s called '%s'", key_name(breakdown->key), name);
    return suggestion.best ? error_advise(error, "Did you mean %s?", suggestion.best)
                           : error_advise(error, "`spent report` lists the names.");
}
