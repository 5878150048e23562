#include "base/arena.h"

#include "base/memory.h"

enum { SMALLEST_BLOCK = 32 << 10, LARGEST_BLOCK = 16 << 20, ALIGNMENT = 8 };

struct arena_block {
    struct arena_block *older;
    char bytes[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
    size = (MAX(size, 1) + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (size > arena->left) {
        arena->left = MAX(size, MIN(MAX(arena->size, SMALLEST_BLOCK), LARGEST_BLOCK));
        arena->size += arena->left;
        struct arena_block *block = reallocate(NULL, 1, sizeof *block + arena->left);
        block->older = arena->newest;
        arena->newest = block;
        arena->next = block->bytes;
    }
    char *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    char *copy = arena_allocate(arena, size + 1);
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

void arena_deinit(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
    *arena = (struct arena){0};
}
