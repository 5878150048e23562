#include "model/facts.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

void builder_fact(struct builder *builder, const char *name, u64 value, const char *text)
{
    builder_append(builder, TABLE_FACTS,
                   &(struct fact){value, builder_text(builder, name), builder_text(builder, text)});
}

const char *profile_fact_text(const struct profile *profile, const char *name)
{
    EACH_ROW (fact, &profile->facts)
        if (text_equals(profile_text(profile, fact->name), name))
            return profile_text(profile, fact->text);
    return NULL;
}

bool profile_has_runtime(const struct profile *profile, const char *name)
{
    EACH_ROW (fact, &profile->facts)
        if (text_equals(profile_text(profile, fact->name), FACT_RUNTIME) &&
            text_starts_with(profile_text(profile, fact->text), name))
            return true;
    return false;
}

u64 *fact_set_at(struct fact_set *set, const char *format, ...)
{
    SCOPED_FREE char *name = FORMATTED(format);
    u64 key = hash_bytes(name, strlen(name));
    if (!map_get(&set->places, key)) {
        vector_push(&set->facts, (struct named_value){TAKE(name)});
        map_put(&set->places, key, set->facts.count);
    }
    return &set->facts.items[map_get(&set->places, key) - 1].value;
}

const u64 *fact_set_find(const struct fact_set *set, const char *format, ...)
{
    SCOPED_FREE char *name = FORMATTED(format);
    size_t place = map_get(&set->places, hash_bytes(name, strlen(name)));
    return place ? &set->facts.items[place - 1].value : NULL;
}

void fact_set_store(const struct fact_set *set, struct builder *builder)
{
    if (set->runtime)
        builder_fact(builder, FACT_RUNTIME, 0, set->runtime);
    VECTOR_EACH (fact, &set->facts)
        builder_fact(builder, fact->name, fact->value, NULL);
}

void fact_set_load(struct fact_set *set, const struct profile *profile)
{
    const char *runtime = profile_fact_text(profile, FACT_RUNTIME);
    set->runtime = runtime && *runtime ? copy_text(runtime) : NULL;
    u64 balances = 0;
    EACH_ROW (fact, &profile->facts) {
        if (fact->text)
            continue;
        const char *name = profile_text(profile, fact->name), *dot = strrchr(name, '.');
        u64 *value = fact_set_at(set, "%s", name), given = MIN(fact->value, INT64_MAX);
        if (text_starts_with(name, FACT_LARGEST) || (dot && text_starts_with(dot + 1, FACT_LARGEST)))
            *value = MAX(*value, given);
        else
            *value = MIN(*value + given, INT64_MAX);
        balances += text_equals(name, FACT_WORK_BALANCE);
    }
    if (balances)
        *fact_set_at(set, FACT_WORK_BALANCE) /= balances;
}

void fact_set_deinit(struct fact_set *set)
{
    VECTOR_EACH (fact, &set->facts)
        free(fact->name);
    vector_deinit(&set->facts);
    map_deinit(&set->places);
    free(TAKE(set->runtime));
}

bool fact_is_known(const char *name)
{
    static const char *const names[] = {FACT_EVENTS,
                                        FACT_ALLOCATED,
                                        FACT_COPIED,
                                        FACT_MOST_LIVE,
                                        FACT_LARGEST_HEAP,
                                        FACT_MOST_SLOP,
                                        FACT_COLLECTIONS,
                                        FACT_PARALLEL_COLLECTIONS,
                                        FACT_STOPPED,
                                        FACT_LONGEST_PAUSE,
                                        FACT_PARALLEL_STOPPED,
                                        FACT_WORK_BALANCE,
                                        FACT_ACTIVE,
                                        FACT_MIGRATIONS,
                                        FACT_WALL,
                                        FACT_CPU,
                                        FACT_MUTATOR,
                                        FACT_MUTATOR_CPU,
                                        FACT_GC,
                                        FACT_GC_CPU,
                                        FACT_CAPABILITIES,
                                        FACT_NURSERY,
                                        FACT_RUNNING,
                                        NULL};
    return text_is_one_of(name, names) ||
           text_starts_with_any(name, (const char *[]){FACT_TASKS, FACT_GENERATION, FACT_CAPABILITY, NULL});
}
