/* The file that a recording goes to. It is written under a temporary name until the target is known to run, so
 * that a mistyped command displaces no earlier recording. */
#pragma once

#include "base/error.h"

struct output {
    int descriptor;
    const char *path; /* borrowed */
    char *real_path;  /* with links followed */
    char *temporary_path;
    char *oldest_path; /* where the earlier PATH.old waits meanwhile, or NULL */
    bool has_moved_old;
    bool is_regular; /* or else a device or FIFO, which is written in place */
    u64 size;        /* of the whole chunks in it */
};

MUST_USE struct error *output_create(const char *path, struct output *output);
/* Gives the file its name. If that fails it keeps the temporary one, which `path` then is. */
MUST_USE struct error *output_commit(struct output *output);
/* One of these follows: the first puts the earlier recordings back, and the second lets the oldest go. */
void output_withdraw(struct output *output);
void output_confirm(struct output *output);
/* After a failure the file holds what earlier calls wrote. */
MUST_USE struct error *output_append(struct output *output, const void *bytes, size_t size);
/* Puts the file back if the target has deleted or replaced it. */
MUST_USE struct error *output_ensure_in_place(struct output *output);
/* Removes the file unless it was committed. */
void output_deinit(struct output *output);
