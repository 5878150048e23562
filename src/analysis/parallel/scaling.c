#include "analysis/parallel/scaling.h"

#include <math.h>

#include "base/text.h"

/* Of the wall time at the most jobs. */
static const double NEAR_PERFECT = 0.1, WORTH_A_FINDING = 0.08;
/* Of what was lost. */
static const double LEADING_CAUSE = 0.25;

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

void scaling_compare(struct scaling *scaling)
{
    const struct scaling_point *first = scaling->points.items, *last = vector_last(&scaling->points);
    VECTOR_EACH (point, &scaling->points) {
        point->wall = spread_of_runs(&point->runs, QUANTITY_WALL);
        point->cpu = spread_of_runs(&point->runs, QUANTITY_CPU);
        point->speedup = ratio(first->wall.median, point->wall.median);
        if (point != first)
            point->speedup_error = point->speedup * hypot(ratio(spread_error(&first->wall), first->wall.median),
                                                          ratio(spread_error(&point->wall), point->wall.median));
        point->efficiency = point->speedup * first->jobs / point->jobs;
        point->efficiency_error = point->speedup_error * first->jobs / point->jobs;
    }
    double shrinkage = share_of(first->jobs, last->jobs);
    scaling->lost = last->wall.median - first->wall.median * shrinkage;
    scaling->lost_error = hypot(spread_error(&last->wall), spread_error(&first->wall) * shrinkage);
    double small = NEAR_PERFECT * last->wall.median;
    if (scaling->lost > small && is_beyond_noise(scaling->lost, scaling->lost_error, last->wall.median))
        scaling->verdict = SCALES_BADLY;
    else
        scaling->verdict = scaling->lost + scaling->lost_error > 2 * small ? SCALING_IS_NOISE : SCALES_WELL;
}

/* Cores times wall time is CPU time plus idle time. The timed runs give those two, and the profile only divides them.
 */
static void add_core_time(double *times, double sign, const struct scaling_point *point, u32 cores,
                          const struct overview *overview, const struct idleness *idleness)
{
    double sampled = (double)overview->selected.total.value, cpu = point->cpu.median;
    double spinning = cpu * ratio(idleness->spinning, sampled);
    double collecting = cpu * ratio((double)overview->categories[CATEGORY_GC].value, sampled);
    times[CAUSE_GC] += sign * collecting;
    times[CAUSE_MORE_CPU] += sign * (cpu - spinning - collecting);
    double idle = MAX(cores * point->wall.median - cpu + spinning, 0);
    /* In a profile threads also wait behind spent's own, so others must have been seen at work in the timed runs. */
    double queued = idleness->by_cause[CAUSE_OTHERS];
    double taken = MIN(idle * ratio(queued, idleness->total), spread_of_runs(&point->runs, QUANTITY_TAKEN).median);
    times[CAUSE_OTHERS] += sign * taken;
    idle -= taken;
    /* A profile that saw far less idle time cannot speak for all of it. */
    for (enum cause cause = 0; cause < IDLE_CAUSE_COUNT; cause++)
        if (cause != CAUSE_OTHERS)
            times[cause] += sign * idle * ratio(idleness->by_cause[cause], MAX(idleness->total - queued, idle * 2 / 3));
}

static void add_own_times(const struct overview *overview, struct map *times)
{
    EACH_ROW (row, &overview->functions.rows) {
        u64 key = hash_bytes(row->name, strlen(row->name));
        if (row->self.value)
            map_put(times, key, map_get(times, key) + row->self.value);
    }
}

/* Those that grew by more than sampling explains. */
static char *grown_functions(const struct overview *first, const struct overview *last)
{
    SCOPED(map_deinit) struct map before = {0};
    add_own_times(first, &before);
    SCOPED(culprits_deinit) struct culprits grown = {0};
    SCOPED(map_deinit) struct map names = {0};
    const struct profile *profile = last->profile;
    EACH_ROW (function, &profile->functions)
        map_put(&names,
                hash_bytes(profile_text(profile, function->name), profile->strings.items[function->name].length),
                function->name);
    EACH_ROW (row, &last->functions.rows) {
        u64 key = hash_bytes(row->name, strlen(row->name)), growth = excess(row->self.value, map_get(&before, key));
        if (row->category != CATEGORY_GC && row->self.samples &&
            share_of(growth, row->self.value) > 3 / sqrt((double)row->self.samples))
            culprits_add_name(&grown, (u32)map_get(&names, key), growth);
    }
    grown.total = MAX(grown.total, excess(last->selected.total.value, first->selected.total.value));
    return culprits_text(&grown, profile, 0);
}

