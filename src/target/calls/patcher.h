/* Applies the recorder's plans. The loader's lock lets only one thread in at a time. */
#pragma once

#include "wire/calls.h"

/* Patches an object whose code has not run yet, and closes the plan's descriptor. Gives 0, or an errno value with the
 * object unchanged. */
int patcher_apply(int descriptor, uint32_t object, uint64_t bias, uint64_t *trampolines);
