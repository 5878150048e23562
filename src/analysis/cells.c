#include "analysis/cells.h"

#include "analysis/twins.h"
#include "base/text.h"

enum {
    MOST_CELLS = 300000,
    MOST_STACKS = 60000,
    MOST_SPOTS = 16384,
    MOST_BUCKETS = 4096,
    FEW_BUCKETS = 32,
    MOST_NAMES = 48
};
enum { OTHER_FUNCTION = 1 };
static const u64 FINEST_BUCKET_NS = 250 * NS_PER_US;

struct reduction {
    struct cells *cells;
    const struct profile *profile;
    u32 *node_stacks, *location_spots;
    id_vector rough_spots; /* by spot: that of the rest of its function */
    struct id_index index;
    struct cell wanted;
    bool folds_lanes;
};

static void place_functions(struct cells *cells, bool by_name)
{
    const struct profile *profile = cells->selected->profile;
    cells->function_places = NEW_ARRAY(u32, profile->functions.count);
    vector_push(&cells->functions, 0);
    vector_push(&cells->functions, UINT32_MAX);
    SCOPED(map_deinit) struct map places = {0};
    SCOPED_FREE u32 *twins = number_twins(profile);
    EACH_ROW (function, &profile->functions) {
        const u32 identity[] = {profile->modules.items[function->module].path, function->file,
                                twins[ROW_ID(function, &profile->functions)]};
        const char *name = profile_text(profile, function->name);
        u64 key = hash_bytes(name, strlen(name)) ^ (by_name ? 0 : hash_bytes(identity, sizeof identity));
        if (!map_get(&places, key)) {
            map_put(&places, key, cells->functions.count);
            vector_push(&cells->functions, ROW_ID(function, &profile->functions));
        }
        cells->function_places[ROW_ID(function, &profile->functions)] = (u32)map_get(&places, key);
    }
}

static int compare_falling(const void *a, const void *b)
{
    return COMPARE(*(const double *)b, *(const double *)a);
}

/* The share that one must exceed to be among the `most` largest. */
static double threshold(const double *shares, size_t count, size_t most)
{
    if (count <= most)
        return 0;
    SCOPED_FREE double *sorted = memcpy(NEW_ARRAY(double, count), shares, count * sizeof *shares);
    qsort(sorted, count, sizeof *sorted, compare_falling);
    return sorted[most];
}

static void fold_stacks(struct reduction *reduction, const double *node_shares)
{
    struct cells *cells = reduction->cells;
    SCOPED(histories_deinit) struct histories all = {0};
    reduction->node_stacks = histories_expand(&all, cells->selected, cells->function_places);
    SCOPED_FREE double *shares = NEW_ARRAY(double, all.stacks.count);
    for (size_t node = 0; node < reduction->profile->nodes.count; node++)
        shares[reduction->node_stacks[node]] += node_shares[node];
    for (size_t i = all.stacks.count - 1; i; i--)
        shares[all.stacks.items[i].parent] += shares[i];
    double least = threshold(shares, all.stacks.count, MOST_STACKS);
    SCOPED_FREE u32 *places = NEW_ARRAY(u32, all.stacks.count);
    SCOPED_FREE u32 *others = NEW_ARRAY(u32, all.stacks.count);
    vector_push(&cells->stacks, (struct function_stack){0});
    EACH_ROW (stack, &all.stacks) {
        u32 id = ROW_ID(stack, &all.stacks), parent = places[stack->parent];
        bool is_kept = shares[id] > least, is_under_other = cells->stacks.items[parent].function == OTHER_FUNCTION;
        if (shares[id] > 0 && !is_under_other && (is_kept || !others[stack->parent])) {
            vector_push(&cells->stacks, (struct function_stack){parent, is_kept ? stack->function : OTHER_FUNCTION,
                                                                stack->depth, stack->category});
            *(is_kept ? &places[id] : &others[stack->parent]) = (u32)cells->stacks.count - 1;
            cells->folds_stacks |= !is_kept;
        }
        places[id] = places[id] ?: is_under_other ? parent : others[stack->parent];
    }
    for (size_t node = 0; node < reduction->profile->nodes.count; node++)
        reduction->node_stacks[node] = places[reduction->node_stacks[node]];
}

