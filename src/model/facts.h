/* The names of what runtimes say about a run. docs/runtimes.md lists them for their authors. */
#pragma once

#include "model/builder.h"

#define FACT_RUNTIME "runtime" /* text: its name, and perhaps its version */

void builder_fact(struct builder *builder, const char *name, u64 value, const char *text);
/* The text of the first fact of that name, or NULL. */
const char *profile_fact_text(const struct profile *profile, const char *name);
/* Whether the name of one of the profile's runtimes starts like this. */
bool profile_has_runtime(const struct profile *profile, const char *name);
