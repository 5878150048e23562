/* Names for stripped code, from the files of --symbols: a debug file, a linker's map or a listing by nm. */
#pragma once

#include "base/error.h"
#include "model/builder.h"

struct symbol_file;

MUST_USE struct error *symbol_file_open(const char *path, struct symbol_file **result);
/* Names the locations of the module that the file fits, or adds a warning. Every location must have a frame. */
void symbol_file_apply(const struct symbol_file *file, struct builder *builder);
void symbol_file_destroy(struct symbol_file *file);
