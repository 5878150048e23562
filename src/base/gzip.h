#pragma once

#include "base/buffer.h"

void buffer_add_gzipped(struct buffer *output, const struct buffer *plain);
