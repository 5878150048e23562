/* --calls: plans the patches for each file that the target loads, and gathers the counts. Its functions are called by
 * the recorder's main thread, without the collector's lock. */
#pragma once

#include "record/collector.h"
#include "runtime/launch.h"

struct call_counter;

/* Adds the counting library to the launch. `pattern` chooses modules; "" takes all but the C runtime. */
MUST_USE struct error *call_counter_create(const char *pattern, struct launch *launch, struct call_counter **result);
MUST_USE struct error *call_counter_start(struct call_counter *counter, struct collector *collector, pid_t command);
/* Stores the final counts. Call it once the engine has stopped. */
void call_counter_finish(struct call_counter *counter);
/* After all unwinding. Accepts NULL. */
void call_counter_destroy(struct call_counter *counter);
