/* When the perf engine wants ptrace to sample a thread instead. An inherited event cannot be switched off for one
 * thread, so its samples keep coming. They are dropped, but still tell when ptrace is no longer needed. */
#pragma once

#include "base/types.h"

enum takeover_state {
    TAKEOVER_NONE,
    TAKEOVER_WANTED,   /* set by the perf engine */
    TAKEOVER_ACTIVE,   /* set by the watcher */
    TAKEOVER_UNWANTED, /* set by the perf engine; the watcher then hands the thread back */
    TAKEOVER_REFUSED,
};

#define TAKEOVER_OPEN UINT64_MAX

struct takeover {
    enum takeover_state state;
    u64 from, until; /* the latest time in which ptrace had the thread */
    u64 recent_cuts; /* a bit for each of the last samples */
    u32 samples_since_cut;
};

/* Takes in one of the thread's cpu samples. True if a takeover has just become wanted. */
bool takeover_observe(struct takeover *takeover, u64 time, bool is_out_of_reach);

static inline bool takeover_covers(const struct takeover *takeover, u64 time)
{
    return time >= takeover->from && time < takeover->until;
}
