/* How to get from a frame's registers to its caller's, in a form that is quick to apply. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/arch.h"

enum recipe_kind {
    RECIPE_REGISTER_PLUS_OFFSET,
    RECIPE_SAVED_AT_OFFSET, /* from the frame's address (the CFA) */
    RECIPE_EXPRESSION,      /* gives the value */
    RECIPE_SAVED_AT_EXPRESSION,
};

struct recipe {
    u8 kind;
    u8 target; /* the register that it recovers */
    u8 base;
    u8 operation_count;
    i32 offset;
    const Dwarf_Op *operations;
};

enum rule_kind {
    RULE_STEP,
    RULE_ROOT,
    RULE_ROOT_IN_NEW_THREAD, /* the root if the result register is 0, else a step */
    RULE_FALSE_RETURN,       /* no call returns here, so the frame below had a wrong rule and this is no frame */
};

struct unwind_rule {
    u8 kind;
    bool is_signal_frame; /* the caller was interrupted, so its pc is no return address */
    bool is_planted;      /* no call made the return address, which is the first byte of a function */
    bool is_injected;     /* the caller was interrupted and made to call this, so its pc is no return address */
    bool switches_stack;  /* the caller's frame may lie below */
    bool is_from_debug_frame;
    u8 pushed; /* bytes that lie on the stack beyond what the recipes know of */
    u8 recipe_count;
    u32 unchanged; /* the registers that the caller has as they are */
    struct recipe frame_address;
    const struct recipe *recipes;
};
