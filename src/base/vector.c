#include "base/vector.h"

void any_vector_grow(void *vector, size_t more, size_t item_size)
{
    any_vector *any = vector;
    size_t needed;
    if (__builtin_add_overflow(any->count, more, &needed))
        memory_exhausted();
    if (needed <= any->capacity)
        return;
    any->capacity = MAX(needed, any->capacity + any->capacity / 2 + 8);
    any->items = reallocate(any->items, any->capacity, item_size);
}

void vector_deinit(void *vector)
{
    any_vector *any = vector;
    free(any->items);
    *any = (any_vector){0};
}

void text_vector_deinit(text_vector *texts)
{
    VECTOR_EACH (text, texts)
        free(*text);
    vector_deinit(texts);
}
