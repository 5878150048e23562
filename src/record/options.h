#pragma once

#include "base/vector.h"
#include "record/perf/event_names.h"

enum engine_choice { ENGINE_AUTO, ENGINE_PERF };

/* The texts are borrowed. */
struct record_options {
    const char *output_path;
    char *const *command;
    enum engine_choice engine;
    u32 frequency; /* 0 for the engine's default */
    VECTOR(struct perf_event_choice) events;
};
