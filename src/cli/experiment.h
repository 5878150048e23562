/* The runs of `spent scale`: timed ones, profiled ones that explain them, and ones that try remedies. */
#pragma once

#include "analysis/parallel/scaling.h"
#include "cli/running.h"

/* Set the command and the scaling's points and cores, and open `running`. */
struct experiment {
    char *const *command;
    struct running running;
    struct scaling scaling;
    int status; /* of the run that stopped the series */
    bool has_timings;
};

MUST_USE struct error *experiment_run(struct experiment *experiment, bool tries_remedies);
void experiment_deinit(struct experiment *experiment);
