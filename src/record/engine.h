/* A way to take samples. An engine writes to the ledger and its collector until it is stopped. Its functions are
 * called by the recorder's main thread. */
#pragma once

#include "record/ledger.h"
#include "record/options.h"

struct engine_setup {
    const struct record_options *options;
    struct ledger *ledger;
    pid_t pid; /* a child that is about to exec */
};

struct engine {
    const char *name;
    /* Delivers what is outstanding, lets go of the target and frees the engine. */
    void (*stop)(struct engine *engine, u64 time);
};

MUST_USE struct error *perf_engine_start(const struct engine_setup *setup, struct engine **engine);
