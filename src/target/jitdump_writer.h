/* Writes a jitdump to a file in memory, which leaves nothing behind. Thread-safe once it is open, and free of libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

#include "wire/jitdump.h"

/* Later calls do nothing. */
void jitdump_open(void);
/* `details` is the body of a record that goes before the load, if it has a size. */
void jitdump_write_load(const void *code, size_t size, struct iovec name, enum jitdump_kind details_kind,
                        struct iovec details);
void jitdump_write_move(const void *from, const void *to, size_t size);
void jitdump_write_unload(const void *code);
