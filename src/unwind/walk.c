#include "unwind/walk.h"

#include "unwind/expression.h"

static bool is_known(const struct registers *registers, unsigned number)
{
    return registers->known >> number & 1;
}

/* The value that a recipe gives, or for a saved register the address where it lies. */
static enum evaluation evaluate(const struct recipe *recipe, const struct registers *registers, u64 frame_address,
                                struct stack_memory *memory, u64 *result)
{
    switch (recipe->kind) {
    case RECIPE_SAVED_AT_OFFSET:
        *result = frame_address + (u64)(i64)recipe->offset;
        return EVALUATION_DONE;
    case RECIPE_REGISTER_PLUS_OFFSET:
        *result = registers->value[recipe->base] + (u64)(i64)recipe->offset;
        return is_known(registers, recipe->base) ? EVALUATION_DONE : EVALUATION_IMPOSSIBLE;
    default:
        return expression_evaluate(recipe, registers, frame_address, memory, result);
    }
}

static enum evaluation recover(const struct recipe *recipe, const struct registers *registers, u64 frame_address,
                               struct stack_memory *memory, u64 *value)
{
    enum evaluation outcome = evaluate(recipe, registers, frame_address, memory, value);
    bool is_saved = recipe->kind == RECIPE_SAVED_AT_OFFSET || recipe->kind == RECIPE_SAVED_AT_EXPRESSION;
    if (outcome != EVALUATION_DONE || !is_saved)
        return outcome;
    u64 slot = *value;
    if (stack_memory_read(memory, slot, value))
        return EVALUATION_DONE;
    /* In an epilogue the tables still point at the slot of a register that was popped. That slot is now just below
     * the stack pointer, where a copy does not reach, and the register has its value back. */
    bool was_popped = registers->value[ARCH_SP] - slot - 1 < ARCH_RED_ZONE && recipe->target != ARCH_PC;
    *value = registers->value[recipe->target];
    return was_popped && is_known(registers, recipe->target) ? EVALUATION_DONE : EVALUATION_UNREADABLE;
}

static enum evaluation step(const struct unwind_rule *rule, struct stack_memory *memory, struct registers *registers)
{
    u64 frame_address;
    enum evaluation outcome = evaluate(&rule->frame_address, registers, 0, memory, &frame_address);
    if (outcome != EVALUATION_DONE)
        return outcome;
    /* Every recipe reads the callee's registers, so the caller's are set only when all are known. */
    u64 values[ARCH_REGISTER_COUNT];
    values[ARCH_SP] = frame_address;
    u32 recovered = 1U << ARCH_SP;
    for (const struct recipe *recipe = rule->recipes; recipe != rule->recipes + rule->recipe_count; recipe++) {
        outcome = recover(recipe, registers, frame_address, memory, &values[recipe->target]);
        if (outcome == EVALUATION_DONE)
            recovered |= 1U << recipe->target;
        else if (recipe->target == ARCH_PC || recipe->target == ARCH_SP)
            return outcome;
    }
    if (!(recovered >> ARCH_PC & 1))
        return EVALUATION_IMPOSSIBLE;
    /* A stack unwinds upwards, except out of a signal stack. A frame of no size, as in vfork, must at least move. */
    bool stands_still = values[ARCH_SP] == registers->value[ARCH_SP] && values[ARCH_PC] == registers->value[ARCH_PC];
    if (stands_still ||
        (values[ARCH_SP] < registers->value[ARCH_SP] && !rule->is_signal_frame && !rule->switches_stack))
        return EVALUATION_IMPOSSIBLE;
    registers->known = (registers->known & rule->unchanged) | recovered;
    for (; recovered; recovered &= recovered - 1)
        registers->value[__builtin_ctz(recovered)] = values[__builtin_ctz(recovered)];
    return EVALUATION_DONE;
}

static bool is_root(const struct unwind_rule *rule, const struct registers *registers)
{
    return rule->kind == RULE_ROOT || (rule->kind == RULE_ROOT_IN_NEW_THREAD && is_known(registers, ARCH_RESULT) &&
                                       !registers->value[ARCH_RESULT]);
}

enum stack_end unwind_stack(const struct registers *leaf, struct stack_memory *memory, struct frame_visitor *visitor)
{
    struct registers registers = *leaf;
    bool in_call = false;
    for (size_t depth = 0; depth < UNWIND_MOST_FRAMES; depth++) {
        const struct unwind_rule *rule = visitor->visit(
            visitor, (struct frame_position){registers.value[ARCH_PC] - in_call, in_call, &registers, memory});
        if (!rule || rule->kind == RULE_FALSE_RETURN)
            return STACK_NO_RULE;
        if (is_root(rule, &registers))
            return STACK_WHOLE;
        registers.value[ARCH_SP] += rule->pushed;
        enum evaluation outcome = step(rule, memory, &registers);
        if (outcome != EVALUATION_DONE)
            return outcome == EVALUATION_UNREADABLE ? STACK_OUT_OF_REACH : STACK_NO_RULE;
        in_call = !rule->is_signal_frame && !rule->is_injected;
    }
    return STACK_TOO_DEEP;
}
