#include "analysis/culprits.h"
#include "analysis/findings/finders.h"

static const u64 SHORTEST_RUN_NS = 50 * NS_PER_MS;

u64 runtime_wall(const struct overview *overview)
{
    u64 wall = fact_or_zero(&overview->facts, FACT_WALL) ?: overview->runs.was_paused ? 0 : overview->runs.wall;
    return overview->facts.facts.count && overview->selected.is_everything && wall >= SHORTEST_RUN_NS ? wall : 0;
}

u64 runtime_gc_time(const struct overview *overview)
{
    return MAX(fact_or_zero(&overview->facts, FACT_STOPPED), fact_or_zero(&overview->facts, FACT_GC));
}

char *hottest_own_functions(const struct overview *overview)
{
    const struct profile *profile = overview->profile;
    SCOPED(culprits_deinit) struct culprits culprits = {0};
    for (u32 node = 1; node < profile->nodes.count; node++) {
        u32 function = profile_real_function(profile, profile->nodes.items[node].location);
        if (overview->selected.nodes[node].samples && overview->selected.categories[node].category <= CATEGORY_JIT &&
            profile->functions.items[function].kind <= FUNCTION_NAMELESS)
            culprits_add(&culprits, profile, function, overview->selected.nodes[node].value);
    }
    return culprits_text(&culprits, profile, 0);
}
