/* The constants that a stretch of code uses before its first call. */
#pragma once

#include "base/vector.h"

struct constant {
    u64 value;
    enum { CONSTANT_STORED_32, CONSTANT_STORED_64, CONSTANT_IN_REGISTER } use;
};
typedef VECTOR(struct constant) constant_vector;

/* An address that is relative to the pc counts as a constant in a register. Returns how many instructions there are. */
size_t arch_constants_before_call(const u8 *code, size_t size, u64 address, constant_vector *constants);
