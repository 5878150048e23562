#pragma once

#include "model/profile.h"

/* Numbers the different functions of a module that have one name and file: by their line, or without debug
 * information by their address. Unlike those, the number mostly survives a rebuild. By function; the caller frees it.
 */
u32 *number_twins(const struct profile *profile);
