/* The unwind rules of one binary, from .eh_frame and .debug_frame. Not thread-safe. */
#pragma once

#include "binary/binary.h"
#include "unwind/rule.h"

struct rule_table;

/* Borrows the binary. */
struct rule_table *rule_table_create(const struct binary *binary);
/* For the .eh_frame of generated code, which is copied. `address` is where it is made to lie. */
struct rule_table *rule_table_create_for_generated(struct cursor eh_frame, u64 address);
void rule_table_destroy(struct rule_table *table);

/* The rule for the instruction at `address`, or with `in_call` for the call that ends just after it. NULL if there
 * is none. Rules live as long as the table. A lookup takes about a microsecond, so keep the result. */
const struct unwind_rule *rule_table_find(struct rule_table *table, u64 address, bool in_call);

/* The rule at the first instruction of any function. */
const struct unwind_rule *rule_at_entry(void);
/* Whether a rule, which may be NULL, says that the return address is on top of the stack. */
bool rule_is_frameless(const struct unwind_rule *rule);

/* NULL unless the binary has Go code. */
const struct go_table *rule_table_go(const struct rule_table *table);
