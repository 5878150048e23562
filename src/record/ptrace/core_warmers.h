/* Keeps a stopped thread's core from going to sleep. In a virtual machine an idle core is given back to the host, and
 * getting it again can take milliseconds, for a stop of microseconds. A warmer is a thread of the lowest priority that
 * spins there meanwhile; the scheduler still counts the core as free. Used by one thread. */
#pragma once

#include "base/hash.h"

/* A zeroed one is ready. */
struct core_warmers {
    struct map by_core;
};

/* Until core_warmers_rest, but for a few milliseconds at most. */
void core_warmers_spin(struct core_warmers *warmers, int core);
void core_warmers_rest(struct core_warmers *warmers, int core);
void core_warmers_deinit(struct core_warmers *warmers);
