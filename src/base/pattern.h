/* The regular expressions that users give: POSIX extended and unanchored. */
#pragma once

#include <regex.h>

#include "base/error.h"

/* On success the caller frees it with regfree. */
MUST_USE struct error *compile_pattern(const char *pattern, regex_t *regex);
