/* The unwind rules of one binary, from .eh_frame and .debug_frame. Not thread-safe. */
#pragma once

#include "binary/binary.h"
#include "unwind/rule.h"

struct rule_table;

/* Borrows the binary. */
struct rule_table *rule_table_create(const struct binary *binary);
void rule_table_destroy(struct rule_table *table);

/* The rule for the instruction at `address`, or with `in_call` for the call that ends just after it. NULL if there
 * is none. Rules live as long as the table. A lookup takes about a microsecond, so keep the result. */
const struct unwind_rule *rule_table_find(struct rule_table *table, u64 address, bool in_call);

/* The rule at the first instruction of any function. */
const struct unwind_rule *rule_at_entry(void);
/* Whether a rule, which may be NULL, says that the return address is on top of the stack. */
bool rule_is_frameless(const struct unwind_rule *rule);
