#include "unwind/simple_rule.h"

void simple_rule_restore(struct simple_rule *storage, u8 target, i32 offset)
{
    storage->recipes[storage->rule.recipe_count++] = (struct recipe){RECIPE_SAVED_AT_OFFSET, target, .offset = offset};
}

static void begin(struct simple_rule *storage, u8 base, i32 offset)
{
    storage->rule = (struct unwind_rule){.frame_address = {RECIPE_REGISTER_PLUS_OFFSET, .base = base, .offset = offset},
                                         .recipes = storage->recipes};
}

const struct unwind_rule *rule_from_proof(struct frame_proof proof, struct simple_rule *storage)
{
    if (proof.basis == FRAME_UNPROVEN)
        return NULL;
    if (proof.basis == FRAME_BY_POINTER)
        proof = (struct frame_proof){FRAME_BY_POINTER, ARCH_WORD_SIZE, 0};
    i32 size = proof.return_slot + ARCH_WORD_SIZE;
    begin(storage, proof.basis == FRAME_BY_POINTER ? ARCH_FRAME_POINTER : ARCH_SP, size);
    simple_rule_restore(storage, ARCH_PC, -ARCH_WORD_SIZE);
    if (proof.pointer_slot >= 0)
        simple_rule_restore(storage, ARCH_FRAME_POINTER, proof.pointer_slot - size);
    else
        storage->rule.unchanged = 1U << ARCH_FRAME_POINTER;
    return &storage->rule;
}

const struct unwind_rule *rule_for_signal_return(struct simple_rule *storage)
{
    begin(storage, ARCH_SP, 0);
    storage->rule.is_signal_frame = true;
    for (unsigned number = 0; number < ARCH_REGISTER_COUNT; number++)
        simple_rule_restore(storage, (u8)number, arch_signal_context_slot(number));
    return &storage->rule;
}
