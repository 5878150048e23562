/* Names and stacks, in tables that all threads and forked children add to without a lock. Whoever loses a race leaves
 * an unused row. */
#include <string.h>

#include "target/library/library.h"

/* Enters `id` unless another thread has just entered something here. Returns what is here now. */
static uint32_t enter(uint32_t *place, uint32_t id)
{
    uint32_t found = 0;
    return __atomic_compare_exchange_n(place, &found, id, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE) ? id : found;
}

static uint32_t add_name(struct library_memory *memory, const char *text, uint32_t length)
{
    uint64_t id = ADD(memory->name_count, 1) + LIBRARY_FIRST_ID, offset = ADD(memory->text_size, length);
    if (id >= LIBRARY_NAMES || offset + length > LIBRARY_TEXT)
        return 0;
    memcpy(memory->text + offset, text, length);
    memory->names[id].offset = (uint32_t)offset;
    memory->names[id].length = length;
    return (uint32_t)id;
}

spent_name spent_intern(const char *text)
{
    if (!spent_is_recording)
        return 0;
    struct library_memory *memory = spent_library.memory;
    text = text && *text ? text : "[no name]";
    uint32_t length = (uint32_t)strnlen(text, LIBRARY_LONGEST_NAME), added = 0;
    uint64_t hash = 0;
    for (uint32_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)text[i]) * UINT64_C(0x100000001b3);
    for (uint64_t at = edge_hash(hash);; at++) {
        uint32_t *place = &memory->name_index[at % (2 * (uint64_t)LIBRARY_NAMES)], id = ACQUIRE(*place);
        if (!id && !added && !(added = add_name(memory, text, length)))
            return LIBRARY_OVERFLOW;
        id = (id ?: enter(place, added)) % LIBRARY_NAMES;
        if (memory->names[id].length == length && !memcmp(memory->text + memory->names[id].offset, text, length))
            return id;
    }
}

uint32_t spent_push_centre(uint32_t node, uint32_t name)
{
    struct library_memory *memory = spent_library.memory;
    if (node == LIBRARY_OVERFLOW)
        return node;
    for (uint32_t outer = node; outer; outer = memory->nodes[outer].parent % LIBRARY_NODES)
        if (memory->nodes[outer].name == name)
            return outer;
    uint64_t added = 0;
    for (uint64_t at = edge_hash((uint64_t)node << 32 | name);; at++) {
        uint32_t *place = &memory->node_index[at % (2 * (uint64_t)LIBRARY_NODES)], id = ACQUIRE(*place);
        if (!id && !added) {
            added = ADD(memory->node_count, 1) + LIBRARY_FIRST_ID;
            if (added >= LIBRARY_NODES)
                return LIBRARY_OVERFLOW;
            memory->nodes[added] = (struct library_node){node, name};
        }
        id = (id ?: enter(place, (uint32_t)added)) % LIBRARY_NODES;
        if (memory->nodes[id].parent == node && memory->nodes[id].name == name)
            return id;
    }
}
