#include "model/profile.h"

#include "base/memory.h"
#include "base/text.h"

void profile_init(struct profile *profile)
{
    *profile = (struct profile){0};
    vector_push(&profile->strings, (struct string){"", 0});
    EACH_ROW_TABLE (table)
        *profile_table(profile, table) = (any_vector){allocate_zeroed(1, table_schemas[table].row_size), 1, 1};
}

void profile_deinit(struct profile *profile)
{
    arena_deinit(&profile->text);
    vector_deinit(&profile->strings);
    EACH_ROW_TABLE (table)
        vector_deinit(profile_table(profile, table));
    sample_store_deinit(&profile->samples);
    sample_store_deinit(&profile->events);
}

const char *profile_module_name(const struct profile *profile, u32 module)
{
    return path_base_name(profile_text(profile, profile->modules.items[module].path));
}

char *entity_name(const struct profile *profile, u32 id)
{
    const struct entity *entity = &profile->entities.items[id];
    return entity->name ? copy_text(profile_text(profile, entity->name))
                        : format_text(entity->kind == ENTITY_CAPABILITY ? "capability %" PRIu32 : "[%" PRIu32 "]",
                                      entity->number);
}

const char *profile_label(const struct profile *profile, u32 context, const char *key)
{
    for (u32 id = profile->contexts.items[context].labels; id; id = profile->labels.items[id].previous)
        if (text_equals(profile_text(profile, profile->labels.items[id].key), key))
            return profile_text(profile, profile->labels.items[id].value);
    return NULL;
}

const char *category_name(enum category category)
{
    static const char *const names[CATEGORY_COUNT] = {
        [CATEGORY_NATIVE] = "native",   [CATEGORY_JIT] = "jit", [CATEGORY_INTERPRETER] = "interpreter",
        [CATEGORY_RUNTIME] = "runtime", [CATEGORY_GC] = "gc",   [CATEGORY_KERNEL] = "kernel",
    };
    return names[category];
}

const char *reason_name(enum reason reason)
{
    static const char *const names[REASON_COUNT] = {
        [REASON_NONE] = "unknown",
        [REASON_NO_RULE] = "no-unwind-rule",
        [REASON_OUT_OF_REACH] = "out-of-reach",
        [REASON_TOO_DEEP] = "too-deep",
        [REASON_KERNEL] = "kernel",
        [REASON_SHORT_THREADS] = "short-threads",
        [REASON_START_AND_EXIT] = "start-and-exit",
        [REASON_SWITCHES] = "context-switches",
        [REASON_LOST] = "lost",
        [REASON_FORBIDDEN] = "forbidden",
        [REASON_SHORT_WAITS] = "short-waits",
        [REASON_MISSED] = "missed",
    };
    return names[reason];
}

enum reason profile_reason(const struct profile *profile, u32 context)
{
    const char *name = profile_label(profile, context, REASON_LABEL);
    for (enum reason reason = REASON_NONE; name && reason < REASON_COUNT; reason++)
        if (text_equals(name, reason_name(reason)))
            return reason;
    return REASON_NONE;
}
