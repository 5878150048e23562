#pragma once

#include "base/types.h"

/* Any name as printable text of at most `width` columns. It gives up template arguments, then parameters, then
 * qualifiers, and only then the middle. The caller frees it. */
char *short_name(const char *name, size_t width);
