/* Turns the library's names, stacks and states into rows of the profile. */
#include "base/memory.h"
#include "record/library/session.h"

u32 session_text(struct library_session *session, u32 name)
{
    u32 id = (u32)map_get(&session->texts, name);
    if (id)
        return id;
    const struct library_name *row = &session->memory->names[name < LIBRARY_NAMES ? name : 0];
    u32 offset = PEEK(row->offset), length = PEEK(row->length);
    bool is_sound = length && length <= LIBRARY_LONGEST_NAME && offset <= LIBRARY_TEXT - length;
    SCOPED_FREE char *text =
        name != LIBRARY_OVERFLOW && is_sound ? copy_text_part(session->memory->text + offset, length) : NULL;
    id = builder_text(&session->collector->builder, text && *text              ? text
                                                    : name == LIBRARY_OVERFLOW ? "[too many names]"
                                                                               : UNKNOWN_NAME);
    map_put(&session->texts, name, id);
    return id;
}

u32 session_centre_location(struct library_session *session, u32 name)
{
    if (!map_get(&session->locations, name))
        map_put(&session->locations, name,
                builder_centre_location(&session->collector->builder,
                                        profile_text(&session->collector->profile, session_text(session, name)), NULL,
                                        0));
    return (u32)map_get(&session->locations, name);
}

u32 session_node(struct library_session *session, u32 node)
{
    struct builder *builder = &session->collector->builder;
    if (node == LIBRARY_OVERFLOW)
        return builder_node(builder, 0, builder_centre_location(builder, "[too many cost centres]", NULL, 0));
    SCOPED(vector_deinit) id_vector path = {0};
    /* A parent is always made first, which rules out cycles. */
    for (u32 parent; node >= LIBRARY_FIRST_ID && node < LIBRARY_NODES && !map_get(&session->nodes, node);
         node = parent < node ? parent : 0) {
        vector_push(&path, node);
        parent = PEEK(session->memory->nodes[node].parent);
    }
    u32 id = (u32)map_get(&session->nodes, node);
    while (path.count) {
        node = path.items[--path.count];
        u32 name = PEEK(session->memory->nodes[node].name);
        id = builder_node(builder, id, session_centre_location(session, name));
        if (name)
            map_put(&session->nodes, node, id);
    }
    return id;
}

static u32 entity_of(struct member *member, u32 process, enum entity_kind kind, u32 number)
{
    struct library_session *session = member->session;
    u32 id = (u32)map_get(&member->entities, pair_key(kind, number));
    if (id || !number)
        return id;
    struct entity entity = {.kind = kind, .parent = process};
    if (kind == ENTITY_FIBER)
        entity.name = session_text(session, number);
    else
        entity.number = number - 1;
    id = builder_append(&session->collector->builder, TABLE_ENTITIES, &entity);
    map_put(&member->entities, pair_key(kind, number), id);
    if (kind == ENTITY_FIBER && !map_get(&session->fibers, number))
        map_put(&session->fibers, number, id);
    return id;
}

struct purpose member_purpose(struct member *member, u32 process, u64 state)
{
    return (struct purpose){session_node(member->session, (u32)state),
                            entity_of(member, process, ENTITY_FIBER, (state >> LIBRARY_FIBER_SHIFT) % LIBRARY_NAMES),
                            entity_of(member, process, ENTITY_CAPABILITY, (u32)(state >> LIBRARY_CAPABILITY_SHIFT))};
}
