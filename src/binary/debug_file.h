/* Finds separate debug files. One is accepted only if its build id, or else its CRC, matches. */
#pragma once

#include <stdatomic.h>

#include "binary/binary.h"

struct debug_search {
    bool may_download;           /* from the servers in DEBUGINFOD_URLS, if it is set */
    const atomic_bool *give_up;  /* ends a download once true; may be NULL */
    atomic_bool *is_downloading; /* kept true during one; may be NULL */
};

/* These return NULL if there is none. The caller destroys the result. */
struct binary *debug_file_find(const struct binary *binary, const struct debug_search *search);
/* The file that dwz moved shared DWARF to; `name` and `id` are from `debug_file`'s .gnu_debugaltlink. */
struct binary *debug_file_find_shared(const struct binary *debug_file, const char *name, const struct build_id *id,
                                      const struct debug_search *search);

bool binary_has_section(const struct binary *binary, const char *name);
