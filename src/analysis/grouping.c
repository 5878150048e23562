#include "analysis/grouping.h"

#include "analysis/twins.h"
#include "base/text.h"

/* Rows are told apart by text and not by ids, so that the same function in two builds is one row. */
struct row_identity {
    const char *name, *module, *file;
    u32 number;
};

struct wanted {
    const struct grouping *grouping;
    struct row_identity identity;
};

/* A forked child that goes on to exec is counted under the name that it ends with. */
static void pass_over_processes_before_exec(struct grouping *grouping)
{
    const struct profile *profile = grouping->breakdown->profile;
    const struct entity *entities = profile->entities.items;
    EACH_ROW (entity, &profile->entities)
        if (entity->kind == ENTITY_PROCESS && entity->parent && entities[entity->parent].number == entity->number)
            map_put(&grouping->entities_seen, entity->parent, 1);
    EACH_ROW (entity, &profile->entities)
        if (entity->kind == ENTITY_THREAD && entities[entity->parent].number == entity->number &&
            map_get(&grouping->entities_seen, entity->parent))
            map_put(&grouping->entities_seen, ROW_ID(entity, &profile->entities), 1);
}

void grouping_init(struct grouping *grouping, struct breakdown *breakdown)
{
    *grouping = (struct grouping){.breakdown = breakdown, .twins = number_twins(breakdown->profile)};
    pass_over_processes_before_exec(grouping);
    vector_push(&grouping->identities, (struct row_identity){0});
    vector_push(&breakdown->rows, (struct row){.name = ""});
}

void grouping_deinit(struct grouping *grouping)
{
    id_index_deinit(&grouping->index);
    vector_deinit(&grouping->identities);
    map_deinit(&grouping->entities_seen);
    free(grouping->twins);
}

static bool is_wanted(const void *argument, u32 id)
{
    const struct wanted *wanted = argument;
    const struct row_identity *a = &wanted->identity, *b = &wanted->grouping->identities.items[id];
    return a->number == b->number && text_equals(a->name, b->name) && text_equals(a->module, b->module) &&
           text_equals(a->file, b->file);
}

static u32 intern_row(struct grouping *grouping, struct row row, u32 number)
{
    struct breakdown *breakdown = grouping->breakdown;
    const struct profile *profile = breakdown->profile;
    struct wanted wanted = {grouping,
                            {row.name, profile_text(profile, profile->modules.items[row.module].path),
                             profile_text(profile, row.file), number}};
    u64 hash = hash_bytes(row.name, strlen(row.name)) +
               hash_bytes(wanted.identity.module, strlen(wanted.identity.module)) + number;
    u32 id = id_index_intern(&grouping->index, hash, is_wanted, &wanted, (u32)breakdown->rows.count);
    if (id == breakdown->rows.count) {
        wanted.identity.name = row.name = arena_copy(&breakdown->names, row.name, strlen(row.name));
        vector_push(&grouping->identities, wanted.identity);
        vector_push(&breakdown->rows, row);
    }
    return id;
}

u32 grouping_absent_row(struct grouping *grouping)
{
    enum key key = grouping->breakdown->key;
    const char *name = key == KEY_CENTRE       ? NO_CENTRE_NAME
                       : key == KEY_FIBER      ? "[no fiber]"
                       : key == KEY_CAPABILITY ? "[no capability]"
                                               : UNKNOWN_NAME;
    return intern_row(grouping, (struct row){.name = name, .kind = FUNCTION_MARKER}, 0);
}

static u32 line_row(struct grouping *grouping, const struct frame *frame, struct row row)
{
    const struct profile *profile = grouping->breakdown->profile;
    bool has_line = frame->file && frame->line;
    SCOPED_FREE char *name =
        has_line ? format_text("%s:%" PRIu32, path_base_name(profile_text(profile, frame->file)), frame->line)
                 : format_text("%s (no line)", row.name);
    row.function = has_line ? row.name : NULL;
    row.name = name;
    row.file = has_line ? frame->file : 0;
    row.line = has_line ? frame->line : 0;
    return intern_row(grouping, row, 0);
}

u32 grouping_frame_row(struct grouping *grouping, const struct frame *frame)
{
    const struct profile *profile = grouping->breakdown->profile;
    const struct function *function = &profile->functions.items[frame->function];
    struct row row = {.name = profile_text(profile, function->name),
                      .kind = function->kind,
                      .category = function->category,
                      .is_guest = function->flags & FUNCTION_IS_GUEST};
    enum key key = grouping->breakdown->key;
    if (function->kind > FUNCTION_NAMELESS) {
        bool is_scaffolding = function->kind == FUNCTION_CUT || text_equals(row.name, SIGNAL_FRAME_NAME);
        return is_scaffolding && key != KEY_FUNCTION && key != KEY_NAME && key != KEY_LINE
                   ? 0
                   : intern_row(grouping, row, 0);
    }
    if (key == KEY_NAME)
        return intern_row(grouping, row, function->category == CATEGORY_KERNEL);
    row.module = function->module;
    if (key == KEY_MODULE)
        return row.module
                   ? intern_row(grouping,
                                (struct row){.name = profile_module_name(profile, row.module), .module = row.module}, 0)
                   : grouping_absent_row(grouping);
    if (key == KEY_LINE)
        return line_row(grouping, frame, row);
    row.file = function->file;
    row.line = function->line;
    u32 id = intern_row(grouping, row, grouping->twins[frame->function]);
    grouping->breakdown->rows.items[id].line = grouping->breakdown->rows.items[id].line ?: row.line;
    return id;
}

u32 grouping_category_row(struct grouping *grouping, u32 node, const struct stack_category *stack)
{
    const struct profile *profile = grouping->breakdown->profile;
    if (profile_node_function(profile, node)->kind > FUNCTION_NAMELESS)
        return grouping_frame_row(
            grouping, &profile->frames.items[profile->locations.items[profile->nodes.items[node].location].frame]);
    const char *tier = grouping->breakdown->key == KEY_TIER ? stack_tier(profile, stack) : "";
    SCOPED_FREE char *with_tier = *tier ? format_text("%s (%s)", category_name(stack->category), tier) : NULL;
    return intern_row(
        grouping, (struct row){.name = with_tier ?: category_name(stack->category), .category = stack->category}, 0);
}

u32 grouping_context_row(struct grouping *grouping, const struct context *context)
{
    const struct profile *profile = grouping->breakdown->profile;
    static const char *const states[STATE_COUNT] = {"running", "waiting for a core", "blocked"};
    if (grouping->breakdown->key == KEY_STATE)
        return intern_row(grouping, (struct row){.name = states[context->state]}, 0);
    u32 id = context_entity(context, grouping->breakdown->key);
    if (!id && profile_reason(profile, ROW_ID(context, &profile->contexts)) >= REASON_KERNEL)
        return intern_row(grouping, (struct row){.name = UNSAMPLED_NAME, .kind = FUNCTION_UNSAMPLED}, 0);
    if (!id)
        return grouping_absent_row(grouping);
    const struct entity *entity = &profile->entities.items[id];
    SCOPED_FREE char *name = entity_name(profile, id);
    u32 row = intern_row(grouping, (struct row){.name = name}, 0);
    if (!map_get(&grouping->entities_seen, id) && entity->kind != ENTITY_CAPABILITY)
        grouping->breakdown->rows.items[row].members += MIN(entity->members ?: 1, UINT32_MAX);
    map_put(&grouping->entities_seen, id, 1);
    return row;
}
