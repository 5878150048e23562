#include "model/facts.h"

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
