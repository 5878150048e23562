/* Tries out what recording needs, for `spent doctor`. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct check {
    const char *subject;
    bool works;
    char *detail; /* what that means */
    char *remedy; /* NULL if there is none, or none is needed */
};

struct checkup {
    VECTOR(struct check) checks;
    const char *engine; /* that `auto` would use, or NULL */
};

MUST_USE struct error *checkup_run(struct checkup *checkup);
void checkup_deinit(struct checkup *checkup);
