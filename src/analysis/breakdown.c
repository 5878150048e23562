#include "analysis/breakdown.h"

#include "analysis/call_graph.h"
#include "analysis/grouping.h"
#include "base/text.h"

enum { MOST_CANDIDATES_SHOWN = 8 };

const char *key_name(enum key key)
{
    static const char *const names[KEY_COUNT] = {
        [KEY_FUNCTION] = "function",
        [KEY_MODULE] = "module",
        [KEY_LINE] = "line",
        [KEY_THREAD] = "thread",
        [KEY_PROCESS] = "process",
        [KEY_CATEGORY] = "category",
        [KEY_STATE] = "state",
        [KEY_TIER] = "tier",
        [KEY_CENTRE] = "centre",
        [KEY_FIBER] = "fiber",
        [KEY_CAPABILITY] = "capability",
    };
    return names[key < KEY_COUNT ? key : KEY_FUNCTION];
}

bool key_has_stacks(enum key key)
{
    return key != KEY_THREAD && key != KEY_PROCESS && key != KEY_STATE && key != KEY_FIBER && key != KEY_CAPABILITY;
}

bool profile_has_key(const struct profile *profile, enum key key)
{
    bool is_found = key != KEY_CENTRE && key != KEY_FIBER && key != KEY_CAPABILITY;
    for (size_t id = 1; !is_found && key == KEY_CENTRE && id < profile->functions.count; id++)
        is_found = profile->functions.items[id].flags & FUNCTION_IS_CENTRE;
    for (size_t id = 1; !is_found && key != KEY_CENTRE && id < profile->entities.count; id++)
        is_found = profile->entities.items[id].kind == (key == KEY_FIBER ? ENTITY_FIBER : ENTITY_CAPABILITY);
    return is_found;
}

struct error *require_key(const struct profile *profile, enum key key)
{
    if (profile_has_key(profile, key))
        return NULL;
    return error_advise(error_failure("the profile has no %s", key == KEY_CENTRE  ? "cost centres"
                                                               : key == KEY_FIBER ? "fibers"
                                                                                  : "capabilities"),
                        "They come from a program that uses libspent and was started by spent, or from Haskell%s.",
                        key == KEY_CENTRE ? " built with -prof" : "");
}

struct expansion {
    struct grouping *grouping;
    id_vector chain;
};

static u32 frame_row(struct grouping *grouping, u32 frame)
{
    struct breakdown *breakdown = grouping->breakdown;
    if (!breakdown->frame_rows[frame])
        breakdown->frame_rows[frame] = grouping_frame_row(grouping, &breakdown->profile->frames.items[frame]);
    return breakdown->frame_rows[frame];
}

/* Adds a location's frames under `parent`, outermost first, and returns the last node. */
static u32 expand_location(struct expansion *expansion, u32 parent, u32 location)
{
    struct breakdown *breakdown = expansion->grouping->breakdown;
    const struct frame *frames = breakdown->profile->frames.items;
    for (u32 frame = breakdown->profile->locations.items[location].frame; frame; frame = frames[frame].caller)
        vector_push(&expansion->chain, frame);
    bool joins_repeats = breakdown->key == KEY_MODULE;
    while (expansion->chain.count) {
        u32 frame = expansion->chain.items[--expansion->chain.count];
        u32 row = frame_row(expansion->grouping, frame);
        if (!row || (joins_repeats && breakdown->tree.nodes.items[parent].row == row))
            continue;
        parent = call_tree_child(&breakdown->tree, parent, row);
        bool is_inlined = breakdown->tree.nodes.items[parent].is_inlined = frames[frame].caller && !joins_repeats;
        breakdown->rows.items[row].is_inlined |= is_inlined;
        breakdown->rows.items[row].is_real |= !is_inlined;
    }
    return parent;
}

static u32 expand_node(struct expansion *expansion, const struct selected *selected, u32 parent, u32 node)
{
    struct breakdown *breakdown = expansion->grouping->breakdown;
    if (breakdown->key != KEY_CATEGORY && breakdown->key != KEY_TIER)
        return expand_location(expansion, parent, breakdown->profile->nodes.items[node].location);
    u32 row = grouping_category_row(expansion->grouping, node, &selected->categories[node]);
    return !row || breakdown->tree.nodes.items[parent].row == row ? parent
                                                                  : call_tree_child(&breakdown->tree, parent, row);
}

static void add_weight(struct grouping *grouping, u32 node, struct weight weight)
{
    struct call_tree *tree = &grouping->breakdown->tree;
    if (weight_is_zero(weight))
        return;
    node = node ?: call_tree_child(tree, 0, grouping_absent_row(grouping));
    weight_add(&tree->nodes.items[node].self, weight);
}