static bool has_finding(const struct scaling *scaling, const char *id)
{
    VECTOR_EACH (finding, &scaling->findings)
        if (text_equals(finding->id, id))
            return true;
    return false;
}

static void add_findings(struct scaling *scaling, const struct overview *overview)
{
    static const char *const of_runtimes[] = {"parallel-gc-overhead", "gc-copying",     "gc-heavy",
                                              "sparks-wasted",        "spark-overflow", NULL};
    VECTOR_EACH (finding, &overview->findings)
        if (text_is_one_of(finding->id, of_runtimes))
            vector_push(&scaling->findings, (struct finding){finding->id, finding->severity,
                                                             copy_text(finding->message), copy_text(finding->advice)});
    bool sparks_explain_idleness = has_finding(scaling, "sparks-wasted") || has_finding(scaling, "spark-overflow");
    const struct scaling_point *last = vector_last(&scaling->points);
    for (enum cause cause = 0; cause <= CAUSE_OTHERS; cause++) {
        const struct loss_part *part = &scaling->parts[cause];
        if (cause == CAUSE_GC || part->time < MAX(WORTH_A_FINDING * last->wall.median, LEADING_CAUSE * scaling->lost))
            continue;
        SCOPED_FREE char *cost =
            format_text("%s of the %s with %" PRIu32 " jobs", format_duration((u64)part->time).text,
                        format_duration((u64)last->wall.median).text, last->jobs);
        if (cause == CAUSE_OTHERS)
            vector_push(
                &scaling->findings,
                (struct finding){
                    "cpu-starved", SEVERITY_PROBLEM, format_text("Waiting for a core costs %s.", cost),
                    copy_text("Other programs or a CPU quota took the cores. Measure again on a quiet machine.")});
        else if (!sparks_explain_idleness)
            vector_push(&scaling->findings, idleness_finding(cause, SEVERITY_PROBLEM, cost, part->culprits));
    }
}

void scaling_explain(struct scaling *scaling, const struct overview *first, const struct overview *last)
{
    const struct scaling_point *few = scaling->points.items, *many = vector_last(&scaling->points);
    u32 few_cores = MIN(few->jobs, scaling->cores), many_cores = MIN(many->jobs, scaling->cores);
    SCOPED(idleness_deinit) struct idleness before, after;
    idleness_init(&before, first, few_cores);
    idleness_init(&after, last, many_cores);
    double times[CAUSE_COUNT] = {0};
    add_core_time(times, 1, many, many_cores, last, &after);
    add_core_time(times, -1, few, few_cores, first, &before);
    times[CAUSE_TOO_FEW_CORES] = few->wall.median * (few_cores - many_cores * share_of(few->jobs, many->jobs));
    double rest = round(scaling->lost);
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        struct loss_part *part = &scaling->parts[cause];
        part->time = cause == CAUSE_UNEXPLAINED ? rest : round(times[cause] / many_cores);
        rest -= part->time;
        part->culprits = part->time <= 0            ? copy_text("")
                         : cause <= CAUSE_IMBALANCE ? idleness_culprits(&after, last->profile, cause)
                         : cause == CAUSE_MORE_CPU  ? grown_functions(first, last)
                                                    : copy_text("");
    }
    scaling->is_explained = true;
    add_findings(scaling, last);
}

bool trial_made_a_difference(const struct scaling *scaling, const struct trial *trial)
{
    struct spread with = spread_of_runs(&trial->runs, QUANTITY_WALL),
                  without = spread_of_runs(&scaling->untried, QUANTITY_WALL);
    return is_beyond_noise(with.median - without.median, hypot(spread_error(&with), spread_error(&without)),
                           without.median);
}

void scaling_deinit(struct scaling *scaling)
{
    VECTOR_EACH (point, &scaling->points)
        measurements_deinit(&point->runs);
    vector_deinit(&scaling->points);
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        free(scaling->parts[cause].culprits);
    VECTOR_EACH (finding, &scaling->findings)
        finding_deinit(finding);
    vector_deinit(&scaling->findings);
    VECTOR_EACH (trial, &scaling->trials) {
        free(trial->flags);
        measurements_deinit(&trial->runs);
    }
    vector_deinit(&scaling->trials);
    measurements_deinit(&scaling->untried);
    text_vector_deinit(&scaling->notes);
}
