/* Undoes gzip and UTF-16. Private to input.c. */
#pragma once

#include "format/input.h"

/* NULL if the source is neither. */
struct decoder *decoder_create(struct input *source);
/* 0 at the end, which with `fault` set is not the proper one. */
size_t decoder_read(struct decoder *decoder, char *bytes, size_t room, const char **fault);
void decoder_destroy(struct decoder *decoder);
