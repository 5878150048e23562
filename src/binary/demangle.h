#pragma once

#include "base/types.h"

/* Whether the name is in a C++ or Rust mangling. */
bool is_mangled(const char *name);
/* A symbol as people write it: C++ and Rust demangled, with no version, hash or return type. The caller frees it. */
char *readable_name(const char *symbol);
