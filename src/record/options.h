#pragma once

#include <sys/types.h>

#include "base/vector.h"
#include "model/builder.h"
#include "model/event_names.h"

enum engine_choice { ENGINE_AUTO, ENGINE_PERF, ENGINE_PTRACE };

/* The texts are borrowed. */
struct record_options {
    const char *output_path;
    char *const *command; /* or */
    pid_t pid;
    u64 duration; /* 0 for as long as the target runs */
    enum engine_choice engine;
    u32 frequency; /* 0 for the engine's default */
    bool wall, no_runtime_flags, paused;
    /* Called once, with every location named, to add to the profile before it is closed. */
    void (*amend)(const void *amendments, struct builder *builder);
    const void *amendments;
    const char *calls; /* which modules to count calls in: "" for the usual ones, NULL for none */
    event_choices events;
};
