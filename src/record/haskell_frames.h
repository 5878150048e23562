/* Adds the frames of a Haskell thread to a stack. One for each thread that unwinds. */
#pragma once

#include "record/address_space.h"
#include "unwind/haskell_stack.h"

struct stack;

/* A zeroed one is ready. */
struct haskell_frames {
    struct map images; /* -> what is known of its code */
    address_vector returns;
};

bool haskell_frames_apply(struct haskell_frames *frames, struct image *image);
/* The last frame of the stack is in Haskell code. Returns how the stack ends. */
enum stack_end haskell_frames_add(struct haskell_frames *frames, const struct address_space *space,
                                  const struct frame_position *position, struct stack *stack);
void haskell_frames_deinit(struct haskell_frames *frames);
