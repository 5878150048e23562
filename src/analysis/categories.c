#include "analysis/categories.h"

#include "base/memory.h"
#include "base/text.h"

enum module_role { ROLE_NONE, ROLE_VM, ROLE_SERVANT /* it only does what its caller asks */ };

bool is_system_library(const char *module)
{
    static const char *const prefixes[] = {"libc.so",    "libc-2.", "libm.so", "libstdc++", "libc++", "libgcc_s",
                                           "libpthread", "libgmp",  "ld-",     "[vdso]",    NULL};
    return text_starts_with_any(module, prefixes);
}

static u8 *find_roles(const struct profile *profile)
{
    u8 *roles = NEW_ARRAY(u8, profile->modules.count);
    EACH_ROW (function, &profile->functions)
        if (function->category >= CATEGORY_INTERPRETER && function->category <= CATEGORY_GC)
            roles[function->module] = ROLE_VM;
    for (u32 module = 1; module < profile->modules.count; module++)
        if (is_system_library(profile_module_name(profile, module)))
            roles[module] = ROLE_SERVANT;
    return roles;
}

static struct stack_category enter(const struct profile *profile, const u8 *roles, struct stack_category stack, u32 id)
{
    const struct function *function = &profile->functions.items[id];
    bool is_guest = function->flags & FUNCTION_IS_GUEST;
    stack.guest = is_guest ? id : stack.guest;
    if (function->kind > FUNCTION_NAMELESS ||
        (stack.category == CATEGORY_GC && !is_guest && function->category != CATEGORY_KERNEL &&
         function->category != CATEGORY_INTERPRETER))
        return stack;
    if (function->category != CATEGORY_NATIVE || (function->flags & FUNCTION_KEEPS_CATEGORY))
        return (struct stack_category){id, stack.guest, function->category};
    /* A VM's helpers work for whatever part of it calls them. */
    bool is_in_vm = stack.category == CATEGORY_INTERPRETER || stack.category == CATEGORY_RUNTIME;
    if (is_in_vm && roles[function->module] != ROLE_NONE)
        return stack;
    return (struct stack_category){
        0, stack.guest,
        stack.category == CATEGORY_JIT && roles[function->module] == ROLE_VM ? CATEGORY_RUNTIME : CATEGORY_NATIVE};
}

struct stack_category *categorise_stacks(const struct profile *profile)
{
    struct stack_category *stacks = NEW_ARRAY(struct stack_category, profile->nodes.count);
    SCOPED_FREE u8 *roles = find_roles(profile);
    SCOPED(vector_deinit) id_vector functions = {0};
    EACH_ROW (node, &profile->nodes) {
        for (u32 frame = profile->locations.items[node->location].frame; frame;
             frame = profile->frames.items[frame].caller)
            vector_push(&functions, profile->frames.items[frame].function);
        struct stack_category stack = stacks[node->parent];
        while (functions.count)
            stack = enter(profile, roles, stack, functions.items[--functions.count]);
        stacks[ROW_ID(node, &profile->nodes)] = stack;
    }
    return stacks;
}

const char *stack_tier(const struct profile *profile, const struct stack_category *stack)
{
    return stack->category == CATEGORY_JIT ? profile_text(profile, profile->functions.items[stack->decider].tier) : "";
}
