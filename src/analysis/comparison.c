#include "analysis/comparison.h"

#include <math.h>

#include "base/text.h"

/* In standard deviations. With two, a few of every hundred unchanged rows would pass. */
static const double SIGNIFICANT = 3;

/* Samples fall on a row as a Poisson process, so its variance is its value times the weight of one. */
static double variance(const struct overview *overview, struct weight weight)
{
    struct weight all = weight.samples ? weight : overview->selected.total;
    if (overview_metric(overview)->kind == METRIC_EXACT)
        return 0;
    return (double)weight.value * (all.samples ? share_of(all.value, all.samples) : 1);
}

static void judge(const struct comparison *comparison, struct change *change)
{
    change->is_significant =
        (double)change_size(change) >
        SIGNIFICANT * sqrt(variance(comparison->before, change->before) + variance(comparison->after, change->after));
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return COMPARE(change_size(b), change_size(a)) ?: strcmp(a->name, b->name);
}

void comparison_init(struct comparison *comparison, const struct overview *before, const struct overview *after,
                     enum key key)
{
    *comparison = (struct comparison){before, after, .total = {"total", before->selected.total, after->selected.total}};
    breakdown_init(&comparison->sides[0], &before->selected, key);
    breakdown_init(&comparison->sides[1], &after->selected, key);
    bool have_calls = comparison->sides[0].has_calls && comparison->sides[1].has_calls;
    SCOPED(map_deinit) struct map places = {0};
    for (size_t side = 0; side < 2; side++) {
        EACH_ROW (row, &comparison->sides[side].rows) {
            u64 hash = hash_bytes(row->name, strlen(row->name));
            if (!row->self.value && !row->calls)
                continue;
            if (!map_get(&places, hash)) {
                vector_push(&comparison->rows, (struct change){row->name, .knows_calls = have_calls});
                map_put(&places, hash, comparison->rows.count);
            }
            struct change *change = &comparison->rows.items[map_get(&places, hash) - 1];
            weight_add(side ? &change->after : &change->before, row->self);
            *(side ? &change->calls_after : &change->calls_before) += row->calls;
            change->knows_calls &= row->call_count == CALLS_EXACT;
        }
    }
    VECTOR_EACH (change, &comparison->rows) {
        judge(comparison, change);
        comparison->has_nameless |=
            change->is_significant && strstr(change->name, "+0x") && !(change->before.value && change->after.value);
    }
    judge(comparison, &comparison->total);
    vector_sort(&comparison->rows, compare_changes);
}

void comparison_deinit(struct comparison *comparison)
{
    breakdown_deinit(&comparison->sides[0]);
    breakdown_deinit(&comparison->sides[1]);
    vector_deinit(&comparison->rows);
}