static void choose_spots(struct reduction *reduction, const double *node_shares)
{
    struct cells *cells = reduction->cells;
    const struct profile *profile = reduction->profile;
    SCOPED_FREE double *shares = NEW_ARRAY(double, profile->locations.count);
    EACH_ROW (node, &profile->nodes)
        shares[node->location] += node_shares[ROW_ID(node, &profile->nodes)];
    double least = threshold(shares, profile->locations.count, MOST_SPOTS);
    reduction->location_spots = NEW_ARRAY(u32, profile->locations.count);
    SCOPED(map_deinit) struct map rough = {0};
    vector_push(&cells->spots, (struct spot){0});
    vector_push(&reduction->rough_spots, 0);
    EACH_ROW (location, &profile->locations) {
        u32 id = ROW_ID(location, &profile->locations), function = profile_real_function(profile, id);
        if (shares[id] <= 0 || (!location->address && !profile->frames.items[location->frame].line))
            continue;
        if (!map_get(&rough, function) && (shares[id] > least || rough.count < MOST_SPOTS)) {
            map_put(&rough, function, vector_push(&reduction->rough_spots, (u32)cells->spots.count));
            vector_push(&cells->spots, (struct spot){id});
        }
        reduction->location_spots[id] = shares[id] > least ? (u32)cells->spots.count : (u32)map_get(&rough, function);
        cells->folds_spots |= shares[id] <= least;
        if (shares[id] > least) {
            vector_push(&cells->spots, (struct spot){id, true});
            vector_push(&reduction->rough_spots, (u32)map_get(&rough, function));
        }
    }
}

/* Gives the entities of one kind their names: each its own if they are few, else one for all that are called alike. */
static void name_entities(struct cells *cells, enum entity_kind kind, u32 *names)
{
    const struct profile *profile = cells->selected->profile;
    size_t count = 0;
    EACH_ROW (entity, &profile->entities)
        count += entity->kind == kind;
    SCOPED(map_deinit) struct map known = {0};
    EACH_ROW (entity, &profile->entities) {
        u32 id = ROW_ID(entity, &profile->entities);
        if (entity->kind != kind)
            continue;
        SCOPED_FREE char *plain = count > MOST_NAMES && !entity->name && kind != ENTITY_CAPABILITY
                                      ? copy_text("unnamed")
                                      : entity_name(profile, id);
        SCOPED_FREE char *name = count <= MOST_NAMES && kind == ENTITY_THREAD
                                     ? format_text("%s %" PRIu32, plain, entity->number)
                                     : TAKE(plain);
        u64 key = hash_bytes(name, strlen(name));
        bool is_beyond = !map_get(&known, key) && known.count >= MOST_NAMES && kind != ENTITY_CAPABILITY;
        key = is_beyond ? 0 : key;
        if (!map_get(&known, key)) {
            map_put(&known, key, cells->names.count);
            vector_push(&cells->names, is_beyond ? copy_text(OTHER_NAME) : TAKE(name));
        }
        names[id] = (u32)map_get(&known, key);
    }
}

static void choose_lanes(struct cells *cells)
{
    const struct profile *profile = cells->selected->profile;
    SCOPED_FREE u32 *names = NEW_ARRAY(u32, profile->entities.count);
    vector_push(&cells->names, copy_text(""));
    for (enum entity_kind kind = ENTITY_THREAD; kind <= ENTITY_CAPABILITY; kind++)
        name_entities(cells, kind, names);
    cells->context_lanes = NEW_ARRAY(u32, profile->contexts.count);
    SCOPED(map_deinit) struct map known = {0};
    VECTOR_EACH (context, &profile->contexts) {
        struct lane lane = {names[context->thread], names[context->fiber], names[context->capability], context->state};
        u64 key = hash_bytes(&lane, sizeof lane);
        if (!map_get(&known, key)) {
            vector_push(&cells->lanes, lane);
            map_put(&known, key, cells->lanes.count);
        }
        cells->context_lanes[ROW_ID(context, &profile->contexts)] = (u32)map_get(&known, key) - 1;
    }
}

static bool cell_matches(const void *argument, u32 id)
{
    const struct reduction *reduction = argument;
    return !memcmp(&reduction->cells->items.items[id - 1], &reduction->wanted, offsetof(struct cell, weight));
}

static void add_cell(struct reduction *reduction, struct cell cell)
{
    struct cells *cells = reduction->cells;
    reduction->wanted = cell;
    u32 id = id_index_intern(&reduction->index, hash_bytes(&cell, offsetof(struct cell, weight)), cell_matches,
                             reduction, (u32)cells->items.count + 1);
    if (id > cells->items.count)
        vector_push(&cells->items, cell);
    else
        weight_add(&cells->items.items[id - 1].weight, cell.weight);
}

