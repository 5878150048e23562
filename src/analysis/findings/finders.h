/* Each kind of finding is one file here and one row in overview.c. */
#pragma once

#include "analysis/overview.h"

/* Takes over the finding's texts. */
void overview_add_finding(struct overview *overview, struct finding finding);

void find_cpu_starvation(struct overview *overview);
void find_cut_stacks(struct overview *overview);
void find_missing_symbols(struct overview *overview);

void find_interpreted_code(struct overview *overview);
void find_heavy_gc(struct overview *overview);
