/* Follows the target through the kernel's records, and turns samples into stacks. Used by one thread. */
#pragma once

#include "base/buffer.h"
#include "record/ledger.h"
#include "record/perf/counters.h"
#include "record/ptrace/watcher.h"

struct tracked_source {
    u32 metric;
    u64 sampled, lost;
};

struct tracker {
    struct collector *collector;
    struct ledger *ledger;
    const struct counter_set *counters;
    struct watcher *watcher; /* that may take threads over, or NULL */
    struct stack_walker walker;
    struct map spaces; /* by pid */
    VECTOR(struct tracked_source) sources;
    struct buffer held; /* records newer than the last horizon */
    VECTOR(struct timed_record) order;
    u64 generation; /* counts the times that announcements were lost */
    u64 unix_offset;
};

/* Adds a metric for each chosen event. */
void tracker_init(struct tracker *tracker, struct ledger *ledger, const struct counter_set *counters);
void tracker_deinit(struct tracker *tracker);

/* Takes a round from the drain, and handles in order of time what is older than the horizon. */
void tracker_consume(struct tracker *tracker, struct buffer *records, u64 horizon);
/* Books what the counters saw and the samples did not. */
void tracker_close(struct tracker *tracker, u64 time);
