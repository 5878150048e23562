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
    ghc_stats_importer, perf_data_importer, perf_script_importer, pprof_importer, folded_importer, cpuprofile_importer;

/* An error that names the format, if it is a known one that spent does not read. */
MUST_USE struct error *refuse_known_format(struct cursor head);

/* Warns that the input ends, or stops making sense, at its present offset. */
void note_early_end(struct builder *builder, const struct input *input, const char *fault);
/* A metric with stacks. */
u32 add_imported_metric(struct builder *builder, const char *name, const char *unit, enum metric_kind kind, u32 flags);

/* The same, with a name that no other metric has. */
u32 add_distinct_metric(struct builder *builder, const char *name, const char *unit, enum metric_kind kind, u32 flags);
/* For a file that tells no more of a thread than its names and numbers. A NULL name leaves that entity out. */
struct context imported_context(struct builder *builder, const char *process, u32 pid, const char *thread, u32 tid);
/* The kind of function that spent's own exports mean by this name. */
enum function_kind imported_function_kind(const char *name);
/* Whether one of the first `count` lines that are neither blank nor comments fits, without its outer blanks. */
bool head_lines_fit(struct cursor head, size_t count, bool (*fits)(char *line));
