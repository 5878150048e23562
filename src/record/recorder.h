/* Records one run from start to end. It takes over the process's signals, its standard input and its standard output,
 * so call it once, before any thread is started. */
#pragma once

#include "record/options.h"
#include "record/output.h"

/* How the recorder speaks to the user while it works. */
struct record_listener {
    void (*notice)(const char *message);
    /* Several times a second while attached, and once more with `is_over`. */
    void (*progress)(pid_t pid, u64 elapsed, u64 samples, bool is_over);
};

struct recording {
    struct output output; /* the caller deinitialises it, whatever the result */
    bool has_run;         /* the rest is set, and the file holds what could be written */
    int exit_status;
};

MUST_USE struct error *record(const struct record_options *options, const struct record_listener *listener,
                              struct recording *recording);
