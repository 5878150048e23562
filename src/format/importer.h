/* The formats that spent reads. Each is one file and one row in load.c. */
#pragma once

#include "format/input.h"
#include "format/load.h"
#include "model/builder.h"

struct importer {
    /* Tells the format by the first bytes of a file. */
    bool (*recognises)(struct cursor head);
    /* Fills an empty profile. Where only a part is good it keeps that and adds a warning note. */
    struct error *(*read)(struct input *input, const struct load_options *options, struct builder *builder);
};

extern const struct importer spent_importer, gmon_importer, callgrind_importer, eventlog_importer, ghc_prof_importer,
    ghc_stats_importer;

/* Warns that the input ends, or stops making sense, at its present offset. */
void note_early_end(struct builder *builder, const struct input *input, const char *fault);
/* A metric with stacks. */
u32 add_imported_metric(struct builder *builder, const char *name, const char *unit, enum metric_kind kind, u32 flags);
