/* The thread that empties the rings. A ring may hold only milliseconds, so it does nothing but copy. */
#pragma once

#include <pthread.h>

#include "base/buffer.h"
#include "record/perf/counters.h"

struct drain {
    const struct counter_set *counters;
    pthread_t thread;
    int stop_event;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* Under the lock. */
    struct buffer records;
    u64 horizon;
    bool has_news, has_ended;
};

MUST_USE struct error *drain_start(struct drain *drain, const struct counter_set *counters);
/* Asks for one last round. */
void drain_stop(struct drain *drain);
/* After drain_stop, once drain_take has said false. */
void drain_deinit(struct drain *drain);

/* Waits for a round and swaps the empty `records` for what came. These are the kernel's records, in no order between
 * cores. A sample's stack is cut down to the bytes in use, and ends the record. Whatever caused a record older than
 * `horizon` has been delivered too. False with the last of them. */
bool drain_take(struct drain *drain, struct buffer *records, u64 *horizon);
