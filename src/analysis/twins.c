#include "analysis/twins.h"

#include "base/hash.h"

u32 *number_twins(const struct profile *profile)
{
    u32 *twins = NEW_ARRAY(u32, profile->functions.count);
    SCOPED(map_deinit) struct map counts = {0}, numbers = {0};
    EACH_ROW (function, &profile->functions) {
        /* A method is compiled again and again, and an interpreter may not know its line. */
        bool is_generated = profile->modules.items[function->module].kind == MODULE_ANONYMOUS;
        if (is_generated && !function->line)
            continue;
        u64 family = hash_number(pair_key(function->name, function->module)) + function->file;
        u64 member = hash_number(family) + (function->file || is_generated ? function->line : function->address);
        if (!map_get(&numbers, member)) {
            map_put(&counts, family, map_get(&counts, family) + 1);
            map_put(&numbers, member, map_get(&counts, family));
        }
        twins[ROW_ID(function, &profile->functions)] = (u32)map_get(&numbers, member) - 1;
    }
    return twins;
}
