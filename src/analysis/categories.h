/* The category of a sample is decided by its stack: memcpy under the collector is gc, and under the program native. */
#pragma once

#include "model/profile.h"

struct stack_category {
    u32 decider; /* the function that set it, or 0 for native code */
    u32 guest;   /* the innermost function of a VM's own language, or 0 */
    u32 category;
};

/* By node; the caller frees it. */
struct stack_category *categorise_stacks(const struct profile *profile);
/* "" where the runtime does not tell. */
const char *stack_tier(const struct profile *profile, const struct stack_category *stack);
/* One that only does what its caller asks, by its file's name. */
bool is_system_library(const char *module);
