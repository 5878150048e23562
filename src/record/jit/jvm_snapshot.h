/* A JVM that is already running has no agent, but can be asked to list its code. */
#pragma once

#include "record/collector.h"

/* Does nothing for any other process. Call it before other threads are started. */
void take_jvm_snapshot(struct collector *collector, pid_t pid);
