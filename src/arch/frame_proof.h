/* Finds the frame of code that has no unwind table, by following its instructions to where it returns or sets up
 * or takes down a frame. */
#pragma once

#include "base/types.h"

enum frame_basis { FRAME_UNPROVEN, FRAME_BY_POINTER, FRAME_BY_STACK };

struct frame_proof {
    enum frame_basis basis;
    /* With FRAME_BY_STACK, as offsets from the stack pointer. */
    i32 return_slot;
    i32 pointer_slot; /* of the caller's frame pointer; -1 if that is still in its register */
};

enum follow_option {
    FOLLOW_PAST_CALLS = 1 << 0,   /* callees leave the stack pointer as it was */
    FOLLOW_JUMPS_RETURN = 1 << 1, /* a jump out of the code, or through a register, is a tail call */
};

struct frame_proof arch_prove_frame(const u8 *code, size_t size, size_t offset, unsigned options);

/* Whether a function begins by making its frame pointer point at its frame. */
bool arch_sets_up_frame(const u8 *code, size_t size);
