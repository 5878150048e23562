/* What `spent diff` prints. */
#pragma once

#include "analysis/comparison.h"
#include "render/terminal.h"

/* `most_rows` is 0 for all. */
void print_comparison(const struct comparison *comparison, size_t most_rows, const struct terminal *terminal);
void write_comparison_json(const struct comparison *comparison, FILE *file);
