#include "analysis/culprits.h"
#include "analysis/findings/finders.h"
#include "base/memory.h"
#include "base/text.h"
#include "model/facts.h"

static const double WORTH_A_NOTE = 0.15, WORTH_A_PROBLEM = 0.25;
enum { LEAST_SAMPLES = 20 };

static const char *advice_for(const struct profile *profile)
{
    if (profile_has_runtime(profile, "JVM"))
        return "Allocate or keep less, or give it a larger heap (-Xms, -Xmn).";
    if (profile_has_runtime(profile, "V8"))
        return "Allocate or keep less, or give young objects more room (--max-semi-space-size=128).";
    if (profile_has_runtime(profile, "Go"))
        return "Allocate or keep less, or let the heap grow further between collections (GOGC=400).";
    if (profile_has_runtime(profile, "CPython"))
        return "Keep fewer containers alive, or collect less often (gc.set_threshold, gc.freeze).";
    if (profile_has_runtime(profile, "GHC"))
        return "Allocate less, or try a larger nursery: +RTS -A16m.";
    return "Allocate or keep less, or give the heap more room.";
}

/* For a profile whose samples do not show the collector. */
static void find_by_pauses(struct overview *overview)
{
    u64 wall = runtime_wall(overview), cost = runtime_gc_time(overview);
    if (share_of(cost, wall) < WORTH_A_PROBLEM)
        return;
    overview_add_finding(overview, (struct finding){"gc-heavy", SEVERITY_PROBLEM,
                                                    format_text("Garbage collection stops the program for %s of %s.",
                                                                format_duration(cost).text, format_duration(wall).text),
                                                    copy_text(advice_for(overview->profile))});
}

void find_heavy_gc(struct overview *overview)
{
    const struct selected *selected = &overview->selected;
    struct weight collecting = overview->categories[CATEGORY_GC];
    double share = share_of(collecting.value, selected->total.value);
    if (overview_has_finding(overview, "gc-copying") || overview_has_finding(overview, "parallel-gc-overhead"))
        return;
    /* GHC's collector threads spin while they wait, so its own figures say more than CPU time. */
    if (!overview_is_of_cpu_time(overview) || collecting.samples < LEAST_SAMPLES || share < WORTH_A_NOTE ||
        fact_set_find(&overview->facts, FACT_GC)) {
        find_by_pauses(overview);
        return;
    }
    SCOPED(culprits_deinit) struct culprits allocators = {0};
    for (u32 node = 1; node < overview->profile->nodes.count; node++)
        if (selected->categories[node].category == CATEGORY_GC)
            culprits_add(&allocators, overview->profile, selected->categories[node].guest, selected->nodes[node].value);
    SCOPED_FREE char *names = culprits_text(&allocators, overview->profile, 0);
    overview_add_finding(overview,
                         (struct finding){"gc-heavy", share >= WORTH_A_PROBLEM ? SEVERITY_PROBLEM : SEVERITY_NOTE,
                                          format_text("%s of the %s is garbage collection%s%s.",
                                                      format_percent(collecting.value, selected->total.value).text,
                                                      overview_subject(overview), *names ? ", set off by " : "", names),
                                          copy_text(advice_for(overview->profile))});
}
