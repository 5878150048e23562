/* A thread that names new locations while the target runs, so that the answer is ready when it ends. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "record/collector.h"

struct namer {
    struct collector *collector;
    struct naming_queue *queue;
    pthread_t thread;
    bool is_running;
    bool is_finishing; /* under the collector's lock */
    atomic_bool skip_downloads, is_downloading;
};

MUST_USE struct error *namer_start(struct namer *namer, struct collector *collector, enum naming_lane lane);
/* Waits up to `patience_ns` for every location to be named. Call it until it says true. */
bool namer_finish(struct namer *namer, u64 patience_ns);
