/* Two profiles side by side, with rows matched by name. */
#pragma once

#include "analysis/overview.h"

/* The name belongs to a breakdown. */
struct change {
    const char *name;
    struct weight before, after; /* self */
    u64 calls_before, calls_after;
    bool knows_calls, is_significant;
};

struct comparison {
    const struct overview *before, *after;
    struct breakdown sides[2];
    struct change total;
    VECTOR(struct change) rows; /* largest change first */
    bool has_nameless;          /* rows that are named by addresses, which a rebuild moves */
};

/* Both have the same metric selected. */
void comparison_init(struct comparison *comparison, const struct overview *before, const struct overview *after,
                     enum key key);
void comparison_deinit(struct comparison *comparison);

static inline u64 change_size(const struct change *change)
{
    return excess(change->after.value, change->before.value) + excess(change->before.value, change->after.value);
}

static inline bool calls_changed(const struct change *change)
{
    return change->knows_calls && change->calls_before != change->calls_after;
}