/* Gives up one step of detail: time down to a point, then addresses, the rest of time, and lanes. False if none is
 * left. */
static bool coarsen(struct reduction *reduction)
{
    struct cells *cells = reduction->cells;
    u64 buckets = cells->duration / cells->bucket_width;
    bool drops_spots = buckets <= FEW_BUCKETS && reduction->rough_spots.count, halves = !drops_spots && buckets;
    if (!drops_spots && !halves && reduction->folds_lanes)
        return false;
    reduction->folds_lanes |= !drops_spots && !halves;
    cells->bucket_width <<= halves;
    size_t count = cells->items.count;
    cells->items.count = 0;
    id_index_deinit(&reduction->index);
    for (size_t i = 0; i < count; i++) {
        struct cell cell = cells->items.items[i];
        cell.bucket >>= halves;
        cell.spot = drops_spots ? reduction->rough_spots.items[cell.spot] : cell.spot;
        cell.lane = reduction->folds_lanes ? 0 : cell.lane;
        add_cell(reduction, cell);
    }
    for (size_t i = 0; drops_spots && i < reduction->profile->locations.count; i++)
        reduction->location_spots[i] = reduction->rough_spots.items[reduction->location_spots[i]];
    if (drops_spots)
        vector_deinit(&reduction->rough_spots);
    cells->folds_spots |= drops_spots;
    return true;
}

/* A wait is spread over the time that it lasted. */
static void add_sample(struct reduction *reduction, const struct sample *sample)
{
    struct cells *cells = reduction->cells;
    const struct profile *profile = reduction->profile;
    struct cell cell = {sample->metric,
                        0,
                        reduction->folds_lanes ? 0 : cells->context_lanes[sample->context],
                        reduction->node_stacks[sample->node],
                        sample->centre ? reduction->node_stacks[sample->centre] : 0,
                        reduction->location_spots[profile->nodes.items[sample->node].location],
                        {0, sample->count}};
    bool is_wait = profile->contexts.items[sample->context].state != STATE_RUNNING;
    for (u64 at = MIN(sample->time, cells->duration), left = sample->value; left || cell.weight.samples;
         cell.weight.samples = 0) {
        u64 room = cells->bucket_width - at % cells->bucket_width;
        cell.bucket = (u32)(at / cells->bucket_width);
        cell.weight.value = is_wait && room <= cells->duration - at ? MIN(left, room) : left;
        add_cell(reduction, cell);
        left -= cell.weight.value;
        at += cell.weight.value;
    }
    while (cells->items.count > MOST_CELLS && coarsen(reduction)) {
    }
}

void cells_init(struct cells *cells, const struct selected *selected, bool by_name)
{
    const struct profile *profile = selected->profile;
    *cells = (struct cells){selected};
    struct reduction reduction = {cells, profile};
    SCOPED_FREE double *node_shares = NEW_ARRAY(double, profile->nodes.count);
    EACH_ROW (run, &profile->runs)
        cells->duration = MAX(cells->duration, run->duration);
    EACH_SAMPLE (sample, &profile->samples) {
        double share =
            selected_keeps(selected, sample) ? share_of(sample->value, selected->metrics[sample->metric].value) : 0;
        node_shares[sample->node] += share;
        node_shares[sample->centre] += sample->centre ? share : 0;
        cells->duration = MAX(cells->duration, sample->time);
    }
    cells->duration = MIN(cells->duration, UINT64_MAX / 4);
    cells->bucket_width = MAX(cells->duration / MOST_BUCKETS + 1, FINEST_BUCKET_NS);
    place_functions(cells, by_name);
    fold_stacks(&reduction, node_shares);
    choose_spots(&reduction, node_shares);
    choose_lanes(cells);
    EACH_SAMPLE (sample, &profile->samples)
        if (sample->value && selected_keeps(selected, sample))
            add_sample(&reduction, sample);
    free(reduction.node_stacks);
    free(reduction.location_spots);
    vector_deinit(&reduction.rough_spots);
    id_index_deinit(&reduction.index);
}

void cells_deinit(struct cells *cells)
{
    vector_deinit(&cells->functions);
    free(cells->function_places);
    vector_deinit(&cells->stacks);
    vector_deinit(&cells->spots);
    vector_deinit(&cells->lanes);
    text_vector_deinit(&cells->names);
    free(cells->context_lanes);
    vector_deinit(&cells->items);
}
