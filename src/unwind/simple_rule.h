/* Rules for frames that are described by something other than an unwind table. */
#pragma once

#include "arch/arch.h"
#include "arch/frame_proof.h"
#include "unwind/rule.h"

/* Must stay where it is while its rule is in use. */
struct simple_rule {
    struct unwind_rule rule;
    struct recipe recipes[ARCH_REGISTER_COUNT];
};

/* Fills `storage`. NULL for an unproven frame. Registers other than sp and the frame pointer become unknown. */
const struct unwind_rule *rule_from_proof(struct frame_proof proof, struct simple_rule *storage);
/* Adds that a register of the caller is saved at an offset from the frame's address. */
void simple_rule_restore(struct simple_rule *storage, u8 target, i32 offset);
/* For the code that a signal handler returns to. */
const struct unwind_rule *rule_for_signal_return(struct simple_rule *storage);
