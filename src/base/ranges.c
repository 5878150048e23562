#include "base/ranges.h"

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct range *)a)->start, ((const struct range *)b)->start);
}

/* Drops the ranges that ended by `address` and returns the best of the rest. */
static const struct range *best_open_range(range_vector *open, u64 address)
{
    for (size_t i = open->count; i--;)
        if (open->items[i].end <= address)
            vector_swap_remove(open, i);
    const struct range *best = NULL;
    VECTOR_EACH (range, open)
        if (!best || range->value > best->value)
            best = range;
    return best;
}

void ranges_flatten(range_vector *ranges)
{
    vector_sort(ranges, compare_starts);
    range_vector flat = {0};
    SCOPED(vector_deinit) range_vector open = {0};
    for (size_t next = 0; next < ranges->count;) {
        u64 address = ranges->items[next].start;
        while (next < ranges->count && ranges->items[next].start == address)
            vector_push(&open, ranges->items[next++]);
        u64 limit = next < ranges->count ? ranges->items[next].start : UINT64_MAX;
        for (const struct range *best; address < limit && (best = best_open_range(&open, address));) {
            u64 end = MIN(best->end, limit);
            vector_push(&flat, (struct range){address, end, best->value});
            address = end;
        }
    }
    vector_deinit(ranges);
    *ranges = flat;
}
