/* Unwinds the target's stacks into images and addresses, keeping the rules that it has met. One for each thread
 * that unwinds. */
#pragma once

#include "record/address_space.h"
#include "record/haskell_frames.h"
#include "record/image_cache.h"
#include "unwind/walk.h"

struct stack_frame {
    struct image *image; /* NULL for a marker */
    u64 address;         /* in the image, or an enum marker */
    struct jit_frame generated;
};

enum marker { MARKER_UNKNOWN, MARKER_SIGNAL_FRAME, MARKER_WAITING_FOR_CORE, MARKER_COUNTING, MARKER_COUNT };

/* What a thread is working for, as ids in the profile. */
struct purpose {
    u32 centre, fiber, capability;
};

struct stack {
    VECTOR(struct stack_frame) frames; /* from the leaf up */
    enum stack_end end;
    u64 time;
    struct purpose purpose; /* for the caller to fill in */
    struct haskell_thread haskell;
    VECTOR(struct region *) regions; /* those that it touches, until their address space changes */
    bool left_known_code;            /* it ends at an address outside all regions */
};

void stack_touch(struct stack *stack, struct region *region);

struct stack_walker {
    struct image_cache rules;
    struct image_catalog *catalog;
    struct haskell_frames haskell;
    struct stack stack;
};

void stack_walker_init(struct stack_walker *walker, struct image_catalog *catalog);
void stack_walker_deinit(struct stack_walker *walker);

/* Empties `stack`, which is then whole. */
void stack_walker_begin(struct stack_walker *walker, u64 now);
/* Adds the user frames to `stack`. */
void stack_walker_unwind(struct stack_walker *walker, pid_t pid, struct address_space *space,
                         const struct registers *registers, struct stack_memory *memory);
