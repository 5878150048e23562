#include "record/stack_walker.h"

#include "unwind/go_rules.h"
#include "unwind/rule_table.h"

struct image_rules {
    struct rule_table *table;
    struct map found; /* position -> its rule, or the image_rules itself where it has none */
};

struct walk {
    struct frame_visitor visitor;
    struct stack_walker *walker;
    struct address_space *space;
    /* Of the previous frame, since the next is usually in the same file. */
    struct region *region;
    struct image_rules *rules;
    /* In deep recursion it is usually the very same. */
    struct frame_position position;
    const struct unwind_rule *rule;
    struct simple_rule adjusted; /* for a frame whose rule is made on the spot */
    pid_t pid;
    bool holds_generated_code, was_generated, is_in_haskell;
};

static void *load_rules(void *argument, struct image *image)
{
    (void)argument;
    struct image_rules *rules = NEW(struct image_rules);
    rules->table = image->binary ? rule_table_create(image->binary) : NULL;
    return rules;
}

static void unload_rules(void *tables)
{
    SCOPED_FREE struct image_rules *rules = tables;
    rule_table_destroy(rules->table);
    map_deinit(&rules->found);
}

void stack_walker_init(struct stack_walker *walker, struct image_catalog *catalog)
{
    *walker = (struct stack_walker){.rules = {.load = load_rules, .unload = unload_rules}, .catalog = catalog};
}

void stack_walker_deinit(struct stack_walker *walker)
{
    image_cache_deinit(&walker->rules);
    haskell_frames_deinit(&walker->haskell);
    vector_deinit(&walker->stack.frames);
    vector_deinit(&walker->stack.regions);
}

void stack_walker_begin(struct stack_walker *walker, u64 now)
{
    image_cache_sweep(&walker->rules, now);
    walker->stack.frames.count = 0;
    walker->stack.regions.count = 0;
    walker->stack.left_known_code = false;
    walker->stack.end = STACK_WHOLE;
    walker->stack.time = now;
    walker->stack.purpose = (struct purpose){0};
    walker->stack.haskell = (struct haskell_thread){0};
}

static const struct unwind_rule *find_rule(struct image_rules *rules, u64 address, bool in_call)
{
    if (!rules->table)
        return NULL;
    u64 key = address << 1 | in_call;
    const void *found = map_get_pointer(&rules->found, key);
    if (!found) {
        found = rule_table_find(rules->table, address, in_call) ?: (const void *)rules;
        map_put_pointer(&rules->found, key, found);
    }
    return found == rules ? NULL : found;
}

static bool is_trampolines(const struct image *image)
{
    const struct patch_map *patches = image->patches;
    return patches && patches->original != image;
}

static bool is_counting_code(const struct image *image)
{
    return image->is_call_counter || is_trampolines(image);
}

void stack_touch(struct stack *stack, struct region *region)
{
    VECTOR_EACH (known, &stack->regions)
        if (*known == region)
            return;
    vector_push(&stack->regions, region);
}

static bool enter_region(struct walk *walk, u64 address)
{
    if (walk->region && address >= walk->region->start && address < walk->region->end)
        return true;
    walk->region = vector_find_range(&walk->space->regions, address);
    if (!walk->region)
        return false;
    walk->rules = image_cache_get(&walk->walker->rules, walk->region->image);
    if (!is_counting_code(walk->region->image))
        stack_touch(&walk->walker->stack, walk->region);
    return true;
}

/* However deep the counting goes, it is one frame. */
static void add_counting_frame(struct stack *stack)
{
    if (!stack->frames.count || vector_last(&stack->frames)->image ||
        vector_last(&stack->frames)->address != MARKER_COUNTING)
        vector_push(&stack->frames, (struct stack_frame){NULL, MARKER_COUNTING});
}

