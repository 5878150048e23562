/* Inlined functions and source lines, from DWARF. Not thread-safe. */
#pragma once

#include "binary/debug_file.h"

/* Texts and functions live as long as the dwarf_info, and equal ones are mostly the same pointer. */
struct source_function {
    const char *name; /* readable; NULL if it has none */
    const char *file;
    u32 line;
    bool is_haskell;
};

struct source_frame {
    const struct source_function *function; /* NULL where only the line is known, as in assembly */
    const char *file;
    u32 line;
};

typedef VECTOR(struct source_frame) source_frame_vector;

struct dwarf_info;

/* Reads the DWARF in `file` that describes `binary`; they may be the same, and both are borrowed. NULL if there is
 * none. */
struct dwarf_info *dwarf_info_create(const struct binary *binary, const struct binary *file,
                                     const struct debug_search *search);
void dwarf_info_destroy(struct dwarf_info *info);
/* Adds the frames at an address, innermost first; none if it is not described. */
void dwarf_info_find(struct dwarf_info *info, u64 address, source_frame_vector *frames);
