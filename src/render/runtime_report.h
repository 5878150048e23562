/* What a language's runtime says about a run: the heap, the collector, tasks and capabilities. */
#pragma once

#include "model/facts.h"
#include "render/json.h"
#include "render/terminal.h"

void print_runtime(const struct fact_set *facts, const struct terminal *terminal);
/* The same in a line or two, if there is anything to say. */
void print_runtime_briefly(const struct fact_set *facts, const struct terminal *terminal);
/* The member "runtime", if there is anything to say. */
void write_runtime_json(const struct fact_set *facts, struct json *json);
