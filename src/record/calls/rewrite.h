/* Turns the chosen methods into trampolines, patches and probes. */
#pragma once

#include "record/calls/plan.h"
#include "record/calls/survey.h"

struct rewrite {
    struct survey *survey;
    struct call_plan *plan;
    struct trampolines trampolines;
    VECTOR(struct patch) patches;
    struct map copies;                   /* an instruction's address -> the offset of its copy */
    VECTOR(struct open_link) open_links; /* of copies that lead somewhere */
};

/* Also fills the plan's probes and hops, and marks the jumps that stay unseen. */
void rewrite_init(struct rewrite *rewrite, struct survey *survey, struct call_plan *plan);
void rewrite_deinit(struct rewrite *rewrite);
