#include "analysis/culprits.h"

#include "base/text.h"

enum { MOST_NAMED = 3 };
static const double LEAST_SHARE = 0.08;

void culprits_add(struct culprits *culprits, const struct profile *profile, u32 function, u64 value)
{
    culprits_add_name(culprits, profile->functions.items[function].name, value);
}

void culprits_add_name(struct culprits *culprits, u32 name, u64 value)
{
    culprits->total += value;
    if (name && value)
        map_put(&culprits->values, name, map_get(&culprits->values, name) + value);
}

static int compare_slots(const void *left, const void *right)
{
    const struct map_slot *a = left, *b = right;
    return COMPARE(b->value, a->value) ?: COMPARE(a->key, b->key);
}

char *culprits_text(const struct culprits *culprits, const struct profile *profile, u64 whole)
{
    SCOPED(vector_deinit) VECTOR(struct map_slot) large = {0};
    for (size_t i = 0; i < culprits->values.capacity; i++)
        if (share_of(culprits->values.slots[i].value, culprits->total) >= LEAST_SHARE)
            vector_push(&large, culprits->values.slots[i]);
    vector_sort(&large, compare_slots);
    struct buffer text = {0};
    for (size_t i = 0, count = MIN(large.count, MOST_NAMED); i < count; i++) {
        buffer_printf(&text, "%s%s",
                      !i               ? ""
                      : i + 1 == count ? " and "
                                       : ", ",
                      profile_text(profile, (u32)large.items[i].key));
        if (whole)
            buffer_printf(&text, " (%.0f%%)", 100 * share_of(large.items[i].value, whole));
    }
    return buffer_take_text(&text);
}

void culprits_deinit(struct culprits *culprits)
{
    map_deinit(&culprits->values);
}
