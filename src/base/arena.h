/* Many small allocations with one lifetime. A zeroed arena is empty; what it hands out never moves. */
#pragma once

#include "base/types.h"

struct arena {
    struct arena_block *newest;
    char *next;
    size_t left, size; /* of the newest block, and of all */
};

/* Aligned to 8 bytes, and not zeroed. */
void *arena_allocate(struct arena *arena, size_t size);
/* A copy with a NUL after it. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
void arena_deinit(struct arena *arena);
