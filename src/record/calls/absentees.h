/* Says which programs ran without being counted, and why. The caller holds the collector's lock. */
#pragma once

#include "record/collector.h"

/* Why a program cannot load the counting library, to follow its name in a sentence; or NULL. */
const char *obstacle_to_loading(const struct binary *program);
void note_uncounted(struct collector *collector, const char *name, const char *obstacle);
/* `greetings` has, for each pid, how many programs reported under it.  */
void note_absentees(struct collector *collector, const struct map *greetings, pid_t command);
