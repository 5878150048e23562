/* Address ranges that may overlap, made searchable. */
#pragma once

#include "base/vector.h"

struct range {
    u64 start, end;
    u32 value;
};

typedef VECTOR(struct range) range_vector;

/* Makes the ranges sorted and disjoint, for vector_find_range. Where they overlap the largest value wins. */
void ranges_flatten(range_vector *ranges);
