#include "base/hash.h"

#include "base/memory.h"

enum { FIRST_CAPACITY = 16 };

u64 hash_bytes(const void *bytes, size_t size)
{
    const u8 *at = bytes;
    u64 hash = size, word = 0;
    for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = hash_number(hash + word);
    }
    for (word = 0; size; size--)
        word = word << 8 | *at++;
    return hash_number(hash + word);
}

static struct map_slot *slot_of(const struct map *map, u64 key)
{
    size_t mask = map->capacity - 1, at = hash_number(key) & mask;
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & mask;
    return &map->slots[at];
}

static void map_grow(struct map *map)
{
    struct map old = *map;
    map->capacity = MAX(old.capacity * 2, FIRST_CAPACITY);
    map->slots = NEW_ARRAY(struct map_slot, map->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *slot_of(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void map_put(struct map *map, u64 key, u64 value)
{
    if (map->count * 2 >= map->capacity)
        map_grow(map);
    struct map_slot *slot = slot_of(map, key);
    map->count += !slot->value;
    *slot = (struct map_slot){key, value};
}

void map_remove(struct map *map, u64 key)
{
    if (!map_get(map, key))
        return;
    size_t mask = map->capacity - 1, hole = (size_t)(slot_of(map, key) - map->slots);
    /* Close the hole with any later entry whose probe sequence passes through it. */
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        size_t home = hash_number(map->slots[at].key) & mask;
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = 0;
    map->count--;
}

void *map_next_pointer(const struct map *map, size_t *position)
{
    while (*position < map->capacity) {
        u64 value = map->slots[(*position)++].value;
        if (value)
            return (void *)(uintptr_t)value;
    }
    return NULL;
}

void map_deinit(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

void id_index_grow(struct id_index *index)
{
    struct id_index old = *index;
    index->capacity = MAX(old.capacity * 2, FIRST_CAPACITY);
    index->slots = NEW_ARRAY(struct id_slot, index->capacity);
    size_t mask = index->capacity - 1;
    for (size_t i = 0; i < old.capacity; i++) {
        if (!old.slots[i].id)
            continue;
        size_t at = old.slots[i].hash & mask;
        while (index->slots[at].id)
            at = (at + 1) & mask;
        index->slots[at] = old.slots[i];
    }
    free(old.slots);
}

void id_index_deinit(struct id_index *index)
{
    free(index->slots);
    *index = (struct id_index){0};
}
