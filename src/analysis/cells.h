/* A profile reduced to a size that a page can hold: sums by metric, stretch of time, lane, stack and address.
 * Totals are kept, and only detail is given up. */
#pragma once

#include "analysis/histories.h"
#include "base/hash.h"

#define OTHER_NAME "[other]"

/* Indexes in the vectors below. */
struct cell {
    u32 metric, bucket, lane, stack, centre, spot;
    struct weight weight;
};

struct cells {
    const struct selected *selected;
    /* Entry 0 of each of these stands for "none". */
    id_vector functions;  /* one of the profile's for each that a report tells apart; UINT32_MAX for OTHER_NAME */
    u32 *function_places; /* by the profile's id */
    VECTOR(struct function_stack) stacks;
    VECTOR(struct spot {
        u32 location;
        bool is_exact; /* else it stands for the rest of its function */
    }) spots;
    VECTOR(struct lane {
        u32 thread, fiber, capability; /* in `names` */
        u32 state;
    }) lanes;
    text_vector names;
    u32 *context_lanes;
    VECTOR(struct cell) items;
    u64 duration, bucket_width;
    bool folds_stacks, folds_spots;
};

/* With `by_name`, functions of one name are one, as a comparison of two builds needs. */
void cells_init(struct cells *cells, const struct selected *selected, bool by_name);
void cells_deinit(struct cells *cells);
