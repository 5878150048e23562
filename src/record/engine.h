/* A way to take samples. An engine writes to the ledger and its collector until it is stopped. Its functions are
 * called by the recorder's main thread. */
#pragma once

#include "record/ledger.h"
#include "record/options.h"

struct engine_setup {
    const struct record_options *options;
    struct ledger *ledger;
    pid_t pid; /* a child that is about to exec, or the process of options->pid */
};

struct engine {
    const char *name;
    /* Where samples come after the fact: the rings that they pass through, by core, if those can be shared. */
    bool is_late;
    VECTOR(int) rings;
    size_t ring_size;
    /* The command has exec'd, or the clock of an attached recording has started. */
    void (*begin)(struct engine *engine);
    /* Delivers what is outstanding, lets go of the target and frees the engine. */
    void (*stop)(struct engine *engine, u64 time);
};

/* These give ERROR_DENIED, and leave the profile as it was, where the machine forbids the engine. */
MUST_USE struct error *perf_engine_start(const struct engine_setup *setup, struct engine **engine);
MUST_USE struct error *ptrace_engine_start(const struct engine_setup *setup, struct engine **engine);