static void add_stacks(struct grouping *grouping, const struct selected *selected, const struct weight *weights)
{
    const struct profile *profile = grouping->breakdown->profile;
    const struct node *nodes = profile->nodes.items;
    SCOPED_FREE bool *is_needed = NEW_ARRAY(bool, profile->nodes.count);
    for (size_t id = profile->nodes.count; id--;)
        if (is_needed[id] || !weight_is_zero(weights[id]))
            is_needed[id] = is_needed[nodes[id].parent] = true;

    SCOPED_FREE u32 *tree_nodes = NEW_ARRAY(u32, profile->nodes.count);
    struct expansion expansion = {grouping};
    for (size_t id = 0; id < profile->nodes.count; id++) {
        if (id && is_needed[id])
            tree_nodes[id] = expand_node(&expansion, selected, tree_nodes[nodes[id].parent], (u32)id);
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

static u32 entry_row(struct grouping *grouping, u32 location)
{
    const struct profile *profile = grouping->breakdown->profile;
    u32 frame = profile->locations.items[location].frame;
    while (profile->frames.items[frame].caller)
        frame = profile->frames.items[frame].caller;
    return frame_row(grouping, frame);
}

static void add_uncounted(struct grouping *grouping)
{
    EACH_ROW (uncounted, &grouping->breakdown->profile->uncounted) {
        u32 row = entry_row(grouping, uncounted->location);
        grouping->breakdown->rows.items[row].call_count = CALLS_NOT_COUNTED;
    }
}

static void qualify_calls(struct breakdown *breakdown)
{
    const struct profile *profile = breakdown->profile;
    bool was_patched = false;
    EACH_ROW (module, &profile->modules)
        was_patched |= (module->flags & MODULE_HAS_CALLS) && breakdown->key != KEY_CENTRE;
    EACH_ROW (row, &breakdown->rows) {
        bool is_whole = !was_patched || (profile->modules.items[row->module].flags & MODULE_HAS_CALLS);
        if (row->calls)
            row->call_count = is_whole && row->call_count != CALLS_NOT_COUNTED ? CALLS_EXACT : CALLS_AT_LEAST;
        else if (was_patched && row->is_real && row->kind <= FUNCTION_NAMELESS && row->category != CATEGORY_KERNEL)
            row->call_count = CALLS_NOT_COUNTED;
    }
}

/* A call comes from the innermost of inlined functions, as in a stack, and goes to the outermost. */
static void add_counted_arcs(struct grouping *grouping, u32 metric, bool of_centres)
{
    struct breakdown *breakdown = grouping->breakdown;
    const struct profile *profile = breakdown->profile;
    SCOPED(map_deinit) struct map places = {0};
    EACH_ROW (counted, &profile->arcs) {
        if (counted->metric ? counted->metric != metric || breakdown->has_stacks : !counted->value)
            continue;
        if (of_centres !=
            !!(profile->functions.items[profile_real_function(profile, counted->callee)].flags & FUNCTION_IS_CENTRE))
            continue;
        u32 caller = counted->caller ? frame_row(grouping, profile->locations.items[counted->caller].frame) : 0,
            callee = entry_row(grouping, counted->callee);
        if (!map_get(&places, pair_key(caller, callee))) {
            vector_push(&breakdown->counted, (struct arc){caller, callee});
            map_put(&places, pair_key(caller, callee), breakdown->counted.count);
        }
        struct arc *arc = &breakdown->counted.items[map_get(&places, pair_key(caller, callee)) - 1];
        u64 *sum = counted->metric ? &arc->total.value : &arc->calls;
        *sum += MIN(counted->value, UINT64_MAX - *sum);
        breakdown->has_calls |= !counted->metric;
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
    return COMPARE(b->self.value, a->self.value) ?: COMPARE(b->total.value, a->total.value) ?: COMPARE(b->calls, a->calls) ?: COMPARE(a, b);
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
    VECTOR_EACH (arc, &breakdown->counted) {
        arc->caller = place[arc->caller];
        arc->callee = place[arc->callee];
    }
    for (size_t frame = 0; frame < breakdown->profile->frames.count; frame++)
        breakdown->frame_rows[frame] = place[breakdown->frame_rows[frame]];
}

void breakdown_init(struct breakdown *breakdown, const struct selected *selected, enum key key)
{
    const struct profile *profile = selected->profile;
    const struct metric *metric = &profile->metrics.items[selected->metric];
    /* Counted arcs have neither times nor stacks, so no selection can be applied to them. */
    bool uses_arcs = selected->is_everything && (key == KEY_FUNCTION || key == KEY_NAME || key == KEY_CENTRE);
    bool of_centres = key == KEY_CENTRE || (metric->flags & METRIC_OF_CENTRES);
    *breakdown =
        (struct breakdown){.profile = profile, .key = key, .frame_rows = NEW_ARRAY(u32, profile->frames.count)};
    breakdown->has_stacks = metric->flags & METRIC_HAS_STACKS;
    breakdown->has_totals = breakdown->has_stacks || uses_arcs || !key_has_stacks(key);
    breakdown->totals_are_estimates = uses_arcs && !(metric->flags & (METRIC_HAS_STACKS | METRIC_HAS_ARCS));
    call_tree_init(&breakdown->tree);
    SCOPED(grouping_deinit) struct grouping grouping;
    grouping_init(&grouping, breakdown);
    if (key_has_stacks(key))
        add_stacks(&grouping, selected, key == KEY_CENTRE ? selected->centres : selected->nodes);
    else
        add_contexts(&grouping, selected->contexts);
    if (uses_arcs)
        add_counted_arcs(&grouping, selected->metric, of_centres);
    if (uses_arcs && !of_centres)
        add_uncounted(&grouping);
    call_tree_finish(&breakdown->tree);
    sum_rows(breakdown);
    if (breakdown->counted.count)
        call_graph_complete(breakdown, metric);
    if (breakdown->has_calls)
        qualify_calls(breakdown);
    sort_rows(breakdown);
}

void breakdown_deinit(struct breakdown *breakdown)
{
    vector_deinit(&breakdown->rows);
    call_tree_deinit(&breakdown->tree);
    arena_deinit(&breakdown->names);
    vector_deinit(&breakdown->counted);
    free(TAKE(breakdown->frame_rows));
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