/* A trampoline is shown as the code that it stands for. */
static const struct unwind_rule *visit_trampoline(struct walk *walk, const struct patch_map *patches, u64 offset)
{
    struct stack *stack = &walk->walker->stack;
    size_t before = vector_count_up_to(&patches->spans, start, offset);
    if (!before)
        return NULL;
    const struct trampoline_span *span = &patches->spans.items[before - 1];
    const struct unwind_rule *rule = rule_at_entry();
    if (span->kind == SPAN_PROBE)
        add_counting_frame(stack);
    else
        rule = find_rule(image_cache_get(&walk->walker->rules, patches->original), span->origin, false);
    if (span->origin)
        vector_push(&stack->frames, (struct stack_frame){patches->original, span->origin});
    if (!rule)
        return NULL;
    walk->adjusted.rule = *rule;
    walk->adjusted.rule.pushed = span->pushed;
    return &walk->adjusted.rule;
}

static const struct unwind_rule *visit_generated(struct walk *walk, struct stack_frame frame,
                                                 const struct frame_position *position, bool callee_was_generated)
{
    struct image_catalog *catalog = walk->walker->catalog;
    struct stack *stack = &walk->walker->stack;
    if (!walk->holds_generated_code)
        pthread_mutex_lock(&catalog->generated.lock);
    walk->holds_generated_code = walk->was_generated = true;
    struct jit_question question = {
        walk->pid, stack->time, walk->space, position, frame.image != catalog->anonymous, callee_was_generated};
    const struct unwind_rule *rule = jit_registry_look_up(&catalog->generated, &question, &frame.generated);

    if (!rule || rule->kind != RULE_FALSE_RETURN)
        vector_push(&stack->frames, frame);
    return rule;
}

static const struct unwind_rule *visit_frame(struct frame_visitor *visitor, struct frame_position position)
{
    struct walk *walk = (struct walk *)visitor;
    struct stack *stack = &walk->walker->stack;
    if (walk->rule && position.address == walk->position.address && position.in_call == walk->position.in_call) {
        vector_push(&stack->frames, *vector_last(&stack->frames));
        return walk->rule;
    }
    if (!enter_region(walk, position.address)) {
        stack->left_known_code = true;
        /* An interrupted pc is real even where nothing is known to be mapped. A return address there is not. */
        if (!position.in_call)
            vector_push(&stack->frames, (struct stack_frame){NULL, MARKER_UNKNOWN});
        return NULL;
    }
    struct stack_frame frame = {walk->region->image, region_image_address(walk->region, position.address)};
    const struct patch_map *patches = frame.image->patches;
    walk->rule = NULL;
    bool callee_was_generated = walk->was_generated;
    walk->was_generated = false;
    if (is_trampolines(frame.image))
        return visit_trampoline(walk, patches, frame.address);
    if (patches && !position.in_call)
        frame.address = map_get(&patches->hops, frame.address) ?: frame.address;
    const struct unwind_rule *rule = find_rule(walk->rules, frame.address, position.in_call);
    if (frame.image->is_call_counter) {
        add_counting_frame(stack);
        return rule;
    }
    if ((!rule || rule->is_from_debug_frame) && haskell_frames_apply(&walk->walker->haskell, frame.image)) {
        vector_push(&stack->frames, frame);
        stack->end = haskell_frames_add(&walk->walker->haskell, walk->space, &position, stack);
        walk->is_in_haskell = true;
        return NULL;
    }
    if (!rule)
        return visit_generated(walk, frame, &position, callee_was_generated);
    if (rule->switches_stack) {
        vector_push(&stack->frames, frame);
        return go_find_caller(rule_table_go(walk->rules->table), frame.address, &position, &walk->adjusted);
    }
    if (rule->is_signal_frame)
        frame = (struct stack_frame){NULL, MARKER_SIGNAL_FRAME};
    if (rule->is_planted)
        frame.address++;
    if (rule->kind != RULE_FALSE_RETURN)
        vector_push(&stack->frames, frame);
    walk->position = position;
    return walk->rule = rule;
}

void stack_walker_unwind(struct stack_walker *walker, pid_t pid, struct address_space *space,
                         const struct registers *registers, struct stack_memory *memory)
{
    struct walk walk = {.visitor = {visit_frame}, .walker = walker, .space = space, .pid = pid};
    enum stack_end end = unwind_stack(registers, memory, &walk.visitor);
    walker->stack.end = walk.is_in_haskell ? walker->stack.end : end;
    if (walk.holds_generated_code)
        pthread_mutex_unlock(&walker->catalog->generated.lock);
}
