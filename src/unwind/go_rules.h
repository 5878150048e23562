/* Unwind rules from Go's frame sizes, and through the places where its runtime changes stacks. */
#pragma once

#include "binary/go_table.h"
#include "unwind/simple_rule.h"
#include "unwind/walk.h"

/* The result is kept in `storage`. Where it has `switches_stack`, pass it through go_find_caller. */
const struct unwind_rule *go_rule(const struct go_table *table, const struct go_function *function, u64 address,
                                  struct simple_rule *storage);
/* For a function that may be running on another stack than its caller's. `address` is the table's own. */
const struct unwind_rule *go_find_caller(const struct go_table *table, u64 address,
                                         const struct frame_position *position, struct simple_rule *storage);
