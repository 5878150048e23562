#include "record/takeover.h"

enum {
    CUTS_OF_LAST_64 = 4,
    SAMPLES_TO_HAND_BACK = 256,
};

bool takeover_observe(struct takeover *takeover, u64 time, bool is_out_of_reach)
{
    takeover->recent_cuts = takeover->recent_cuts << 1 | is_out_of_reach;
    takeover->samples_since_cut = is_out_of_reach ? 0 : takeover->samples_since_cut + 1;
    if (takeover->state == TAKEOVER_ACTIVE && takeover->samples_since_cut >= SAMPLES_TO_HAND_BACK)
        takeover->state = TAKEOVER_UNWANTED;
    else if (takeover->state == TAKEOVER_UNWANTED && is_out_of_reach)
        takeover->state = TAKEOVER_ACTIVE;
    /* There is room for one stretch of time, so the next must wait until all samples from the last are in. */
    if (takeover->state != TAKEOVER_NONE || time < takeover->until ||
        __builtin_popcountll(takeover->recent_cuts) < CUTS_OF_LAST_64)
        return false;
    takeover->state = TAKEOVER_WANTED;
    return true;
}
